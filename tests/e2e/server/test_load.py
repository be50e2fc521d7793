"""Admission, fairness, and callers that misbehave. A held kernel stands in for a busy device."""

import socket
import threading

import grpc
import pytest
from api import (
    OpenBatch,
    extract,
    failure_of,
    read_result,
    refusal,
    upload,
    whole,
)
from servers import PATIENCE_S, wait_until
from traffic import BULKY, SMALL, SMALL_WINDOW, padded


@pytest.fixture
def busy_server(start_server, faults):
    """Starts a server whose device is held by one image, and returns both."""

    def start(*flags, image=SMALL):
        server = start_server(*flags, env=faults.env())
        faults.set("hold.0")
        running = server.stub.Extract(image, timeout=PATIENCE_S)
        faults.wait_until_held()
        return server, running

    return start


def assert_nothing_is_left(server):
    for gauge in ("fovea_calls_open", "fovea_host_reserved_bytes", "fovea_queue_depth"):
        server.wait_for(gauge, 0)
    extract(server.stub, SMALL)


def assert_told_to_retry(failure):
    assert (failure.code, failure.reason) == (grpc.StatusCode.RESOURCE_EXHAUSTED, "OVERLOADED")
    assert 0 < failure.retry_delay_s <= 5


def test_memory_is_admitted_by_bytes(busy_server, faults):
    server, running = busy_server(
        "--host-memory", "8MiB", "--max-queue-wait", "1s", image=padded(4 << 20)
    )
    assert_told_to_retry(refusal(server.stub, padded(3 << 20)))
    smalls = [server.stub.Extract(SMALL, timeout=PATIENCE_S) for _ in range(4)]
    server.wait_for("fovea_queue_depth", 4, stage="compute")
    assert 4 << 20 < server.metric("fovea_host_reserved_bytes") <= 8 << 20

    faults.clear("hold.0")
    assert [read_result(call) for call in smalls] == [read_result(running)] * 4
    assert_nothing_is_left(server)
    extract(server.stub, padded(3 << 20))


def test_long_expected_wait_refuses_a_call_and_holds_back_a_stream(busy_server, faults):
    server, running = busy_server("--max-queue-wait", "1ms")
    queued = server.stub.Extract(SMALL, timeout=PATIENCE_S)
    server.wait_for("fovea_queue_depth", 1, stage="compute")
    assert server.metric("fovea_expected_wait_seconds") > 0.001
    assert_told_to_retry(refusal(server.stub, SMALL))

    with OpenBatch(server.stub, *(whole(str(i), SMALL) for i in range(5))) as stream:
        server.wait_for("fovea_queue_depth", 1, stage="admission")
        faults.clear("hold.0")
        stream.end()
        assert [result for _, result in stream.answers] == [read_result(running)] * 5
    read_result(queued)


def test_stream_whose_request_is_more_than_the_room_to_wait_in_is_still_only_paused(
    busy_server, faults
):
    server, running = busy_server("--host-memory", "8MiB", image=padded(4 << 20))
    with OpenBatch(server.stub, whole("a", padded(3 << 20))) as stream:
        server.wait_for("fovea_queue_depth", 1, stage="admission")
        faults.clear("hold.0")
        assert next(stream.answers) == ("a", read_result(running))


def test_uploads_larger_together_than_the_budget_all_finish(start_server):
    server = start_server("--host-memory", "4MiB")
    messages = [m for i in range(4) for m in upload(str(i), padded(900_000), [400_000])]
    streams = [server.stub.ExtractBatch(iter(messages), timeout=PATIENCE_S) for _ in range(6)]
    for stream in streams:
        assert sum(response.HasField("header") for response in stream) == 4
    assert_nothing_is_left(server)


def test_thousand_image_batch_does_not_starve_a_single_image(start_server, faults):
    server = start_server("--max-queue-wait", "1h", env=faults.env())
    faults.set("hold.0")
    with OpenBatch(server.stub, *(whole(str(i), SMALL) for i in range(1000))) as stream:
        faults.wait_until_held()
        server.wait_for("fovea_queue_depth", 63, stage="compute")
        single = server.stub.Extract(SMALL, timeout=PATIENCE_S)
        server.wait_for("fovea_queue_depth", 64, stage="compute")
        faults.clear("hold.0")
        # These were all queued before the single image, so one that waited less was run before it.
        waited = read_result(single).header.timings.queue.ToNanoseconds()
        first = [next(stream.answers)[1].header.timings.queue.ToNanoseconds() for _ in range(64)]
        assert sum(each < waited for each in first) <= 2


