"""What ends a call early."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ._errors import Error, Reason

log = logging.getLogger("fovea")


class Call:
    """One operation with all its attempts. Any thread may call it."""

    def __init__(self, timeout_s: float | None) -> None:
        self._deadline = None if timeout_s is None else time.monotonic() + timeout_s
        self._cancelled = threading.Event()
        self._lock = threading.Lock()
        self._listeners: list[Callable[[], object]] = []

    def seconds_left(self) -> float | None:
        longest_s = 1e8  # More would overflow gRPC's clock.
        return None if self._deadline is None else min(self._deadline - time.monotonic(), longest_s)

    def cancel(self) -> None:
        with self._lock:
            self._cancelled.set()
            listeners = list(self._listeners)
        for listener in listeners:
            listener()

    @contextmanager
    def on_cancel(self, listener: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            self._listeners.append(listener)
        try:
            self.raise_if_cancelled()
            yield
        finally:
            with self._lock:
                self._listeners.remove(listener)

    def raise_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise cancellation()

    def sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)
        self.raise_if_cancelled()


def cancellation() -> Error:
    return Error(Reason.CANCELLED, "the client was closed")
