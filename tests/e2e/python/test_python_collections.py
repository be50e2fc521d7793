"""match_many's plan: how often sets are sent and loaded, what is kept, and several servers."""

import itertools
import json
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import cv2
import fovea
import grpc
import numpy as np
import pytest
from fovea import _pair_tracker
from fovea._set_plan import SetPlan, order_pairs, take_turns
from fovea.v1 import match_pb2, service_pb2_grpc
from servers import PATIENCE_S, wait_until
from user import ROOT, fails

SCENARIOS = json.loads((ROOT / "tests/set_plans.json").read_text())["scenarios"]
SETS = list(np.random.default_rng(1).integers(0, 256, (24, 50, 32), np.uint8))
PAIRS = list(itertools.combinations(range(len(SETS)), 2))
NEAREST = {"ratio": 0, "mutual": False}


def pairs_of(scenario):
    if "pairs" in scenario:
        return list(map(tuple, scenario["pairs"]))
    sets, queries, stride = scenario["sets"], scenario.get("queries"), scenario.get("stride", 1)
    return [
        (i * stride % sets, j * stride % sets)
        for i, j in itertools.combinations(range(sets), 2)
        if j - i <= scenario.get("reach", sets) and (not queries or i < queries <= j)
    ]


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario["name"])
def test_plan_is_that_of_the_cpp_client(scenario):
    pairs, sizes = pairs_of(scenario), scenario["set_bytes"]
    order = order_pairs(pairs)
    assert order == scenario.get("order", order)
    assert sorted(order) == list(range(len(pairs)))
    pairs = [pairs[place] for place in order]
    plan, held, uploads = SetPlan(scenario["most_bytes"], scenario["most_sets"]), {}, 0
    for pair, turn in zip(pairs, take_turns(pairs, 0, are_last=True), strict=True):
        needed = {each: sizes[each % len(sizes)] for each in pair}
        release, send = plan.next(turn, needed)
        for each in release:
            del held[each]
        held |= {each: needed[each] for each in send}
        uploads += len(send)
        fits = sum(held.values()) <= scenario["most_bytes"] and len(held) <= scenario["most_sets"]
        assert held.keys() >= needed.keys()
        assert fits or held == needed
    assert uploads == scenario["uploads"]


def assert_right(results, pairs, sets=SETS):
    assert [result.source for result in results] == pairs
    for index, result in enumerate(results):
        expected = cv2.BFMatcher().match(*(sets[key] for key in result.source))
        assert result.matches.indices[:, 1].tolist() == [match.trainIdx for match in expected]
        assert result.index == index


class Spy(service_pb2_grpc.FeatureServiceServicer):
    """Passes calls on with lower limits, and notes the sets and pairs that are sent."""

    def __init__(self, real, limits, edit):
        self.real, self.limits, self.edit = real, limits, edit
        self.sent, self.most_held, self.pairs, self.refusals = 0, 0, [], 0
        self.may_answer = threading.Event()
        self.may_answer.set()

    def GetCapabilities(self, request, _):
        assert self.may_answer.wait(PATIENCE_S)
        response = self.real.GetCapabilities(request)
        response.limits.MergeFrom(type(response.limits)(**self.limits))
        return response

    def Match(self, requests, _):
        held, refused, self.most_held = set(), None, 0

        def note(request):
            if request.HasField("set"):
                self.sent += 1
                held.add(request.id)
            elif request.HasField("release"):
                held.remove(request.id)
            elif request.HasField("pair"):
                self.pairs.append(int(request.id))
                self.edit(request.pair)
            self.most_held = max(self.most_held, len(held))
            return request

        for response in self.real.Match(map(note, requests)):
            if response.HasField("header") and self.refusals:
                self.refusals, refused = self.refusals - 1, response.id
                error = {"reason": "ERROR_REASON_OVERLOADED", "message": "full"}
                yield match_pb2.MatchResponse(id=response.id, error=error)
            elif response.id != refused:
                yield response


