"""From a caller's pairs of keys to jobs, whose sets are loaded only when they are sent."""

import threading
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any

from ._errors import Error, Reason
from ._set_plan import SetPair, Turn
from ._sets import DescriptorSet, MatchSet, descriptor_set
from .v1 import match_pb2

_Loader = Callable[[], DescriptorSet]


@dataclass(slots=True)
class PairJob:
    numbers: SetPair  # Of its sets, within the call.
    loaders: tuple[_Loader, _Loader]  # They raise the set's Error.
    options: match_pb2.MatchPair
    size: int = 0  # The bytes of sets that it may be alone in keeping.
    turn: Turn | None = None


class PairJobs:
    """One thread may call `make` while others load sets. One at a time indexes `sets`.

    A generator of pairs may put sets into a dict or list as it goes, and take old ones out. So if
    `sets_may_change`, each job gets hold of its sets at once.
    """

    def __init__(
        self, sets: Any, binary: bool | None, options: match_pb2.MatchPair, sets_may_change: bool
    ) -> None:
        self._sets, self._binary, self._options = sets, binary, options
        self._first_keys: Container[Any] | None = None
        if sets_may_change and isinstance(sets, dict | list):
            self._first_keys = set(sets) if isinstance(sets, dict) else range(len(sets))
        self._numbers: dict[Any, int] = {}
        self._failures: dict[Any, tuple[Reason, str]] = {}
        self._lock = threading.Lock()

    def make(self, pair: Any) -> PairJob:
        try:
            query, train = pair
            numbers = self._number(query), self._number(train)
        except (TypeError, ValueError) as error:
            message = f"{pair!r:.200} is not a pair of keys: {error}"
            raise Error(Reason.INVALID_REQUEST, message) from error
        if self._first_keys is None:
            loaders = (lambda: self._load(query), lambda: self._load(train))
            return PairJob(numbers, loaders, self._options)
        held = {key: self._look_up(key) for key in (query, train)}
        size = sum(_size(each) for key, each in held.items() if key not in self._first_keys)
        loaders = (lambda: self._convert(held[query]), lambda: self._convert(held[train]))
        return PairJob(numbers, loaders, self._options, size)

    def _number(self, key: Any) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _load(self, key: Any) -> DescriptorSet:
        with self._lock:
            if key in self._failures:
                raise Error(*self._failures[key])
            try:
                return self._convert(self._look_up(key))
            except Error as error:
                self._failures[key] = error.reason, str(error)
                raise

    def _look_up(self, key: Any) -> Any:
        try:
            return self._sets[key]
        except Error:
            raise
        except Exception as error:  # Perhaps from the caller's own code.
            message = f"cannot get the set {key!r:.200}: {error!r}"
            raise Error(Reason.INVALID_REQUEST, message) from error

    def _convert(self, given: Any) -> DescriptorSet:
        return descriptor_set(given, self._binary, self._options.HasField("verify"))


def _size(given: Any) -> int:
    given = given.descriptors if isinstance(given, MatchSet) else given
    return getattr(getattr(given, "descriptors", given), "nbytes", 0)
