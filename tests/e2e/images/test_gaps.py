"""Rasters in which some pixels have no data."""

import api
import cv2
import numpy as np
import pytest
import specimens

GREY = api.texture(160, 128)
LEVELS = GREY / 255
GAP = np.zeros(GREY.shape, bool)
GAP[:32, :48] = True  # Just the first tile.
TILES = {"tile": (32, 48)}
PIXEL_SCALE = (33550, "d", 3, (1, 1, 0), True)  # It makes a file a GeoTIFF.


def extract(server, source, **options):
    return api.extract(server.stub, api.request(source, **options))


def with_gap(pixels, dtype, value, gap=GAP):
    pixels = np.array(pixels, dtype)
    pixels[gap] = value
    return pixels


def distances(result, other):
    """From each of one result's points to the nearest of another's."""
    offsets = result.keypoints[:, None, :2] - other.keypoints[None, :, :2]
    return np.linalg.norm(offsets, axis=2).min(axis=1)


@pytest.mark.parametrize(
    ("pixels", "dtype", "value"),
    [
        (400 + 60 * LEVELS, "f4", -9999),
        (400 + 60 * LEVELS, "f4", "-3.40282e+38"),
        (400 + 60 * LEVELS, "f8", "nan"),
        (LEVELS, "f2", -9999),
        (400 + 765 * LEVELS + 0.5, "i2", -32768),
        (29_000 + 765 * LEVELS + 0.5, "u2", 0),
        (29_000 + 765 * LEVELS + 0.5, "u2", 65535),
    ],
)
def test_nodata_takes_no_part_in_the_stretch(server, pixels, dtype, value):
    stored = np.finfo("f4").min if value == "-3.40282e+38" else float(value)
    file = specimens.raster(with_gap(pixels, dtype, stored), value, **TILES)
    result = extract(server, file, stretch_contrast=True)
    assert not result.header.warnings
    whole = extract(server, GREY, stretch_contrast=True, mask=np.uint8(~GAP))
    assert whole.header.feature_count > 200
    assert (distances(whole, result) < 0.5).mean() > 0.9
    assert extract(server, specimens.without_first_block(file), stretch_contrast=True) == result


def test_every_way_to_mark_a_gap_gives_the_same_features(server):
    grey = np.maximum(GREY, 1)
    rgb = np.dstack([grey] * 3)
    rgba = np.dstack([rgb, np.uint8(~GAP) * 255])
    expected = extract(server, specimens.raster(with_gap(grey, "u1", 0), 0))
    assert not expected.header.warnings
    assert expected != extract(server, grey)
    for file in (
        specimens.raster(with_gap(rgb, "u1", 0), 0),
        specimens.tiff(with_gap(grey / 255, "f4", np.nan)),
        specimens.with_mask_band(rgb, ~GAP),
        specimens.raster(rgba, extratags=[PIXEL_SCALE]),
    ):
        assert extract(server, file) == expected
    # Where it marks nothing, the tag changes nothing.
    assert extract(server, specimens.raster(rgb, 0)) == extract(server, grey)


@pytest.mark.parametrize(
    "algorithm", ["sift", pytest.param("surf", marks=pytest.mark.surf), "freak", "orb"]
)
def test_the_edge_of_a_gap_is_no_feature(server, algorithm):
    ground = np.full(GREY.shape, 200, np.uint8)
    cv2.fillPoly(ground, [np.array([[40, 40], [110, 50], [70, 60], [90, 90], [45, 80]])], 0)
    cv2.circle(ground, (115, 80), 5, 0, -1)
    assert extract(server, ground, **{algorithm: {}}).header.feature_count > 0
    assert extract(server, specimens.raster(ground, 0), **{algorithm: {}}).header.feature_count == 0


def test_a_mask_and_a_gap_both_hide_in_a_turned_image(server):
    turned = [(274, "H", 1, 3, True)]
    file = specimens.raster(with_gap(np.maximum(GREY, 1), "u1", 0), 0, extratags=turned)
    mask = np.full_like(GREY, 2)
    mask[:, :50] = 0
    x, y = extract(server, file, mask=mask).keypoints[:, :2].T
    assert len(x) > 100
    assert x.min() > 49
    assert not ((x > 160 - 48 - 3) & (y > 128 - 32 - 3)).any()


def test_a_raster_without_any_data_is_called_blank(server):
    result = extract(server, specimens.raster(np.zeros_like(GREY), 0), stretch_contrast=True)
    assert result.header.feature_count == 0
    assert result.header.warnings == ["the image is blank: none of its pixels has data"]
