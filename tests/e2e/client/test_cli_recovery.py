"""Servers that die or stall, disks that fill, and runs that are killed."""

import resource
import signal
from pathlib import Path

import pytest
from cli import Gate, files_in, finish, fovea, load, photo, running
from servers import wait_until


def photos(count, first=0):
    return [photo(f"in/{n:02}.png", seed=n, size=(80, 60)) for n in range(first, first + count)]


def assert_same_files(folder, reference):
    for name in files_in(reference):
        assert Path(folder, name).read_bytes() == Path(reference, name).read_bytes(), name


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_each_image_gets_one_result_across_a_restart(extract, start_server, ending):
    first = start_server()
    before, unanswered, after = photos(3), photos(8, first=3), photos(3, first=11)
    gates = Gate("x.png"), Gate("y.png")
    inputs = [*before, gates[0], *unanswered, gates[1], *after]
    flags = ["-o", "run", "--server", first.address, "--retries", 100]
    with running("extract", *inputs, *flags) as process:
        with gates[0].reached():
            wait_until(lambda: len(files_in("run")) == len(before))
            first.process.send_signal(signal.SIGSTOP)
        with gates[1].reached():
            first.process.send_signal(ending)
            first.process.send_signal(signal.SIGCONT)
            first.wait()
        assert "trying again" in process.stderr.readline()
        start_server("--listen", first.address)
        run = finish(process)

    assert f" of {len(inputs)} images " in run.stdout
    assert len(files_in("run")) == len(inputs)
    extract("in")
    assert_same_files("run", "out")


def test_server_that_stays_away_ends_the_run_after_the_retries(start_server):
    server = start_server()
    gate = Gate("b.png")
    flags = ["-o", "out", "--server", server.address, "--retries", 2]
    with running("extract", photo("a.png"), gate, *flags) as process:
        with gate.reached():
            wait_until(Path("out/a.png.npz").exists)
            server.process.kill()
            server.wait()
        run = finish(process, 1)
    assert run.stderr.endswith("(gave up after 3 attempts)\n")
    assert run.stdout.endswith("; 1 not done (--skip-existing resumes).\n")


def test_wrong_address_fails_at_once_unless_told_to_wait(start_server):
    arguments = ["extract", photo("a.png"), "-o", "out", "--server", "unix:socket"]
    run = fovea(*arguments, status=1)
    assert run.stderr == "fovea: cannot reach unix:socket: No such file or directory\n"
    with running(*arguments, "--wait-for-server", "--retries", 100) as process:
        assert "trying again" in process.stderr.readline()
        start_server("--listen", "unix:socket")
        finish(process)
    assert files_in("out") == ["a.png.npz"]


def test_timeout_ends_a_run_against_a_frozen_server(start_server):
    server = start_server()
    server.process.send_signal(signal.SIGSTOP)
    flags = ["-o", "out", "--server", server.address, "--timeout", 0.3]
    try:
        run = fovea("extract", photo("a.png"), *flags, status=1)
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert run.stderr == f"fovea: timed out waiting for {server.address}\n"


def test_write_that_runs_out_of_room_leaves_no_file_and_keeps_the_old(extract, server):
    extract(photo("old.png"))
    old = Path("out/old.png.npz").read_bytes()
    gate = Gate("small.png")
    inputs = [gate, photo("old.png", size=(200, 150)), photo("new.png", size=(200, 150))]
    with running("extract", *inputs, "-o", "out", "--server", server.address) as process:
        with gate.reached():
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
        run = finish(process, 1)
    assert "new.png: cannot write out/new.png.npz: File too large" in run.stderr
    assert files_in("out") == ["old.png.npz", "small.png.npz"]
    assert Path("out/old.png.npz").read_bytes() == old


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_killed_run_leaves_whole_files_and_skip_existing_resumes(extract, server, ending):
    inputs = photos(20)
    gate = Gate("x.png")
    flags = ["-o", "run", "--server", server.address]
    with running("extract", *inputs[:15], gate, *inputs[15:], *flags) as process:
        with gate.reached(feed=False):
            wait_until(lambda: files_in("run"))
            process.send_signal(ending)
        run = finish(process, -ending)
    assert run.stdout.startswith("Wrote ") == (ending == signal.SIGTERM)
    done = {name: Path("run", name).stat().st_ino for name in files_in("run")}
    assert all(len(load(f"run/{name}")["keypoints"]) for name in done)

    resumed = extract("in", "--skip-existing", output="run")
    assert f"; {len(done)} skipped." in resumed.stdout
    assert done == {name: Path("run", name).stat().st_ino for name in done}
    extract("in")
    assert files_in("run") == files_in("out")
    assert_same_files("run", "out")


def test_skip_existing_redoes_an_empty_file_and_needs_no_server_when_done(extract):
    Path("out").mkdir()
    Path("out/a.png.npz").touch()
    extract(photo("a.png"), "--skip-existing")
    assert len(load("out/a.png.npz")["keypoints"]) > 0
    run = fovea("extract", "a.png", "-o", "out", "--skip-existing", "--server", "unix:none")
    assert run.stdout.endswith("; 1 skipped.\n")
