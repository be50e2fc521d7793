"""Which pairs of a batch each stream sends next."""

import time
from collections import deque
from typing import Any, TypeAlias

from ._batch_tracker import MAX_BYTES, BatchTracker, Entry, Outcome, Stream, size_of
from ._errors import TransientError
from ._set_plan import order_pairs, take_turns
from ._settings import Retry

# Pairs that are planned together. Each takes about 1 KB.
PART = 1 << 15
# Fewer pairs are not worth sending their sets to a second server.
_FEWEST_TO_SHARE = 16
_MOST_UNORDERED_OUTCOMES = 256

_Block: TypeAlias = deque[tuple[int, Entry]]


class PairTracker(BatchTracker):
    """A stream works through a block of pairs at a time, which starts as a whole part of them.

    When there is no part to plan, a stream takes the later half of the longest rest of another's,
    so that a faster server does more. Pairs that are to be sent again go first.
    """

    _most_on_stream = 128

    def __init__(self, max_items: int, ordered: bool, retry: Retry, *, are_listed: bool) -> None:
        """Pairs that `are_listed` come at once, so a whole part of them is worth waiting for."""
        super().__init__(max_items, ordered, retry)
        self._are_listed = are_listed
        self._part = min(max(1, max_items // 2), PART)
        self._unplanned: _Block = deque()
        self._taken: dict[Stream, _Block] = {}  # What each has yet to send.
        self._abandoned: list[_Block] = []
        self._time = 0

    def close(self, failure: BaseException | None = None) -> None:
        with self._lock:
            super().close(failure)
            self._work_changed.notify_all()

    def close_stream(self, stream: Stream, cause: TransientError) -> bool:
        with self._lock:
            if rest := self._taken.pop(stream, None):
                self._abandoned.append(rest)
            return super().close_stream(stream, cause)

    def has_waiting(self) -> bool:
        with self._lock:
            return bool(self._waiting or self._abandoned or self._can_plan() or self._to_share())

    def next(self) -> Outcome | None:
        outcome = super().next()
        with self._lock:
            self._work_changed.notify_all()
        return outcome

    # These need the lock.

    def _enqueue(self, number: int, entry: Entry) -> None:
        self._unplanned.append((number, entry))
        if self._can_plan():
            self._work_changed.notify_all()

    def _supply(self, stream: Stream) -> None:
        now = time.monotonic()
        if any(entry.not_before <= now for entry in self._waiting.values()):
            return
        if not self._ordered and len(self._outcomes) >= _MOST_UNORDERED_OUTCOMES:
            return
        if block := self._taken.get(stream) or self._take_block(stream):
            number, entry = block.popleft()
            self._waiting[number] = entry

    def _take_block(self, stream: Stream) -> _Block | None:
        if self._abandoned:
            block = self._abandoned.pop()
        elif self._can_plan():
            block = self._plan()
        elif rest := self._to_share():
            block = deque()
            block.extendleft(rest.pop() for _ in range(len(rest) // 2))
        else:
            return None
        self._taken[stream] = block
        self._work_changed.notify_all()  # Others may want a share of it.
        return block

    def _can_plan(self) -> bool:
        if not self._unplanned or self._unplanned[0][0] > self._returned + self._part:
            return False
        is_filling = self._are_listed and not self._closed and self._has_room()
        return len(self._unplanned) >= self._part or not is_filling

    def _plan(self) -> _Block:
        part = [self._unplanned.popleft() for _ in range(min(self._part, len(self._unplanned)))]
        block = deque(part[place] for place in order_pairs([each.job.numbers for _, each in part]))
        jobs: list[Any] = [entry.job for _, entry in block]
        are_last = self._closed and not self._unplanned
        turns = take_turns([job.numbers for job in jobs], self._time, are_last)
        for job, turn in zip(jobs, turns, strict=True):
            job.turn = turn
        self._time += len(jobs)
        return block

    def _to_share(self) -> _Block | None:
        longest = max(self._taken.values(), key=len, default=None)
        return longest if longest and len(longest) >= _FEWEST_TO_SHARE else None

    def _record(self, outcome: Outcome) -> None:
        super()._record(outcome)
        # In order, the results of two parts may have to wait for one of their pairs.
        while self._ordered and self._part > 1 and 2 * self._part * size_of(outcome) > MAX_BYTES:
            self._part //= 2
            self._recall()
        self._work_changed.notify_all()

    def _recall(self) -> None:
        """Takes back the pairs that are not sent yet, if any is now too far ahead."""
        rests = [*self._taken.values(), *self._abandoned]
        unsent = sorted((each for rest in rests for each in rest), key=lambda each: -each[0])
        if unsent and unsent[0][0] > self._returned + 2 * self._part:
            self._unplanned.extendleft(unsent)
            self._taken, self._abandoned = {}, []
