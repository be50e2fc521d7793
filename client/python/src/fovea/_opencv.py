"""OpenCV's Feature2D interface, with its names, so that a script moves over by changing a line."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from ._client import Client
from ._errors import Error, Reason
from ._features import Features
from ._inputs import CvKeypoints
from ._shared_server import with_shared_server

if TYPE_CHECKING:
    import cv2

Points: TypeAlias = "tuple[cv2.KeyPoint, ...]"
Mat: TypeAlias = NDArray[Any]

_CV_8U, _CV_32F = 0, 5
NORM_L2, NORM_HAMMING, NORM_HAMMING2 = 4, 6, 7

# OpenCV's arguments, and the options that they are.
_OPTIONS = {
    "nfeatures": "max_features",
    "nOctaves": "octaves",
    "nOctaveLayers": "layers",
    "contrastThreshold": "contrast_threshold",
    "edgeThreshold": "edge_threshold",
    "sigma": "sigma",
    "hessianThreshold": "hessian_threshold",
    "extended": "extended",
    "upright": "upright",
    "orientationNormalized": "normalize_orientation",
    "scaleNormalized": "normalize_scale",
    "patternScale": "pattern_scale",
    "scaleFactor": "scale_factor",
    "nlevels": "levels",
    "firstLevel": "first_level",
    "WTA_K": "wta_k",
    "scoreType": "score_type",
    "patchSize": "patch_size",
    "fastThreshold": "fast_threshold",
}
_ACCESSORS = {name.lower(): option for name, option in _OPTIONS.items()}
_ACCESSORS["maxfeatures"] = "max_features"
_SCORES = {0: "harris", 1: "fast"}
# The usual length of a descriptor, and its norm.
_FORMATS = {
    "sift": (128, NORM_L2),
    "surf": (64, NORM_L2),
    "freak": (64, NORM_HAMMING),
    "orb": (32, NORM_HAMMING),
}
# SIFT's scripts turn these limits off with any value that is not positive.
_UNLIMITED = {"max_features": 0, "contrast_threshold": 0, "edge_threshold": 1e6}


class Feature2D:
    """What `SIFT_create`, `SURF_create`, `FREAK_create` and `ORB_create` return.

    Colour is BGR. Each argument of those functions has OpenCV's accessors, such as `setSigma`.
    """

    def __init__(self, client: Client | None, **options: Any) -> None:
        self._client = client
        self._options: dict[str, Any] = {"opencv_conventions": True} | options

    @overload
    def detect(self, image: Mat, mask: Mat | None = None) -> Points: ...
    @overload
    def detect(
        self, image: Sequence[Mat], mask: Sequence[Mat | None] | None = None
    ) -> tuple[Points, ...]: ...
    def detect(self, image: Any, mask: Any = None) -> Any:
        if isinstance(image, list | tuple):
            masks = mask or [None] * len(image)
            return tuple(self.detect(*each) for each in zip(image, masks, strict=True))
        return self._detect(image, mask, detect_only=True).to_cv2()

    @overload
    def compute(
        self, image: Mat, keypoints: Sequence[cv2.KeyPoint], descriptors: None = None
    ) -> tuple[Points, Mat]: ...
    @overload
    def compute(
        self,
        image: Sequence[Mat],
        keypoints: Sequence[Sequence[cv2.KeyPoint]],
        descriptors: None = None,
    ) -> tuple[tuple[Points, ...], tuple[Mat, ...]]: ...
    def compute(self, image: Any, keypoints: Any, descriptors: None = None) -> Any:
        """Leaves out the keypoints that cannot be described."""
        if isinstance(image, list | tuple):
            results = [self.compute(*each) for each in zip(image, keypoints, strict=True)]
            return tuple(each[0] for each in results), tuple(each[1] for each in results)
        supplied = CvKeypoints.of(keypoints)
        if self._options["algorithm"] == "orb":  # OpenCV takes each angle as it is, and no limit.
            supplied.rows[:, 3] %= 360
            features = self._extract(image, keypoints=supplied, max_features=0)
            features = features[np.argsort(features.octave, kind="stable")]
            return features.to_cv2(), self._descriptors(features)
        if self._options["algorithm"] != "sift":
            features = self._extract(image, keypoints=supplied)
            return features.to_cv2(), self._descriptors(features)
        # OpenCV's SIFT takes an angle of -1 for 359, limits no count, and upsamples only for a
        # keypoint that is from the upsampled octave.
        supplied.rows[:, 3] %= 360
        upsample = bool((supplied.octaves & 0x80).any())
        features = self._extract(image, keypoints=supplied, max_features=0, upsample=upsample)
        assert features.source_index is not None
        return tuple(keypoints[row] for row in features.source_index), self._descriptors(features)

    def detectAndCompute(
        self,
        image: Mat,
        mask: Mat | None = None,
        descriptors: None = None,
        useProvidedKeypoints: bool = False,
    ) -> tuple[Points, Mat]:
        if useProvidedKeypoints:  # OpenCV's Python has no way to provide them here either.
            raise ValueError("give keypoints to compute")
        features = self._detect(image, mask)
        return features.to_cv2(), self._descriptors(features)

    def descriptorSize(self) -> int:
        return 128 if self._options.get("extended") else _FORMATS[self._options["algorithm"]][0]

    def descriptorType(self) -> int:
        is_bytes = self.defaultNorm() != NORM_L2 or self._options.get("descriptor_type") == "uint8"
        return _CV_8U if is_bytes else _CV_32F

    def defaultNorm(self) -> int:
        has_cells = self._options.get("wta_k", 2) > 2
        return NORM_HAMMING2 if has_cells else _FORMATS[self._options["algorithm"]][1]

    def getDefaultName(self) -> str:
        return f"Feature2D.{str(self._options['algorithm']).upper()}"

    def __getattr__(self, name: str) -> Callable[..., Any]:
        verb, option = name[:3], _ACCESSORS.get(name[3:].lower(), "")
        if verb not in ("get", "set") or option not in self._options:
            raise AttributeError(f"fovea's Feature2D has no attribute {name!r}")
        if verb == "get":
            return lambda: self._options[option]
        return lambda value: self._options.update({option: value})

    def _extract(self, image: Mat, **arguments: Any) -> Features:
        # OpenCV refuses them too. Its users' values often end at 255, which we would find black or
        # white.
        if isinstance(image, np.ndarray) and image.dtype != np.uint8:
            raise Error(Reason.INVALID_IMAGE, f"the image holds {image.dtype}; give uint8")
        options = self._options | arguments
        if "descriptor_type" in options:  # SIFT's floats are the same numbers, four times as long.
            options["descriptor_type"] = "uint8"
        image = _grey(image)
        if "score_type" in options:
            options["score_type"] = _SCORES.get(options["score_type"], options["score_type"])
        for name, unlimited in _UNLIMITED.items() if options["algorithm"] == "sift" else ():
            if options.get(name) is not None and options[name] <= 0:
                options[name] = unlimited

        def extract(client: Client) -> Features:
            return client.extract(image, channel_order="bgr", **options)

        return extract(self._client) if self._client else with_shared_server(extract)

    def _detect(self, image: Mat, mask: Mat | None, **options: Any) -> Features:
        is_empty = isinstance(mask, np.ndarray) and mask.size == 0  # To OpenCV, that is none.
        features = self._extract(image, mask=None if is_empty else mask, **options)
        if self._options["algorithm"] != "sift":
            return features
        return features[_opencv_order(features.keypoints)]

    def _descriptors(self, features: Features) -> Any:
        import cv2

        # Scripts for OpenCV 4 test for None; OpenCV 5 returns no rows.
        if len(features) == 0 and cv2.getVersionMajor() < 5:
            return None
        element = np.uint8 if self.descriptorType() == _CV_8U else np.float32
        return features.descriptors.astype(element, copy=False)


def _grey(image: Mat) -> Mat:
    """The grey that the server would make of a colour array, which is a third as much to send."""
    import cv2

    is_colour = isinstance(image, np.ndarray) and image.shape[2:] in ((3,), (4,)) and image.size > 0
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if is_colour else image


def _opencv_order(keypoints: Mat) -> NDArray[np.intp]:
    """Rows by x, y, falling size and angle, on which RANSAC's samples depend."""
    # Floats that are not negative sort as their big-endian bytes do. Sorting those, once they are
    # nearly in order, takes a fifth of the time of `lexsort`.
    by_x = np.argsort(keypoints[:, 0])
    keys = keypoints.take(by_x, axis=0)[:, :4].view(np.uint32).astype(">u4")
    keys[:, 2] = ~keys[:, 2]
    return by_x[np.argsort(keys.view("S16").ravel(), kind="stable")]


