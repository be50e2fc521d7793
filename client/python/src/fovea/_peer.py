"""One server: its channel, and what the failures of calls to it mean."""

import re
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import grpc
from google.protobuf.message import DecodeError

from ._call import Call
from ._endpoints import Endpoint
from ._errors import Error, LossError, Reason, TransientError, from_trailers, malformed
from ._protobuf import Outgoing, serialize
from ._settings import Retry
from ._version import __version__
from .v1 import capabilities_pb2, service_pb2

_SERVICE = service_pb2.DESCRIPTOR.services_by_name["FeatureService"].full_name
_DOUBT_S = 10
# A server that lets a ping time out, yet is reached again this soon, is behind a slow link. There a
# ping waits behind all the data that is on its way.
_SLOW_LINK_S = 60
_LONG_PING_TIMEOUT_MS = 1_800_000
_HANG_UP = re.compile("closed|reset|pipe|write|end of", re.IGNORECASE)
_AT_ITS_LIMIT = "be at its limit of connections (--max-connections)"

_CHANNEL_OPTIONS = {
    "grpc.primary_user_agent": f"fovea-python/{__version__}",
    "grpc.enable_retries": 0,  # gRPC's own stop at 256 KiB.
    "grpc.use_local_subchannel_pool": 1,
    # The caller's thread reads a single call's responses, where grpcio would start one for it.
    "SingleThreadedUnaryStream": 1,
    "grpc.min_reconnect_backoff_ms": 10_000,  # In fact the time allowed for connecting.
    "grpc.max_reconnect_backoff_ms": 1000,
    # Pings find a server that has vanished without closing its connection.
    "grpc.keepalive_time_ms": 60_000,
    "grpc.keepalive_timeout_ms": 20_000,
    "grpc.http2.max_pings_without_data": 0,
    # These are for gRPC's measuring of the link.
    "grpc.http2.ping_timeout_ms": _LONG_PING_TIMEOUT_MS,
    "grpc.http2.settings_timeout": _LONG_PING_TIMEOUT_MS,
}

# A connection that is cut can show as any of these. RESOURCE_EXHAUSTED without our trailer may be a
# smaller message limit than we were told.
_BROKEN = ("UNAVAILABLE", "CANCELLED", "INTERNAL", "UNKNOWN", "RESOURCE_EXHAUSTED")


@dataclass(frozen=True)
class Access:
    """What a client's peers share."""

    credentials: grpc.ChannelCredentials | None
    server_name: str | None
    metadata: tuple[tuple[str, str], ...]
    retry: Retry


@dataclass
class _Link:
    channel: grpc.Channel
    limits: capabilities_pb2.Limits | None = None


def _drain(rpc: Any) -> None:
    """grpcio never frees a single-threaded call that ends with events unread, as a cancelled one
    does, and it has no public way to read them."""
    with suppress(AttributeError):
        read_event = rpc._consume_next_event
        while rpc._state.due:
            read_event()


