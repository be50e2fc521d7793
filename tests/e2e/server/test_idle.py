"""What a server holds and does between requests."""

import time

import numpy as np
import pytest
from api import encode, extract, request, texture
from servers import wait_until

MIB = 1 << 20


@pytest.mark.memory
def test_memory_of_a_huge_image_is_given_back_while_small_ones_keep_coming(start_server):
    server = start_server("--device-memory", "400MiB", "--host-memory", "4GiB")
    small = request(texture(), freak={})
    right = extract(server.stub, small)
    before = server.metric("process_resident_memory_bytes")
    held = server.metric("fovea_device_held_bytes")

    pixels = np.zeros((4000, 4000), np.uint8)
    pixels[:150, :200] = texture()
    file = encode(pixels)
    assert extract(server.stub, request(file, mask=file, freak={})).header.feature_count > 0
    assert server.peak_resident_bytes() > before + 150 * MIB

    def is_back():
        assert extract(server.stub, small) == right
        return server.metric("fovea_device_held_bytes") <= held

    wait_until(is_back)
    extract(server.stub, small)  # The gauge falls first, and this waits for the rest.
    assert server.metric("process_resident_memory_bytes") < before + 10 * MIB


@pytest.mark.slow
def test_request_after_a_pause_waits_for_no_napping_thread(start_server):
    """The threads of gRPC's callback API nap for 100 ms after an idle second, whatever arrives."""
    server = start_server()
    message = request(texture(32, 32), freak={})

    def latency_s(pause_s):
        time.sleep(pause_s)
        start = time.perf_counter()
        extract(server.stub, message)
        return time.perf_counter() - start

    latency_s(0)
    # A busy machine slows some requests, and a nap would slow them all.
    paused, steady = np.min([(latency_s(1.01), latency_s(0)) for _ in range(9)], axis=0)
    assert paused < steady + 0.05


@pytest.mark.slow
def test_idle_server_uses_no_cpu(start_server):
    server = start_server()
    extract(server.stub, request(texture()))
    before = server.metric("process_cpu_seconds_total")
    time.sleep(10)
    assert server.metric("process_cpu_seconds_total") - before < 0.1
