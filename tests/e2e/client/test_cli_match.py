"""`fovea match`, against OpenCV's matcher."""

import json
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from api import encode, texture
from cli import files_in, fovea, load

SHIFT = (16, 8)


@pytest.fixture
def match(server):
    """Runs it where a.png and b.png are two views of one scene."""
    scene = texture(216, 158)
    Path("a.png").write_bytes(encode(scene[:150, :200]))
    Path("b.png").write_bytes(encode(scene[SHIFT[1] :, SHIFT[0] :]))

    def run(*arguments, **options):
        return fovea("match", *arguments, "--server", server.address, **options)

    return run


def by_opencv(a, b, norm, ratio=0.8, mutual=True, max_distance=np.inf):
    matcher = cv2.BFMatcher(norm)
    back = [each.trainIdx for each in matcher.match(b, a)]
    return [
        [best.queryIdx, best.trainIdx, best.distance]
        for best, second in matcher.knnMatch(a, b, 2)
        if (ratio == 0 or best.distance < ratio * second.distance)
        and (not mutual or back[best.trainIdx] == best.queryIdx)
        and best.distance <= max_distance
    ]


@pytest.mark.parametrize(
    ("algorithm", "flags", "options"),
    [
        ("sift", [], {}),
        ("sift", ["--ratio", 0, "--no-mutual"], {"ratio": 0, "mutual": False}),
        ("sift", ["--ratio", 0.6, "--max-distance", 50], {"ratio": 0.6, "max_distance": 50}),
        ("freak", [], {}),
    ],
)
def test_the_file_holds_opencvs_matches_with_their_points(
    match, extract, algorithm, flags, options
):
    summary = match("a.png", "b.png", "-o", "new/m.npz", "--algorithm", algorithm, *flags).stdout
    extract("a.png", "b.png", "--algorithm", algorithm)
    a, b, found = load("out/a.png.npz"), load("out/b.png.npz"), load("new/m.npz")
    norm = cv2.NORM_HAMMING if algorithm == "freak" else cv2.NORM_L2
    expected = np.array(by_opencv(a["descriptors"], b["descriptors"], norm, **options))
    assert len(expected) > 20
    np.testing.assert_array_equal(found["matches"], expected[:, :2].astype(np.int32), strict=True)
    np.testing.assert_allclose(found["distances"], expected[:, 2], rtol=1e-6)
    np.testing.assert_array_equal(found["points_a"], a["keypoints"][found["matches"][:, 0], :2])
    np.testing.assert_array_equal(found["points_b"], b["keypoints"][found["matches"][:, 1], :2])
    shift = np.median(found["points_a"] - found["points_b"], axis=0)
    np.testing.assert_allclose(shift, SHIFT, atol=0.1)

    assert found["image_size_a"].tolist() == found["image_size_b"].tolist() == [200, 150]
    assert found["format_version"] == 1
    defaults = {"ratio": 0.8, "mutual": True, "max_distance": 0}
    assert json.loads(str(found["metadata"]))["options"] == defaults | options
    counts = f"{len(expected):,} matches between a.png ({len(a['keypoints']):,} features) and b.png"
    assert re.fullmatch(f"Found {re.escape(counts)} .*\n", summary)


@pytest.mark.parametrize(
    "flags", [["--preset", "lightglue"], ["--algorithm", "freak", "--detector", "sift"]]
)
def test_images_and_feature_files_in_any_mix_give_the_same_files(match, extract, flags):
    extract("a.png", "b.png", *flags)
    match("a.png", "b.png", "-o", "0.npz", "--draw", "0.png", *flags)
    match("out/a.png.npz", "out/b.png.npz", "-o", "1.npz", "--draw", "1.png")
    match("a.png", "out/b.png.npz", "-o", "2.npz", "--draw", "2.png")
    assert len(load("0.npz")["matches"]) > 10
    for suffix in (".npz", ".png"):
        assert len({Path(f"{n}{suffix}").read_bytes() for n in range(3)}) == 1