def test_work_past_its_deadline_never_reaches_a_device(busy_server, faults):
    server, running = busy_server()
    assert refusal(server.stub, SMALL, timeout=0.5).code == grpc.StatusCode.DEADLINE_EXCEEDED
    server.wait_for("fovea_calls_open", 1)
    faults.clear("hold.0")
    read_result(running)
    assert_nothing_is_left(server)
    assert server.metric("fovea_device_images_total") == 2


def test_cancelling_frees_queued_work_while_the_device_is_still_busy(busy_server, faults):
    server, running = busy_server()
    reserved = server.metric("fovea_host_reserved_bytes")
    with OpenBatch(server.stub, *(whole(str(i), SMALL) for i in range(20))):
        server.wait_for("fovea_queue_depth", 20, stage="compute")
    server.wait_for("fovea_host_reserved_bytes", reserved)
    running.cancel()
    server.wait_for("fovea_calls_total", 2, code="CANCELLED")
    faults.clear("hold.0")
    assert_nothing_is_left(server)
    assert server.metric("fovea_device_images_total") == 2


def test_stalled_upload_fails_and_frees_its_memory(start_server):
    server = start_server("--stall-timeout", "500ms")
    start, first, rest = upload("stalled", padded(1 << 20), [1000])
    with OpenBatch(server.stub, start, first) as stream:
        name, failure = next(stream.answers)
        assert (name, failure.reason) == ("stalled", "DEADLINE_EXCEEDED")
        assert server.metric("fovea_host_reserved_bytes") == 0
        stream.send(rest, whole("next", SMALL))
        assert next(stream.answers)[0] == "next"


def test_trickle_does_not_keep_an_upload_alive(start_server):
    server = start_server("--stall-timeout", "500ms")
    answered = threading.Event()

    def trickle():
        for message in upload("slow", padded(1 << 20), range(1, 10_000)):
            yield message
            if answered.wait(0.05):
                return

    first = next(server.stub.ExtractBatch(trickle(), timeout=PATIENCE_S))
    answered.set()
    assert "stalled" in first.error.message


def test_call_that_never_sends_its_request_is_ended(start_server):
    server = start_server("--stall-timeout", "200ms")
    ended = threading.Event()
    call = server.channel.stream_stream("/fovea.v1.FeatureService/Extract")
    failure = failure_of(call(iter(ended.wait, True), timeout=PATIENCE_S))
    ended.set()
    assert failure.reason == "DEADLINE_EXCEEDED"


def test_caller_that_never_reads_is_cut_off(start_server):
    server = start_server("--stall-timeout", "1s")
    stub = server.connect(options=SMALL_WINDOW)
    with OpenBatch(stub, *(whole(str(i), BULKY) for i in range(4))):
        wait_until(
            lambda: server.logged("call ended", cause="the caller stopped reading its results")
        )
        assert_nothing_is_left(server)


def test_caller_that_never_reads_leaves_room_for_others(start_server):
    server = start_server("--host-memory", "16MiB")
    stub = server.connect(options=SMALL_WINDOW)
    with OpenBatch(stub, *(whole(str(i), BULKY) for i in range(20))):
        server.wait_for("fovea_queue_depth", 1, stage="admission")
        extract(server.stub, BULKY)
    assert_nothing_is_left(server)


@pytest.mark.parametrize("how", ["closes", "falls silent"])
def test_caller_that_vanishes_mid_call_leaves_nothing(start_server, how):
    server = start_server("--stall-timeout", "1s" if how == "falls silent" else "1h")
    host, port = server.address.split(":")

    def frame(kind, flags, stream, payload=b""):
        return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload

    headers = {
        ":method": "POST",
        ":scheme": "http",
        ":path": "/fovea.v1.FeatureService/ExtractBatch",
        ":authority": "localhost",
        "content-type": "application/grpc",
        "te": "trailers",
    }
    block = "".join(f"\0{len(k):c}{k}{len(v):c}{v}" for k, v in headers.items()).encode()
    start = upload("gone", padded(1 << 20))[0].SerializeToString()
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0))
        connection.sendall(frame(1, 4, 1, block) + frame(0, 0, 1, len(start).to_bytes(5) + start))
        wait_until(lambda: server.metric("fovea_calls_open") + server.metric("fovea_calls_total"))
        if how == "closes":
            wait_until(lambda: server.metric("fovea_host_reserved_bytes") > 0)
            connection.close()
        assert_nothing_is_left(server)
