"""What is particular to each of OpenCV's Feature2D classes: its descriptors and its habits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._features import Features
from ._inputs import CvKeypoints

if TYPE_CHECKING:
    import cv2

Points: TypeAlias = "tuple[cv2.KeyPoint, ...]"
Mat: TypeAlias = NDArray[Any]
_Extract: TypeAlias = Callable[..., Features]

CV_8U, CV_32F = 0, 5
NORM_L2, NORM_HAMMING, NORM_HAMMING2 = 4, 6, 7


class Dialect:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options  # Not a copy, since the Feature2D's setters change them.

    def descriptor_size(self) -> int:
        raise NotImplementedError

    def descriptor_type(self) -> int:
        return CV_32F if self.norm() == NORM_L2 else CV_8U

    def norm(self) -> int:
        return NORM_L2

    def translated(self) -> dict[str, Any]:
        """The options, with fovea's values in place of OpenCV's."""
        return self._options

    def ordered(self, detected: Features) -> Features:
        return detected

    def compute(
        self, extract: _Extract, keypoints: Sequence[cv2.KeyPoint]
    ) -> tuple[Points, Features]:
        features = extract(keypoints=CvKeypoints.of(keypoints))
        return features.to_cv2(), features


class _Sift(Dialect):
    def descriptor_size(self) -> int:
        return 128

    def descriptor_type(self) -> int:
        return CV_8U if self._options.get("descriptor_type") == "uint8" else CV_32F

    def translated(self) -> dict[str, Any]:
        options = dict(self._options)
        if "descriptor_type" in options:  # The floats are the same numbers, four times as long.
            options["descriptor_type"] = "uint8"
        # Scripts turn these limits off with any value that is not positive.
        for name, off in {
            "max_features": 0,
            "contrast_threshold": 0,
            "edge_threshold": 1e6,
        }.items():
            if options.get(name) is not None and options[name] <= 0:
                options[name] = off
        return options

    def ordered(self, detected: Features) -> Features:
        """By x, y, falling size and angle. RANSAC's samples depend on the order."""
        # Floats that are not negative sort as their big-endian bytes do. Sorting those, once they
        # are nearly in order, takes a fifth of the time of `lexsort`.
        by_x = np.argsort(detected.keypoints[:, 0])
        keys = detected.keypoints.take(by_x, axis=0)[:, :4].view(np.uint32).astype(">u4")
        keys[:, 2] = ~keys[:, 2]
        return detected[by_x[np.argsort(keys.view("S16").ravel(), kind="stable")]]

    def compute(
        self, extract: _Extract, keypoints: Sequence[cv2.KeyPoint]
    ) -> tuple[Points, Features]:
        supplied = _with_literal_angles(keypoints)
        # OpenCV upsamples only for a keypoint that is from the upsampled octave.
        upsample = bool((supplied.octaves & 0x80).any())
        features = extract(keypoints=supplied, max_features=0, upsample=upsample)
        assert features.source_index is not None
        return tuple(keypoints[row] for row in features.source_index), features


class _Surf(Dialect):
    def descriptor_size(self) -> int:
        return 128 if self._options.get("extended") else 64


class _Freak(Dialect):
    def descriptor_size(self) -> int:
        return 64

    def norm(self) -> int:
        return NORM_HAMMING


class _Orb(Dialect):
    def descriptor_size(self) -> int:
        return 32

    def norm(self) -> int:
        return NORM_HAMMING2 if self._options.get("wta_k", 2) > 2 else NORM_HAMMING

    def translated(self) -> dict[str, Any]:
        score = self._options.get("score_type", 0)
        return self._options | {"score_type": {0: "harris", 1: "fast"}.get(score, score)}

    def compute(
        self, extract: _Extract, keypoints: Sequence[cv2.KeyPoint]
    ) -> tuple[Points, Features]:
        features = extract(keypoints=_with_literal_angles(keypoints), max_features=0)
        features = features[np.argsort(features.octave, kind="stable")]
        return features.to_cv2(), features


def _with_literal_angles(keypoints: Sequence[cv2.KeyPoint]) -> CvKeypoints:
    """OpenCV takes an angle of -1 for 359, where fovea would compute one."""
    supplied = CvKeypoints.of(keypoints)
    supplied.rows[:, 3] %= 360
    return supplied


DIALECTS = {"sift": _Sift, "surf": _Surf, "freak": _Freak, "orb": _Orb}
