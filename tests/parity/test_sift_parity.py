import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

REQUIRED = 0.99


def rows_of(points):
    return np.float32([(*p.pt, p.size, p.angle, p.response) for p in points]).reshape(-1, 5)


def twins(ours, points, descriptors):
    """How many of OpenCV's features we have too: same place, size, angle, level and descriptor."""
    tree = KDTree(ours["keypoints"][:, :2])
    count = 0
    for point, descriptor in zip(points, descriptors, strict=True):
        near = tree.query_ball_point(point.pt, 0.05)
        _, _, size, angle, response = ours["keypoints"][near].T
        count += np.any(
            (abs(size / point.size - 1) < 0.005)
            & (abs((angle - point.angle + 180) % 360 - 180) < 1)
            & (abs(response / point.response - 1) < 0.001)
            & (ours["octave"][near] & 0xFFFF == point.octave & 0xFFFF)
            & (np.linalg.norm(ours["descriptors"][near] - descriptor, axis=1) < 0.02 * 512)
        )
    return count


def agreement(results, references):
    pairs = list(zip(results, references, strict=True))
    total = sum(max(len(ours["keypoints"]), len(points)) for ours, (points, _) in pairs)
    assert total > 100
    return sum(twins(ours, *theirs) for ours, theirs in pairs if theirs[0]) / total


@pytest.mark.parametrize(
    ("flags", "arguments"),
    [
        ([], {}),
        (["--descriptor-type", "float32"], {}),
        (["--layers", 2], {"nOctaveLayers": 2}),
        (["--layers", 5], {"nOctaveLayers": 5}),
        (["--contrast-threshold", 0.01], {"contrastThreshold": 0.01}),
        (["--contrast-threshold", 0.09], {"contrastThreshold": 0.09}),
        (["--edge-threshold", 4], {"edgeThreshold": 4}),
        (["--sigma", 1.2], {"sigma": 1.2}),
        (["--sigma", 2.4, "--layers", 1], {"sigma": 2.4, "nOctaveLayers": 1}),
        (["--max-features", 200], {"nfeatures": 200}),
    ],
    ids=str,
)
def test_agrees_with_opencv_across_options(extract, photos, flags, arguments):
    sift = cv2.SIFT_create(**arguments)
    references = [sift.detectAndCompute(photo, None) for photo in photos]
    assert agreement(extract(photos, *flags), references) >= REQUIRED


def test_agrees_on_small_and_thin_images(extract, photos):
    sizes = [(1, 1), (5, 200), (14, 14), (17, 129), (257, 17), (31, 33), (64, 64), (127, 65)]
    images = [photos[2][:height, :width] for height, width in sizes]
    references = [cv2.SIFT_create().detectAndCompute(image, None) for image in images]
    assert agreement(extract(images), references) >= REQUIRED


def test_agrees_under_a_mask(extract, photos):
    mask = np.uint8(np.indices(photos[0].shape).sum(axis=0) % 7 < 4)
    reference = cv2.SIFT_create().detectAndCompute(photos[0], mask)
    assert agreement(extract(photos[:1], "--mask", mask), [reference]) >= REQUIRED


def test_agrees_on_an_image_that_opencv_shrank(extract, photos):
    small = cv2.resize(photos[0], (300, 300), interpolation=cv2.INTER_AREA)
    points, descriptors = cv2.SIFT_create().detectAndCompute(small, None)
    for point in points:
        point.pt = tuple((np.array(point.pt) + 0.5) * 512 / 300 - 0.5)
        point.size *= 512 / 300
    assert agreement(extract(photos[:1], "--max-size", 300), [(points, descriptors)]) >= 0.98


def test_describes_opencvs_own_keypoints_as_opencv_does(extract, photos):
    points, descriptors = cv2.SIFT_create().detectAndCompute(photos[0], None)
    supplied = {"keypoints": rows_of(points), "octave": np.int32([p.octave for p in points])}
    [ours] = extract(photos[:1], "--keypoints", supplied)
    assert ours["source_index"].tolist() == list(range(len(points)))
    assert abs(ours["descriptors"] - descriptors).max() <= 1


def test_without_upsampling_describes_as_opencv_does(extract, photos):
    """OpenCV leaves the upsampling out when no keypoint that it is given needs it."""
    [ours] = extract(photos[:1], "--no-upsample")
    rows = zip(ours["keypoints"].tolist(), ours["octave"].tolist(), strict=True)
    points = [cv2.KeyPoint(*row, octave) for row, octave in rows]
    assert abs(ours["descriptors"] - cv2.SIFT_create().compute(photos[0], points)[1]).max() <= 1


def test_root_sift_is_the_root_of_the_plain_descriptor(extract, photos):
    [plain], [root] = extract(photos[:1]), extract(photos[:1], "--root")
    expected = np.sqrt(plain["descriptors"] / plain["descriptors"].sum(axis=1, keepdims=True))
    assert (root["descriptors"] / 512 * expected).sum(axis=1) == pytest.approx(1, abs=0.01)
