"""SIFT_create, SURF_create and FREAK_create, beside OpenCV's own."""

import cv2
import fovea
import numpy as np
import pytest
from api import texture
from user import fails

GREY = texture(160, 120)
BGR = np.dstack([texture(160, 120, seed) for seed in (1, 2, 3)])


def rows(points):
    return np.array(
        [(*p.pt, p.size, p.angle, p.response, p.octave & 0xFFFF, p.class_id) for p in points]
    )


def assert_alike(ours, theirs, exact=False):
    """Row by row the same keypoints, and twins as tests/parity defines them."""
    assert (type(ours[0]), type(ours[0][0])) == (tuple, cv2.KeyPoint)
    assert (ours[1].dtype, ours[1].shape) == (theirs[1].dtype, theirs[1].shape)
    assert (abs(rows(ours[0]) - rows(theirs[0])) <= [0.05, 0.05, 0.05, 1, 1e-4, 0, 0]).all()
    distances = np.linalg.norm(ours[1].astype(float) - theirs[1], axis=1)
    assert not distances.any() if exact else np.mean(distances < 0.02 * 512) >= 0.99


@pytest.mark.parametrize(
    ("positional", "named"),
    [
        ((), {}),
        ((0, 4, 0.06, 8, 1.4, cv2.CV_8U, False), {}),
        ((0, 3, 0.04, 10, 1.6, False), {}),
        ((), {"contrastThreshold": 0.08, "nOctaveLayers": 2}),
        ((-1,), {"contrastThreshold": -10000, "edgeThreshold": -10000}),
    ],
    ids=str,
)
def test_sift_gives_opencvs_keypoints_in_opencvs_order(client, positional, named):
    ours = fovea.SIFT_create(*positional, **named, client=client)
    theirs = cv2.SIFT_create(*positional, **named)
    mask = np.uint8(np.indices(GREY.shape)[0] > 40)
    assert_alike(ours.detectAndCompute(BGR, mask), theirs.detectAndCompute(BGR, mask))
    assert np.array_equal(rows(ours.detect(BGR, mask)), rows(ours.detectAndCompute(BGR, mask)[0]))
    for name in ("descriptorSize", "descriptorType", "defaultNorm", "getDefaultName", "getSigma"):
        assert getattr(ours, name)() == getattr(theirs, name)()


def test_sift_describes_any_detectors_keypoints_as_opencv_does(client):
    ours, theirs = fovea.SIFT_create(nfeatures=5, client=client), cv2.SIFT_create(nfeatures=5)
    grid = [cv2.KeyPoint(x, y, 6) for x in range(10, 150, 20) for y in range(10, 110, 20)]
    for points in (
        cv2.SIFT_create().detect(GREY),
        cv2.FastFeatureDetector_create(40).detect(GREY),
        grid,
    ):
        assert_alike(ours.compute(GREY, points), theirs.compute(GREY, points))


def test_lists_of_images_and_blank_ones_have_opencvs_shapes(client):
    ours, theirs = fovea.SIFT_create(client=client), cv2.SIFT_create()
    images = [GREY, GREY * 0]
    mine, its = (sift.compute(images, sift.detect(images)) for sift in (ours, theirs))
    assert_alike((mine[0][0], mine[1][0]), (its[0][0], its[1][0]))
    assert (mine[0][1], repr(mine[1][1])) == (its[0][1], repr(its[1][1]))
    assert repr(ours.detectAndCompute(GREY * 0, None)) == repr(
        theirs.detectAndCompute(GREY * 0, None)
    )


def test_empty_mask_is_none_and_only_bytes_are_taken_as_in_opencv(client):
    sift = fovea.SIFT_create(client=client)
    assert_alike(
        sift.detectAndCompute(GREY, np.uint8([]), None, False), sift.detectAndCompute(GREY)
    )
    for dtype in ("float32", "uint16"):
        with fails("INVALID_IMAGE", dtype):
            sift.detect(GREY.astype(dtype))


def test_setters_take_effect(client):
    sift = fovea.SIFT_create(client=client)
    sift.setNFeatures(7)
    assert (sift.getNFeatures(), len(sift.detect(GREY))) == (7, 7)
    assert not hasattr(sift, "setHessianThreshold")


def test_precise_upscale_takes_the_bias_off(client):
    biased, precise = (
        cv2.KeyPoint_convert(fovea.SIFT_create(0, 3, 0.04, 10, 1.6, on, client=client).detect(GREY))
        for on in (False, True)
    )
    assert biased - precise == pytest.approx(0.25, abs=1e-4)


