"""OpenCV's Feature2D interface, with its names, so that a script moves over by changing a line."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from ._client import Client
from ._dialects import CV_8U, CV_32F, DIALECTS, Mat, Points
from ._errors import Error, Reason
from ._features import Features
from ._shared_server import with_shared_server

if TYPE_CHECKING:
    import cv2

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


class Feature2D:
    """What `SIFT_create`, `SURF_create`, `FREAK_create` and `ORB_create` return.

    Colour is BGR. Each argument of those functions has OpenCV's accessors, such as `setSigma`.
    """

    def __init__(self, client: Client | None, **options: Any) -> None:
        self._client = client
        self._options: dict[str, Any] = {"opencv_conventions": True} | options
        self._dialect = DIALECTS[options.get("algorithm", "sift")](self._options)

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
        described, features = self._dialect.compute(partial(self._extract, image), keypoints)
        return described, self._descriptors(features)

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
        return self._dialect.descriptor_size()

    def descriptorType(self) -> int:
        return self._dialect.descriptor_type()

    def defaultNorm(self) -> int:
        return self._dialect.norm()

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
        image, options = _grey(image), self._dialect.translated() | arguments

        def extract(client: Client) -> Features:
            return client.extract(image, channel_order="bgr", **options)

        return extract(self._client) if self._client else with_shared_server(extract)

    def _detect(self, image: Mat, mask: Mat | None, **options: Any) -> Features:
        is_empty = isinstance(mask, np.ndarray) and mask.size == 0  # To OpenCV, that is none.
        features = self._extract(image, mask=None if is_empty else mask, **options)
        return self._dialect.ordered(features)

    def _descriptors(self, features: Features) -> Any:
        import cv2

        # Scripts for OpenCV 4 test for None; OpenCV 5 returns no rows.
        if len(features) == 0 and cv2.getVersionMajor() < 5:
            return None
        element = np.uint8 if self.descriptorType() == CV_8U else np.float32
        return features.descriptors.astype(element, copy=False)


def _grey(image: Mat) -> Mat:
    """The grey that the server would make of a colour array, which is a third as much to send."""
    import cv2

    is_colour = isinstance(image, np.ndarray) and image.shape[2:] in ((3,), (4,)) and image.size > 0
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if is_colour else image


def _create(client: Client | None, arguments: dict[str, Any], **options: Any) -> Feature2D:
    renamed = {option: arguments[name] for name, option in _OPTIONS.items() if name in arguments}
    return Feature2D(client, **renamed, **options)


def SIFT_create(
    nfeatures: int = 0,
    nOctaveLayers: int = 3,
    contrastThreshold: float = 0.04,
    edgeThreshold: float = 10,
    sigma: float = 1.6,
    descriptorType: int = CV_32F,
    enable_precise_upscale: bool = False,
    *,
    client: Client | None = None,
) -> Feature2D:
    """As `cv2.SIFT_create`. Without `client`, all such objects share a server of their own."""
    if isinstance(descriptorType, bool):  # OpenCV's other signature.
        enable_precise_upscale = descriptorType
        descriptorType = CV_32F
    if descriptorType not in (CV_8U, CV_32F):
        raise ValueError("descriptorType must be cv2.CV_32F or cv2.CV_8U")
    return _create(
        client,
        locals(),
        algorithm="sift",
        descriptor_type="uint8" if descriptorType == CV_8U else "float32",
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
