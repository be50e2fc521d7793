"""A fovea-server that belongs to this process."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from ._errors import Error, Reason
from ._settings import StrPath

_EXIT_GRACE_S = 5
_LONGEST_SOCKET_PATH = 103

# Settings meant for a server that others reach. They would lock us out of our own, or open a port.
_WITHHELD_VARIABLES = ("FOVEA_CONFIG", "FOVEA_METRICS_", "FOVEA_TLS_", "FOVEA_TOKEN")

# A server exits when the last copy of its lifeline is closed, so forked children keep none.
_lifelines: weakref.WeakSet[BinaryIO] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: [lifeline.close() for lifeline in _lifelines])


class LocalServer:
    """A server on a private socket, which ends with this process even if that is killed.

    `program` is `fovea-server` by default, on PATH or beside Python. `devices` and `arguments` are
    as on its command line. It is ready once constructed, and builds kernels at their first use.
    """

    address: str

    def __init__(
        self,
        *,
        program: StrPath | None = None,
        devices: str | None = None,
        arguments: Sequence[str] = (),
    ) -> None:
        command, socket = [_find_program(program)], _choose_socket()
        self.address = f"unix:{socket}"
        ready, ready_end = _pipe()
        lifeline_end, lifeline = _pipe()
        _lifelines.add(lifeline)
        command += ["--listen", self.address, "--log-level", "warning", "--lazy"]
        command += ["--ready-fd", str(ready_end.fileno())]
        command += ["--exit-with-fd", str(lifeline_end.fileno())]
        command += ["--devices", devices] if devices else []
        env = {
            name: v for name, v in os.environ.items() if not name.startswith(_WITHHELD_VARIABLES)
        }
        with ready:
            try:
                with ready_end, lifeline_end:
                    self._process = subprocess.Popen(
                        [*command, *arguments],
                        stdin=subprocess.DEVNULL,
                        env=env,
                        pass_fds=(ready_end.fileno(), lifeline_end.fileno()),
                        start_new_session=True,  # Ctrl-C is for the client.
                        umask=0o077,  # Keeps the socket private.
                    )
            except OSError as error:
                lifeline.close()
                raise _cannot_start(f"{command[0]}: {error.strerror}") from None
            self._stop = weakref.finalize(self, _stop, self._process, lifeline, socket, os.getpid())
            try:
                if not ready.readline():
                    self.close()
                    raise _cannot_start(f"it {self._how_it_ended()}; standard error says why")
            except BaseException:
                self.close()
                raise

    @property
    def pid(self) -> int:
        return self._process.pid

    def close(self) -> None:
        """Stops the server, and waits until it has gone."""
        self._stop()

    def __enter__(self) -> "LocalServer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _how_it_ended(self) -> str | None:
        status = self._process.poll()
        if status is None:
            return None
        return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


def _cannot_start(cause: str) -> Error:
    return Error(Reason.UNAVAILABLE, f"cannot start fovea-server: {cause}")


def _find_program(given: StrPath | None) -> str:
    if given is not None:
        return os.fspath(given)
    beside_python = str(Path(sys.executable).parent)
    found = shutil.which("fovea-server") or shutil.which("fovea-server", path=beside_python)
    if found is None:
        raise _cannot_start(
            "it is not on PATH, and this package holds only the client. Install fovea's programs, "
            "give the server's path as `program`, or connect to a running one with fovea.Client"
        )
    return found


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
