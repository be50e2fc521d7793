"""At --max-calls and --max-connections, the idle give way and the busy do not."""

import socket
import threading
import time
from contextlib import ExitStack

import grpc
import pytest
from api import (
    OpenBatch,
    capabilities,
    encode,
    extract,
    failure_of,
    read_result,
    refusal,
    request,
    texture,
    upload,
    whole,
)
from matching import OpenMatch, held, pair, random_set
from servers import PATIENCE_S, wait_until
from throttle import Throttle

SMALL = request(texture(48, 32))
IDLE_S = 1.5  # Idle is a second by the server's clock, which may start after the caller's.
LIMITS = pytest.mark.parametrize("limit", ["--max-calls", "--max-connections"])


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def assert_overloaded(failure, *words):
    assert (failure.reason, failure.retry_delay_s > 0) == ("OVERLOADED", True)
    assert all(word in failure.message for word in words), failure.message


def connect(server):
    host, port = server.address.split(":")
    return socket.create_connection((host, int(port)), PATIENCE_S)


def wait_until_closed(connection):
    while connection.recv(4096):
        pass


@LIMITS
def test_stream_that_has_been_idle_longest_gives_way(start_server, limit):
    server = start_server(limit, 2)
    sets = held("x", random_set(5))
    with OpenBatch(server.stub, whole("a", SMALL)) as older:
        next(older.answers)
        with OpenMatch(server.connect(), sets) as newer:
            matches = newer.ask(pair("", "x", "x"))
            older.send(whole("b", SMALL))  # Which makes it the newer.
            next(older.answers)
            time.sleep(IDLE_S)
            extract(server.connect(), SMALL)
            assert len(matches) == 5
            assert_overloaded(failure_of(newer.answers), limit, "gave way")
        older.send(whole("c", SMALL))
        assert next(older.answers)[1].complete
    assert server.metric("fovea_calls_evicted_total") == 1
    assert server.metric("fovea_connections_evicted_total") == (limit == "--max-connections")


@LIMITS
def test_call_that_never_sent_its_request_gives_way(start_server, limit):
    server = start_server(limit, 1)
    ended = threading.Event()
    method = server.channel.stream_stream("/fovea.v1.FeatureService/Extract")
    silent = method(iter(ended.wait, True), timeout=PATIENCE_S)
    server.wait_for("fovea_calls_open", 1)
    time.sleep(IDLE_S)
    extract(server.connect(), SMALL)
    assert_overloaded(failure_of(silent), limit, "gave way")
    ended.set()


@LIMITS
def test_newcomer_is_told_why_while_all_are_busy(start_server, faults, limit):
    server = start_server(limit, 3, env=faults.env())
    faults.set("hold.0")
    start, data = upload("a", SMALL)
    running = server.stub.Extract(SMALL, timeout=PATIENCE_S)
    with OpenBatch(server.connect(), start) as uploading, Throttle(server, up=300e3) as link:
        large = request(encode(texture(48, 32)).ljust(8 << 20))
        with OpenBatch(link.stub, whole("arriving", large)):
            server.wait_for("fovea_calls_open", 3)
            time.sleep(IDLE_S)
            newcomer = server.connect()
            assert_overloaded(refusal(newcomer, SMALL), limit, "none is idle")
            faults.clear("hold.0")
            uploading.send(data)
            assert next(uploading.answers)[1] == read_result(running)
    assert server.metric("fovea_calls_evicted_total") == 0
    assert server.metric("fovea_connections_refused_total") == (limit == "--max-connections")
    time.sleep(IDLE_S)
    extract(newcomer, SMALL)


@pytest.mark.parametrize("listen", ["unix:{}/s", *["[::1]:0", "[::ffff:127.0.0.1]:0"] * has_ipv6()])
def test_calls_are_traced_to_their_connection_on_any_address(start_server, tmp_path, listen):
    server = start_server("--listen", listen.format(tmp_path), "--max-connections", 1)
    start, data = upload("a", SMALL)
    with OpenBatch(server.stub, start) as stream:
        server.wait_for("fovea_calls_open", 1)
        time.sleep(IDLE_S)
        newcomer = server.connect()
        assert_overloaded(refusal(newcomer, SMALL), "--max-connections")
        stream.send(data)
        result = next(stream.answers)[1]
        time.sleep(IDLE_S)
        assert extract(newcomer, SMALL) == result
        assert_overloaded(failure_of(stream.answers), "gave way")


def test_connection_that_never_spoke_is_closed_for_a_newcomer(start_server):
    server = start_server("--max-connections", 1, "--stall-timeout", "1h")
    with connect(server) as silent:
        assert silent.recv(1) != b""  # A gRPC server speaks first.
        time.sleep(IDLE_S)
        extract(server.stub, SMALL)
        wait_until_closed(silent)


def test_health_watch_holds_no_connection_and_its_channel_connects_again(start_server):
    server = start_server("--max-connections", 1)
    watch = server.channel.unary_stream("/grpc.health.v1.Health/Watch")(b"", timeout=PATIENCE_S)
    next(watch)
    time.sleep(IDLE_S)
    capabilities(server.connect())
    assert failure_of(watch).code == grpc.StatusCode.UNAVAILABLE
    time.sleep(IDLE_S)
    capabilities(server.stub, wait_for_ready=True)


def test_connections_over_the_limit_are_bounded(start_server):
    server = start_server("--max-connections", 1, "--stall-timeout", "1h")
    with OpenBatch(server.stub, upload("a", SMALL)[0]), ExitStack() as stack:
        wait_until(lambda: server.logged("ready") and server.metric("fovea_calls_open"))
        before = server.metric("process_open_fds")
        for _ in range(200):
            stack.enter_context(connect(server))
        server.wait_for("fovea_connections_refused_total", 200)
        wait_until(lambda: server.metric("process_open_fds") <= before + 64)
        time.sleep(IDLE_S)
        assert_overloaded(refusal(server.connect(), SMALL), "--max-connections")
