"""Whether a request is sent again, and when."""

import random

from ._call import Call, log
from ._errors import Error, LossError, Reason, TransientError
from ._settings import Retry

_MOST_FAULTS = 2
# The first loss befalls all that a server had, and the second may be one more restart.
_MOST_LOSSES = 3


def _give_up(cause: Error, retries: int) -> Error:
    attempts = f" (gave up after {retries + 1} attempts)" if retries else ""
    return Error(cause.reason, f"{cause}{attempts}")


class Backoff:
    """Counts failures in a row. A full server is alive, so waiting for it uses up no retry."""

    def __init__(self, retry: Retry) -> None:
        self._retry = retry
        self._retries = self._overloads = 0

    def after(self, cause: TransientError) -> float:
        """The wait before the next attempt. Raises if the retries are used up."""
        if cause.reason is Reason.OVERLOADED:
            earlier, self._overloads, self._retries = self._overloads, self._overloads + 1, 0
        elif self._retries < self._retry.max_retries:
            earlier, self._retries = self._retries, self._retries + 1
        else:
            raise _give_up(cause, self._retries) from None
        delay_s = min(self._retry.first_delay * 2.0 ** min(earlier, 20), self._retry.max_delay)
        # So that clients that failed together do not return together. Not the module's generator,
        # whose sequence the caller may have seeded.
        return max(delay_s, cause.delay_s) * random.SystemRandom().uniform(1, 1.25)


class Retrier:
    """Paces the attempts of one call."""

    def __init__(self, retry: Retry, call: Call) -> None:
        self._retry, self._call = retry, call
        self.reset()

    def reset(self) -> None:
        """The server has answered, so earlier failures no longer count."""
        self._backoff, self._has_reconnected = Backoff(self._retry), False

    def delay_after(self, cause: TransientError) -> float:
        """The wait before another attempt. Raises if there is to be none."""
        # A server may close an idle connection, which shows only when it is next used.
        if isinstance(cause, LossError) and not self._has_reconnected:
            self._has_reconnected = True
            return 0
        delay_s, left_s = self._backoff.after(cause), self._call.seconds_left()
        if left_s is not None and delay_s >= left_s:
            message = f"the timeout leaves no time to try again: {cause}"
            raise Error(Reason.DEADLINE_EXCEEDED, message) from None
        log.info("%s; trying again in %.1f s", cause, delay_s)
        return delay_s


class Suspicion:
    """What speaks for one request being the cause of device faults or of crashes.

    A suspect goes only to a server that has just answered, and with no other request beside it, so
    that the next failure is neither old news nor another request's doing.
    """

    def __init__(self) -> None:
        self._faults = self._losses = 0

    @property
    def is_suspect(self) -> bool:
        return self._faults + self._losses > 0

    def add(self, cause: TransientError) -> None:
        """Raises the request's last word if it must not be sent to any server again."""
        self._faults += cause.reason is Reason.DEVICE_FAULT
        self._losses += isinstance(cause, LossError)
        if self._faults >= _MOST_FAULTS:
            raise _give_up(cause, self._faults - 1) from None
        if self._losses >= _MOST_LOSSES:
            # Not UNAVAILABLE, which would invite the caller to try another server.
            raise Error(
                Reason.INTERNAL,
                f"the request may be crashing servers, so it is not sent again: {self._losses} "
                f"connections broke while it was in flight (last: {cause})",
            ) from None