@pytest.mark.parametrize(
    "arguments", [(), (False, True, 15.0, 2, np.random.default_rng(1).permutation(903)[:512])]
)
def test_freak_equals_opencv_bit_for_bit(client, arguments):
    ours, theirs = (
        fovea.FREAK_create(*arguments, client=client),
        cv2.xfeatures2d.FREAK_create(*arguments),
    )
    points = cv2.FastFeatureDetector_create(30).detect(GREY)
    assert_alike(ours.compute(GREY, points), theirs.compute(GREY, points), exact=True)
    found, descriptors = ours.detectAndCompute(GREY, None)
    assert_alike((found, descriptors), theirs.compute(GREY, ours.detect(GREY)), exact=True)
    assert (ours.defaultNorm(), ours.descriptorType()) == (theirs.defaultNorm(), cv2.CV_8U)


@pytest.mark.surf
def test_surf_takes_opencvs_arguments(client):
    """OpenCV's packages leave SURF out."""
    surf = fovea.SURF_create(400, 3, 2, True, client=client)
    surf.setUpright(True)
    options = {
        "hessian_threshold": 400,
        "octaves": 3,
        "layers": 2,
        "extended": True,
        "upright": True,
    }
    expected = client.extract(GREY, algorithm="surf", **options)
    assert_alike(
        surf.detectAndCompute(GREY, None), (expected.to_cv2(), expected.descriptors), exact=True
    )
    assert np.array_equal(surf.compute(GREY, surf.detect(GREY))[1], expected.descriptors)
    assert surf.descriptorSize() == 128


@pytest.mark.parametrize("image", [BGR, np.dstack([BGR, GREY]), BGR[::-1, ::2], GREY[..., None]])
def test_sift_gives_exactly_what_the_server_makes_of_the_same_pixels(client, image):
    options = {"descriptor_type": "float32", "opencv_conventions": True}
    features = client.extract(image, channel_order="bgr", **options)
    x, y, size, angle, _ = features.keypoints.T
    expected = features[np.lexsort((angle, -size, y, x))]
    points, descriptors = fovea.SIFT_create(client=client).detectAndCompute(image, None)
    np.testing.assert_array_equal(rows(points), rows(expected.to_cv2()))
    np.testing.assert_array_equal(descriptors, expected.descriptors, strict=True)


def test_image_features_for_stitching_are_opencvs():
    images = [BGR, cv2.UMat(GREY), GREY * 0]
    masks = [np.tri(120, 160, dtype=np.uint8), *[np.ones_like(GREY)] * 2]
    ours = fovea.computeImageFeatures(fovea.SIFT_create(), images, masks)
    assert [(each.img_idx, each.img_size) for each in ours] == [(i, (160, 120)) for i in range(3)]
    for found, image, mask in zip(ours[:2], images, masks, strict=False):
        right = cv2.detail.computeImageFeatures2(cv2.SIFT_create(), image, mask)
        assert type(found) is type(right)
        np.testing.assert_allclose(rows(found.keypoints), rows(right.keypoints), atol=1)
        assert (
            np.median(np.linalg.norm(found.descriptors.get() - right.descriptors.get(), axis=1)) < 2
        )
    assert ours[2].getKeypoints() == ()


@pytest.mark.parametrize(
    "use",
    [
        lambda sift: cv2.detail.computeImageFeatures2(sift, GREY),
        lambda sift: cv2.detail.computeImageFeatures(sift, [GREY]),
        cv2.AffineFeature.create,
    ],
)
def test_opencvs_own_functions_refuse_our_objects_as_the_manual_says(use):
    with pytest.raises((cv2.error, TypeError), match="Feature2D"):
        use(fovea.SIFT_create())


@pytest.mark.parametrize(
    "arguments", [{}, {"nfeatures": 200, "WTA_K": 3, "edgeThreshold": 0, "scaleFactor": 1.4}]
)
def test_orb_is_opencvs_bit_for_bit(arguments):
    def features(points, descriptors):
        return {
            (*row, each.tobytes())
            for row, each in zip(rows(points).tolist(), descriptors, strict=True)
        }

    ours, theirs = fovea.ORB_create(**arguments), cv2.ORB_create(**arguments)
    points, descriptors = theirs.detectAndCompute(BGR, None)
    assert len(points) > 100
    assert features(*ours.detectAndCompute(BGR, None)) == features(points, descriptors)
    np.testing.assert_array_equal(ours.compute(BGR, points)[1], descriptors)
    for name in ("descriptorSize", "descriptorType", "defaultNorm", "getMaxFeatures", "getWTA_K"):
        assert getattr(ours, name)() == getattr(theirs, name)()
