"""Matches, and what became of each item of a batch."""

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


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Matches:
    """A row for each match, by ascending query row."""

    indices: NDArray[np.int32]
    """M x 2: a row of the query, and its nearest row of the train set."""
    distances: NDArray[np.float32]
    """L2, or the number of bits that differ."""
    device: str
    timings: dict[str, float]
    """The server's seconds in `queue` and `compute`."""

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        return f"<{len(self)} matches>"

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
