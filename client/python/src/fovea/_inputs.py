"""Images, masks, keypoints and descriptors, from the forms that callers hold them in."""

import os
import sys
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from google.protobuf.json_format import ParseDict, ParseError
from numpy.typing import NDArray

from ._errors import Error, Reason
from ._features import Features
from ._protobuf import Data
from .v1 import features_pb2, image_pb2, options_pb2, service_pb2

if TYPE_CHECKING:
    import cv2
    import PIL.Image

Image: TypeAlias = (
    "str | os.PathLike[str] | bytes | bytearray | memoryview | NDArray[Any] | PIL.Image.Image"
)
Keypoints: TypeAlias = (
    "Features | NDArray[Any] | Sequence[Sequence[float]] | Sequence[cv2.KeyPoint]"
)
ChannelOrder: TypeAlias = Literal["rgb", "bgr"]

_GREY_FORMATS = {"u1": "GRAY8", "u2": "GRAY16", "f4": "GRAY_FLOAT32"}
_GREY_WEIGHTS = np.array([9798, 19235, 3735], np.float32) / 32768


@dataclass(frozen=True, eq=False)
class Request:
    """An image of `extract_many` that has a mask or keypoints of its own."""

    image: Image
    _: KW_ONLY
    mask: "Image | None" = None
    keypoints: "Keypoints | None" = None


@dataclass(frozen=True)
class ImageJob:
    """A request, with the two fields that may need chunks kept apart."""

    rest: service_pb2.ExtractRequest
    image: Data
    mask: Data
    size: int

    def copy(self) -> "ImageJob":
        """With pixels of its own, so that the caller may reuse its array."""
        return replace(self, image=bytes(self.image), mask=bytes(self.mask))


def image_job(
    request: Request, order: ChannelOrder, options: options_pb2.ExtractOptions
) -> ImageJob:
    """The job may refer to the caller's pixels."""
    if order not in ("rgb", "bgr"):
        raise Error(Reason.INVALID_OPTION, f"channel_order takes rgb or bgr, not {order!r}")
    rest = service_pb2.ExtractRequest(options=options)
    mask: Data = b""
    image = _pack_image(request.image, order, rest.image)
    if request.mask is not None:
        mask = _pack_mask(request.mask, rest.mask)
    if request.keypoints is not None:
        _pack_keypoints(request.keypoints, rest.keypoints)
    return ImageJob(rest, image, mask, rest.ByteSize() + len(image) + len(mask))


def _read(image: Any, reason: Reason) -> bytes | NDArray[Any]:
    """A file's bytes, or height x width x channels. PIL's colours come as RGB."""
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    try:
        if isinstance(image, str | os.PathLike):
            return Path(image).read_bytes()
        if _is_pil(image):
            image = _pil_pixels(image)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Error(reason, f"cannot read {image}: {cause}") from error
    if not isinstance(image, np.ndarray):
        kind = type(image).__name__
        raise Error(reason, f"expected a path, bytes, a numpy array or a PIL image, not {kind}")
    if image.ndim not in (2, 3) or image.shape[2:] > (4,) or image.size == 0:
        wanted = "height x width, with up to 4 channels last"
        raise Error(reason, f"the array has the shape {image.shape}; it must be {wanted}")
    return np.atleast_3d(image)


def _is_pil(image: object) -> bool:
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(image, module.Image)


def _pil_pixels(image: "PIL.Image.Image") -> NDArray[Any]:
    if image.mode in ("P", "PA") or (image.mode in ("L", "RGB") and "transparency" in image.info):
        image = image.convert("RGBA")
    elif image.mode not in ("1", "L", "LA", "RGB", "RGBA", "F") and image.mode[0] != "I":
        image = image.convert("RGB")
    image.load()  # numpy would hide a truncated file's error.
    pixels = np.asarray(image)
    if image.mode == "I" and pixels.size and pixels.min() >= 0 and pixels.max() <= 65535:
        return pixels.astype(np.uint16)  # How Pillow opens some 16-bit files.
    return pixels


def _raw(pixels: NDArray[Any], pixel_format: str, into: image_pb2.Image) -> Data:
    into.raw.height, into.raw.width = pixels.shape[:2]
    into.raw.format = getattr(image_pb2, f"PIXEL_FORMAT_{pixel_format}")
    return np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<")).reshape(-1).view("u1").data