def _create(client: Client | None, arguments: dict[str, Any], **options: Any) -> Feature2D:
    renamed = {option: arguments[name] for name, option in _OPTIONS.items() if name in arguments}
    return Feature2D(client, **renamed, **options)


def SIFT_create(
    nfeatures: int = 0,
    nOctaveLayers: int = 3,
    contrastThreshold: float = 0.04,
    edgeThreshold: float = 10,
    sigma: float = 1.6,
    descriptorType: int = _CV_32F,
    enable_precise_upscale: bool = False,
    *,
    client: Client | None = None,
) -> Feature2D:
    """As `cv2.SIFT_create`. Without `client`, all such objects share a server of their own."""
    if isinstance(descriptorType, bool):  # OpenCV's other signature.
        enable_precise_upscale = descriptorType
        descriptorType = _CV_32F
    if descriptorType not in (_CV_8U, _CV_32F):
        raise ValueError("descriptorType must be cv2.CV_32F or cv2.CV_8U")
    return _create(
        client,
        locals(),
        algorithm="sift",
        descriptor_type="uint8" if descriptorType == _CV_8U else "float32",
        opencv_conventions=not enable_precise_upscale,
    )


def SURF_create(
    hessianThreshold: float = 100,
    nOctaves: int = 4,
    nOctaveLayers: int = 3,
    extended: bool = False,
    upright: bool = False,
    *,
    client: Client | None = None,
) -> Feature2D:
    """As `cv2.xfeatures2d.SURF_create`."""
    return _create(client, locals(), algorithm="surf")


def FREAK_create(
    orientationNormalized: bool = True,
    scaleNormalized: bool = True,
    patternScale: float = 22,
    nOctaves: int = 4,
    selectedPairs: Sequence[int] = (),
    *,
    client: Client | None = None,
) -> Feature2D:
    """As `cv2.xfeatures2d.FREAK_create`. It can detect too, with FAST."""
    return _create(client, locals(), algorithm="freak", pairs=selectedPairs)


def ORB_create(
    nfeatures: int = 500,
    scaleFactor: float = 1.2,
    nlevels: int = 8,
    edgeThreshold: int = 31,
    firstLevel: int = 0,
    WTA_K: int = 2,
    scoreType: int = 0,
    patchSize: int = 31,
    fastThreshold: int = 20,
    *,
    client: Client | None = None,
) -> Feature2D:
    """As `cv2.ORB_create`. With `nfeatures` 0 it keeps every corner, where OpenCV keeps none."""
    return _create(client, locals(), algorithm="orb")
