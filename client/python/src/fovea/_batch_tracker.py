"""Where each item of a batch stands."""

import math
import threading
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ._errors import Error, LossError, Reason, TransientError, malformed
from ._retry import Backoff, Suspicion
from ._settings import Retry

# Of unanswered requests and waiting results. Beyond it, no further item is taken.
MAX_BYTES = 256 << 20


class Outcome(NamedTuple):
    number: int
    source: Any
    value: Any  # A result or an Error.


@dataclass
class Entry:
    source: Any
    job: Any
    backoff: Backoff
    suspicion: Suspicion = field(default_factory=Suspicion)
    not_before: float = 0


@dataclass(eq=False)
class Stream:
    server: object
    losses_before: int  # After another loss, its server may be dead too.
    takes_jobs: bool = True


def size_of(outcome: Outcome) -> int:
    arrays = [*vars(outcome.value).values()]
    arrays.append(getattr(getattr(outcome.value, "geometry", None), "inliers", None))
    return sum(getattr(each, "nbytes", 0) for each in arrays)


class BatchTracker:
    """An item waits to be sent, is on a stream, or is answered and waits for the caller.

    It keeps a job until it is answered, bounds the batch's memory, and gives each item one outcome.
    Any thread may call it; after `fail` nothing waits.
    """

    _most_on_stream: float = math.inf

    def __init__(self, max_items: int, ordered: bool, retry: Retry) -> None:
        self._max_items, self._ordered, self._retry = max_items, ordered, retry
        self._lock = threading.RLock()
        self._room_changed = threading.Condition(self._lock)
        self._work_changed = threading.Condition(self._lock)
        self._outcomes_changed = threading.Condition(self._lock)
        self._waiting: dict[int, Entry] = {}
        self._sent: dict[Stream, dict[int, Entry]] = {}  # By open stream.
        self._outcomes: dict[int, Outcome] = {}
        self._added = self._answered = self._returned = self._bytes = self._losses = 0
        self._shares = 1
        self._closed = False
        self._source_failure: BaseException | None = None
        self._failure: BaseException | None = None
        self.over = threading.Event()  # Every item is answered, or the batch has failed.

    # For the loader.

    def wait_for_room(self) -> bool:
        with self._lock:
            self._room_changed.wait_for(lambda: self.over.is_set() or self._has_room())
            return not self.over.is_set()

    def add(self, source: Any, job: Any) -> None:
        """`job` has a `size`, or is the item's Error."""
        with self._lock:
            number = self._added
            self._added += 1
            if isinstance(job, Error):
                self._record(Outcome(number, source, job))
            else:
                self._bytes += job.size
                self._enqueue(number, Entry(source, job, Backoff(self._retry)))

    def close(self, failure: BaseException | None = None) -> None:
        """Nothing more will be added. What was added is still done, despite a `failure`."""
        with self._lock:
            if not self.over.is_set():
                self._closed, self._source_failure = True, failure
                self._end_if_complete()

    # For streams.

    def share_among(self, streams: int) -> None:
        with self._lock:
            self._shares = streams
            self._work_changed.notify_all()

    def wait_for_work(self) -> bool:
        with self._lock:
            self._work_changed.wait_for(lambda: self.over.is_set() or self.has_waiting())
            return not self.over.is_set()

    def open_stream(self, server: object) -> Stream:
        with self._lock:
            stream = Stream(server, self._losses)
            self._sent[stream] = {}
            return stream

    def take(self, stream: Stream) -> tuple[int, Any] | None:
        """The next job, once the stream has less than its share. None if the stream is to end."""
        with self._lock:
            while not self.over.is_set() and stream.takes_jobs:
                sent, wait_s = self._sent[stream], None
                share = min((self._added - self._answered) / self._shares, self._most_on_stream)
                if len(sent) < share:
                    self._supply(stream)
                if self._waiting and len(sent) < share:
                    now = time.monotonic()
                    due, number = min((max(e.not_before, now), n) for n, e in self._waiting.items())
                    entry = self._waiting[number]
                    if due > now:
                        wait_s = due - now
                    elif entry.suspicion.is_suspect and stream.losses_before < self._losses:
                        break
                    # Those after a suspect wait too, or its server would never be free for it.
                    elif self._may_go(entry, stream):
                        sent[number] = self._waiting.pop(number)
                        return number, entry.job
                self._work_changed.wait(wait_s)
            return None

    def answer(self, stream: Stream, number: int, value: Any) -> None:
        with self._lock:
            entry = self._sent.get(stream, {}).pop(number, None)
            if entry is None:
                if stream in self._sent:
                    raise malformed("it is for nothing that was awaiting an answer")
            elif isinstance(value, TransientError):
                self._requeue(number, entry, value, uses_retry=True)
            else:
                self._settle(number, entry, value)

    def wind_down(self, stream: Stream) -> None:
        """The stream gets no further job."""
        with self._lock:
            stream.takes_jobs = False
            self._work_changed.notify_all()

    def close_stream(self, stream: Stream, cause: TransientError) -> bool:
        """Gives back what the stream left unanswered, and says whether there was any."""
        with self._lock:
            self.wind_down(stream)
            unanswered = self._sent.pop(stream)
            self._losses += bool(unanswered) and isinstance(cause, LossError)
            # An item that ends every stream soon becomes the oldest, so only that pays.
            is_free = cause.reason in (Reason.OVERLOADED, Reason.NOT_BUILT)
            payer = None if is_free else min(unanswered, default=None)
            for number, entry in unanswered.items():
                self._requeue(number, entry, cause, uses_retry=number == payer)
                entry.not_before = 0  # The stream's worker does the waiting.
            return bool(unanswered)

    def has_waiting(self) -> bool:
        return bool(self._waiting)

    # For the caller.

    def next(self) -> Outcome | None:
        """None after the last outcome that there will be."""
        with self._lock:
            self._outcomes_changed.wait_for(self._can_return)
            if not self._outcomes:
                return None
            # After a failure there may be gaps.
            number = min(self._outcomes) if self._ordered else next(iter(self._outcomes))
            outcome = self._outcomes.pop(number)
            self._returned += 1
            self._bytes -= size_of(outcome)
            self._room_changed.notify()
            return outcome

    def fail(self, failure: BaseException) -> None:
        with self._lock:
            if not self.over.is_set():
                self._failure = failure
                self._end()

    @property
    def failure(self) -> BaseException | None:
        return self._failure or self._source_failure

    # These need the lock.

    def _has_room(self) -> bool:
        return self._added - self._returned < self._max_items and self._bytes < MAX_BYTES

    def _enqueue(self, number: int, entry: Entry) -> None:
        self._waiting[number] = entry
        self._work_changed.notify_all()

    def _supply(self, stream: Stream) -> None:
        """A subclass that holds jobs back from `_waiting` puts this stream's next one there."""

    def _can_return(self) -> bool:
        ready = self._returned in self._outcomes if self._ordered else bool(self._outcomes)
        return ready or self.over.is_set()

    def _may_go(self, entry: Entry, stream: Stream) -> bool:
        """A suspect has its server to itself, so it is the only item of its stream."""
        return not any(
            entry.suspicion.is_suspect or next(iter(sent.values())).suspicion.is_suspect
            for other, sent in self._sent.items()
            if sent and other.server is stream.server
        )

    def _requeue(self, number: int, entry: Entry, cause: TransientError, uses_retry: bool) -> None:
        try:
            entry.suspicion.add(cause)
            if uses_retry:
                entry.not_before = time.monotonic() + entry.backoff.after(cause)
        except Error as last_word:
            self._settle(number, entry, last_word)
            return
        self._waiting[number] = entry
        self._work_changed.notify_all()

    def _settle(self, number: int, entry: Entry, value: Any) -> None:
        self._bytes -= entry.job.size
        self._record(Outcome(number, entry.source, value))
        self._room_changed.notify()
        if self._waiting:
            self._work_changed.notify_all()

    def _record(self, outcome: Outcome) -> None:
        self._outcomes[outcome.number] = outcome
        self._answered += 1
        self._bytes += size_of(outcome)
        self._outcomes_changed.notify()
        self._end_if_complete()

    def _end_if_complete(self) -> None:
        if self._closed and self._answered == self._added:
            self._end()

    def _end(self) -> None:
        self.over.set()
        for condition in (self._room_changed, self._work_changed, self._outcomes_changed):
            condition.notify_all()