@pytest.fixture
def start_spy(server):
    proxies = []

    def start(edit=lambda pair: None, **limits):
        spy, proxy = Spy(server.stub, limits, edit), grpc.server(ThreadPoolExecutor(2))
        service_pb2_grpc.add_FeatureServiceServicer_to_server(spy, proxy)
        spy.address = f"127.0.0.1:{proxy.add_insecure_port('127.0.0.1:0')}"
        proxy.start()
        proxies.append(proxy)
        return spy

    yield start
    for proxy in proxies:
        proxy.stop(None).wait()


def connect(*spies, **arguments):
    return fovea.Client([spy.address for spy in spies], timeout=PATIENCE_S, **arguments)


def test_sets_are_sent_as_often_as_the_table_says(start_spy):
    [scenario] = (each for each in SCENARIOS if each["name"] == "all pairs of five")
    spy, pairs = start_spy(max_held_sets=scenario["most_bytes"]), pairs_of(scenario)
    with connect(spy) as client:
        assert_right(list(client.match_many(SETS, pairs, **NEAREST)), pairs)
    assert (spy.pairs, spy.sent) == (scenario["order"], scenario["uploads"])


@pytest.mark.parametrize(("is_listed", "ahead"), [(True, 64), (False, 1024)])
@pytest.mark.parametrize(
    ("limits", "held", "sent"), [({}, 24, 24), ({"max_held_set_bytes": 18_000}, 8, 110)]
)
def test_set_is_sent_once_or_few_times_if_room_is_short(
    start_spy, is_listed, ahead, limits, held, sent
):
    def generate():
        yield from PAIRS
        spy.may_answer.set()

    spy = start_spy(**limits)
    if not is_listed:
        spy.may_answer.clear()  # A plan has only the pairs that were generated before it.
    with connect(spy) as client:
        pairs = PAIRS if is_listed else generate()
        stream = client.match_many(SETS, pairs, max_in_flight=ahead, **NEAREST)
        assert_right(list(stream), PAIRS)
    assert spy.most_held <= held
    assert spy.sent <= sent


def test_set_is_loaded_only_to_be_sent_and_a_broken_one_only_once(start_spy):
    loads, alive, most_alive = [], weakref.WeakValueDictionary(), [0]

    class Folder:
        def __getitem__(self, key):
            loads.append(key)
            if key == 3:
                raise RuntimeError("the disk is gone")
            rows = alive[len(loads)] = SETS[key].copy()
            most_alive[0] = max(most_alive[0], len(alive))
            return rows

    with connect(start_spy()) as client:
        results = list(client.match_many(Folder(), PAIRS, ordered=False, **NEAREST))
    assert sorted(result.source for result in results) == PAIRS
    assert all(("disk is gone" in str(each.error)) == (3 in each.source) for each in results)
    assert (loads.count(3), most_alive[0] <= 3, len(loads) < 2 * len(SETS)) == (1, True, True)


def test_generator_may_add_and_drop_sets_and_wait_for_results(start_spy):
    window, answered, spy = {0: SETS[0]}, threading.Semaphore(3), start_spy()

    def video():
        for frame in range(1, len(SETS)):
            assert answered.acquire(timeout=PATIENCE_S)
            window[frame] = SETS[frame]
            yield frame - 1, frame
            del window[frame - 1]

    with connect(spy) as client:
        stream = client.match_many(window, video(), **NEAREST)
        results = [answered.release() or result for result in stream]
    assert_right(results, list(itertools.pairwise(range(len(SETS)))))
    assert spy.sent == len(SETS)


def test_endless_pairs_are_read_only_so_far_ahead(client):
    taken = []
    endless = (taken.append(pair) or pair for pair in itertools.cycle(PAIRS))
    stream = client.match_many(SETS, endless, max_in_flight=6, **NEAREST)
    assert_right(list(itertools.islice(stream, 20)), PAIRS[:20])
    wait_until(lambda: len(taken) >= 26)
    assert len(taken) == 26


