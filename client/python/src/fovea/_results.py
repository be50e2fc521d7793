"""Matches, and what became of each item of a batch."""

import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._errors import Error
from ._features import Features

if TYPE_CHECKING:
    import cv2

Source = TypeVar("Source", covariant=True)
Value = TypeVar("Value", covariant=True)


class GeometryKind(str, enum.Enum):
    """What relates two images. proto/fovea/v1/geometry.proto explains each."""

    DEGENERATE = "degenerate"
    CALIBRATED = "calibrated"
    UNCALIBRATED = "uncalibrated"
    PLANAR_OR_PANORAMIC = "planar_or_panoramic"
    WATERMARK = "watermark"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TwoViewGeometry:
    """A matrix is 3 x 3, or None if it was not fitted or has too few inliers.

    x1 is in the query image, and x2 in the train image.
    """

    kind: GeometryKind
    inliers: NDArray[np.bool_]
    """One for each match. A degenerate pair has no inlier."""
    fundamental: NDArray[np.float64] | None
    """x2' F x1 = 0."""
    essential: NDArray[np.float64] | None
    """The same for rays."""
    homography: NDArray[np.float64] | None
    """x2 = H x1, up to scale."""

    @property
    def inlier_count(self) -> int:
        return int(np.count_nonzero(self.inliers))

    def __repr__(self) -> str:
        return f"<{self.kind} geometry with {self.inlier_count} inliers>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Matches:
    """A row for each match, by ascending query row."""

    indices: NDArray[np.int32]
    """M x 2: a row of the query, and its nearest row of the train set."""
    distances: NDArray[np.float32]
    """L2, or the number of bits that differ."""
    second_indices: NDArray[np.int32] | None = None
    """With `second_nearest`, the second nearest train row, or -1 if there is only one."""
    second_distances: NDArray[np.float32] | None = None
    geometry: TwoViewGeometry | None = None
    """With `verify`. The matches then still include its outliers."""
    device: str
    timings: dict[str, float]
    """The server's seconds in `queue` and `compute`."""

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        verified = f"; {repr(self.geometry)[1:-1]}" if self.geometry else ""
        return f"<{len(self)} matches{verified}>"

    def to_cv2(self) -> tuple["cv2.DMatch", ...]:
        """The matches as OpenCV's objects. It needs the `cv2` module."""
        import cv2

        rows = zip(self.indices.tolist(), self.distances.tolist(), strict=True)
        return tuple(cv2.DMatch(query, train, 0, distance) for (query, train), distance in rows)


class _Result(Generic[Source, Value]):
    index: int
    """The item's place in the input."""
    source: Source
    """The item itself."""

    def __init__(self, index: int, source: Any, outcome: Any) -> None:
        self.index, self.source = index, source
        self._outcome: Value | Error = outcome

    @property
    def error(self) -> Error | None:
        return self._outcome if isinstance(self._outcome, Error) else None

    def _value(self) -> Value:
        if isinstance(self._outcome, Error):
            raise self._outcome
        return self._outcome

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.index}, {self._outcome!r})"


class ExtractResult(_Result[Source, Features]):
    """What became of one image: `features`, or an `error`."""

    @property
    def features(self) -> Features:
        """Raises the error, if there is one."""
        return self._value()


class MatchResult(_Result[Source, Matches]):
    """What became of one pair: `matches`, or an `error`."""

    @property
    def matches(self) -> Matches:
        """Raises the error, if there is one."""
        return self._value()
