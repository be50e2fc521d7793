"""match and match_many with `verify`, on scenes whose geometry is known."""

import cv2
import fovea
import numpy as np
import pytest
from api import texture
from user import fails

RANDOM = np.random.default_rng(1)
K = np.array([[500, 0, 300], [0, 520, 250], [0, 0, 1]])
CAMERA = fovea.Camera(focal_x=np.float32(500), focal_y=520, principal_x=300, principal_y=250)
ROWS = RANDOM.integers(0, 256, (120, 128), np.uint8)
INLIERS = np.arange(len(ROWS)) % 4 != 0
POINTS = RANDOM.uniform([-2, -1.5, 4], [2, 1.5, 9], (len(ROWS), 3))
MOVED = POINTS @ cv2.Rodrigues(np.array([0, 0.1, 0]))[0].T - [1, 0, 0]
QUERY, TRAIN = (each @ K[:2].T / each[:, 2:] for each in (POINTS, MOVED))
TRAIN[~INLIERS, 1] += RANDOM.uniform(40, 120, 30) * RANDOM.choice([-1, 1], 30)


def views(camera=None):
    query = fovea.MatchSet(ROWS, keypoints=QUERY, camera=camera)
    return query, fovea.MatchSet(ROWS[::-1], keypoints=TRAIN[::-1], camera=camera)


def epipolar_px(matrix):
    first, second = (np.c_[each, np.ones(len(each))][INLIERS] for each in (QUERY, TRAIN))
    lines = first @ matrix.T
    return np.abs(np.sum(lines * second, 1) / np.hypot(*lines[:, :2].T)).max()


def test_focal_lengths_decide_between_the_essential_and_the_fundamental_matrix(client):
    known, unknown = (client.match(*views(each), verify=True).geometry for each in (CAMERA, None))
    assert (known.kind, unknown.kind) == (fovea.GeometryKind.CALIBRATED, "uncalibrated")
    assert known.inliers.tolist() == unknown.inliers.tolist() == INLIERS.tolist()
    assert (repr(known), unknown.essential) == ("<calibrated geometry with 90 inliers>", None)
    assert epipolar_px(unknown.fundamental) < 0.1
    assert epipolar_px(np.linalg.inv(K).T @ known.essential @ np.linalg.inv(K)) < 0.1


def test_features_bring_their_keypoints_and_so_may_opencvs(client):
    a, b = (client.extract(texture(200, 150)[y:, x:]) for x, y in [(0, 0), (17, 9)])
    found = client.match(a, b, verify="homography", max_error=1).geometry
    assert (found.kind, found.fundamental) == ("planar_or_panoramic", None)
    moved = cv2.perspectiveTransform(np.array([[[100.0, 70]]]), found.homography)
    assert moved.ravel() == pytest.approx([83, 61], abs=0.1)
    sets = (fovea.MatchSet(each.descriptors, keypoints=each.to_cv2()) for each in (a, b))
    same = client.match(*sets, verify="homography", max_error=1).geometry
    assert np.array_equal(same.inliers, found.inliers)


def test_too_few_inliers_are_no_error(client):
    found = client.match(*views(), verify=True, min_inliers=100)
    assert (len(found), found.geometry.kind, found.geometry.inlier_count) == (120, "degenerate", 0)
    empty = fovea.MatchSet(ROWS[:0], keypoints=())
    assert client.match(empty, views()[1], verify=True).geometry.inliers.shape == (0,)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (ROWS, "needs keypoints"),
        (fovea.MatchSet(ROWS, keypoints=QUERY[1:]), r"\(119, 2\) .* each of the 120"),
        (fovea.MatchSet(ROWS, keypoints=QUERY[:, 0]), "x and y"),
        (fovea.MatchSet(ROWS, keypoints=QUERY * [1, np.nan]), "finite"),
        (fovea.MatchSet(ROWS, keypoints="points"), "must be an array"),
        (fovea.MatchSet(ROWS, keypoints=QUERY, camera=K), "no fovea.Camera"),
        (fovea.MatchSet(ROWS, keypoints=QUERY, camera=fovea.Camera(width=-1)), "width=-1"),
        (fovea.MatchSet(ROWS, keypoints=QUERY, camera=fovea.Camera(focal_x=-1)), "focal"),
    ],
)
def test_bad_keypoints_or_camera_fail_only_their_pairs(client, bad, words):
    first, good, last = client.match_many([*views(), bad], [(2, 1), (0, 1), (0, 2)], verify=True)
    assert good.matches.geometry.inlier_count == 90
    for result in (first, last):
        with fails("INVALID_KEYPOINTS", words):
            result.matches  # noqa: B018


def test_pair_without_the_focal_lengths_for_an_essential_matrix_fails_alone(client):
    sets = [*views(CAMERA), views()[1]]
    bad, good = client.match_many(sets, [(0, 2), (0, 1)], verify="essential")
    assert ("focal" in str(bad.error), good.matches.geometry.kind) == (True, "calibrated")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"verify": "affine"}, "verify takes one of auto, fundamental"),
        ({"max_error": 2}, "only with verify"),
        ({"verify": True, "confidence": 2}, "confidence"),
    ],
)
def test_bad_option_ends_the_batch(client, options, words):
    with fails("INVALID_OPTION", words):
        next(client.match_many(views(), [(0, 1)], **options))
