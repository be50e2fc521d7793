"""--keypoints, from files that numpy, OpenCV and fovea wrote."""

from pathlib import Path

import api
import cv2
import numpy as np
import pytest
from cli import files_in, load, photo

ROWS = np.array([[30, 40, 6], [-50, 20, 6], [70, 25, 9], [90, 60, 4]], np.float32)


def describe(extract, *flags, **arrays):
    np.savez("given.npz", **arrays)
    extract(photo("a.png"), "--keypoints", "given.npz", *flags)
    return load("out/a.png.npz")


def test_rows_keep_their_order_class_and_source_index(extract):
    arrays = describe(extract, keypoints=ROWS, class_id=[7, 8, 9, 10])
    np.testing.assert_array_equal(arrays["source_index"], np.int32([0, 2, 3]), strict=True)
    np.testing.assert_array_equal(arrays["keypoints"][:, :3], ROWS[[0, 2, 3]])
    np.testing.assert_array_equal(arrays["class_id"], [7, 9, 10])


@pytest.mark.parametrize("rows", [[], np.empty((0, 3)), ROWS[1:2]])
def test_no_described_rows_still_have_a_source_index(extract, rows):
    assert describe(extract, keypoints=rows)["source_index"].shape == (0,)


@pytest.mark.parametrize(
    ("save", "rows"),
    [
        (np.savez_compressed, ROWS),
        (np.savez, ROWS.astype(np.float64)),
        (np.savez_compressed, np.asfortranarray(ROWS, np.float64)),
        (np.savez, ROWS.astype(">f4")),
        (np.savez, ROWS.astype(np.int64)),
        (np.savez, np.hstack([ROWS, np.tile([-1, 0, 5, 6], (4, 1))])),
    ],
)
def test_every_way_to_save_the_rows_gives_the_same_file(extract, save, rows):
    describe(extract, keypoints=ROWS)
    save("other.npz", keypoints=rows, metadata={"pickled": "and never read"})
    extract("a.png", "--keypoints", "other.npz", output="other")
    assert Path("other/a.png.npz").read_bytes() == Path("out/a.png.npz").read_bytes()


def test_describing_detected_keypoints_repeats_the_extraction(extract):
    extract(photo("a.png"), output="whole")
    extract("a.png", "--detect-only", output="detected")
    extract("a.png", "--keypoints", "detected/a.png.npz")
    whole, described = load("whole/a.png.npz"), load("out/a.png.npz")
    np.testing.assert_array_equal(described["octave"], whole["octave"])
    assert (described["descriptors"] == whole["descriptors"]).all(axis=1).mean() > 0.95


@pytest.mark.parametrize(("preset", "width"), [("lightglue", 1100), ("accurate", 120)])
def test_octaves_are_left_out_where_a_preset_changes_the_scale_space(extract, preset, width):
    extract(photo("a.png", size=(width, 40)), "--detect-only", "--max-features", 20, output="found")
    np.savez("bare.npz", keypoints=load("found/a.png.npz")["keypoints"])
    extract("a.png", "--keypoints", "found/a.png.npz", "--preset", preset)
    extract("a.png", "--keypoints", "bare.npz", "--preset", preset, output="bare")
    assert len(load("out/a.png.npz")["descriptors"]) > 0
    assert Path("out/a.png.npz").read_bytes() == Path("bare/a.png.npz").read_bytes()


def test_octaves_of_opencvs_sift_choose_the_level(extract, server):
    found = cv2.SIFT_create().detect(api.texture(120, 90))
    rows = [[*k.pt, 3 * k.size, k.angle] for k in found]  # So that the size suggests another level.
    octaves = [k.octave for k in found]
    ours = describe(extract, keypoints=rows, octave=octaves)["descriptors"]

    def through_the_api(**columns):
        request = api.request(api.texture(120, 90), keypoints=api.supplied(rows, **columns))
        return api.extract(server.stub, request).descriptors

    assert np.array_equal(ours, through_the_api(octaves=octaves))
    assert not np.array_equal(ours, through_the_api())


def test_octaves_of_another_detector_are_left_out(extract):
    plain = describe(extract, keypoints=ROWS)
    pyramid_levels = describe(extract, keypoints=ROWS, octave=[0, 1, 2, 3])
    np.testing.assert_array_equal(pyramid_levels["descriptors"], plain["descriptors"])


def test_sift_describes_the_keypoints_of_freaks_detector(extract):
    extract(photo("a.png", size=(200, 150)), "--algorithm", "freak", output="corners")
    corners = load("corners/a.png.npz")
    np.savez("bare.npz", keypoints=corners["keypoints"])
    extract("a.png", "--keypoints", "corners/a.png.npz")
    extract("a.png", "--keypoints", "bare.npz", output="bare")
    assert len(load("out/a.png.npz")["keypoints"]) == len(corners["keypoints"]) > 0
    assert Path("out/a.png.npz").read_bytes() == Path("bare/a.png.npz").read_bytes()


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"points": ROWS}, "no array named `keypoints`"),
        ({"keypoints": ROWS[:, :2]}, "float32 of shape (4, 2)"),
        ({"keypoints": ROWS.astype(np.float16)}, "its type is <f2"),
        ({"keypoints": ROWS.astype(object)}, "pickled"),
        ({"keypoints": np.zeros(2, [("x", "f4"), ("y", "f4")])}, "structured"),
        ({"keypoints": [[1, 2, 3], [1, 1e300, 3]]}, "keypoint 1 is not finite"),
        ({"keypoints": ROWS, "octave": [1]}, "must hold 4 integers"),
        ({"keypoints": ROWS, "class_id": [1, 2, 3, 2**40]}, "not a 32-bit integer"),
    ],
)
def test_unusable_file_is_one_error_with_the_cause(extract, arrays, cause):
    np.savez("bad.npz", **arrays)
    run = extract(photo("a.png"), photo("b.png"), "--keypoints", "bad.npz", status=1)
    (line,) = run.stderr.splitlines()
    assert line.startswith("fovea: cannot read bad.npz: ")
    assert cause in line
    assert files_in("out") == []
