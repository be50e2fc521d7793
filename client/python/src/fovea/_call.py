"""What ends a call early, and the pace of its attempts."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ._errors import Error, Reason, TransientError
from ._settings import Retry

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


def retry_delay(retry: Retry, retries: int, cause: TransientError) -> float:
    """With up to a quarter added, so that clients that failed together do not return together."""
    backoff = min(retry.first_delay * 2.0 ** min(retries, 20), retry.max_delay)
    # Not the module's generator, whose sequence the caller may have seeded.
    return max(backoff, cause.delay_s) * random.SystemRandom().uniform(1, 1.25)


def give_up(cause: Error, retries: int) -> Error:
    attempts = f" (gave up after {retries + 1} attempts)" if retries else ""
    return Error(cause.reason, f"{cause}{attempts}")


def next_delay(retry: Retry, call: Call, retries: int, cause: TransientError) -> float:
    """The wait before another attempt. Raises if there is to be none."""
    if retries >= retry.max_retries:
        raise give_up(cause, retries) from None
    delay_s, left_s = retry_delay(retry, retries, cause), call.seconds_left()
    if left_s is not None and delay_s >= left_s:
        message = f"the timeout leaves no time to try again: {cause}"
        raise Error(Reason.DEADLINE_EXCEEDED, message) from None
    log.info("%s; trying again in %.1f s", cause, delay_s)
    return delay_s
