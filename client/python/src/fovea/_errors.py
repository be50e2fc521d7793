"""What fovea raises."""

import enum

from .v1 import error_pb2


class Reason(enum.Enum):
    """The cause of an error. proto/fovea/v1/error.proto explains each."""

    INVALID_REQUEST = 1
    INVALID_OPTION = 2
    INVALID_IMAGE = 3
    UNSUPPORTED_FORMAT = 4
    INVALID_MASK = 5
    INVALID_KEYPOINTS = 6
    LIMIT_EXCEEDED = 7
    NOT_BUILT = 8
    OVERLOADED = 9
    OUT_OF_MEMORY = 10
    DEVICE_FAULT = 11
    UNAVAILABLE = 12
    CANCELLED = 13
    DEADLINE_EXCEEDED = 14
    UNAUTHENTICATED = 15
    INTERNAL = 16
    INVALID_DESCRIPTORS = 17


class Error(Exception):
    """A failure. Its text names the cause and the cure, and `reason` is for programs."""

    __module__ = "fovea"  # As tracebacks and pickles name it.

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[1])


class TransientError(Error):
    """A failure that may pass, so that the same request is worth sending again."""

    def __init__(self, reason: Reason, message: str, delay_s: float = 0) -> None:
        super().__init__(reason, message)
        self.delay_s = delay_s


class LossError(TransientError):
    """The connection broke, and the server may have had the request by then."""


class TooOldError(Error):
    """The server has ignored an option, which another server may know."""


# The server's deadline may be its stall timeout, met while this process was paused. Our own
# deadline ends the retries anyway.
_MAY_PASS = (Reason.OVERLOADED, Reason.UNAVAILABLE, Reason.DEADLINE_EXCEEDED)


def _make(name: str, message: str, delay_s: float | None) -> Error:
    # A newer server may have reasons that this release lacks.
    reason = Reason.__members__.get(name.removeprefix("ERROR_REASON_"), Reason.INTERNAL)
    if delay_s is None and reason not in _MAY_PASS:
        return Error(reason, message)
    return TransientError(reason, message, delay_s or 0)


def from_message(error: error_pb2.Error) -> Error:
    known = error_pb2.ErrorReason.DESCRIPTOR.values_by_number.get(error.reason)
    delay_s = error.retry_delay.ToNanoseconds() / 1e9 if error.HasField("retry_delay") else None
    return _make(known.name if known else "", error.message, delay_s)


def from_trailers(trailers: dict[str, str], message: str) -> Error | None:
    """The error of a call that fovea-server itself ended, whatever a proxy made of its status."""
    if "fovea-reason" not in trailers:
        return None
    pushback_ms = trailers.get("grpc-retry-pushback-ms", "")
    delay_s = int(pushback_ms) / 1000 if pushback_ms.isdecimal() else None
    return _make(trailers["fovea-reason"], message, delay_s)


def malformed(what: str) -> Error:
    return Error(Reason.INTERNAL, f"the server's answer is malformed: {what}")
