"""What a server holds and does between requests."""

import re
import time
from pathlib import Path

import numpy as np
import pytest
from api import encode, extract, request, texture
from servers import wait_until

MIB = 1 << 20


def wakeups(server, name):
    """How often the server's threads of this name have gone to sleep."""
    statuses = map(Path.read_text, Path(f"/proc/{server.process.pid}/task").glob("*/status"))
    pattern = rf"\AName:\s*{name}$.*^voluntary_ctxt_switches:\s*(\d+)"
    return sum(int(n) for text in statuses for n in re.findall(pattern, text, re.M | re.S))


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
    assert server.metric("process_resident_memory_bytes") < before + 10 * MIB


def test_request_after_a_pause_waits_for_no_napping_thread(start_server):
    """The threads of gRPC's callback API nap for 100 ms after an idle second, whatever arrives."""
    server = start_server()
    message, calls = request(texture(32, 32), freak={}), 200
    before = wakeups(server, "nexting_thread")
    assert before > 0, "gRPC has renamed them"
    for _ in range(calls):
        extract(server.stub, message)
    assert wakeups(server, "nexting_thread") - before < calls / 2


@pytest.mark.slow
def test_idle_server_uses_no_cpu(start_server):
    server = start_server()
    extract(server.stub, request(texture()))
    before = server.metric("process_cpu_seconds_total")
    time.sleep(10)
    assert server.metric("process_cpu_seconds_total") - before < 0.1
