"""Legal work that takes long is no hang, holds up nobody, and stops when its caller leaves."""

import signal
import time

import cv2
import grpc
import numpy as np
import pytest
from api import (
    OpenBatch,
    batch,
    encode,
    extract,
    read_result,
    refusal,
    request,
    supplied,
    texture,
    whole,
)
from matching import OpenMatch, held, match, pair
from servers import PATIENCE_S, wait_until
from traffic import checkerboard

PIXELS = texture(640, 480)
SMALL = request(texture(96, 64))
TIMEOUT_S = 4
FIRST_OCTAVE = 255


def large_keypoints(count, kind):
    rows = np.tile([320, 240, 500], (count, 1))
    if kind == "surf":
        return request(PIXELS, keypoints=supplied(rows), surf={})
    if kind == "one octave":
        return request(PIXELS, keypoints=supplied(rows), sift={"octaves": 1})
    return request(PIXELS, keypoints=supplied(rows, octaves=[FIRST_OCTAVE] * count))


KINDS = [pytest.param("surf", marks=pytest.mark.surf), "one octave", "given octaves"]


@pytest.fixture(scope="module")
def right(server):
    return extract(server.stub, SMALL)


@pytest.mark.parametrize("kind", KINDS)
def test_too_many_large_keypoints_are_refused_at_once(server, kind):
    before = server.metric("fovea_device_images_total")
    failure = refusal(server.stub, large_keypoints(20_000, kind))
    assert failure.reason == "LIMIT_EXCEEDED"
    assert "sizes of its keypoints" in failure.message
    assert server.metric("fovea_device_images_total") == before


def test_retries_and_dense_results_count_as_work(start_server):
    server = start_server("--max-weighted-pixels", "400k")
    extract(server.stub, request(PIXELS))
    assert "min_features" in refusal(server.stub, request(PIXELS, min_features=9)).message
    assert "its keypoints" in refusal(server.stub, request(checkerboard(550))).message


@pytest.mark.parametrize("kind", [*KINDS[::2], "pair"])
def test_hours_of_work_are_no_hang_and_let_others_by(server, start_server, right, kind):
    if kind == "pair":  # The driver builds its kernels here, where it has time.
        match(server.stub, held("x", np.zeros((9, 1), "u1")), pair("", "x", "x"))
    else:
        extract(server.stub, large_keypoints(1, kind))
    flags = f"--max-weighted-pixels 1000G --device-timeout {TIMEOUT_S}s --max-queue-wait 500ms"
    own = start_server(*flags.split())
    if kind == "pair":
        long_call = OpenMatch(
            own.stub, held("x", np.zeros((3_000_000, 1), "u1")), pair("", "x", "x")
        )
    else:
        long_call = OpenBatch(own.stub, whole("", large_keypoints(1_000_000, kind)))
    with long_call:
        own.wait_for("fovea_device_images_total", 1)
        wait_until(lambda: own.metric("fovea_device_busy_seconds_total") > TIMEOUT_S + 0.5)
        assert extract(own.stub, SMALL) == right
        assert batch(own.stub, [whole(str(i), SMALL) for i in range(3)])["2"] == right
        late = refusal(own.stub, large_keypoints(10_000, "given octaves"))
        assert (late.reason, "--max-queue-wait" in late.message) == ("OVERLOADED", True)
    own.wait_for("fovea_host_reserved_bytes", 0)
    assert own.metric("fovea_device_faults_total") == 0


@pytest.mark.memory
def test_decoding_stops_when_its_caller_leaves(start_server):
    pixels = np.zeros((12000, 12000), "u1")
    file = encode(pixels, ".jpg", [cv2.IMWRITE_JPEG_PROGRESSIVE, 1])

    def growth_on_leaving_and_in_all():
        server = start_server()
        before = server.peak_resident_bytes()
        with OpenBatch(server.stub, whole("", request(file, max_size=64, stretch_contrast=True))):
            wait_until(lambda: server.peak_resident_bytes() > before + (8 << 20))
            server.process.send_signal(signal.SIGSTOP)
        time.sleep(0.1)  # The cancellation reaches its socket.
        on_leaving = server.peak_resident_bytes() - before
        server.process.send_signal(signal.SIGCONT)
        server.wait_for("fovea_host_reserved_bytes", 0)
        return on_leaving, server.peak_resident_bytes() - before

    for _ in range(5):  # On a busy machine the caller may leave too late to tell.
        on_leaving, in_all = growth_on_leaving_and_in_all()
        if on_leaving < pixels.size / 2:
            break
    assert in_all < pixels.size


def test_pause_longer_than_the_device_timeout_harms_nothing(start_server, faults, right):
    server = start_server("--device-timeout", TIMEOUT_S, env=faults.env())
    extract(server.stub, SMALL)
    faults.set("hold.0")
    running = server.stub.Extract(SMALL, timeout=PATIENCE_S)
    faults.wait_until_held()
    server.process.send_signal(signal.SIGSTOP)
    time.sleep(TIMEOUT_S + 1)
    server.process.send_signal(signal.SIGCONT)
    time.sleep(0.2)  # The watchdog looks while the launch is still held.
    faults.clear("hold.0")
    assert read_result(running) == right


@pytest.mark.parametrize("call", ["single", "batch"])
@pytest.mark.parametrize("fault", ["hang", "lose"])
def test_request_that_faults_devices_is_not_to_be_sent_again(start_server, faults, fault, call):
    devices, timeout = (1, "1s") if fault == "hang" else (2, "120s")
    server = start_server("--device-timeout", timeout, env=faults.env(devices))
    for device in range(devices):
        faults.set(f"{fault}.{device}.once")
    if call == "single":
        failure = refusal(server.stub, SMALL)
        assert failure.retry_delay_s < 0
    else:
        failure = batch(server.stub, [whole("", SMALL)])[""]
        assert failure.retry_delay_s is None
    assert (failure.code, failure.reason) == (grpc.StatusCode.UNAVAILABLE, "DEVICE_FAULT")
    if fault == "hang":
        assert server.wait() == 1
