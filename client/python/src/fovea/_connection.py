"""The servers of one client."""

import itertools
import random
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from ._call import Call, cancellation
from ._endpoints import Endpoint, resolve, split_addresses
from ._errors import Error, Reason, TooOldError, TransientError
from ._local_server import LocalServer
from ._peer import Access, Peer
from ._retry import Retrier, Suspicion
from ._settings import Retry, StrPath, Tls, channel_credentials, token_metadata
from ._shared_memory import SharedMemory

T = TypeVar("T")

_LOOKUP_INTERVAL_S = 5


class Connection:
    """Any thread may call it."""

    def __init__(
        self,
        address: str | Sequence[str] | LocalServer,
        tls: Tls | bool,
        token: str | None,
        token_file: StrPath | None,
        timeout: float | None,
        retry: Retry | None,
    ) -> None:
        if isinstance(address, LocalServer):
            self._addresses, self._ended = [address.address], address._how_it_ended
            self.shared_memory = address._shared_memory
        else:
            self._addresses, self._ended = split_addresses(address), lambda: None
            self.shared_memory = SharedMemory()
        secure = Tls() if tls is True else tls or None
        self.retry = retry or Retry()
        self._access = Access(
            channel_credentials(secure) if secure else None,
            secure.server_name if secure else None,
            token_metadata(token, token_file),
            self.retry,
        )
        self._timeout = timeout
        self._lock = threading.Lock()
        self._peers: dict[Endpoint, Peer] = {}
        self._next_lookup = 0.0
        # Or clients that make one call would all pick one server.
        self._turns = itertools.count(random.SystemRandom().randrange(1 << 16))
        self._calls: weakref.WeakSet[Call] = weakref.WeakSet()
        self._closed = False
        _keep_freed_memory()

    def start_call(self) -> Call:
        call = Call(self._timeout)
        with self._lock:
            if self._closed:
                raise cancellation()
            self._calls.add(call)
        return call

    def peers(self) -> list[Peer]:
        """In the order in which to try them."""
        self._look_up_if_due()
        peers = list(self._peers.values())
        trusted = [peer for peer in peers if not peer.was_lately_unavailable()]
        first = next(self._turns) % max(len(trusted), 1)
        return trusted[first:] + trusted[:first] + [peer for peer in peers if peer not in trusted]

    def with_retries(self, call: Call, attempt: Callable[[Peer], T]) -> T:
        """Tries each server before it waits, so that one that is down or full costs no time."""
        retrier, suspicion = Retrier(self.retry, call), Suspicion()
        while True:
            errors = []
            for peer in self.peers():
                try:
                    if suspicion.is_suspect:
                        peer.capabilities(call)
                    return attempt(peer)
                except Error as error:
                    if not is_the_servers_own(error):
                        raise
                    if isinstance(error, TransientError):
                        suspicion.add(error)
                    errors.append(error)
            transient = [error for error in errors if isinstance(error, TransientError)]
            if not transient:
                raise errors[-1]
            overloads = [error for error in transient if error.reason is Reason.OVERLOADED]
            call.sleep(retrier.delay_after((overloads or transient)[-1]))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            calls = list(self._calls)
        for call in calls:
            call.cancel()
        for peer in self._peers.values():
            peer.close()

    def _look_up_if_due(self) -> None:
        if time.monotonic() < self._next_lookup:
            return
        # Outside the lock, which an event loop may want while a name server is slow.
        found = [endpoint for address in self._addresses for endpoint in resolve(address)]
        with self._lock:
            self._peers = {
                endpoint: self._peers.get(endpoint) or Peer(endpoint, self._access, self._ended)
                for endpoint in found
            }
            self._next_lookup = time.monotonic() + _LOOKUP_INTERVAL_S


def _keep_freed_memory() -> None:
    """glibc returns freed memory to the system beyond twice the largest block that it has seen
    freed. Without a large one, each call would fault in the pages of its messages anew."""
    np.empty(16 << 20, np.uint8)


def is_the_servers_own(error: Error) -> bool:
    """Whether another server, or this one later, might answer otherwise."""
    return isinstance(error, TransientError | TooOldError) or error.reason is Reason.UNAVAILABLE
