import cv2
import numpy as np
import pytest

REQUIRED = 0.995


def share_bit_for_bit(results, images, **arguments):
    freak = cv2.xfeatures2d.FREAK_create(**arguments)
    equal = []
    for ours, image in zip(results, images, strict=True):
        points = [cv2.KeyPoint(*row[:3]) for row in ours["keypoints"].tolist()]
        if not points:
            continue
        kept, descriptors = freak.compute(image, points)
        assert len(kept) == len(points)
        assert ours["keypoints"][:, 3] == pytest.approx([p.angle for p in kept], abs=1e-3)
        equal += (ours["descriptors"] == descriptors).all(axis=1).tolist()
    assert len(equal) > 500
    return np.mean(equal)


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        (["--detector", "fast"], {}),
        (["--detector", "sift"], {}),
        pytest.param(["--detector", "surf"], {}, marks=pytest.mark.surf),
        (["--pattern-scale", 13.5], {"patternScale": 13.5}),
        (["--octaves", 2], {"nOctaves": 2}),
        (["--no-normalize-orientation"], {"orientationNormalized": False}),
        (["--no-normalize-scale"], {"scaleNormalized": False}),
    ],
    ids=str,
)
def test_equals_opencv_bit_for_bit(extract, photos, flags, arguments):
    results = extract(photos, "--algorithm", "freak", *flags)
    assert share_bit_for_bit(results, photos, **arguments) >= REQUIRED


def test_takes_the_callers_pairs_in_opencvs_order(extract, photos, tmp_path):
    pairs = np.random.default_rng(1).permutation(903)[:512]
    np.savetxt(tmp_path / "pairs.txt", pairs, "%d")
    results = extract(photos, "--algorithm", "freak", "--pairs", tmp_path / "pairs.txt")
    assert share_bit_for_bit(results, photos, selectedPairs=pairs.tolist()) >= REQUIRED


def test_leaves_out_the_supplied_keypoints_that_opencv_does(extract, photos):
    rows = np.float32(np.random.default_rng(2).uniform((0, 0, 1), (511, 511, 60), (3000, 3)))
    points = [cv2.KeyPoint(*row, class_id=i) for i, row in enumerate(rows.tolist())]
    kept, _ = cv2.xfeatures2d.FREAK_create().compute(photos[0], points)
    results = extract(photos[:1], "--algorithm", "freak", "--keypoints", {"keypoints": rows})
    assert results[0]["source_index"].tolist() == [p.class_id for p in kept]
    assert share_bit_for_bit(results, photos[:1]) >= REQUIRED


@pytest.mark.parametrize("threshold", [5, 20, 60])
def test_one_level_of_fast_finds_exactly_opencvs_corners(extract, photos, threshold):
    # The smallest pattern fits wherever FAST's ring does, so no corner is lost to FREAK's border.
    flags = ["--algorithm", "freak", "--fast-levels", 1, "--pattern-scale", 1, "--detect-only"]
    results = extract(photos, *flags, "--fast-threshold", threshold)
    for ours, photo in zip(results, photos, strict=True):
        corners = cv2.FastFeatureDetector_create(threshold).detect(photo)
        assert sorted(ours["keypoints"][:, :3].tolist()) == sorted([*p.pt, p.size] for p in corners)