class Peer:
    """Any thread may call it."""

    def __init__(self, endpoint: Endpoint, access: Access, ended: Callable[[], str | None]) -> None:
        """`ended` says how the server ended, if it is known never to come back."""
        self.address = endpoint.address
        self._name, self._access, self._ended = endpoint.name, access, ended
        self._has_answered = False
        self._doubted_until = self._slow_until = 0.0
        self._lock = threading.Lock()
        self._link: _Link | None = None

    def was_lately_unavailable(self) -> bool:
        return time.monotonic() < self._doubted_until

    def capabilities(self, call: Call) -> service_pb2.GetCapabilitiesResponse:
        """Its failure is never a loss, so it can show that the server is alive."""
        link = self._connect()
        is_first_call = link.limits is None
        try:
            answers = list(
                self.invoke(call, "GetCapabilities", service_pb2.GetCapabilitiesRequest())
            )
        except LossError as error:
            if not is_first_call:  # The server may have closed it for being idle.
                return self.capabilities(call)
            advice = f"; it may {_AT_ITS_LIMIT}" if _HANG_UP.search(str(error)) else ""
            raise TransientError(error.reason, f"{error}{advice}") from None
        try:
            [answer] = map(service_pb2.GetCapabilitiesResponse.FromString, answers)
        except (DecodeError, ValueError):
            raise malformed("there are no capabilities in it") from None
        link.limits = answer.limits
        return answer

    def limits(self, call: Call) -> capabilities_pb2.Limits:
        known = self._connect().limits
        return self.capabilities(call).limits if known is None else known

    def invoke(
        self,
        call: Call,
        method: str,
        requests: Outgoing | Iterator[Outgoing],
        *headers: tuple[str, str],
    ) -> Generator[bytes, None, None]:
        """The responses of one attempt, which closing the generator cancels.

        gRPC takes the messages of an iterator on a thread of its own.
        """
        link = self._connect()
        channel = link.channel
        shape: Any = (
            channel.stream_stream if isinstance(requests, Iterator) else channel.unary_stream
        )
        try:
            start = shape(f"/{_SERVICE}/{method}", serialize)
            metadata = self._access.metadata + headers
            rpc = start(requests, timeout=call.seconds_left(), metadata=metadata)
        except ValueError:  # Another thread has closed the channel.
            call.raise_if_cancelled()
            raise
        try:
            with call.on_cancel(rpc.cancel):
                yield from rpc
            self._has_answered = True
        except grpc.RpcError as failure:
            _drain(rpc)
            call.raise_if_cancelled()
            raise self._explain(cast(grpc.Call, failure), link) from None
        finally:
            rpc.cancel()

    def close(self) -> None:
        with self._lock:
            link, self._link = self._link, None
        if link:
            link.channel.close()

    def _connect(self) -> _Link:
        with self._lock:
            if self._link is None:
                self._link = _Link(self._open_channel())
            return self._link

    def _open_channel(self) -> grpc.Channel:
        options = dict(_CHANNEL_OPTIONS)
        if time.monotonic() < self._slow_until:
            options["grpc.keepalive_timeout_ms"] = _LONG_PING_TIMEOUT_MS
        if self._name:
            options["grpc.enable_http_proxy"] = 0  # no_proxy could not match the name any more.
            options["grpc.default_authority"] = self._access.server_name or self._name
        if self._access.credentials is None:
            return grpc.insecure_channel(self.address, list(options.items()))
        if name := self._access.server_name or self._name:
            options["grpc.ssl_target_name_override"] = name
        return grpc.secure_channel(self.address, self._access.credentials, list(options.items()))

    def _drop(self, link: _Link) -> None:
        """A new channel connects at once, where the old would add gRPC's backoff to ours. The old
        one closes when its last call is gone."""
        self._doubted_until = time.monotonic() + _DOUBT_S
        with self._lock:
            if self._link is link:
                self._link = None

    def _explain(self, status: grpc.Call, link: _Link) -> Error:
        code, details = status.code().name, status.details() or ""
        trailers: Any = status.trailing_metadata() or ()
        if error := from_trailers(dict(trailers), details):
            self._has_answered = True
            if error.reason is Reason.UNAVAILABLE:
                self._drop(link)
            return error
        if code in _BROKEN:
            if re.search("keepalive|ping timeout|recvmsg.*timed out", details):
                self._slow_until = time.monotonic() + _SLOW_LINK_S
            self._drop(link)
            return self._explain_break(code, details)
        if code == "DEADLINE_EXCEEDED":
            return Error(Reason.DEADLINE_EXCEEDED, f"timed out waiting for {self.address}")
        if code == "UNIMPLEMENTED":
            message = f"{self.address} is not a fovea server, or is too old for this call"
            return Error(Reason.UNAVAILABLE, message)
        refused = code in ("UNAUTHENTICATED", "PERMISSION_DENIED")
        reason = Reason.UNAUTHENTICATED if refused else Reason.INTERNAL
        return Error(reason, f"{self.address}: {details}")

    def _explain_break(self, code: str, details: str) -> Error:
        if how := self._ended():
            return Error(Reason.UNAVAILABLE, f"fovea-server {how}")
        cause = re.sub(r".*last error: \w+: ((ipv|unix:)\S+: )?", "", details)
        if self._has_answered:
            # With this code the server has ended the call, and so it is alive.
            lost = TransientError if code == "RESOURCE_EXHAUSTED" else LossError
            return lost(Reason.UNAVAILABLE, f"lost the connection to {self.address}: {cause}")
        kind = TransientError if self._access.retry.wait_for_server else Error
        advice = self._advice(cause.lower().replace("_", " "))
        return kind(Reason.UNAVAILABLE, f"cannot reach {self.address}: {cause}{advice}")

    def _advice(self, cause: str) -> str:
        if "verify failed" in cause:
            return "; its certificate has expired or is from an untrusted authority"
        if "wrong version number" in cause:
            return "; it does not seem to use TLS"
        if not (_HANG_UP.search(cause) or re.search("certificate required|unknown ca", cause)):
            return ""
        wanted = "a client certificate from its authority" if self._access.credentials else "TLS"
        return f"; it may want {wanted}, or {_AT_ITS_LIMIT}"
