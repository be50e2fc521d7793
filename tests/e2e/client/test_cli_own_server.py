"""The server that fovea starts for itself, and fovea devices."""

import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from cli import Gate, files_in, finish, fovea, photo, running
from servers import BIN, wait_until


@pytest.fixture
def sockets():
    """A short path for TMPDIR."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def server_of(process):
    """The id of the process's only child."""
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            if f"\nPPid:\t{process.pid}\n" in status.read_text():
                return int(status.parent.name)
        except OSError:  # It has ended since the listing.
            continue
    raise AssertionError("it has no child")


def test_needs_no_set_up_and_leaves_nothing(extract, sockets):
    meant_for_another = {"FOVEA_TOKEN_FILE": "none", "FOVEA_CONFIG": "none", "FOVEA_LISTEN": "x"}
    env = {"TMPDIR": sockets, **meant_for_another}
    run = fovea("extract", photo("a.png"), "-o", "own", "--devices", "cpu", env=env)
    extract("a.png")
    assert Path("own/a.png.npz").read_bytes() == Path("out/a.png.npz").read_bytes()
    assert (run.stderr, list(sockets.iterdir())) == ("", [])


def test_temporary_folder_may_be_too_long_for_a_socket():
    long = Path("x" * 120).resolve()
    long.mkdir()
    fovea("extract", photo("a.png"), "-o", "out", env={"TMPDIR": long})
    assert files_in("out") == ["a.png.npz"]


def test_server_and_socket_go_when_fovea_is_killed(sockets):
    gate = Gate("a.png")
    with running("extract", gate, "-o", "out", env={"TMPDIR": sockets}) as process:
        with gate.reached(feed=False):
            assert len(list(sockets.iterdir())) == 1
            process.kill()
        # The server holds the other end of standard error for as long as it lives.
        finish(process, -signal.SIGKILL)
    assert list(sockets.iterdir()) == []


def test_death_of_the_server_ends_the_run_with_the_cause(sockets):
    gate = Gate("b.png")
    with running("extract", photo("a.png"), gate, "-o", "out", env={"TMPDIR": sockets}) as process:
        with gate.reached():
            wait_until(Path("out/a.png.npz").exists)
            os.kill(server_of(process), signal.SIGKILL)
        run = finish(process, 1)
    assert run.stderr.endswith("fovea: fovea-server was killed by signal 9\n")
    assert "1 not done" in run.stdout
    assert list(sockets.iterdir()) == []


def test_server_is_found_on_path_when_it_is_not_beside_fovea():
    program = Path(shutil.copy(BIN / "fovea", ".")).resolve()
    arguments = ["extract", photo("a.png"), "-o", "out"]
    run = fovea(*arguments, program=program, env={"PATH": "/nonexistent"}, status=1)
    assert "neither beside this program nor on PATH" in run.stderr
    fovea(*arguments, program=program, env={"PATH": f"{BIN}:{os.environ['PATH']}"})


def test_servers_reason_for_not_starting_is_shown():
    run = fovea("extract", photo("a.png"), "-o", "out", "--devices", "77", status=1)
    assert "77" in run.stderr
    assert "cannot start fovea-server" in run.stderr


def test_malformed_choice_of_devices_is_wrong_usage():
    run = fovea("extract", photo("a.png"), "-o", "out", "--devices", "fastest", status=2)
    assert "fastest" in run.stderr


def test_devices_lists_this_machines_or_a_servers(server):
    row = re.compile(r"^\d+ +cpu +\S.* \d+\.\d GiB +\d+ +\S", re.MULTILINE)
    two = {"POCL_DEVICES": "pthread pthread"}
    assert len(row.findall(fovea("devices", env=two).stdout)) == 2
    assert len(row.findall(fovea("devices", "--server", server.address, env=two).stdout)) == 1


def test_devices_names_the_cure_when_there_is_no_driver():
    Path("vendors").mkdir()
    run = fovea("devices", env={"OCL_ICD_VENDORS": "./vendors/"}, status=1)
    assert "pocl-opencl-icd" in run.stderr
