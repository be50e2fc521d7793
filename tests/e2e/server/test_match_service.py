"""Match as one of a server's calls: limits, memory, faults, access, stopping and telemetry."""

import time

import grpc
import numpy as np
import pytest
from api import extract, failure_of, request, texture
from matching import OpenMatch, chunk, held, match, opencv, pair, random_set, release
from servers import PATIENCE_S, Server, wait_until

A, B = random_set(50, 4, seed=1), random_set(60, 4, seed=2)
RIGHT = opencv(A, B)
SETS = [held("a", A), held("b", B)]
PAIR = pair("p", "a", "b")
# Two of these are all that a call may hold on the small server, and four all that it has room for.
LARGE = random_set(500, 1000)


@pytest.fixture(scope="module")
def small():
    flags = "--host-memory 8MiB --max-message-size 512KiB --max-weighted-pixels 50k"
    with Server("--lazy", *flags.split()) as server:
        yield server


@pytest.fixture(autouse=True)
def nothing_stays_reserved(small):
    yield
    small.wait_for("fovea_host_reserved_bytes", 0)


def test_call_holds_no_more_than_its_limit_and_release_makes_room(small):
    with OpenMatch(small.stub, held("1", LARGE), held("2", LARGE)) as call:
        failure = call.ask(held("3", LARGE), pair("", "1", "3"))
        assert (failure.reason, "release some" in failure.message) == ("LIMIT_EXCEEDED", True)
        assert small.metric("fovea_held_set_bytes") == 2 * (LARGE.size + 1 + 256)
        assert len(call.ask(release("2"), held("3", LARGE), pair("", "1", "3"))) == len(LARGE)


def test_call_that_releases_as_it_goes_is_never_refused(small):
    messages = []
    for i in range(12):
        messages += [held("x", LARGE), held("y", LARGE), pair(str(i), "x", "y"), release("y")]
    assert [len(each) for each in match(small.stub, *messages).values()] == [len(LARGE)] * 12


def test_sets_that_fill_their_share_keep_out_only_other_sets(small):
    full = [held("1", LARGE), held("2", LARGE)]
    with OpenMatch(small.stub, *full) as first, OpenMatch(small.stub, *full):
        small.wait_for("fovea_held_set_bytes", 4 * (LARGE.size + 1 + 256))
        # More than the call can remember one by one.
        sets = [held(str(i), LARGE, first_bytes=0) for i in range(70)]
        failures = match(
            small.stub, *sets, chunk("69", b"1"), pair("a", "0", "0"), pair("b", "69", "69")
        )
        assert [each.reason for each in failures.values()] == ["OVERLOADED"] * 2
        assert failures["a"].retry_delay_s > 0
        assert extract(small.stub, request(texture(96, 64))).header.feature_count > 0
        assert len(first.ask(pair("", "1", "2"))) == len(LARGE)


@pytest.mark.parametrize(
    ("rows", "cure"),
    [(random_set(2300, 4), "--max-weighted-pixels"), (random_set(600, 1000), "smaller chunks")],
)
def test_limits_name_their_cure(small, rows, cure):
    failure = match(small.stub, held("x", rows), pair("", "x", "x"))[""]
    assert (failure.reason, cure in failure.message) == ("LIMIT_EXCEEDED", True)


def test_stalled_set_gives_up_its_memory_and_the_call_goes_on(start_server):
    server = start_server("--stall-timeout", "1s")
    with OpenMatch(server.stub, *SETS) as call:
        assert call.ask(PAIR) == RIGHT
        whole_sets = server.metric("fovea_held_set_bytes")
        call.send(held("x", LARGE, first_bytes=10), chunk("x", b"1"))
        wait_until(lambda: server.metric("fovea_held_set_bytes") > whole_sets)
        server.wait_for("fovea_held_set_bytes", whole_sets)
        assert call.ask(pair("", "x", "x")).reason == "DEADLINE_EXCEEDED"
        assert call.ask(PAIR) == RIGHT


