"""The features of one image, their file, and their forms in other libraries."""

import json
import secrets
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._errors import Error, Reason
from ._kinds import kind_and_distance
from ._settings import StrPath
from .v1 import options_pb2

if TYPE_CHECKING:
    import cv2

_FORMAT_VERSION = 1
_DAMAGE = (ValueError, TypeError, AttributeError, EOFError, zipfile.BadZipFile, zlib.error)
_ROWS = ("keypoints", "octave", "class_id", "descriptors", "source_index", "affine")

# The `distance` in the metadata of descriptors that are not compared by L2.
HAMMING_NAMES = {
    options_pb2.DESCRIPTOR_TYPE_BINARY: "hamming",
    options_pb2.DESCRIPTOR_TYPE_TWO_BIT: "hamming2",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Features:
    """A row for each feature, strongest first. The arrays are named as in a feature file.

    x runs right, y runs down, and the centre of the first pixel is (0, 0).
    """

    keypoints: NDArray[np.float32]
    """N x 5: x, y, size, angle in degrees and response, as in `cv2.KeyPoint`."""
    descriptors: NDArray[Any]
    """N x D, of uint8 or float32. D is 0 with `detect_only`."""
    octave: NDArray[np.int32]
    class_id: NDArray[np.int32]
    source_index: NDArray[np.int32] | None = None
    """With supplied keypoints, the one that each row came from."""
    affine: NDArray[np.float32] | None = None
    """With `affine`, N x 2 x 2: from a keypoint's normalised patch to offsets in pixels."""
    image_size: tuple[int, int]
    """Width and height."""
    metadata: dict[str, Any]
    """The `algorithm`, the `options` in effect, the `descriptor_kind` and so on, as in a file."""

    # A file keeps none of these.
    warnings: tuple[str, ...] = ()
    device: str = ""
    timings: dict[str, float] = field(default_factory=dict)
    """The server's seconds in `decode`, `queue` and `compute`."""

    def __post_init__(self) -> None:
        if "descriptor_kind" not in self.metadata:
            object.__setattr__(self, "metadata", self.metadata | kind_and_distance(self.metadata))

    @property
    def xy(self) -> NDArray[np.float32]:
        return self.keypoints[:, :2]

    def __len__(self) -> int:
        return len(self.keypoints)

    def __getitem__(self, rows: slice | list[int] | NDArray[Any]) -> "Features":
        """The features in a slice, at some indices or under a boolean mask."""
        numbers = np.arange(len(self))[rows]
        if numbers.ndim != 1:
            raise TypeError("Features take a slice or an array of rows; index `keypoints` for one")
        chosen: dict[str, Any] = {
            # `take` copies whole rows, which is quicker than indexing.
            name: array[rows] if isinstance(rows, slice) else array.take(numbers, axis=0)
            for name, array in self._rows().items()
        }
        return replace(self, **chosen)

    def __repr__(self) -> str:
        width, height = self.image_size
        what = f"{len(self)} {self.metadata['algorithm']} features of a {width}x{height} image"
        return f"<{'; '.join([what, *self.warnings])}>"

    def save(self, path: StrPath) -> None:
        """Writes a feature file under exactly this name. It appears whole or not at all."""
        arrays: dict[str, Any] = {k: np.ascontiguousarray(v) for k, v in self._rows().items()}
        arrays["image_size"] = np.array(self.image_size, np.int32)
        arrays["metadata"] = json.dumps(self.metadata, separators=(",", ":"))
        arrays["format_version"] = np.int32(_FORMAT_VERSION)
        temporary = Path(path).with_name(f".fovea-{secrets.token_hex(8)}.tmp")
        try:
            with temporary.open("xb") as file:
                np.savez(file, **arrays)
            temporary.replace(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        finally:
            temporary.unlink(missing_ok=True)

    def to_cv2(self) -> tuple["cv2.KeyPoint", ...]:
        """The keypoints as OpenCV's objects. It needs the `cv2` module."""
        import cv2

        # A memoryview makes each number when it is needed, where a list would hold them all.
        columns = (*self.keypoints.T, self.octave, self.class_id)
        return tuple(map(cv2.KeyPoint, *(column.data for column in columns)))

    def to_lightglue(self) -> dict[str, NDArray[np.float32]]:
        """One image's input to `LightGlue(features="sift")`, as a batch of one.

        Give each array to `torch.from_numpy`. Descriptors become RootSIFT of unit length.
        """
        if self.metadata["algorithm"] != "sift" or self.descriptors.shape[1] == 0:
            raise ValueError("LightGlue takes SIFT features with descriptors")
        descriptors = self.descriptors.astype(np.float32)
        if not self.metadata["descriptor_kind"].startswith("RootSIFT"):
            descriptors = np.sqrt(descriptors)
        descriptors /= np.maximum(np.linalg.norm(descriptors, axis=1, keepdims=True), 1e-6)
        arrays: dict[str, NDArray[Any]] = {
            "keypoints": self.xy,
            "scales": self.keypoints[:, 2] / 2,
            "oris": np.deg2rad(self.keypoints[:, 3]),
            "keypoint_scores": self.keypoints[:, 4],
            "descriptors": descriptors,
            "image_size": np.array(self.image_size),
        }
        return {
            name: np.array(array[None], np.float32, order="C") for name, array in arrays.items()
        }

    def _rows(self) -> dict[str, NDArray[Any]]:
        return {name: array for name in _ROWS if (array := getattr(self, name)) is not None}


def load(path: StrPath) -> Features:
    """Reads a feature file from `Features.save` or `fovea extract`."""
    with Path(path).open("rb") as file:
        try:
            if not zipfile.is_zipfile(file):
                raise ValueError("it is truncated or is no .npz file")
            file.seek(0)
            return _from_arrays(np.load(file))
        except _DAMAGE as error:
            raise Error(Reason.INVALID_KEYPOINTS, f"cannot read {path}: {error}") from None


def _from_arrays(file: Mapping[str, NDArray[Any]]) -> Features:
    def read(name: str, shape: tuple[int | None, ...], *types: type) -> Any:
        """A length of None is any."""
        if name not in file:
            raise ValueError(f"it has no array named `{name}`")
        array = file[name]
        lengths = zip(shape, array.shape, strict=False)
        fits = array.ndim == len(shape) and all(a in (None, b) for a, b in lengths)
        if not fits or not any(np.issubdtype(array.dtype, each) for each in types):
            raise ValueError(f"`{name}` should not be {array.dtype} of shape {array.shape}")
        return array

    if (version := read("format_version", (), np.integer)) != _FORMAT_VERSION:
        raise ValueError(f"its format version is {version}, and this release reads only 1")
    metadata = json.loads(str(read("metadata", (), np.str_)))
    if not isinstance(metadata, dict) or not {"algorithm", "options"} <= metadata.keys():
        raise ValueError("its `metadata` is not fovea's")
    keypoints = read("keypoints", (None, 5), np.float32)
    count = len(keypoints)
    return Features(
        keypoints=keypoints,
        descriptors=read("descriptors", (count, None), np.uint8, np.float32),
        octave=read("octave", (count,), np.int32),
        class_id=read("class_id", (count,), np.int32),
        source_index=read("source_index", (count,), np.int32) if "source_index" in file else None,
        affine=read("affine", (count, 2, 2), np.float32) if "affine" in file else None,
        image_size=tuple(read("image_size", (2,), np.integer).tolist()),
        metadata=metadata,
    )
