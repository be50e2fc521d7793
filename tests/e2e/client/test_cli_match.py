"""`fovea match`, against OpenCV's matcher."""

import json
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from api import encode, texture
from cli import files_in, fovea, load, photo
from scene import FOCAL_PX, photograph_room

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


def by_opencv(a, b, norm, ratio=0.8, mutual=True, max_distance=np.inf, two_way_ratio=False):
    matcher = cv2.BFMatcher(norm)
    back = [
        best.trainIdx if not two_way_ratio or best.distance < ratio * second.distance else None
        for best, second in matcher.knnMatch(b, a, 2)
    ]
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
        ("sift", ["--ratio", 0.3, "--two-way-ratio"], {"ratio": 0.3, "two_way_ratio": True}),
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


def rays(points):
    return np.column_stack([points, np.ones(len(points))])


def test_verifying_a_homography_keeps_and_draws_only_what_moved_with_the_scene(match):
    b = cv2.imread("b.png", 0)
    b[:60, :60] = b[-60:, -60:]
    b[-60:, -60:] = 128
    Path("b.png").write_bytes(encode(b))
    match("a.png", "b.png", "-o", "plain.npz", "--draw", "plain.png")
    run = match("a.png", "b.png", "--verify", "homography", "-o", "m.npz", "--draw", "m.png")
    plain, found = load("plain.npz"), load("m.npz")
    assert set(found) - set(plain) == {"inliers", "homography"}
    for name in set(plain) - {"metadata"}:
        np.testing.assert_array_equal(found[name], plain[name], strict=True)
    right = np.linalg.norm(found["points_a"] - found["points_b"] - SHIFT, axis=1) < 4
    assert 10 < (~right).sum() < right.sum()
    np.testing.assert_array_equal(found["inliers"], right, strict=True)

    _, verdict, *rows = run.stdout.splitlines()
    assert verdict.startswith(f"The geometry is planar or panoramic, with {right.sum()} inliers.")
    model = np.loadtxt(rows)
    np.testing.assert_allclose(model, found["homography"] / found["homography"][2, 2], rtol=1e-6)
    np.testing.assert_allclose(model, [[1, 0, -SHIFT[0]], [0, 1, -SHIFT[1]], [0, 0, 1]], atol=0.2)
    geometry = json.loads(str(found["metadata"]))["geometry"]
    assert geometry["kind"] == "GEOMETRY_KIND_PLANAR_OR_PANORAMIC"
    assert geometry["options"]["max_error"] == 4

    def share_marked(picture, rows):
        x, y = ((found["points_a"][rows] + 0.5) * 3).astype(int).T
        return (np.ptp(cv2.imread(picture), axis=2) > 60)[y, x].mean()

    assert share_marked("plain.png", ~right) == share_marked("m.png", right) == 1
    assert share_marked("m.png", ~right) < 0.5, "only a line may cross an outlier"


def test_verifying_a_room_finds_its_epipolar_geometry_and_uses_a_focal_length(match, extract):
    photograph_room(".", count=3)
    extract("0.jpg", "2.jpg")
    files = ["out/0.jpg.npz", "out/2.jpg.npz"]
    for kind, model, arguments in [
        ("uncalibrated", "fundamental", ["0.jpg", "2.jpg", "--verify", "fundamental"]),
        ("uncalibrated", "fundamental", [*files, "--verify", "auto"]),
        ("calibrated", "essential", ["0.jpg", "2.jpg", "--verify", "auto"]),
        ("calibrated", "essential", [*files, "--verify", "essential", "--focal-length", FOCAL_PX]),
    ]:
        summary = match(*arguments, "--max-error", 1, "-o", "m.npz").stdout
        found = load("m.npz")
        inliers = found["inliers"]
        assert inliers.mean() > 0.8
        assert f"is {kind}, with {inliers.sum()} inliers. The {model} matrix" in summary
        np.testing.assert_allclose(np.loadtxt(summary.splitlines()[2:]), found[model], rtol=1e-6)
        a, b = found["points_a"][inliers], found["points_b"][inliers]
        unit = 1
        if model == "essential":
            centre, unit = (found["image_size_a"] - 1) / 2, FOCAL_PX
            a, b = (a - centre) / unit, (b - centre) / unit
        lines = rays(a) @ found[model].T
        assert unit * np.max(abs((lines * rays(b)).sum(axis=1)) / np.hypot(*lines.T[:2])) < 2


@pytest.mark.parametrize("model", ["fundamental", "homography"])
def test_unrelated_images_have_matches_but_none_that_is_verified(match, model):
    photo("a.png", seed=2, size=(400, 300))
    photo("b.png", seed=3, size=(400, 300))
    flags = ["--ratio", 0.85, "--verify", model, "-o", "m.npz", "--draw", "m.png"]
    assert "The images are unrelated" in match("a.png", "b.png", *flags).stdout
    found = load("m.npz")
    assert len(found["inliers"]) == len(found["matches"]) > 15
    assert not found["inliers"].any()
    assert model not in found
    assert np.ptp(cv2.imread("m.png"), axis=2).max() < 60


def test_a_collection_is_sent_to_match_all(match):
    Path("photos").mkdir()
    Path("pairs.txt").write_text("a.png b.png\n")
    for arguments in [
        ["photos"],
        ["photos", "a.png"],
        ["photos", "--pairs", "pairs.txt"],
        ["--pairs", "pairs.txt"],
        ["a.png", "b.png", "a.png"],
        ["a.png", "b.png", "--pairs", "pairs.txt"],
        ["a.png", "b.png", "--pairs", "pairs.txt", "--algorithm", "freak"],
    ]:
        assert re.search("fovea match-all DIR.* --pair-list", match(*arguments, status=2).stderr)
    assert "match-all" not in match("a.png", "b.png", "--verfy", "auto", status=2).stderr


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
        (2, "--verify takes auto, fundamental", [sift, sift, "--verify", "affine"]),
        (2, "--max-error needs --verify", [sift, sift, "--max-error", 2]),
        (2, "--focal-length needs --verify", [sift, sift, "--focal-length", 500]),
        (2, f"{sift} has none; give --focal-length", [sift, sift, "--verify", "essential"]),
        (2, "excludes", [sift, sift, "--two-way-ratio", "--no-mutual"]),
        (2, "B is required", ["a.png"]),
    ]:
        assert cause in match(*arguments, "-o", "m.npz", status=status).stderr
    assert "would replace" in match(sift, "b.png", "-o", sift, status=2).stderr
    assert "--draw writes a picture" in match("a.png", "b.png", "-o", "m.png", status=2).stderr
    assert files_in(".") == before
