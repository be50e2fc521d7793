"""Presets, min_features, one_per_pixel and selection, through the API."""

import numpy as np
import pytest
from api import capabilities, extract, request, supplied, texture
from fovea.v1 import options_pb2

FOG = (texture() * 0.15 + 150).astype(np.uint8)


def shortfalls(result):
    return [warning for warning in result.header.warnings if "min_features" in warning]


@pytest.mark.parametrize(
    ("preset", "options"),
    [
        (
            "colmap",
            {"max_size": 3200, "max_features": 12000, "stored_pixels": True}
            | {"sift": {"root": True, "contrast_threshold": 0.02, "max_orientations": 2}},
        ),
        (
            "lightglue",
            {"max_size": 1024, "max_features": 4096, "one_per_pixel": True}
            | {"sift": {"root": True, "contrast_threshold": 0.0067}},
        ),
        ("opensfm", {"max_size": 2048, "min_features": 4000, "sift": {"root": True}}),
    ],
)
def test_preset_stands_for_its_options_and_is_named_in_the_result(server, preset, options):
    assert preset in capabilities(server.stub).presets
    named = extract(server.stub, request(texture(), preset=preset))
    spelt = extract(server.stub, request(texture(), **options))
    assert named == spelt
    spelt.header.options.preset = preset
    assert named.header.options == spelt.header.options


def test_zero_and_false_override_a_preset(server):
    overrides = {"max_size": 0, "min_features": 0, "sift": {"root": False}}
    overridden = extract(server.stub, request(texture(), preset="opensfm", **overrides))
    assert overridden == extract(server.stub, request(texture()))
    assert overridden.header.options.max_size == 0


def test_preset_leaves_another_algorithm_its_own_options(server):
    result = extract(server.stub, request(texture(), preset="lightglue", freak={}))
    assert result == extract(server.stub, request(texture(), one_per_pixel=True, freak={}))
    assert result.header.options.selection == options_pb2.SELECTION_UNSPECIFIED


def test_min_features_reports_the_threshold_that_repeats_the_result(server):
    plain = extract(server.stub, request(FOG))
    assert plain.header.feature_count < 100
    assert not plain.header.HasField("lowered_threshold")
    lowered = extract(server.stub, request(FOG, min_features=100))
    assert lowered.header.feature_count >= 100
    assert not shortfalls(lowered)
    reached = {"contrast_threshold": lowered.header.lowered_threshold}
    assert extract(server.stub, request(FOG, sift=reached)) == lowered


def test_min_features_warns_only_when_the_detector_cannot_find_enough(server):
    result = extract(server.stub, request(FOG, min_features=90000))
    (warning,) = shortfalls(result)
    assert "90000" in warning
    assert warning.endswith(f"only {result.header.feature_count}")
    limited = extract(server.stub, request(FOG, min_features=90000, max_features=50))
    assert (limited.header.feature_count, shortfalls(limited)) == (50, [])
    given = request(FOG, keypoints=supplied([[50, 50, 8]]), min_features=9)
    assert not shortfalls(extract(server.stub, given))


def test_selection_reaches_the_engine(server):
    sizes = extract(server.stub, request(texture())).keypoints[:, 2]
    largest = request(texture(), max_features=20, selection="SELECTION_LARGEST")
    assert sorted(extract(server.stub, largest).keypoints[:, 2]) == sorted(sizes)[-20:]
