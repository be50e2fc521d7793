"""A JPEG that is decoded at reduced scale, against a PNG of the same pixels, which is not."""

import api
import cv2
import numpy as np
import pytest
import specimens

WIDTH, HEIGHT = 809, 601  # The last square of 2, 4 or 8 pixels holds just one.
SPOTS = np.array([[150.3, 140.6], [650.8, 160.1], [400.5, 450.2]])


def spotted():
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    spots = sum(np.exp(-((x - u) ** 2 + (y - v) ** 2) / (2 * 30**2)) for u, v in SPOTS)
    return np.rint(20 + 215 * spots).astype(np.uint8)


SPOTTED = spotted()


def as_shown(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)


def extract(server, source, **options):
    return api.extract(server.stub, api.request(source, **options))


def spots_in(result):
    """x, y and size from left to right. (At some scales SIFT misses a spot between two samples.)"""
    assert len(result.keypoints) == len(SPOTS)
    return result.keypoints[result.keypoints[:, 0].argsort(), :3]


@pytest.mark.parametrize(
    ("orientation", "max_size"), [*((n, 100) for n in range(1, 9)), (1, 170), (7, 170), (3, 404)]
)
def test_a_spot_lands_where_it_does_in_a_png(server, orientation, max_size):
    jpeg = specimens.oriented(SPOTTED, "JPEG", orientation)
    shown = as_shown(jpeg)
    options = {"max_size": max_size, "sift": {"upright": True}}
    result = extract(server, jpeg, **options)
    assert (result.header.height, result.header.width) == shown.shape
    ours, whole = spots_in(result), spots_in(extract(server, shown, **options))
    # In the full image's pixels. Squares that were laid wrongly would be up to 7 off.
    np.testing.assert_allclose(ours[:, :2], whole[:, :2], atol=0.25)
    np.testing.assert_allclose(ours[:, 2], whole[:, 2], rtol=0.02)
    if orientation == 1:
        np.testing.assert_allclose(ours[:, :2], SPOTS[SPOTS[:, 0].argsort()], atol=0.5)
    assert extract(server, jpeg, **options) == result


def test_masks_and_supplied_keypoints_refer_to_the_full_image(server):
    jpeg = specimens.oriented(SPOTTED, "JPEG", 6)
    options = {"max_size": 100, "sift": {"upright": True}}
    found = extract(server, jpeg, **options)
    mask = np.zeros((WIDTH, HEIGHT), np.uint8)
    x, y = np.rint(found.keypoints[1, :2]).astype(int)
    mask[y, x] = 255
    masked = extract(server, jpeg, mask=mask, **options)
    np.testing.assert_array_equal(masked.keypoints, found.keypoints[1:2])

    supplied = api.supplied(found.keypoints, octaves=found.octaves)
    described = extract(server, jpeg, keypoints=supplied, **options)
    np.testing.assert_array_equal(described.keypoints, found.keypoints)
    np.testing.assert_allclose(described.descriptors, found.descriptors, atol=1)


def test_a_jpeg_needs_less_memory_than_its_full_size(start_server):
    server = start_server("--device-memory", "8MiB")
    pixels = cv2.resize(SPOTTED, (4000, 3000))
    assert extract(server, specimens.pillow(pixels, "JPEG"), max_size=100).header.feature_count > 0
    assert api.refusal(server.stub, api.request(pixels, max_size=100)).reason == "LIMIT_EXCEEDED"