def test_a_feature_files_image_is_found_beside_it_or_named(match, extract):
    extract("a.png", "b.png")
    shutil.move("a.png", "out")
    shutil.move("b.png", "renamed.png")
    arguments = ["out/a.png.npz", "out/b.png.npz", "--draw", "m.png"]
    assert "name it with --image-b" in match(*arguments, status=2).stderr
    assert match(*arguments, "--image-b", "renamed.png", "--quiet").stdout == ""
    assert Path("m.png").exists()


def test_the_picture_marks_every_match_in_both_images_and_hides_little(match):
    Path("b.png").write_bytes(encode(cv2.resize(cv2.imread("b.png", 0), (400, 300))))
    match("a.png", "b.png", "-o", "m.npz", "--draw", "m.png")
    found = load("m.npz")
    marked = np.ptp(cv2.imread("m.png"), axis=2) > 60
    assert len(found["matches"]) > 100
    assert marked.shape == (600, 1608)
    for name, zoom, left in [("points_a", 4, 0), ("points_b", 2, 808)]:
        x, y = ((found[name] + 0.5) * zoom + (left, 0)).astype(int).T
        assert marked[y, x].all()
    assert marked[:, 800:808].any(), "lines cross the gap"
    assert marked.mean() < 0.2


def test_a_blank_image_has_no_matches(match):
    Path("b.png").write_bytes(encode(np.zeros((30, 40), np.uint8)))
    run = match("a.png", "b.png", "-o", "m.npz", "--draw", "m.png")
    assert run.stdout.startswith("Found 0 matches")
    assert "b.png: the image is blank" in run.stderr
    assert load("m.npz")["matches"].shape == (0, 2)


def test_failures_name_their_cause_and_write_nothing(match, extract):
    extract("a.png", output="sift")
    extract("a.png", "--root", output="root")
    extract("a.png", "--algorithm", "freak", output="freak")
    extract("a.png", "--detect-only", output="bare")
    Path("pairs.txt").write_text(" ".join(map(str, range(512))))
    Path("broken.npz").write_text("no archive")
    sift, freak = "sift/a.png.npz", "freak/a.png.npz"
    before = files_in(".")
    for status, cause, arguments in [
        (1, f"are uint8 SIFT but those of {freak} are FREAK", [sift, freak]),
        (1, "are uint8 RootSIFT", [sift, "root/a.png.npz"]),
        (1, "of b.png are uint8 RootSIFT", [sift, "b.png", "--root"]),
        (1, "with the pairs", [freak, "b.png", "--algorithm", "freak", "--pairs", "pairs.txt"]),
        (1, "bare/a.png.npz has no descriptors", ["b.png", "bare/a.png.npz"]),
        (1, "cannot read broken.npz", [sift, "broken.npz"]),
        (1, "cannot read missing.npz", ["missing.npz", "b.png", "--draw", "m.png"]),
        (1, "pairs.txt: ", ["a.png", "pairs.txt"]),
        (2, "nothing is extracted", [sift, sift, "--max-features", 5]),
        (2, "no descriptors", ["a.png", "b.png", "--detect-only"]),
        (2, "--ratio takes a number from 0 to 1", ["a.png", "b.png", "--ratio", "nan"]),
        (2, "an image itself", ["a.png", "b.png", "--draw", "m.png", "--image-a", "b.png"]),
        (2, "would replace", [sift, "b.png", "--draw", "a.png"]),
        (2, "B is required", ["a.png"]),
    ]:
        assert cause in match(*arguments, "-o", "m.npz", status=status).stderr
    assert "would replace" in match(sift, "b.png", "-o", sift, status=2).stderr
    assert "--draw writes a picture" in match("a.png", "b.png", "-o", "m.png", status=2).stderr
    assert files_in(".") == before
