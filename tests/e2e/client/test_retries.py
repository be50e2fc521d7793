"""What both clients send again, and what they do not, in every call."""

from collections import Counter
from contextlib import ExitStack, contextmanager

import fovea as python
import numpy as np
import pytest
from calls import EXTRACTING, MATCHING, each_of
from cli import files_in, fovea, photo
from scripted import CRASH, SIZE, Scripted, refusal
from servers import PATIENCE_S

EVERY_CALL = each_of(EXTRACTING | MATCHING)


@pytest.fixture
def files(call):
    if call in EXTRACTING.values():
        return [photo("a.png", size=SIZE)]
    python.Features(
        keypoints=np.ones((1, 5), "f4"),
        descriptors=np.ones((1, 128), "u1"),
        octave=np.zeros(1, "i4"),
        class_id=np.zeros(1, "i4"),
        image_size=SIZE,
        metadata={"algorithm": "sift", "options": {"sift": {}}},
    ).save("a.npz")
    return ["a.npz"] * 2


@contextmanager
def servers(count, script):
    """Their addresses, and how often each id has reached any. `script` gets both id and count."""
    arrivals = Counter()

    def counting(name):
        arrivals.update([name])
        return script(name, arrivals[name])

    with ExitStack() as stack:
        started = [stack.enter_context(Scripted(counting)) for _ in range(count)]
        yield ",".join(each.address for each in started), arrivals


@EVERY_CALL
@pytest.mark.parametrize(
    ("verdict", "attempts", "words"),
    [
        (refusal("DEVICE_FAULT", may_pass=False), 1, "DEVICE_FAULT"),
        (refusal("DEVICE_FAULT", may_pass=False, whole_call=True), 1, "DEVICE_FAULT"),
        (refusal("DEVICE_FAULT"), 2, "DEVICE_FAULT (gave up after 2 attempts)"),
        (refusal("DEVICE_FAULT", whole_call=True), 2, "DEVICE_FAULT (gave up after 2 attempts)"),
        (CRASH, 3, "may be crashing servers"),
    ],
    ids=["blamed", "call blamed", "fault", "call's fault", "crash"],
)
def test_harmful_request_is_not_carried_to_every_server(call, files, verdict, attempts, words):
    with servers(4, lambda *_: verdict) as (address, arrivals):
        assert words in call(address, files)
    assert arrivals == {"0": attempts}


@EVERY_CALL
def test_good_request_outlives_a_fault_and_two_restarts(call, files):
    verdicts = [CRASH, refusal("DEVICE_FAULT"), CRASH, None]
    with servers(1, lambda _, count: verdicts[count - 1]) as (address, _):
        assert call(address, files) is None


@EVERY_CALL
@pytest.mark.parametrize("whole_call", [False, True], ids=["item", "call"])
def test_waiting_for_a_full_server_uses_up_no_retry(call, files, whole_call):
    full = refusal("OVERLOADED", whole_call=whole_call)
    with servers(1, lambda _, count: full if count <= 3 else None) as (address, arrivals):
        assert call(address, files, retries=0) is None
    assert arrivals == {"0": 4}


@EVERY_CALL
def test_timeout_ends_the_wait_for_a_full_server(call, files):
    with servers(1, lambda *_: refusal("OVERLOADED")) as (address, _):
        assert "time" in call(address, files, retries=0, timeout=0.5)


@EVERY_CALL
def test_server_that_hangs_up_may_be_at_its_limit_of_connections(call, files):
    with Scripted(lambda _: None) as server:
        server.relay.hangs_up = True
        assert "--max-connections" in call(server.address, files)


def by_cli(address, images):
    errors = fovea("extract", *images, "-o", "out", "--server", address, status=1).stderr
    assert "may be crashing servers" in errors
    return [n for n, image in enumerate(images) if f"{image}.npz" not in files_in("out")]


def by_extract_many(address, images):
    with python.Client(address, timeout=PATIENCE_S) as client:
        return [each.index for each in client.extract_many(images) if each.error]


def by_match_many(address, images):
    sets, pairs = [np.ones((1, 8), "u1")], [(0, 0)] * len(images)
    with python.Client(address, timeout=PATIENCE_S) as client:
        return [each.index for each in client.match_many(sets, pairs) if each.error]


@pytest.mark.parametrize("failed", [by_cli, by_extract_many, by_match_many])
@pytest.mark.parametrize("count", [1, 3])
def test_item_that_crashes_servers_fails_alone(failed, count):
    images = [photo(f"{n}.png", size=SIZE) for n in range(40)]
    with servers(count, lambda name, _: CRASH if name == "9" else None) as (address, arrivals):
        assert failed(address, images) == [9]
    assert arrivals["9"] == 3


def test_connections_that_were_closed_while_idle_cost_nothing():
    image, rows = photo("a.png", size=SIZE), np.ones((1, 8), "u1")
    with ExitStack() as stack:
        started = [stack.enter_context(Scripted(lambda _: None)) for _ in range(4)]
        addresses = [each.address for each in started]
        client = stack.enter_context(python.Client(addresses, retry=python.Retry(max_retries=0)))
        for use in (
            lambda: client.extract(image),
            lambda: client.match(rows, rows),
            lambda: next(client.extract_many([image])).features,
            lambda: next(client.match_many([rows], [(0, 0)])).matches,
        ):
            for _ in started:
                client.capabilities()
            for each in started:
                each.relay.cut()
            assert len(use()) == 0
