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
    [
        ({"program": "./none"}, "none: No such file"),
        ({"program": "/bin/false"}, "exited with status 1$"),
        ({"devices": "99"}, "status 1: there is no OpenCL device 99; `fovea devices` lists them$"),
        ({"devices": "99", "arguments": ["--log-format", "json"]}, "1: there is no .* them$"),
        ({"arguments": ["--max-pixels", "x"]}, 'status 2: --max-pixels: "x" is not a value'),
    ],
)
def test_server_that_cannot_start_says_so(arguments, words):
    with fails("UNAVAILABLE", f"cannot start fovea-server: .*{words}"):
        fovea.local(**arguments)


def test_servers_log_goes_to_standard_error(capfd):
    with fails("UNAVAILABLE"):
        fovea.local(devices="99")
    assert "error: cannot start" in capfd.readouterr().err


def test_missing_server_names_the_cure(monkeypatch):
    monkeypatch.setenv("PATH", "/none")
    with fails("UNAVAILABLE", "not on PATH.*Install"):
        fovea.local()


SHARED = """
import os, pathlib, signal, sys, fovea, numpy
from concurrent.futures import ThreadPoolExecutor

image = numpy.random.default_rng(1).integers(0, 256, (48, 64), "u1")
sift = fovea.SIFT_create()
count = len(sift.detect(image))
assert count > 0

def servers():
    tasks = pathlib.Path("/proc/self/task").glob("*/children")
    return [int(pid) for children in tasks for pid in children.read_text().split()]
"""


@pytest.mark.parametrize("ending", ["SIGKILL", "SIGTERM"])
def test_shared_server_is_restarted_once_for_old_and_new_objects_on_any_thread(ending):
    script = f"""if True:
        with ThreadPoolExecutor(4) as pool:  # servers() must not see a thread end.
            for _ in range(3):
                [old] = servers()
                os.kill(old, signal.{ending})
                detectors = [sift, fovea.SIFT_create()] * 4
                assert set(pool.map(lambda each: len(each.detect(image)), detectors)) == {{count}}
                while old in servers():  # One that is stopping may yet have served those.
                    sift.detect(image)
            assert len(servers()) == 1"""
    run(sys.executable, "-c", SHARED + script)


def test_forked_child_has_a_shared_server_of_its_own():
    script = """if True:
        [parents] = servers()
        if os.fork() == 0:
            assert len(sift.detect(image)) == count
            os.kill(*servers(), signal.SIGKILL)
            assert len(sift.detect(image)) == count
            os._exit(0)
        assert os.wait()[1] == 0
        assert (len(sift.detect(image)), servers()) == (count, [parents])"""
    run(sys.executable, "-c", SHARED + script)


def test_call_that_kills_every_shared_server_fails_and_the_next_works():
    script = """if True:
        extract, killed = fovea.Client.extract, []
        def deadly(*arguments, **options):
            killed.extend(servers())
            os.kill(killed[-1], signal.SIGKILL)
            return extract(*arguments, **options)
        fovea.Client.extract = deadly
        try:
            sift.detect(image)
        except fovea.Error as error:
            print(len(set(killed)), error.reason.name)
        fovea.Client.extract = extract
        assert len(sift.detect(image)) == count"""
    assert run(sys.executable, "-c", SHARED + script).stdout == "3 UNAVAILABLE\n"
