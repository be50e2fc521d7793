"""Masks and upright features of images that are stored turned or mirrored."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from api import texture
from cli import files_in, load
from downstream import colmap_features, hloc_features, query
from scene import tagged

SHOWN = texture(129, 97)
# From what a viewer shows to what is stored.
STORE = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).T,
    8: lambda pixels: np.rot90(pixels, -1),
}
# Hides all but the lower right quarter, which each orientation puts elsewhere.
CORNER = np.zeros_like(SHOWN)
CORNER[48:, 64:] = 255


def store(orientation, name=None):
    pixels = np.ascontiguousarray(STORE[orientation](SHOWN))
    return tagged(name or f"in/{orientation}.png", pixels, orientation=orientation)


def save(path, pixels):
    Path(path).parent.mkdir(exist_ok=True)
    cv2.imwrite(path, np.ascontiguousarray(pixels))


def check_only_the_corner_is_left(name, orientation):
    allowed = STORE[orientation](CORNER)
    points = load(f"out/features/{name}.features.npz")["points"][:, :2]
    x, y = np.int32((points * 129.0 - 0.5 + np.divide(allowed.shape[::-1], 2)).round()).T
    assert len(x) > 10
    assert cv2.dilate(np.ascontiguousarray(allowed), np.ones((3, 3)))[y, x].all()


@pytest.mark.parametrize("flags", [[], ["--upright"]])
@pytest.mark.parametrize("size", [(129, 97), (64, 48), (400, 200)])
def test_opensfm_masks_are_as_a_viewer_shows_the_image_and_of_any_size(extract, size, flags):
    for orientation in STORE:
        store(orientation)
        mask = cv2.resize(CORNER, size, interpolation=cv2.INTER_NEAREST_EXACT)
        save(f"masks/{orientation}.png.png", mask)
    assert "mask" not in extract("in", "--format", "opensfm", "--masks", "masks", *flags).stderr
    for orientation in STORE:
        check_only_the_corner_is_left(f"{orientation}.png", orientation)


def test_opensfm_mask_that_lies_on_its_side_gets_a_warning(extract):
    save("mask.png", STORE[6](CORNER))
    run = extract(store(6), "--format", "opensfm", "--mask", "mask.png")
    assert "a viewer shows it as 129x97, and its mask of 97x129 is stretched" in run.stderr


@pytest.mark.parametrize("flags", [[], ["--masks", "in"]])
def test_opendronemaps_masks_are_found_beside_the_images_and_are_no_images(extract, flags):
    store(6, "in/a.png")
    save("in/a_mask.TIF", CORNER)
    store(1, "in/carnival_mask.png")
    extract("in", "--format", "opensfm", *flags)
    assert files_in("out/features") == ["a.png.features.npz", "carnival_mask.png.features.npz"]
    check_only_the_corner_is_left("a.png", 6)


@pytest.mark.parametrize("flags", [[], ["--affine"], ["--masks", "masks"]])
def test_upright_features_are_the_same_however_the_camera_was_held(extract, flags):
    for orientation in (1, 3, 6, 8):
        store(orientation)
        save(f"masks/{orientation}.png.png", STORE[orientation](CORNER))  # COLMAP's are as stored.
    extract("in", "--format", "colmap", "--upright", *flags)
    level, descriptors = colmap_features("1.png")
    assert len(level) > 10
    for orientation, turn, origin in [
        (3, [[-1, 0], [0, -1]], [129, 97]),
        (6, [[0, 1], [-1, 0]], [0, 129]),
        (8, [[0, -1], [1, 0]], [97, 0]),
    ]:
        keypoints, theirs = colmap_features(f"{orientation}.png")
        np.testing.assert_array_equal(theirs, descriptors)
        places = level[:, :2] @ np.transpose(turn) + origin
        frames = turn @ level[:, 2:].reshape(-1, 2, 2)
        np.testing.assert_allclose(keypoints, np.c_[places, frames.reshape(-1, 4)], atol=1e-4)
    assert query("SELECT width FROM cameras") == [(129,), (129,), (97,), (97,)]


@pytest.mark.surf
def test_upright_surf_is_turned_for_other_tools_too(extract):
    extract(store(1), store(6), "--format", "hloc", "--upright", "--algorithm", "surf")
    level, turned = (hloc_features()[name] for name in ("1.png", "6.png"))
    np.testing.assert_array_equal(turned["descriptors"], level["descriptors"])
    np.testing.assert_allclose(turned["keypoints"][:, 0], level["keypoints"][:, 1], atol=1e-4)
    assert turned["image_size"].tolist() == [97, 129]
