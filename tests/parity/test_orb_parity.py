import cv2
import numpy as np
import pytest


def by_place(rows, descriptors):
    return {
        tuple(row[:3]): (row[3], row[4], each.tobytes())
        for row, each in zip(np.float32(rows).tolist(), descriptors, strict=True)
    }


def opencvs(points, descriptors):
    rows = [(*point.pt, point.size, point.angle, point.response) for point in points]
    return by_place(rows, descriptors) if points else {}


def shares(results, images, count, mask=None, **arguments):
    """Of our features and of OpenCV's, those that the other has too, bit for bit."""
    same = ours_in_all = theirs_in_all = 0
    for result, image in zip(results, images, strict=True):
        ours = by_place(result["keypoints"], result["descriptors"])
        theirs = opencvs(*cv2.ORB_create(count, **arguments).detectAndCompute(image, mask))
        assert len(ours) <= count
        same += len(ours.items() & theirs.items())
        ours_in_all += len(ours)
        theirs_in_all += len(theirs)
    assert ours_in_all >= min(count, 300)
    return same / ours_in_all, same / theirs_in_all


@pytest.mark.parametrize(
    ("count", "flags", "arguments"),
    [
        (500, [], {}),
        (50, [], {}),
        (100_000, [], {}),
        (700, ["--scale-factor", 1.5, "--levels", 4], {"scaleFactor": 1.5, "nlevels": 4}),
        (700, ["--scale-factor", 2, "--levels", 3], {"scaleFactor": 2, "nlevels": 3}),
        (700, ["--first-level", 2], {"firstLevel": 2}),
        (700, ["--first-level", 3, "--levels", 2], {"firstLevel": 3, "nlevels": 2}),
        (5000, ["--edge-threshold", 0], {"edgeThreshold": 0}),
        (700, ["--edge-threshold", 19, "--patch-size", 20], {"edgeThreshold": 19, "patchSize": 20}),
        (700, ["--patch-size", 63], {"patchSize": 63}),
        (700, ["--patch-size", 2, "--wta-k", 4], {"patchSize": 2, "WTA_K": 4}),
        (700, ["--wta-k", 3], {"WTA_K": 3}),
        (50_000, ["--fast-threshold", 0], {"fastThreshold": 0}),
    ],
    ids=str,
)
def test_equals_opencv_bit_for_bit(extract, photos, count, flags, arguments):
    results = extract(photos, "--algorithm", "orb", "--max-features", count, *flags)
    assert min(shares(results, photos, count, **arguments)) >= 0.995


def test_with_fast_scores_drops_only_the_ties_that_opencv_keeps_beyond_the_limit(extract, photos):
    results = extract(photos, "--algorithm", "orb", "--max-features", 700, "--score-type", "fast")
    ours, theirs = shares(results, photos, 700, scoreType=cv2.ORB_FAST_SCORE)
    assert ours >= 0.995
    assert theirs >= 0.9


def test_a_mask_differs_only_along_its_edge(extract, photos):
    mask = np.tri(512, dtype=np.uint8) * 255
    results = extract(photos[:1], "--algorithm", "orb", "--max-features", 500, "--mask", mask)
    assert min(shares(results, photos[:1], 500, mask)) >= 0.95


def test_describes_opencvs_keypoints_and_leaves_out_those_that_it_does(extract, photos):
    rows = np.float32(
        np.random.default_rng(2).uniform((0, 0, 1, 0), (511, 511, 60, 360), (2000, 4))
    )
    octaves = np.arange(len(rows), dtype=np.int32) % 10
    points = [
        cv2.KeyPoint(*row, 0, int(level)) for row, level in zip(rows.tolist(), octaves, strict=True)
    ]
    supplied = {"keypoints": rows, "octave": octaves}
    [result] = extract(photos[:1], "--algorithm", "orb", "--keypoints", supplied)
    ours = by_place(result["keypoints"], result["descriptors"])
    theirs = opencvs(*cv2.ORB_create().compute(photos[0], points))
    assert ours.keys() == theirs.keys()
    assert len(ours.items() & theirs.items()) >= 0.995 * len(theirs)
