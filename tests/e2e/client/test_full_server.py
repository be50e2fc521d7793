"""Both clients at a real server's limits of calls and connections."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fovea as python
import pytest
from api import request, texture
from calls import EXTRACTING, MATCHING
from cli import Gate, files_in, finish, fovea, photo, running
from servers import PATIENCE_S, wait_until

LIMITS = pytest.mark.parametrize("limit", ["--max-calls", "--max-connections"])
NO_RETRIES = python.Retry(max_retries=0, max_delay=0.2)


def evictions(server):
    return sum(server.metric(f"fovea_{each}_evicted_total") for each in ("calls", "connections"))


def push_out_the_idle(server):
    before = evictions(server)
    with python.Client(server.address, retry=NO_RETRIES, timeout=PATIENCE_S) as newcomer:
        wait_until(lambda: newcomer.capabilities() and evictions(server) > before)


@LIMITS
def test_every_call_waits_until_there_is_room(start_server, faults, extract, limit):
    extract(photo("a.png"), output="features")
    server = start_server(limit, 1, env=faults.env())
    faults.set("hold.0")
    busy = server.stub.Extract(request(texture()))
    faults.wait_until_held()
    jobs = [(call, ["a.png"]) for call in EXTRACTING.values()]
    jobs += [(call, ["features/a.png.npz"] * 2) for call in MATCHING.values()]
    with ThreadPoolExecutor(len(jobs) + 1) as pool:
        waiting = [pool.submit(call, server.address, files, retries=0) for call, files in jobs]
        flags = ["--concurrency", 1, "--duration", 0.1, "--timeout", PATIENCE_S]
        with running("load", "a.png", "--server", server.address, *flags) as load:
            wait_until(lambda: server.metric("fovea_calls_total") >= 3 * len(jobs))
            assert load.poll() is None
        assert not any(each.done() for each in waiting)
        faults.clear("hold.0")
        assert list(busy)
        assert [each.result() for each in waiting] == [None] * len(jobs)


def test_command_line_names_the_limit_that_it_waited_at(start_server, faults):
    server = start_server("--max-connections", 1, env=faults.env())
    faults.set("hold.0")
    busy = server.stub.Extract(request(texture()))
    faults.wait_until_held()
    flags = ["--server", server.address, "--timeout", 3]
    warning, error = fovea("devices", *flags, status=1).stderr.splitlines()
    faults.clear("hold.0")
    assert list(busy)
    assert "--max-connections" in warning
    assert "time" in error


@LIMITS
def test_command_line_carries_on_silently_after_giving_way(start_server, tmp_path, limit):
    server = start_server(limit, 1, "--listen", f"unix:{tmp_path}/s")
    gate = Gate("b.png")
    flags = ["-o", "out", "--server", server.address, "--retries", 0]
    with running("extract", photo("a.png"), gate, *flags) as process:
        with gate.reached():
            wait_until(Path("out/a.png.npz").exists)
            push_out_the_idle(server)
        # Its own first calls may have found the server full.
        assert "trying again" not in finish(process).stderr
    assert files_in("out") == ["a.png.npz", "b.png.npz"]


@LIMITS
def test_python_sends_its_sets_again_after_giving_way(start_server, caplog, limit):
    server = start_server(limit, 1)
    pushed_out = threading.Event()

    def pairs():
        yield 0, 0
        pushed_out.wait(PATIENCE_S)
        yield 0, 0

    with python.Client(server.address, retry=NO_RETRIES, timeout=PATIENCE_S) as client:
        features = client.extract(texture())
        results = client.match_many([features], pairs())
        first = next(results).matches
        push_out_the_idle(server)
        pushed_out.set()
        assert len(next(results).matches) == len(first) > 0
    assert caplog.text == ""