def _pack_image(image: Image, order: ChannelOrder, into: image_pb2.Image) -> Data:
    into.SetInParent()
    pixels = _read(image, Reason.INVALID_IMAGE)
    if isinstance(pixels, bytes):
        return pixels
    if pixels.dtype.kind == "b":
        pixels = np.where(pixels, np.uint8(255), np.uint8(0))
    elif pixels.dtype.kind == "f":
        pixels = pixels.astype(np.float32, copy=False)
    sample, (height, width, channels) = pixels.dtype.str[1:], pixels.shape
    if sample not in _GREY_FORMATS:
        message = f"the array holds {pixels.dtype}; give uint8, uint16, or floats from 0 to 1"
        raise Error(Reason.INVALID_IMAGE, message)
    if channels <= 2:  # The second is alpha.
        return _raw(pixels[..., 0], _GREY_FORMATS[sample], into)

    order = "rgb" if _is_pil(image) else order
    if sample == "u1":
        return _raw(pixels, order.upper() + ("8" if channels == 3 else "A8"), into)
    # The API has no raw format for deep colour.
    rgb = pixels[..., :3] if order == "rgb" else pixels[..., 2::-1]
    if sample == "u2":
        return b"P6 %d %d 65535\n" % (width, height) + np.ascontiguousarray(rgb, ">u2").tobytes()
    red, green, blue = (rgb[..., i] * weight for i, weight in enumerate(_GREY_WEIGHTS))
    return _raw(red + green + blue, _GREY_FORMATS["f4"], into)


def _pack_mask(mask: Image, into: image_pb2.Image) -> Data:
    into.SetInParent()
    pixels = _read(mask, Reason.INVALID_MASK)
    if isinstance(pixels, bytes):
        return pixels
    if pixels.dtype.kind not in "buif":
        raise Error(Reason.INVALID_MASK, f"the mask holds {pixels.dtype}; give booleans or numbers")
    if pixels.shape[2] in (1, 3):
        return _raw(np.asarray(pixels.any(axis=2), np.uint8), "GRAY8", into)
    # The server decides between colours and alpha, by which samples are black, white or neither.
    white = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
    levels = np.where(pixels == white, np.uint8(255), pixels != 0)
    return _raw(levels[..., [0, 0, 0, 1]] if pixels.shape[2] == 2 else levels, "RGBA8", into)


def _pack_keypoints(given: Any, into: features_pb2.SuppliedKeypoints) -> None:
    rows, class_ids, detected = given, None, into.detected_octaves
    try:
        if isinstance(given, Features):
            rows, class_ids = given.keypoints, given.class_id
            detected.octaves = np.asarray(given.octave, "<i4").tobytes()
            ParseDict(given.metadata["options"], detected.options, ignore_unknown_fields=True)
        elif isinstance(given, CvKeypoints):
            rows, class_ids = given.rows, given.class_ids
            into.octaves = np.asarray(given.octaves, "<i4").tobytes()
        elif len(given) and hasattr(given[0], "pt"):
            points = CvKeypoints.of(given)
            rows, class_ids = points.rows, points.class_ids
            detected.octaves = np.asarray(points.octaves, "<i4").tobytes()
        rows = np.asarray(rows, "<f4")
    except (TypeError, ValueError, AttributeError, LookupError, ParseError) as error:
        message = f"keypoints must be an array, Features or cv2.KeyPoints: {error}"
        raise Error(Reason.INVALID_KEYPOINTS, message) from error
    rows = rows.reshape(0, 3) if rows.shape == (0,) else rows
    if rows.ndim != 2 or rows.shape[1] < 3:
        wanted = "rows of x, y, size and optionally angle and response"
        raise Error(Reason.INVALID_KEYPOINTS, f"keypoints of shape {rows.shape} are not {wanted}")
    into.keypoints, into.columns = rows[:, :5].tobytes(), min(rows.shape[1], 5)
    if class_ids is not None:
        into.class_ids = np.asarray(class_ids, "<i4").tobytes()


@dataclass(frozen=True)
class CvKeypoints:
    """OpenCV's keypoints as arrays. Supplied in this form, their octaves are always used."""

    rows: NDArray[np.float32]
    octaves: NDArray[np.int32]
    class_ids: NDArray[np.int32]

    @classmethod
    def of(cls, points: Sequence["cv2.KeyPoint"]) -> "CvKeypoints":
        rows = [(*point.pt, point.size, point.angle, point.response) for point in points]
        return cls(
            np.array(rows, np.float32).reshape(-1, 5),
            np.array([point.octave for point in points], np.int32),
            np.array([point.class_id for point in points], np.int32),
        )
