"""The one server of a process that OpenCV-style objects use, unless they are given a client."""

import os
import threading
from collections.abc import Callable
from typing import TypeVar

from ._client import Client
from ._errors import Error, Reason
from ._local_server import LocalServer

T = TypeVar("T")

# For one call, which may be what kills them.
_MOST_RESTARTS = 2


class _Shared:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[LocalServer, Client] | None = None

    def get(self) -> tuple[LocalServer, Client]:
        with self._lock:
            if self._running and self._running[0]._how_it_ended():
                # Not its client, which would cancel other threads' calls before they can move on.
                self._running[0].close()
                self._running = None
            if self._running is None:
                server = LocalServer()
                self._running = server, Client(server)
            return self._running


# By process. A forked child must neither use nor close its parent's, whose lock may be held.
_shared: dict[int, _Shared] = {}


def with_shared_server(work: Callable[[Client], T]) -> T:
    """Starts the server if there is none, and another if it dies."""
    shared, restarts = _shared.setdefault(os.getpid(), _Shared()), 0
    while True:
        server, client = shared.get()
        try:
            return work(client)
        except Error as error:
            if error.reason is not Reason.UNAVAILABLE or restarts == _MOST_RESTARTS:
                raise
            server.close()  # It has ended, or is about to.
            restarts += 1
