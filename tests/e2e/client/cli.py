"""Runs the fovea program, and makes its inputs."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from api import encode, texture
from servers import BIN, PATIENCE_S, environment, wait_until


@contextmanager
def running(*arguments, program=BIN / "fovea", env=None, max_file_bytes=None, **options):
    """The process, which is killed if it outlasts the block."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    command = [program, *map(str, arguments)]
    if max_file_bytes:  # Not by preexec_fn, whose fork gRPC's threads do not always survive.
        command = ["prlimit", f"--fsize={max_file_bytes}", *command]
    env = environment(no_grpc_proxy="127.0.0.1,localhost", **(env or {}))
    with subprocess.Popen(command, env=env, text=True, errors="replace", **options) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, status=0):
    """Standard output and error of a process that must end with this status."""
    out, err = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == status, err
    return subprocess.CompletedProcess(process.args, status, out, err)


def fovea(*arguments, status=0, **options):
    with running(*arguments, **options) as process:
        return finish(process, status)


def photo(path, seed=1, size=(120, 90)):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(texture(*size, seed)))
    return path


def load(path):
    with np.load(path) as file:
        return dict(file)


def files_in(folder):
    """Every file below a folder, hidden or not."""
    found = (path for path in Path(folder).rglob("*") if path.is_file())
    return sorted(str(path.relative_to(folder)) for path in found)


class Gate:
    """An input that is a pipe, so that a run waits there until the test lets it go on."""

    def __init__(self, path):
        self.path = path
        os.mkfifo(path)

    def __str__(self):
        return self.path

    def _try_to_open(self):
        try:
            return os.open(self.path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:  # Nobody is reading yet.
            return None

    @contextmanager
    def reached(self, feed=True):
        """Waits until the run has read every earlier input, and holds it until the block ends."""
        with os.fdopen(wait_until(self._try_to_open), "wb") as pipe:
            yield
            if feed:
                pipe.write(encode(texture(60, 40)))
