"""A fovea-server that belongs to this process."""

import importlib
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, cast

from ._errors import Error, Reason
from ._settings import StrPath
from ._shared_memory import SharedMemory

_EXIT_GRACE_S = 5
_LONGEST_SOCKET_PATH = 103
_LOG_END_BYTES = 16 << 10

# Settings meant for a server that others reach. They would lock us out of our own, or open a port.
_WITHHELD_VARIABLES = (
    "FOVEA_CONFIG",
    "FOVEA_METRICS_",
    "FOVEA_SHARED_",
    "FOVEA_TLS_",
    "FOVEA_TOKEN",
)

# A server exits when the last copy of its lifeline is closed, so forked children keep none.
_lifelines: weakref.WeakSet[BinaryIO] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: [lifeline.close() for lifeline in _lifelines])


class LocalServer:
    """A server on a private socket, which ends with this process even if that is killed.

    `program` is by default the wheel's `fovea-server`, or else one on PATH or beside Python.
    `devices` and `arguments` are as on its command line. It is ready once constructed, and builds
    and tests kernels at their first use.
    """

    address: str

    def __init__(
        self,
        *,
        program: StrPath | None = None,
        devices: str | None = None,
        arguments: Sequence[str] = (),
    ) -> None:
        found, env = _find_program(program)
        command, socket = [found], _choose_socket()
        self.address = f"unix:{socket}"
        ready, ready_end = _pipe()
        lifeline_end, lifeline = _pipe()
        _lifelines.add(lifeline)
        command += ["--listen", self.address, "--log-level", "warning", "--lazy"]
        command += ["--ready-fd", str(ready_end.fileno())]
        command += ["--exit-with-fd", str(lifeline_end.fileno())]
        command += ["--devices", devices] if devices else []
        env |= {
            name: v for name, v in os.environ.items() if not name.startswith(_WITHHELD_VARIABLES)
        }
        self._shared_memory = SharedMemory()
        inherited = [ready_end, lifeline_end]
        if memory := self._shared_memory.create():
            inherited.append(memory)
            # Not the flag, at which a server of release 0.1 would stop.
            env["FOVEA_SHARED_MEMORY_FD"] = str(memory.fileno())
        with ready:
            try:
                with ready_end, lifeline_end, memory or nullcontext():
                    self._process = subprocess.Popen(
                        [*command, *arguments],
                        stdin=subprocess.DEVNULL,
                        stderr=subprocess.PIPE,
                        bufsize=0,
                        env=env,
                        pass_fds=[each.fileno() for each in inherited],
                        start_new_session=True,  # Ctrl-C is for the client.
                        umask=0o077,  # Keeps the socket private.
                    )
            except OSError as error:
                lifeline.close()
                raise _cannot_start(f"{command[0]}: {error.strerror}") from None
            self._stop = weakref.finalize(self, _stop, self._process, lifeline, socket, os.getpid())
            try:
                log = _LogRelay(cast(BinaryIO, self._process.stderr))
                if not ready.readline():
                    self.close()
                    reason = log.last_words()
                    raise _cannot_start(f"it {self._how_it_ended()}{reason and ': '}{reason}")
            except BaseException:
                self.close()
                raise
        self._shared_memory.open_slots()

    @property
    def pid(self) -> int:
        return self._process.pid

    def close(self) -> None:
        """Stops the server, and waits until it has gone."""
        self._stop()
        self._shared_memory.close()

    def __enter__(self) -> "LocalServer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _how_it_ended(self) -> str | None:
        status = self._process.poll()
        if status is None:
            return None
        return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


class _LogRelay:
    """Passes the server's log on to our standard error, and remembers its end."""

    def __init__(self, pipe: BinaryIO) -> None:
        self._end = b""
        self._thread = threading.Thread(
            target=self._run, args=[pipe], name="fovea-log", daemon=True
        )
        self._thread.start()

    def last_words(self) -> str:
        """Why a server that has ended could not start, as it or the system's loader said."""
        self._thread.join(_EXIT_GRACE_S)
        text = self._end.decode(errors="replace")
        # A line of the log, as text or as JSON.
        if found := re.search(r'cannot start.*?cause"?[=:]("(?:[^"\\]|\\.)*")', text):
            with suppress(ValueError):
                return str(json.loads(found[1]))
        return text.strip().rpartition("\n")[2].removeprefix("fovea-server: ")

    def _run(self, pipe: BinaryIO) -> None:
        with pipe:
            while data := pipe.read(_LOG_END_BYTES):
                self._end = (self._end + data)[-_LOG_END_BYTES:]
                with suppress(OSError):  # A process need not have a standard error.
                    os.write(2, data)


def _cannot_start(cause: str) -> Error:
    return Error(Reason.UNAVAILABLE, f"cannot start fovea-server: {cause}")


def _find_program(given: StrPath | None) -> tuple[str, dict[str, str]]:
    """The server, and the variables that it needs."""
    if given is not None:
        return os.fspath(given), {}
    with suppress(ModuleNotFoundError):
        wheel = importlib.import_module("fovea_server")
        return wheel.program("fovea-server"), wheel.variables()
    beside_python = str(Path(sys.executable).parent)
    found = shutil.which("fovea-server") or shutil.which("fovea-server", path=beside_python)
    if found is None:
        raise _cannot_start(
            "it is not on PATH, and this package holds only the client. Install the wheel "
            "fovea-server or fovea's programs, give the server's path as `program`, or connect to "
            "a running one with fovea.Client"
        )
    return found, {}


def _choose_socket() -> Path:
    """It has no folder of its own, which a killed client would leave behind."""
    for folder in (tempfile.gettempdir(), os.environ.get("XDG_RUNTIME_DIR", ""), "/tmp"):
        socket = Path(folder, f"fovea-{secrets.token_hex(8)}.sock")
        fits = len(os.fsencode(socket)) <= _LONGEST_SOCKET_PATH and not set(folder) & set("%?#,")
        if fits and socket.root == "/" and os.access(folder, os.W_OK | os.X_OK):
            return socket
    raise _cannot_start("there is no folder for its socket; set TMPDIR to a short, writable path")


def _pipe() -> tuple[BinaryIO, BinaryIO]:
    read_end, write_end = os.pipe()
    return os.fdopen(read_end, "rb", 0), os.fdopen(write_end, "wb", 0)


def _stop(process: "subprocess.Popen[bytes]", lifeline: BinaryIO, socket: Path, owner: int) -> None:
    if os.getpid() != owner:
        return
    lifeline.close()
    try:
        process.wait(_EXIT_GRACE_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    socket.unlink(missing_ok=True)  # A server that crashed has left it.