def test_results_that_wait_for_their_turn_are_bounded(start_spy, monkeypatch):
    monkeypatch.setattr(_pair_tracker, "MAX_BYTES", 16 * 50 * 12)  # That is 16 results.
    monkeypatch.setattr(_pair_tracker.PairTracker, "_most_on_stream", 4)
    spy, results = start_spy(), []
    with connect(spy) as client:
        for result in client.match_many(SETS, PAIRS, **NEAREST):
            results.append(result)
            assert len(spy.pairs) <= len(results) + 16 + 4 + 1
    assert_right(results, PAIRS)


def test_servers_share_the_pairs_and_a_missing_one_is_passed_over(start_spy):
    both_work = threading.Barrier(2, timeout=PATIENCE_S)

    def meeting():
        turns = itertools.count()
        return lambda _: next(turns) or both_work.wait()

    spies = start_spy(meeting()), start_spy(meeting())
    addresses = [*(spy.address for spy in spies), "unix:none"]
    with fovea.Client(addresses, timeout=PATIENCE_S) as client:
        assert_right(list(client.match_many(SETS, PAIRS, **NEAREST)), PAIRS)
    assert sorted(spies[0].pairs + spies[1].pairs) == list(range(len(PAIRS)))


def test_full_server_is_asked_to_hold_less(start_spy):
    spy = start_spy(max_held_set_bytes=18_000)
    spy.refusals = 1
    with connect(spy) as client:
        assert_right(list(client.match_many(SETS, PAIRS, **NEAREST)), PAIRS)
    assert spy.most_held <= 4


def forget_new_options(pair):
    pair.ClearField("verify")
    pair.options.ClearField("two_way_ratio")
    pair.options.ClearField("second_nearest")


@pytest.mark.parametrize(
    ("option", "words"),
    [("verify", "verify"), ("two_way_ratio", "apply the"), ("second_nearest", "give second")],
)
def test_server_that_ignores_an_option_is_an_error_or_passed_over(start_spy, option, words):
    sets = [fovea.MatchSet(rows, keypoints=rows[:, :2]) for rows in SETS]
    old, words = start_spy(forget_new_options), f"version .*, cannot {words}.*upgrade it"
    with connect(old) as client:
        with fails("NOT_BUILT", words):
            client.match(*sets[:2], **{option: True})
        with fails("NOT_BUILT", words):
            next(client.match_many(sets, PAIRS, **{option: True}))
    with connect(old, start_spy(), retry=fovea.Retry(max_retries=0)) as client:
        for _ in range(2):  # The servers take turns at being first.
            client.match(*sets[:2], **{option: True})
            results = client.match_many(sets, PAIRS[:40], **{option: True})
            assert [result.error for result in results] == [None] * 40


def test_sets_beyond_a_real_servers_room_take_turns(start_server):
    with fovea.Client(start_server("--host-memory", "64MiB").address, timeout=PATIENCE_S) as client:
        room = client.capabilities().limits.max_held_set_bytes
        large = np.random.default_rng(3).integers(0, 256, (4, room // 96, 32), np.uint8)
        sets, pairs = [SETS[0][:2], *large, np.vstack(large)], [(0, b) for b in (1, 2, 3, 4, 1)]
        *rest, last = client.match_many(sets, [*pairs, (0, 5)], **NEAREST)
    assert last.error.reason is fovea.Reason.LIMIT_EXCEEDED
    assert_right(rest, pairs, sets)


@pytest.mark.parametrize("ahead", [2, 64])
def test_sets_are_sent_again_to_a_server_that_restarts(start_server, ahead):
    first = start_server()
    retry = fovea.Retry(max_retries=1000, max_delay=0.1)
    with fovea.Client(first.address, retry=retry, timeout=PATIENCE_S) as client:
        stream = client.match_many(SETS, PAIRS, max_in_flight=ahead, **NEAREST)
        results = [next(stream)]
        first.process.kill()
        first.wait()
        start_server("--listen", first.address)
        assert_right([*results, *stream], PAIRS)
