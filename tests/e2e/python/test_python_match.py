"""match and match_many, beside OpenCV's BFMatcher."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor

import cv2
import fovea
import grpc
import numpy as np
import pytest
from api import texture
from fovea.v1 import match_pb2, service_pb2_grpc
from servers import BIN, PATIENCE_S
from user import fails, run

VIEWS = [texture(200, 150)[y : y + 120, x : x + 160] for x, y in [(0, 0), (17, 9)]]
SETS = list(np.random.default_rng(1).integers(0, 256, (6, 50, 32), np.uint8))
PAIRS = list(itertools.combinations(range(6), 2))


def rows(matches):
    return np.array([(match.queryIdx, match.trainIdx, match.distance) for match in matches])


def assert_nearest(matches, query, train, norm=cv2.NORM_L2):
    assert rows(matches.to_cv2()) == pytest.approx(rows(cv2.BFMatcher(norm).match(query, train)))


NEAREST = {"ratio": 0, "mutual": False}


@pytest.mark.parametrize(
    ("options", "norm"),
    [
        ({}, cv2.NORM_L2),
        ({"descriptor_type": "float32"}, cv2.NORM_L2),
        ({"algorithm": "freak"}, cv2.NORM_HAMMING),
    ],
)
def test_matches_equal_opencvs(client, options, norm):
    a, b = (client.extract(view, **options) for view in VIEWS)
    nearest = cv2.BFMatcher(norm).knnMatch(a.descriptors, b.descriptors, k=2)
    good = [best for best, second in nearest if best.distance < 0.7 * second.distance]
    assert len(good) > 20
    assert rows(client.match(a, b, ratio=0.7, mutual=False).to_cv2()) == pytest.approx(rows(good))
    i, j = client.match(a, b).indices.T
    assert np.median(a.xy[i] - b.xy[j], axis=0) == pytest.approx([17, 9], abs=0.3)


def test_command_line_matches_our_files_alike(client, server):
    a, b = (client.extract(view, algorithm="freak") for view in VIEWS)
    a.save("a.npz")
    b.save("b.npz")
    run(BIN / "fovea", "match", "a.npz", "b.npz", "-o", "matches.npz", "--server", server.address)
    matches = client.match(fovea.load("a.npz"), fovea.load("b.npz"))
    assert len(matches) > 20
    assert np.array_equal(np.load("matches.npz")["matches"], matches.indices)


def test_arrays_may_be_strided_large_or_empty(client):
    assert_nearest(client.match(*SETS[:2], binary=True, **NEAREST), *SETS[:2], cv2.NORM_HAMMING)
    large = np.random.default_rng(2).integers(0, 256, (40_000, 64), np.uint8)[:, ::2]
    assert_nearest(client.match(SETS[0], large, **NEAREST), SETS[0], large)
    doubles = client.match(SETS[0] * 1.0, SETS[1] * 1.0, **NEAREST)
    assert_nearest(doubles, *SETS[:2])
    assert client.match(SETS[0], SETS[0][:0]).indices.shape == (0, 2)


@pytest.mark.parametrize(
    ("train", "words"),
    [(None, "NoneType"), (SETS[0][0], "shape"), (SETS[0] > 0, "bool"), (SETS[0][:, :9], "9")],
)
def test_bad_descriptors_name_their_cause(client, train, words):
    with fails("INVALID_DESCRIPTORS", words):
        client.match(SETS[0], train)


@pytest.mark.parametrize(
    ("one", "other", "words"),
    [
        ({}, {"root": True}, "are SIFT but .* RootSIFT"),
        ({"dsp": True}, {}, r"are SIFT \(DSP 0.17 to 3\) but .* are SIFT;"),
        ({"algorithm": "freak"}, {"algorithm": "freak", "pairs": range(512)}, "with the pairs"),
    ],
)
def test_features_of_two_kinds_are_refused_though_their_arrays_fit(client, one, other, words):
    a, b = (client.extract(VIEWS[0], **options) for options in (one, other))
    with fails("INVALID_DESCRIPTORS", words):
        client.match(a, b)
    assert [bool(r.error) for r in client.match_many([a, b], [(0, 1), (1, 1)])] == [True, False]
    assert_nearest(
        client.match(a, b.descriptors, binary=False, **NEAREST), a.descriptors, b.descriptors
    )


def test_bad_pair_fails_alone(client):
    sets = {"a": SETS[0], "b": SETS[1], "nan": np.full((2, 32), np.nan)}
    pairs = [("a", "none"), ("nan", "nan"), "a", ("a", "b")]
    *bad, good = client.match_many(sets, pairs, **NEAREST)
    reasons = ["INVALID_REQUEST", "INVALID_DESCRIPTORS", "INVALID_REQUEST"]
    assert [result.error.reason.name for result in bad] == reasons
    assert good.source == ("a", "b")
    assert_nearest(good.matches, *SETS[:2])


class Spy(service_pb2_grpc.FeatureServiceServicer):
    """Passes calls on with lower limits, and notes the sets that are sent and held."""

    def __init__(self, real, limits):
        self.real, self.limits, self.sent, self.most_held = real, limits, 0, 0

    def GetCapabilities(self, request, _):
        response = self.real.GetCapabilities(request)
        response.limits.MergeFrom(type(response.limits)(**self.limits))
        return response

    def Match(self, requests, _):
        held = set()

        def note(request: match_pb2.MatchRequest):
            if request.HasField("set"):
                self.sent += 1
                held.add(request.id)
            elif request.HasField("release"):
                held.remove(request.id)
            self.most_held = max(self.most_held, len(held))
            return request

        return self.real.Match(map(note, requests))


@pytest.mark.parametrize(
    ("limits", "held"), [({}, 6), ({"max_held_sets": 2}, 2), ({"max_held_set_bytes": 6000}, 3)]
)
def test_set_is_sent_once_unless_the_server_lacks_room(server, limits, held):
    spy, proxy = Spy(server.stub, limits), grpc.server(ThreadPoolExecutor(2))
    service_pb2_grpc.add_FeatureServiceServicer_to_server(spy, proxy)
    address = f"127.0.0.1:{proxy.add_insecure_port('127.0.0.1:0')}"
    proxy.start()
    with fovea.Client(address, timeout=PATIENCE_S) as client:
        results = list(client.match_many(SETS, PAIRS, **NEAREST))
    proxy.stop(None).wait()
    for result, (a, b) in zip(results, PAIRS, strict=True):
        assert_nearest(result.matches, SETS[a], SETS[b])
    assert spy.most_held == held
    assert (spy.sent == 6) == (held == 6)


def test_sets_beyond_a_real_servers_room_take_turns(start_server):
    with fovea.Client(start_server("--host-memory", "64MiB").address, timeout=PATIENCE_S) as client:
        room = client.capabilities().limits.max_held_set_bytes
        large = np.random.default_rng(3).integers(0, 256, (4, room // 96, 32), np.uint8)
        sets = [SETS[0][:2], *large, np.vstack(large)]
        first, *rest = client.match_many(sets, [(0, b) for b in (5, 1, 2, 3, 4, 1)], **NEAREST)
    assert first.error.reason is fovea.Reason.LIMIT_EXCEEDED
    for result in rest:
        assert_nearest(result.matches, sets[0], sets[result.source[1]])


def test_sets_are_sent_again_to_a_server_that_restarts(start_server):
    first = start_server()
    retry = fovea.Retry(max_retries=1000, max_delay=0.1)
    with fovea.Client(first.address, retry=retry, timeout=PATIENCE_S) as client:
        stream = client.match_many(SETS, PAIRS, max_in_flight=2, **NEAREST)
        results = [next(stream)]
        first.process.kill()
        first.wait()
        start_server("--listen", first.address)
        for result, (a, b) in zip([*results, *stream], PAIRS, strict=True):
            assert_nearest(result.matches, SETS[a], SETS[b])


def test_asyncio_client_matches_too(server):
    async def main():
        async with fovea.AsyncClient(server.address, timeout=PATIENCE_S) as client:
            assert_nearest(await client.match(*SETS[:2], **NEAREST), *SETS[:2])
            return [result async for result in client.match_many(SETS, PAIRS, **NEAREST)]

    for result, (a, b) in zip(asyncio.run(main()), PAIRS, strict=True):
        assert_nearest(result.matches, SETS[a], SETS[b])
