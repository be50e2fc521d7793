"""BFMatcher, beside OpenCV's own."""

import cv2
import fovea
import numpy as np
import pytest
from api import texture
from user import fails

RANDOM = np.random.default_rng(1)
VIEWS = [texture(200, 150)[y : y + 120, x : x + 160] for x, y in [(0, 0), (17, 9)]]
SIFT = [cv2.SIFT_create().detectAndCompute(view, None)[1] for view in VIEWS]
ORB = [cv2.ORB_create().detectAndCompute(view, None)[1] for view in VIEWS]
CELLS = [cv2.ORB_create(WTA_K=4).detectAndCompute(view, None)[1] for view in VIEWS]
CASES = {
    "SIFT's floats": (cv2.NORM_L2, *SIFT),
    "other floats": (cv2.NORM_L2, *(np.sqrt(each) for each in SIFT)),
    "whole floats beyond a byte": (cv2.NORM_L2, SIFT[0] - 1, SIFT[1] * 2),
    "bytes with ties": (cv2.NORM_L2, *RANDOM.integers(0, 2, (2, 60, 6), np.uint8)),
    "bits": (cv2.NORM_HAMMING, *ORB),
    "cells of two bits": (cv2.NORM_HAMMING2, *CELLS),
    "one train row": (cv2.NORM_L2, SIFT[0], SIFT[1][:1]),
    "no query": (cv2.NORM_L2, None, SIFT[1]),
    "no query row": (cv2.NORM_L2, SIFT[0][:0], SIFT[1]),
    "nothing": (cv2.NORM_HAMMING, None, None),
}


def assert_equal(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, cv2.DMatch):
        for name in ("queryIdx", "trainIdx", "imgIdx", "distance"):
            assert getattr(ours, name) == pytest.approx(getattr(theirs, name))
    else:
        for each in zip(ours, theirs, strict=True):
            assert_equal(*each)


@pytest.mark.parametrize("cross", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_results_are_opencvs(client, case, cross):
    norm, query, train = CASES[case]
    ours, theirs = fovea.BFMatcher(norm, cross, client=client), cv2.BFMatcher(norm, cross)
    assert_equal(ours.match(query, train), theirs.match(query, train))
    for named in [{"k": 1}, {"k": 1, "compactResult": True} if cross else {"k": 2}]:
        assert_equal(ours.knnMatch(query, train, **named), theirs.knnMatch(query, train, **named))


@pytest.mark.parametrize("train", [None, SIFT[1][:0]])
def test_image_without_features_has_no_matches(client, train):
    ours, theirs = fovea.BFMatcher_create(client=client), cv2.BFMatcher()
    assert_equal(ours.match(SIFT[0], train), theirs.match(SIFT[0], SIFT[1][:0]))
    assert_equal(ours.knnMatch(SIFT[0], train, 2), theirs.knnMatch(SIFT[0], SIFT[1][:0], 2))


def test_what_it_cannot_do_is_a_clear_error(client):
    matcher, mask = fovea.BFMatcher(client=client), np.ones((len(SIFT[0]), len(SIFT[1])), np.uint8)
    for words, attempt in {
        "no normType 2": lambda: fovea.BFMatcher(cv2.NORM_L1),
        "1 or 2 neighbours, not 3": lambda: matcher.knnMatch(*SIFT, k=3),
        "only k=1": lambda: fovea.BFMatcher(crossCheck=True).knnMatch(*SIFT, k=2),
        "no mask": lambda: matcher.match(*SIFT, mask),
        "no radiusMatch": lambda: matcher.radiusMatch(*SIFT, 100),
        "no train images": lambda: matcher.add(SIFT),
    }.items():
        with fails("INVALID_OPTION", words):
            attempt()
    with fails("INVALID_DESCRIPTORS", "give uint8$"):
        fovea.BFMatcher(cv2.NORM_HAMMING, client=client).match(*SIFT)
    with fails("INVALID_DESCRIPTORS", "finite"):
        matcher.match(SIFT[0] * np.nan, SIFT[1])
