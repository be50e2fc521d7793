"""The private server of fovea.local()."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import fovea
import pytest
from api import texture
from servers import wait_until
from user import assert_same, fails, is_running, run, user_environment

IMAGE = texture(64, 48)


def test_local_server_is_private_and_ends_with_its_client(client, monkeypatch):
    monkeypatch.setenv("FOVEA_TOKEN_FILE", "meant-for-another-server")
    with fovea.local(arguments=["--max-pixels", "5000"]) as own:
        assert own.capabilities().limits.max_pixels == 5000
        assert_same(own.extract(IMAGE), client.extract(IMAGE))
        server = own._own_server
        socket = Path(server.address.removeprefix("unix:"))
        assert socket.stat().st_mode & 0o077 == 0
    assert not is_running(server.pid)
    assert not socket.exists()


def test_server_ends_when_its_parent_is_killed_though_a_forked_child_lives():
    script = """if True:
        import fovea, os, sys
        server = fovea.LocalServer()
        if os.fork():
            print(server.pid, server.address, flush=True)
        sys.stdin.read()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", script], env=user_environment(), **pipes
    ) as parent:
        pid, address = parent.stdout.readline().split()
        assert is_running(pid)
        parent.kill()
        wait_until(lambda: not is_running(pid))
    assert not Path(address.removeprefix("unix:")).exists()


def test_program_that_closes_nothing_exits_quietly():
    script = """if True:
        import fovea, itertools, numpy
        client = fovea.local()
        results = client.extract_many(itertools.repeat(numpy.eye(9)))
        next(results)
        print(client._own_server.pid)"""
    done = run(sys.executable, "-c", script)
    assert done.stderr == ""
    assert not is_running(int(done.stdout))


def test_server_that_died_is_not_waited_for():
    with fovea.LocalServer() as server, fovea.Client(server) as client:
        client.capabilities()
        os.kill(server.pid, signal.SIGKILL)
        with fails("UNAVAILABLE", "^fovea-server was killed by signal 9$"):
            client.extract(IMAGE)
        with fails("UNAVAILABLE", "^fovea-server was killed by signal 9$"):
            list(client.extract_many([IMAGE]))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({"program": "./none"}, "none: No such file"), ({"devices": "99"}, "exited with status")],
)
def test_server_that_cannot_start_says_so(arguments, words):
    with fails("UNAVAILABLE", f"cannot start fovea-server: .*{words}"):
        fovea.local(**arguments)


def test_missing_server_names_the_cure(monkeypatch):
    monkeypatch.setenv("PATH", "/none")
    with fails("UNAVAILABLE", "not on PATH.*Install"):
        fovea.local()
