"""Runs each recipe of docs/recipes.md as written: its sh and python blocks, in order.

A recipe starts in a folder of its own that holds `images`. A new one needs a check below, which
gets the recipe's output, and may ask for fixtures through `request`.
"""

import re
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from scene import photograph_room
from skimage import data
from user import ROOT, run

_, *SECTIONS = re.split(r"^## ", (ROOT / "docs/recipes.md").read_text(), flags=re.MULTILINE)
RECIPES = {
    section.partition("\n")[0]: re.findall(r"^```(\w*)\n(.*?)^```", section, re.DOTALL | re.M)
    for section in SECTIONS
}
CHECKS = {}

A_TO_B = np.array([[0.95, 0.15, -12], [-0.12, 0.97, 14], [2e-4, 1e-4, 1]])
CORNERS = np.float32([[[0, 0], [239, 0], [239, 179], [0, 179]]])


def warped_views(_):
    """a.jpg and b.jpg show one picture, and A_TO_B takes the first to the second."""
    picture = data.astronaut()[40:, 100:, ::-1]
    for name, warp in {"a": np.eye(3), "b": A_TO_B}.items():
        cv2.imwrite(f"images/{name}.jpg", cv2.warpPerspective(picture, warp, (240, 180)))


def checks(title, prepare=warped_views):
    """`prepare(request)` fills `images`, and may return the variables to run the recipe with."""
    return lambda check: CHECKS.setdefault(title, (prepare, check))


@pytest.mark.parametrize("title", RECIPES)
def test_recipe_runs_as_written(title, request):
    prepare, check = CHECKS[title]
    Path("images").mkdir()
    env = prepare(request)
    shells = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
    check("".join(run(*shells[kind], code, env=env).stdout for kind, code in RECIPES[title]))


def test_every_check_has_its_recipe():
    assert CHECKS.keys() == RECIPES.keys()


@checks("Move an OpenCV script over")
def homography_is_opencvs(_):
    def corners():
        return cv2.perspectiveTransform(CORNERS, np.loadtxt("homography.txt"))

    ours = corners()
    [(_, script)] = RECIPES["Move an OpenCV script over"]
    original, changed = re.subn(r"= fovea\.", "= cv2.", script)
    assert changed == 2
    run(sys.executable, "-c", original.replace("import fovea\n", ""))
    assert abs(ours - corners()).max() < 0.01
    assert abs(ours - cv2.perspectiveTransform(CORNERS, A_TO_B)).max() < 1


def views_from_one_spot(_):
    """Three views of a wall, 15 degrees apart, with a focal length of 400 px."""
    wall = np.hstack([data.astronaut(), data.immunohistochemistry()])[..., ::-1]
    wide, narrow = (
        np.array([[400, 0, x], [0, 400, y], [0, 0, 1]]) for x, y in [(512, 256), (160, 120)]
    )
    for name, degrees in zip("abc", (-15, 0, 15), strict=True):
        turn, _ = cv2.Rodrigues(np.radians([0, degrees, 0]))
        view = cv2.warpPerspective(wall, narrow @ turn @ np.linalg.inv(wide), (320, 240))
        cv2.imwrite(f"images/{name}.jpg", view)


@checks("Stitch a panorama", views_from_one_spot)
def the_panorama_spans_all_three_views(output):
    focals = [int(word) for word in output.partition(":")[2].split()]
    assert focals == pytest.approx([400] * 3, rel=0.03)
    panorama = cv2.imread("panorama.jpg")
    assert panorama.shape[1] == pytest.approx(400 * (np.radians(30) + 2 * np.arctan(0.4)), rel=0.03)
    assert panorama[len(panorama) // 2].std() > 30


def video_that_pans(_):
    video = cv2.VideoWriter("video.avi", cv2.VideoWriter.fourcc(*"MJPG"), 25, (240, 180))
    for frame in range(6):
        video.write(data.astronaut()[2 * frame :, 5 * frame :][:180, :240].copy())
    video.release()


@checks("Follow the frames of a video", video_that_pans)
def each_frame_has_moved(output):
    np.testing.assert_allclose(np.loadtxt(output.splitlines()), [[-5, -2]] * 5, atol=0.2)


@checks("Match every pair of a folder")
def the_pair_has_matches(output):
    assert int(re.search(r"^a.jpg b.jpg (\d+)$", output, re.M)[1]) > 50


def views_of_a_room(_):
    photograph_room("images", count=3)


@checks("Reconstruct with COLMAP", views_of_a_room)
def every_view_is_registered(output):
    assert "\nRegistered images: 3\n" in output
    assert int(re.search(r"^Points: (\d+)$", output, re.M)[1]) > 300


@checks("Feed hloc or LightGlue")
def the_image_has_hlocs_datasets(output):
    assert re.search(r"'descriptors': \(128, (\d{3})\), .*'keypoints': \(\1, 2\)", output)
    assert Path("outputs/pairs.txt").read_text() == "a.jpg b.jpg\n"


@checks("Feed OpenSfM")
def each_image_has_its_file(_):
    for name in ("a.jpg", "b.jpg"):
        with np.load(f"features/{name}.features.npz") as file:
            assert len(file["points"]) == len(file["colors"]) > 100
    assert Path("matches/a.jpg_matches.pkl.gz").exists()


@checks("Extract from asyncio")
def each_image_has_lightglue_inputs(output):
    assert sorted(re.findall(r"^(.*) \(1, \d{3}, 128\)$", output, re.M)) == ["a.jpg", "b.jpg"]


def checkout_with_ray(request):
    warped_views(request)
    Path("images/notes.txt").touch()
    Path("images/BROKEN.JPG").write_text("<html>")
    Path("client").symlink_to(ROOT / "client")
    return request.getfixturevalue("ray_environment")


@checks("From a folder to Parquet, on Ray", checkout_with_ray)
def each_image_has_its_row(output):
    rows = dict(re.findall(r"^.*/images/(\S+) (.*)$", output, re.M))
    assert "HTML" in rows.pop("BROKEN.JPG")
    assert rows.keys() == {"a.jpg", "b.jpg"}
    assert all(re.fullmatch(r"\(\d{3}, 5\)", row) for row in rows.values())
