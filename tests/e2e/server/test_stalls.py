"""A slow link or a paused server is no stall, and a busy connection does not hide one."""

import itertools
import multiprocessing
import signal
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
from api import (
    OpenBatch,
    batch,
    encode,
    extract,
    failure_of,
    request,
    supplied,
    texture,
    upload,
    whole,
)
from matching import chunk, held, match, pair, random_set
from servers import PATIENCE_S, Server, wait_until
from throttle import Throttle

RATE = 400e3  # A megabyte takes two and a half stall timeouts.
SMALL = request(texture(48, 32))
SMALL_WINDOW = [("grpc.http2.bdp_probe", 0)]


def padded(size):
    return request(encode(texture(48, 32)).ljust(size))


def bulky(result_bytes):
    points = np.tile([20, 16, 1], (result_bytes // 540, 1))
    floats = {"descriptor_type": "DESCRIPTOR_TYPE_FLOAT32"}
    return request(texture(48, 32), keypoints=supplied(points), sift=floats)


@pytest.fixture(scope="module")
def hasty():
    with Server("--lazy", "--stall-timeout", "1s") as server:
        yield server


@contextmanager
def kept_busy(stub, message):
    """Makes one call after another, all of which must succeed."""
    ended = threading.Event()

    def call():
        while not ended.is_set():
            extract(stub, message)

    with ThreadPoolExecutor(1) as thread:
        calling = thread.submit(call)
        try:
            yield
        finally:
            ended.set()
        calling.result()


def send_request(stub):
    return extract(stub, padded(1 << 20))


def send_chunk(stub):
    return batch(stub, upload("a", padded(1 << 20)))["a"]


def send_set(stub):
    rows = random_set(8192, 128)
    messages = held("x", rows, first_bytes=1), chunk("x", rows.tobytes()[1:])
    return match(stub, *messages, held("y", rows[:3]), pair("", "y", "x"))[""]


@pytest.mark.parametrize("send", [send_request, send_chunk, send_set])
def test_large_message_arrives_over_a_slow_link(hasty, send):
    with Throttle(hasty, up=RATE) as link:
        assert send(link.stub) == send(hasty.stub)


def test_calls_share_a_slow_link_in_both_directions(hasty):
    messages = [padded(1 << 20), padded(600_000), bulky(1 << 20), bulky(600_000)]
    right = [extract(hasty.stub, message) for message in messages]
    with (
        Throttle(hasty, up=RATE, down=RATE) as link,
        kept_busy(link.stub, SMALL),
        ThreadPoolExecutor(4) as threads,
    ):
        assert list(threads.map(lambda message: extract(link.stub, message), messages)) == right


@pytest.mark.parametrize("options", [(), SMALL_WINDOW], ids=["large window", "small window"])
def test_large_result_leaves_over_a_slow_link(hasty, options):
    message = bulky((1 if options else 5) << 20)  # The socket's buffer takes up to 4 MiB at once.
    with Throttle(hasty, down=RATE, options=options) as link:
        # On a slow link, the large window also keeps pings behind results for over ten seconds.
        assert extract(link.stub, message) == extract(hasty.stub, message)


def test_request_that_stops_half_way_is_ended(hasty):
    hasty.wait_for("fovea_calls_open", 0)  # An earlier test's call may still be counted.
    with Throttle(hasty, up=RATE) as link:
        call = link.stub.Extract(padded(8 << 20), timeout=PATIENCE_S)
        hasty.wait_for("fovea_calls_open", 1)
        link.flowing.clear()
        hasty.wait_for("fovea_calls_open", 0)
        link.flowing.set()  # The client takes no status while its own write is stuck.
        failure = failure_of(call)
    assert (failure.reason, "stalled" in failure.message) == ("DEADLINE_EXCEEDED", True)


@pytest.mark.parametrize("neighbour", [SMALL, padded(1 << 20)], ids=["small", "large"])
def test_stalled_upload_is_caught_on_a_busy_connection(hasty, neighbour):
    stub = hasty.connect()
    start, first, _ = upload("stalled", padded(1 << 20), [1000])
    with kept_busy(stub, neighbour), OpenBatch(stub, start, first) as stream:
        assert next(stream.answers)[1].reason == "DEADLINE_EXCEEDED"


def test_stalled_upload_is_caught_beside_a_batch_whose_data_waits(start_server):
    server = start_server("--stall-timeout", "1s", "--max-images-in-flight", 2)
    neighbours = (whole(str(i), padded(1 << 20)) for i in itertools.count())
    busy = server.stub.ExtractBatch(neighbours, timeout=PATIENCE_S)
    next(busy)
    start, first, _ = upload("stalled", padded(1 << 20), [1000])
    with OpenBatch(server.stub, start, first) as stream, ThreadPoolExecutor(1) as thread:
        reading = thread.submit(failure_of, busy)
        failure = next(stream.answers)[1]
        busy.cancel()
    assert failure.reason == "DEADLINE_EXCEEDED"
    assert reading.result().code == grpc.StatusCode.CANCELLED


@pytest.mark.slow
def test_request_waits_its_turn_behind_others_on_a_slow_link(hasty):
    ahead = [whole(str(i), padded(1 << 20)) for i in range(5)]
    with Throttle(hasty, up=RATE) as link, OpenBatch(link.stub, *ahead) as stream:
        result = next(stream.answers)[1]
        assert extract(link.stub, padded(100_000)) == result


def test_stalled_reader_is_caught_on_a_busy_connection_and_holds_up_nobody(start_server):
    server = start_server("--stall-timeout", "1s")
    stub = server.connect(options=SMALL_WINDOW)
    with kept_busy(stub, bulky(200_000)), OpenBatch(stub, whole("a", bulky(3 << 20))):
        wait_until(
            lambda: server.logged("call ended", cause="the caller stopped reading its results")
        )


def test_time_in_which_the_server_does_not_read_is_not_the_callers(start_server, faults):
    server = start_server("--stall-timeout", "1s", "--max-images-in-flight", 1, env=faults.env())
    faults.set("hold.0")
    with OpenBatch(server.stub, whole("a", SMALL), *upload("b", padded(8 << 20), [1000])) as stream:
        faults.wait_until_held()
        time.sleep(2)
        faults.clear("hold.0")
        stream.end()
        assert [result.complete for _, result in stream.answers] == [True, True]


def test_paused_server_blames_no_caller(start_server):
    server = start_server("--stall-timeout", "2s")
    large, long = padded(1 << 20), bulky(2 << 20)
    right = extract(server.stub, large), extract(server.stub, long)
    start, data = upload("a", SMALL)
    with (
        Throttle(server, up=RATE) as sender,
        Throttle(server, down=RATE, options=SMALL_WINDOW) as reader,
        ThreadPoolExecutor(2) as threads,
    ):
        reading = threads.submit(extract, reader.stub, long)
        server.wait_for("fovea_device_images_total", 3)
        server.wait_for("fovea_queue_depth", 0)
        sending = threads.submit(extract, sender.stub, large)
        with OpenBatch(server.stub, whole("first", SMALL), start) as uploading:
            next(uploading.answers)
            server.process.send_signal(signal.SIGSTOP)
            time.sleep(3)
            server.process.send_signal(signal.SIGCONT)
            server.http("/livez")
            uploading.send(data)
            assert next(uploading.answers)[1].complete
        assert (sending.result(), reading.result()) == right


def first_window(server):
    """SETTINGS_INITIAL_WINDOW_SIZE, as the server offers it to a new connection."""
    host, port = server.address.rsplit(":", 1)
    with socket.create_connection((host, int(port)), PATIENCE_S) as connection:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        with connection.makefile("rb") as frames:
            length = int.from_bytes(frames.read(9)[:3], "big")
            return dict(struct.iter_unpack(">HI", frames.read(length)))[4]


# gRPC resets a paused stream that is half-closed after its window has shrunk below zero.
def test_windows_do_not_shrink_as_paused_streams_fill(start_server, faults):
    server = start_server("--host-memory", "8MiB", "--max-images-in-flight", 1, env=faults.env())
    idle = first_window(server)
    faults.set("hold.0")
    more = [whole(str(i), padded(700_000)) for i in range(5)]
    with ExitStack() as stack:
        for _ in range(10):
            stack.enter_context(OpenBatch(server.connect(), whole("first", SMALL), *more))
        server.wait_for("fovea_calls_open", 10)
        time.sleep(1)
        assert first_window(server) == idle
        faults.clear("hold.0")


def send_twelve_huge_messages(address):
    huge = padded(15 << 20)  # Together they pass 32 MiB and 5 MiB for each call.
    links = [Throttle(SimpleNamespace(address=address), up=5e6) for _ in range(12)]
    for call in [link.stub.Extract(huge) for link in links]:
        call.code()


@pytest.mark.memory
def test_messages_that_are_still_arriving_are_bounded(start_server):
    server = start_server("--host-memory", "32MiB", "--max-message-size", "4MiB")
    # In a process to kill, since grpcio may wait for ever on a write whose stream was reset.
    callers = multiprocessing.get_context("spawn").Process(
        target=send_twelve_huge_messages, args=[server.address]
    )
    callers.start()
    try:
        wait_until(lambda: server.metric("fovea_calls_total", code="CANCELLED"))
    finally:
        callers.kill()
        callers.join()
    assert extract(server.stub, SMALL).complete


@pytest.mark.slow
def test_what_paused_streams_have_sent_gets_no_call_cancelled(start_server, faults):
    flags = ["--host-memory", "256MiB", "--max-images-in-flight", 1, "--max-queue-wait", "1h"]
    server = start_server(*flags, env=faults.env())
    extract(server.stub, padded(20 << 20))  # Opens the connection's window.
    faults.set("hold.0")
    more = [whole(str(i), padded(1 << 20)) for i in range(6)]
    with ExitStack() as stack:
        streams = [
            stack.enter_context(OpenBatch(server.stub, whole("first", SMALL), *more))
            for _ in range(100)
        ]
        wait_until(
            lambda: server.metric("fovea_calls_open") + server.metric("fovea_calls_total") > 100
        )
        time.sleep(2)
        faults.clear("hold.0")
        for stream in streams:
            stream.end()
        for stream in streams:
            assert [result.complete for _, result in stream.answers] == [True] * 7


@pytest.mark.slow
def test_quiet_stream_that_answers_pings_stays_open(start_server, tmp_path):
    with ExitStack() as stack:
        streams = []
        for listen in ("127.0.0.1:0", f"unix:{tmp_path}/s"):
            server = start_server("--stall-timeout", "1s", "--listen", listen)
            streams.append(stack.enter_context(OpenBatch(server.stub)))
        time.sleep(15)  # A silent connection is closed after 11 s.
        for stream in streams:
            stream.send(whole("a", SMALL))
            assert next(stream.answers)[1].complete
