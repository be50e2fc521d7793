"""What a server holds and does between requests. `pytest -s` prints the figures."""

import re
import time
from pathlib import Path

import numpy as np
import pytest
from api import encode, extract, request, texture
from servers import wait_until

MIB = 1 << 20


def wakeups(server):
    """How often the server's threads have gone to sleep."""
    tasks = Path(f"/proc/{server.process.pid}/task")
    text = "".join(status.read_text() for status in tasks.glob("*/status"))
    return sum(map(int, re.findall(r"^voluntary_ctxt_switches:\s*(\d+)", text, re.MULTILINE)))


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


@pytest.mark.slow
def test_idle_server_uses_no_cpu(start_server):
    server = start_server()
    message = request(texture())

    def latency_ms(pause_s):
        time.sleep(pause_s)
        start = time.perf_counter()
        extract(server.stub, message)
        return 1000 * (time.perf_counter() - start)

    latency_ms(0)
    pairs = [(latency_ms(1.2 + i / 11), latency_ms(0)) for i in range(11)]
    paused, steady = np.median(pairs, axis=0)
    cpu_s, woken = server.metric("process_cpu_seconds_total"), wakeups(server)
    time.sleep(10)
    cpu_s, woken = server.metric("process_cpu_seconds_total") - cpu_s, wakeups(server) - woken
    print(f"\n{paused:.1f} ms for a request after a pause, {steady:.1f} for the next")
    print(f"10 idle seconds: {cpu_s:.3f} s of CPU, {woken} wake-ups")
    assert cpu_s < 0.1
