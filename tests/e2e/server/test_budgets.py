"""Memory stays within its budgets whatever the picture, and whoever is slow pays for it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from api import OpenBatch, batch, extract, read_result, refusal, request, texture, upload, whole
from matching import OpenMatch, held, match, pair, random_set
from servers import PATIENCE_S, wait_until
from traffic import BULKY, SMALL, SMALL_WINDOW, checkerboard, padded

MIB = 1 << 20
FLOATS = {"descriptor_type": "DESCRIPTOR_TYPE_FLOAT32"}


@pytest.mark.memory
@pytest.mark.parametrize(
    ("side", "host_mib", "device_mib", "cure"),
    [(1000, 32, 64, "--host-memory"), (600, 128, 32, "--device-memory")],
)
def test_picture_too_dense_for_a_budget_fails_within_it(
    start_server, side, host_mib, device_mib, cure
):
    server = start_server("--host-memory", host_mib * MIB, "--device-memory", device_mib * MIB)
    right = extract(server.stub, SMALL)
    before = server.peak_resident_bytes()
    failure = refusal(server.stub, request(checkerboard(side), sift=FLOATS))
    assert (failure.reason, cure in failure.message) == ("LIMIT_EXCEEDED", True)
    assert server.peak_resident_bytes() - before < (host_mib * 9 / 8 + device_mib) * MIB
    assert extract(server.stub, SMALL) == right


def test_results_that_outgrow_their_estimates_wait_their_turn(server, start_server):
    dense = request(checkerboard(200), sift=FLOATS)
    right = extract(server.stub, dense)
    result_bytes = right.descriptors.nbytes
    assert result_bytes > 3 * 200 * 200 // 32 * 512
    small = start_server("--host-memory", 2 * result_bytes)
    messages = [whole(str(i), dense) for i in range(4)]
    with ThreadPoolExecutor(3) as threads:
        for results in threads.map(lambda _: batch(small.connect(), messages), range(3)):
            assert list(results.values()) == [right] * 4


def test_dense_image_fails_alone_among_those_that_shared_its_launches(server, start_server, faults):
    plain = request(texture(200, 200), sift=FLOATS)
    flags = ("--batch-pixels", "1M", "--max-weighted-pixels", "50k")
    own = start_server(*flags, env=faults.env())
    faults.set("hold.0")
    first = own.stub.Extract(SMALL, timeout=PATIENCE_S)
    faults.wait_until_held()
    sent = [plain, request(checkerboard(200), sift=FLOATS), plain]
    with OpenBatch(own.stub, *(whole(str(i), each) for i, each in enumerate(sent))) as stream:
        own.wait_for("fovea_queue_depth", 3, stage="compute")
        faults.clear("hold.0")
        stream.end()
        results = dict(stream.answers)
    read_result(first)
    assert own.metric("fovea_device_batches_total") == 2
    assert results["1"].reason == "LIMIT_EXCEEDED"
    assert results["0"] == results["2"] == extract(server.stub, plain)


def test_no_image_is_refused_however_many_batches_run(start_server):
    server = start_server("--host-memory", "8MiB")
    image = padded(700_000)
    right = extract(server.stub, image)
    messages = [whole(str(i), image) for i in range(6)]
    with ThreadPoolExecutor(30) as threads:
        for results in threads.map(lambda _: batch(server.connect(), messages), range(30)):
            assert list(results.values()) == [right] * 6


def test_slow_upload_keeps_no_other_upload_out(start_server):
    server = start_server("--host-memory", "16MiB")
    start, first, rest = upload("slow", padded(3 << 20), [64_000])
    with OpenBatch(server.stub, start, first) as slow:
        wait_until(lambda: server.metric("fovea_host_reserved_bytes") >= 64_000)
        assert batch(server.connect(), upload("fast", padded(3 << 20), [1 << 20]))["fast"].complete
        slow.send(rest)
        assert next(slow.answers)[1].complete


def test_upload_that_stops_near_its_end_gives_way(start_server):
    server = start_server("--host-memory", "16MiB")
    start, most, rest = upload("slow", padded(3 << 20), [(3 << 20) - 100])
    with OpenBatch(server.stub, start, most) as slow:
        wait_until(lambda: server.metric("fovea_host_reserved_bytes") > 2 * MIB)
        assert batch(server.connect(), upload("fast", padded(2 << 20)))["fast"].complete
        assert next(slow.answers)[1].reason == "OVERLOADED"
        slow.send(rest, start, most, rest)
        assert next(slow.answers)[1].complete


@pytest.mark.parametrize("call", ["Extract", "ExtractBatch"])
def test_callers_that_read_nothing_give_way(start_server, call):
    server = start_server("--host-memory", "16MiB")
    stubs = [server.connect(options=SMALL_WINDOW) for _ in range(5)]
    readers = [
        getattr(stub, call)(
            BULKY if call == "Extract" else iter([whole("", BULKY)]), timeout=PATIENCE_S
        )
        for stub in stubs
    ]
    server.wait_for("fovea_device_images_total", 5)
    assert batch(server.stub, [whole("", padded(3 << 20))])[""].complete
    cut_off = wait_until(lambda: server.logged("call ended", code="CANCELLED"))
    assert len(cut_off) < len(readers)


def test_dense_image_of_a_stream_waits_for_idle_sets_to_give_way(server, start_server):
    dense = request(checkerboard(200), sift=FLOATS)
    right = extract(server.stub, dense)
    budget = right.descriptors.nbytes * 8 // 5
    small = start_server("--host-memory", budget, "--stall-timeout", "1s")
    with OpenMatch(small.stub, held("x", random_set(budget // 8100, 1000))):
        wait_until(lambda: small.metric("fovea_held_set_bytes"))
        assert batch(small.connect(), [whole("", dense)])[""] == right
        wait_until(lambda: small.logged("call ended", method="Match", code="RESOURCE_EXHAUSTED"))


def test_slow_sets_keep_no_other_set_out(start_server):
    server = start_server("--host-memory", "8MiB")
    rows = random_set(1000, 1000)
    begun = held("x", rows, first_bytes=10)
    with OpenMatch(server.stub, begun), OpenMatch(server.stub, begun):
        server.wait_for("fovea_held_set_bytes", 2 * (10 + 1 + 256))
        assert len(match(server.stub, held("x", rows), pair("", "x", "x"))[""]) == len(rows)


def test_small_calls_pass_a_large_image_that_waits_for_a_slow_reader(start_server):
    server = start_server("--host-memory", "16MiB")
    reader = server.connect(options=SMALL_WINDOW)
    with OpenBatch(reader, *(whole(str(i), BULKY) for i in range(20))) as slow:
        server.wait_for("fovea_queue_depth", 1, stage="admission")
        wait_until(lambda: server.metric("fovea_device_images_total") > 0)
        with OpenBatch(server.connect(), whole("large", padded(11 << 20))) as large:
            server.wait_for("fovea_queue_depth", 2, stage="admission")
            for _ in range(5):
                extract(server.stub, SMALL)
            slow.call.cancel()
            assert next(large.answers)[1].complete


def test_large_call_gets_in_beside_an_endless_batch(start_server):
    server = start_server("--host-memory", "16MiB")
    endless = server.connect().ExtractBatch(iter(lambda: whole("", padded(200_000)), None))
    next(endless)
    with ThreadPoolExecutor(1) as threads:
        threads.submit(lambda: sum(1 for _ in endless))
        try:
            assert extract(server.stub, padded(11 << 20)).complete
        finally:
            endless.cancel()
