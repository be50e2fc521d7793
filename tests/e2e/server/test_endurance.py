"""Overload and a soak. `pytest -s` prints their figures."""

import collections
import random
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from api import (
    Failure,
    OpenBatch,
    batch,
    encode,
    extract,
    read_result,
    refusal,
    request,
    texture,
    upload,
    whole,
)
from fovea.v1 import service_pb2_grpc
from servers import PATIENCE_S

pytestmark = [pytest.mark.slow, pytest.mark.memory]
MIB = 1 << 20


def measure(server, load):
    """Images a second, and the share of the time that the device worked, while `load` runs."""

    def counters():
        names = ("fovea_images_total", "fovea_device_busy_seconds_total")
        return np.array([*map(server.metric, names), time.monotonic()])

    before = counters()
    load()
    images, busy, seconds = counters() - before
    return images / seconds, busy / seconds


@pytest.mark.parametrize("bound", ["memory", "wait"])
def test_ten_times_capacity_keeps_the_budget_and_the_device_at_work(start_server, bound):
    budget, seconds = 64 * MIB, 10
    wait = "1h" if bound == "memory" else "1s"
    server = start_server("--host-memory", budget, "--max-queue-wait", wait)
    stubs = [server.connect() for _ in range(8)]
    message = request(texture(640, 480), max_features=2000)
    right = extract(server.stub, message)
    warm = server.peak_resident_bytes()

    def closed_loop():
        def call_until(end):
            while time.monotonic() < end:
                extract(server.stub, message)

        with ThreadPoolExecutor(2) as threads:
            list(threads.map(call_until, [time.monotonic() + seconds] * 2))

    capacity, _ = measure(server, closed_loop)

    def call(stub):
        try:
            return extract(stub, message) == right
        except grpc.RpcError as error:
            failure = Failure.of_call(error)
            return failure.code.name, failure.reason, bool(failure.retry_delay_s)

    calls = []

    def open_loop():
        start = time.monotonic()
        for i in range(round(10 * capacity * seconds)):
            time.sleep(max(0, start + i / (10 * capacity) - time.monotonic()))
            calls.append(threads.submit(call, stubs[i % len(stubs)]))

    with ThreadPoolExecutor(200) as threads:
        throughput, busy = measure(server, open_loop)
    outcomes = collections.Counter(each.result() for each in calls)
    growth = server.peak_resident_bytes() - warm
    print(
        f"\nbound by {bound}: {capacity:.1f} images/s at capacity, {throughput:.1f} at ten times it"
        f" ({throughput / capacity:.0%}), device busy {busy:.0%}, peak memory"
        f" +{growth / MIB:.0f} MiB of {budget // MIB}, {dict(outcomes)}"
    )
    assert set(outcomes) == {True, ("RESOURCE_EXHAUSTED", "OVERLOADED", True)}
    assert growth <= budget
    # Unlike a rate, these hold however busy the machine is: it works, and none of that is wasted.
    assert busy >= 0.7
    server.wait_for("fovea_images_total", server.metric("fovea_device_images_total"))


def test_soak_of_20000_mixed_requests_leaves_memory_and_descriptors_flat(start_server):
    server = start_server()
    files = [encode(texture(20 + i, 32), kind) for i in range(16) for kind in (".png", ".jpg")]
    good = [request(file) for file in files]
    right = [extract(server.stub, message) for message in good]
    bad = [request(file[:-40]) for file in files] + [request(files[0], sift={"layers": 0})]

    def ten_requests(seed):
        chance = random.Random(seed)
        i, broken = chance.randrange(len(good)), chance.choice(bad)
        with grpc.insecure_channel(server.address, server.CHANNEL_OPTIONS) as channel:
            stub = service_pb2_grpc.FeatureServiceStub(channel)
            kept, dropped = (stub.Extract(good[i], timeout=PATIENCE_S) for _ in range(2))
            assert refusal(stub, broken).code == grpc.StatusCode.INVALID_ARGUMENT
            dropped.cancel()
            late = stub.Extract(good[i], timeout=chance.uniform(0.001, 0.01))
            sent = [whole("a", good[i]), *upload("b", good[i], [50]), whole("c", broken)]
            with OpenBatch(stub, *sent[:3], *upload("d", good[i], [50])[:2]) as abandoned:
                next(abandoned.answers)
            results = batch(stub, sent)
            assert results["a"] == results["b"] == read_result(kept) == right[i]
            assert results["c"].code == grpc.StatusCode.INVALID_ARGUMENT
            late.code()

    samples = []
    with ThreadPoolExecutor(4) as threads:
        for start in range(0, 2000, 200):
            list(threads.map(ten_requests, range(start, start + 200)))
            server.wait_for("fovea_calls_open", 0)
            server.wait_for("fovea_host_reserved_bytes", 0)
            names = ("process_resident_memory_bytes", "process_open_fds")
            samples.append([server.metric(name) for name in names])
    memory, descriptors = np.array(samples).T
    print(f"\nafter each 2,000: MiB {(memory / MIB).round(1)}, descriptors {descriptors}")
    assert memory[-1] - memory[1] < 4 * MIB
    assert descriptors[-1] <= descriptors[0] + 4  # The last connections may still be closing.
