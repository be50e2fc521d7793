"""Images as matching sees them, from the forms that callers hold them in."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from ._errors import Error, Reason
from ._features import HAMMING_NAMES, Features
from .v1 import match_pb2, options_pb2

if TYPE_CHECKING:
    import cv2

Distance: TypeAlias = Literal["l2", "hamming", "hamming2"]
_HAMMING_TYPES = {name: element for element, name in HAMMING_NAMES.items()}


@dataclass(frozen=True, kw_only=True)
class Camera:
    """What is known of an image's camera, in the pixels and the frame of its keypoints."""

    width: int = 0
    """With `height`, the image's size. By default it is that of the Features."""
    height: int = 0
    focal_x: float = 0
    """0 if it is not known."""
    focal_y: float | None = None
    """By default `focal_x`."""
    principal_x: float | None = None
    """With `principal_y`, by default the image's centre."""
    principal_y: float | None = None


@dataclass(frozen=True, eq=False)
class MatchSet:
    """Descriptors with what matching and verification need to know of them."""

    descriptors: Features | NDArray[Any]
    _: KW_ONLY
    keypoints: "NDArray[Any] | Sequence[Sequence[float]] | Sequence[cv2.KeyPoint] | None" = None
    """For each descriptor, a row that starts with x and y. By default those of the Features."""
    camera: Camera | None = None
    distance: Distance | None = None
    """How the descriptors are compared. By default as the Features say, or else by L2."""


Descriptors: TypeAlias = Features | NDArray[Any] | MatchSet


@dataclass(frozen=True, eq=False)
class DescriptorSet:
    start: match_pb2.DescriptorSet  # All but the descriptors.
    rows: NDArray[Any]
    kind: str | None  # Unknown for a bare array.


def descriptor_set(given: Descriptors, binary: bool | None, needs_view: bool) -> DescriptorSet:
    whole = given if isinstance(given, MatchSet) else MatchSet(given)
    features = whole.descriptors if isinstance(whole.descriptors, Features) else None
    metadata = {} if features is None else features.metadata
    if whole.distance not in (None, *get_args(Distance)):
        message = f"distance is {whole.distance!r:.200}; give one of {get_args(Distance)}"
        raise Error(Reason.INVALID_OPTION, message)
    hamming = _HAMMING_TYPES.get(whole.distance or metadata.get("distance", ""))
    if binary is None:
        binary = hamming is not None
    elif whole.distance and binary != (hamming is not None):
        message = f"binary={binary} contradicts the set's distance {whole.distance}; give only one"
        raise Error(Reason.INVALID_OPTION, message)
    element, rows = _rows(whole.descriptors if features is None else features.descriptors, binary)
    start = match_pb2.DescriptorSet(descriptor_type=hamming if binary and hamming else element)
    start.count, start.descriptor_length = rows.shape
    if needs_view:
        points = (
            features.xy if whole.keypoints is None and features is not None else whole.keypoints
        )
        start.keypoints = _positions(points, len(rows))
        if features is not None:
            start.camera.width, start.camera.height = features.image_size
        if whole.camera is not None:
            _add_camera(whole.camera, start)
    return DescriptorSet(start, rows, metadata.get("descriptor_kind"))


def _rows(rows: object, binary: bool) -> tuple[options_pb2.DescriptorType, NDArray[Any]]:
    if not isinstance(rows, np.ndarray):
        fault = f"expected Features or a numpy array, not {type(rows).__name__}"
    elif rows.ndim != 2 or rows.shape[1] == 0:
        fault = f"descriptors of shape {rows.shape} are not rows of one or more elements"
    elif rows.dtype == np.uint8:
        held = options_pb2.DESCRIPTOR_TYPE_BINARY if binary else options_pb2.DESCRIPTOR_TYPE_UINT8
        return held, np.ascontiguousarray(rows)
    elif rows.dtype.kind == "f" and not binary:
        return options_pb2.DESCRIPTOR_TYPE_FLOAT32, np.ascontiguousarray(rows, "<f4")
    else:
        fault = f"the descriptors hold {rows.dtype}; give uint8{'' if binary else ' or floats'}"
    raise Error(Reason.INVALID_DESCRIPTORS, fault)


def _positions(points: Any, count: int) -> bytes:
    if points is None:
        message = "verification needs keypoints; give Features, or a MatchSet that has them"
        raise Error(Reason.INVALID_KEYPOINTS, message)
    try:
        if len(points) == count == 0:
            return b""
        if len(points) and hasattr(points[0], "pt"):
            points = [point.pt for point in points]
        rows = np.asarray(points, "<f4")
    except (TypeError, ValueError, AttributeError, LookupError) as error:
        message = f"keypoints must be an array or cv2.KeyPoints: {error}"
        raise Error(Reason.INVALID_KEYPOINTS, message) from error
    if rows.ndim != 2 or len(rows) != count or rows.shape[1] < 2:
        wanted = f"a row of x and y for each of the {count} descriptors"
        raise Error(Reason.INVALID_KEYPOINTS, f"keypoints of shape {rows.shape} are not {wanted}")
    return rows[:, :2].tobytes()


def _add_camera(camera: Camera, into: match_pb2.DescriptorSet) -> None:
    try:
        if not isinstance(camera, Camera):
            raise TypeError("it is no fovea.Camera")
        # Some releases of protobuf refuse numpy's numbers.
        fields = {name: np.asarray(value).item() for name, value in vars(camera).items()}
        into.camera.MergeFrom(type(into.camera)(**fields))
    except (TypeError, ValueError) as error:
        message = f"the camera cannot be {camera!r:.200}: {error}"
        raise Error(Reason.INVALID_KEYPOINTS, message) from error