def test_idle_call_ends_only_if_its_sets_are_in_the_way(start_server):
    server = start_server("--host-memory", "8MiB", "--stall-timeout", "1s")
    full = [held("1", LARGE), held("2", LARGE)]
    with OpenMatch(server.stub, *full) as first:
        assert len(first.ask(pair("", "1", "2"))) == len(LARGE)
        time.sleep(1.5)
        assert len(first.ask(pair("", "1", "2"))) == len(LARGE)
        with OpenMatch(server.stub, *full):
            wait_until(lambda: server.logged("call ended", method="Match"))
            assert "idle" in server.logged("call ended", code="RESOURCE_EXHAUSTED")[0]["cause"]
            assert len(match(server.stub, *full, pair("", "1", "2"))[""]) == len(LARGE)


def test_cancelling_stops_a_pair_that_would_take_many_minutes(start_server):
    server = start_server("--max-weighted-pixels", "1000G")
    rows = np.zeros((3_000_000, 1), np.uint8)
    with OpenMatch(server.stub, held("x", rows), pair("", "x", "x")):
        server.wait_for("fovea_device_images_total", 1)
    assert match(server.stub, *SETS, PAIR) == {"p": RIGHT}
    server.wait_for("fovea_host_reserved_bytes", 0)

    with OpenMatch(server.stub, held("x", rows), pair("", "x", "x"), timeout=0.5) as call:
        assert failure_of(call.call).code == grpc.StatusCode.DEADLINE_EXCEEDED
    assert match(server.stub, *SETS, PAIR) == {"p": RIGHT}


def test_faulted_pair_moves_to_another_device(start_server, faults):
    server = start_server(env=faults.env(devices=2))
    faults.set("lose.any.once")
    assert match(server.stub, *SETS, PAIR) == {"p": RIGHT}
    assert server.metric("fovea_device_faults_total") == 1


def test_an_image_takes_its_turn_among_a_calls_many_pairs(start_server, faults):
    server = start_server(env=faults.env())
    faults.set("hold.0")
    with OpenMatch(server.stub, *SETS, *[pair(str(i), "a", "b") for i in range(20)]) as call:
        server.wait_for("fovea_queue_depth", 19, stage="compute")
        image = server.stub.Extract(request(texture(96, 64)), timeout=PATIENCE_S)
        server.wait_for("fovea_queue_depth", 20, stage="compute")
        faults.clear("hold.0")
        timings = next(image).header.timings
        headers = [next(call.call) for _ in range(40)][::2]
    # The last pair came before the image, and was still waiting when the image was done.
    waits = [each.header.timings.queue.ToNanoseconds() for each in headers]
    assert waits[-1] > timings.queue.ToNanoseconds() + timings.compute.ToNanoseconds()


def test_needs_a_token_like_any_call(start_server, tmp_path):
    (tmp_path / "tokens").write_text("a-token-of-some-length\n")
    server = start_server("--token-file", tmp_path / "tokens")
    assert failure_of(server.stub.Match(iter(SETS), timeout=PATIENCE_S)).reason == "UNAUTHENTICATED"
    metadata = [("authorization", "Bearer a-token-of-some-length")]
    assert match(server.stub, *SETS, PAIR, metadata=metadata) == {"p": RIGHT}


def test_stopping_answers_the_pairs_that_were_taken_and_ends_the_call(start_server, faults):
    server = start_server(env=faults.env())
    faults.set("hold.0")
    with OpenMatch(server.stub, *SETS, PAIR) as call:
        faults.wait_until_held()
        server.process.terminate()
        wait_until(lambda: server.http("/readyz")[0] == 503)
        faults.clear("hold.0")
        assert next(call.answers) == ("p", RIGHT)
        failure = failure_of(call.call)
    assert (failure.reason, "unanswered pairs" in failure.message) == ("UNAVAILABLE", True)
    assert server.wait() == 0


def test_pairs_are_counted_and_logged(start_server):
    server = start_server()
    match(server.stub, *SETS, PAIR, pair("bad", "a", "?"))
    wait_until(lambda: server.logged("call ended", method="Match", pairs=1, failed_pairs=1))
    assert server.logged("pair failed", id="bad", reason="ERROR_REASON_INVALID_REQUEST")
    assert server.metric("fovea_calls_total", method="Match", code="OK") == 1
    assert server.metric("fovea_pairs_total") == 1
    assert server.metric("fovea_matches_total") == len(RIGHT)
    assert server.metric("fovea_pair_errors_total", reason="ERROR_REASON_INVALID_REQUEST") == 1
    assert server.metric("fovea_pair_seconds_count") == 2
    assert server.metric("fovea_images_total") == 0
