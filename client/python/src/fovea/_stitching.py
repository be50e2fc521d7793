"""What `cv2.detail` needs of a detector, since its C++ cannot call a Python object."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ._dialects import Mat
from ._opencv import Feature2D

if TYPE_CHECKING:
    import cv2


def computeImageFeatures2(
    featuresFinder: Feature2D, image: Mat | cv2.UMat, mask: Mat | cv2.UMat | None = None
) -> cv2.detail.ImageFeatures:
    """As `cv2.detail.computeImageFeatures2`, for one of fovea's objects."""
    import cv2

    pixels = image.get() if isinstance(image, cv2.UMat) else image
    keypoints, descriptors = featuresFinder.detectAndCompute(
        pixels, mask.get() if isinstance(mask, cv2.UMat) else mask
    )
    # In OpenCV 4, the class's own constructor leaves its C++ members unmade.
    features = cv2.detail.computeImageFeatures2(cv2.ORB.create(), np.zeros((64, 64), np.uint8))
    features.img_idx = 0
    features.img_size = pixels.shape[1::-1]
    if keypoints:
        features.keypoints = keypoints
        features.descriptors = cv2.UMat(descriptors)
    return features


def computeImageFeatures(
    featuresFinder: Feature2D,
    images: Sequence[Mat | cv2.UMat],
    masks: Sequence[Mat | cv2.UMat | None] | None = None,
) -> tuple[cv2.detail.ImageFeatures, ...]:
    """As `cv2.detail.computeImageFeatures`. Each result's `img_idx` is its place."""
    pairs = zip(images, masks or [None] * len(images), strict=True)
    features = tuple(computeImageFeatures2(featuresFinder, *pair) for pair in pairs)
    for index, each in enumerate(features):
        each.img_idx = index
    return features
