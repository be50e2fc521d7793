import json
from pathlib import Path

import cv2
import fovea as package
import numpy as np
import pytest
from api import encode, texture
from cli import fovea, load


@pytest.fixture(autouse=True)
def _two_views():
    Path("in").mkdir()
    for name, shift in {"a": 0, "b": 7}.items():
        Path(f"in/{name}.png").write_bytes(encode(texture(260, 200)[shift:, shift:]))


@pytest.mark.parametrize(
    ("wta_k", "kind", "distance", "norm"),
    [(2, "ORB", "hamming", cv2.NORM_HAMMING), (3, "ORB (WTA_K 3)", "hamming2", cv2.NORM_HAMMING2)],
)
def test_files_say_how_they_are_matched_and_are_matched_so(
    extract, match_all, server, wta_k, kind, distance, norm
):
    extract("in", "--algorithm", "orb", "--wta-k", wta_k, "--max-features", 300)
    a, b = load("out/a.png.npz"), load("out/b.png.npz")
    metadata = json.loads(str(a["metadata"]))
    assert [metadata[key] for key in ("algorithm", "descriptor_kind", "distance")] == [
        "orb",
        kind,
        distance,
    ]

    files = ("out/a.png.npz", "out/b.png.npz")
    fovea("match", *files, "--ratio", 0, "--output", "m.npz", "--server", server.address)
    right = cv2.BFMatcher(norm, crossCheck=True).match(a["descriptors"], b["descriptors"])
    assert load("m.npz")["matches"].tolist() == [[m.queryIdx, m.trainIdx] for m in right]
    np.testing.assert_array_equal(load("m.npz")["distances"], [m.distance for m in right])

    match_all()
    [pair] = package.load_matches("out")
    assert pair.inliers.sum() > 100


@pytest.mark.parametrize("tool", ["colmap", "hloc", "opensfm"])
def test_tools_that_take_no_bits_refuse_it(extract, tool):
    refused = extract("in", "--algorithm", "orb", "--format", tool, status=2)
    assert "cannot take --algorithm orb" in refused.stderr


def test_refuses_a_pyramid_that_makes_no_sense(extract):
    for flags, cause in [(["--scale-factor", 1], "orb.levels"), (["--first-level", 9], "enlarge")]:
        assert cause in extract("in", "--algorithm", "orb", *flags, status=2).stderr
