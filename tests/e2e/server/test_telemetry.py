"""Metrics, probes and logs."""

import json
import re
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import grpc
import pytest
from api import batch, capabilities, extract, refusal, request, texture, whole
from fovea.v1 import error_pb2, service_pb2_grpc
from matching import match, pair
from servers import BIN, PATIENCE_S, Server, environment, wait_until

IMAGE = request(texture(96, 64))
DOCS = Path(__file__).parents[3] / "docs"
TRACEPARENT = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"


def test_metrics_count_what_happened_and_the_manual_lists_them(start_server):
    server = start_server("--host-memory", "100MB")
    count = extract(server.stub, IMAGE).header.feature_count
    refusal(server.stub, request(b""))
    batch(server.stub, [whole("a", IMAGE), whole("b", request(b""))])
    server.wait_for("fovea_calls_total", 3)
    server.wait_for("fovea_calls_open", 0)  # The last thing that a call updates.

    assert server.metric("fovea_calls_total", method="Extract", code="OK") == 1
    assert server.metric("fovea_calls_total", method="Extract", code="INVALID_ARGUMENT") == 1
    assert server.metric("fovea_call_seconds_count", method="ExtractBatch") == 1
    assert server.metric("fovea_images_total", algorithm="sift") == 2
    assert server.metric("fovea_image_errors_total", reason="ERROR_REASON_INVALID_IMAGE") == 2
    assert server.metric("fovea_features_total") == 2 * count
    for stage in ("queue", "decode", "compute", "send"):
        assert server.metric("fovea_stage_seconds_count", stage=stage) == 2
        assert server.metric("fovea_stage_seconds_sum", stage=stage) > 0
    compute = server.metric("fovea_stage_seconds_sum", stage="compute")
    assert server.metric("fovea_device_busy_seconds_total") >= compute
    assert server.metric("fovea_device_held_bytes") > 0
    assert server.metric("fovea_host_budget_bytes") == 100e6

    match(server.stub, pair("", "no", "sets"))
    server.wait_for("fovea_pair_errors_total", 1)
    exported = set(re.findall(r"^# TYPE (\S+)", server.http("/metrics")[1], re.MULTILINE))
    manual = (DOCS / "operations.md").read_text()
    assert set(re.findall(r"`((?:fovea|process)_\w+)`", manual)) == exported


def test_manual_lists_every_reason():
    manual = (DOCS / "operations.md").read_text()
    for reason in error_pb2.ErrorReason.keys()[1:]:
        assert f"`{reason.removeprefix('ERROR_REASON_')}`" in manual


def test_probes_answer_on_the_metrics_port(server):
    assert [server.http(path)[0] for path in ("/livez", "/readyz", "/")] == [200, 200, 404]


def connect_to_metrics(server):
    host, port = wait_until(lambda: server.logged("serving metrics"))[0]["address"].split(":")
    return socket.create_connection((host, int(port)), PATIENCE_S)


@pytest.mark.parametrize(
    ("line", "status", "body"),
    [
        (b"GET /readyz?verbose HTTP/1.0", b"200", b"ready\n"),
        (b"HEAD /livez HTTP/1.1", b"200", b""),
        (b"DELETE /livez HTTP/1.1", b"405", b""),
    ],
)
def test_metrics_port_answers_once_and_closes(server, line, status, body):
    with connect_to_metrics(server) as connection, connection.makefile("rb") as answer:
        connection.sendall(line + b"\r\nHost: localhost\r\n\r\n")
        head, rest = answer.read().split(b"\r\n\r\n")
    assert (head.split()[1], rest) == (status, body)


def test_probes_and_sigterm_wait_for_no_idle_or_trickling_connection(start_server):
    server = start_server()
    before = server.metric("process_open_fds")
    with ExitStack() as stack:
        connections = [stack.enter_context(connect_to_metrics(server)) for _ in range(400)]
        for trickling in connections[-50:]:
            trickling.sendall(b"GET /met")
        assert server.http("/livez")[0] == 200
        assert connections[0].recv(1) == b""  # The oldest gave way.
        assert server.metric("process_open_fds") <= before + 260

        # The probe came before these had been served or dropped.
        connections[-1].sendall(b"rics HTTP/1.0\r\n\r\n")
        assert connections[-1].recv(12) == b"HTTP/1.0 200"
        server.process.terminate()

        def trickle():
            with suppress(OSError):
                connections[-2].sendall(b"x")
            return server.process.poll() is not None

        wait_until(trickle)
        assert server.wait() == 0


def test_log_has_the_request_id_and_traceparent(server):
    call = server.stub.Extract(
        IMAGE, metadata=[("x-request-id", "job-17"), ("traceparent", TRACEPARENT)]
    )
    list(call)
    assert ("x-request-id", "job-17") in call.trailing_metadata()
    (line,) = wait_until(lambda: server.logged("call ended", request_id="job-17"))
    expected = {"level": "info", "method": "Extract", "code": "OK", "traceparent": TRACEPARENT}
    assert expected.items() <= line.items()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", line["time"])


@pytest.mark.parametrize("given", [None, "two words", "x" * 129])
def test_missing_or_unfit_request_id_is_replaced(server, given):
    metadata = [("traceparent", "nonsense"), *([("x-request-id", given)] if given else [])]
    call = server.stub.Extract(IMAGE, metadata=metadata)
    list(call)
    made = dict(call.trailing_metadata())["x-request-id"]
    assert re.fullmatch("[0-9a-f]{16}", made)
    (line,) = wait_until(lambda: server.logged("call ended", request_id=made))
    assert "traceparent" not in line


@pytest.mark.parametrize("form", ["text", "json"])
def test_callers_words_cannot_forge_log_lines_or_become_labels(start_server, form):
    server = start_server("--log-format", form)
    forged = 'FORGED"}\n{"level":"error"}\r\nerror: FORGED\x1b[2J\u2028\x85" code="OK'
    metadata = [("x-request-id", 'FORGED","code":"OK')]
    batch(server.stub, [whole(forged, request(b"", preset=forged))], metadata=metadata)
    wait_until(lambda: "call ended" in server.log())

    lines = [line for line in server.log().splitlines() if "FORGED" in line]
    assert len(lines) == 2
    assert all(line.isascii() and line.isprintable() for line in lines)
    assert json.dumps(forged) in lines[0]
    if form == "json":
        assert all("time" in json.loads(line) for line in server.log().splitlines())
    assert "FORGED" not in server.http("/metrics")[1]


def test_log_that_nobody_reads_does_not_stop_the_server():
    flags = ["--lazy", "--devices", "cpu", "--listen", "127.0.0.1:0", "--ready-fd", "1"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [BIN / "fovea-server", *flags, "--exit-with-fd", "0"]
    with subprocess.Popen(command, env=environment(), text=True, **pipes) as process:
        address = process.stdout.readline().strip()
        with grpc.insecure_channel(address, Server.CHANNEL_OPTIONS) as channel:
            stub = service_pb2_grpc.FeatureServiceStub(channel)
            batch(stub, [whole(str(i).zfill(1000), request(b"")) for i in range(500)])
            capabilities(stub)
        process.terminate()
        assert process.wait(PATIENCE_S) == 0
