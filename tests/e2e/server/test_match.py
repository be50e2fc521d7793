"""Match: its results beside OpenCV's, and what it makes of bad input."""

import re
from pathlib import Path

import cv2
import grpc
import numpy as np
import pytest
from api import capabilities, extract, failure_of, request, texture
from fovea.v1 import match_pb2
from matching import Request, chunk, held, match, opencv, pair, random_set, release
from servers import PATIENCE_S

A, B = random_set(50, 4, seed=1), random_set(60, 4, seed=2)
RIGHT = opencv(A, B)
OPTIONS = [{}, {"ratio": 0}, {"ratio": 0.95, "mutual": False}, {"ratio": 0, "mutual": False}]
OPTIONS += [{"two_way_ratio": True}, {"two_way_ratio": True, "second_nearest": True}]
OPTIONS += [{"ratio": 0, "mutual": False, "second_nearest": True}]


def described(server, **options):
    """The descriptors of a texture, and of the same turned a little."""
    image = texture(260, 200)
    turned = cv2.warpAffine(image, cv2.getRotationMatrix2D((130, 100), 10, 1), (260, 200))
    return [extract(server.stub, request(each, **options)).descriptors for each in (image, turned)]


def expect_opencvs(server, query, train, binary=False):
    sets = [held("q", query, binary=binary), held("t", train, binary=binary)]
    pairs = [pair(str(i), "q", "t", **options) for i, options in enumerate(OPTIONS)]
    results = match(server.stub, *sets, *pairs)
    for i, options in enumerate(OPTIONS):
        assert results[str(i)] == opencv(query, train, binary=binary, **options), options
    return results["0"]


@pytest.mark.parametrize("kind", ["UINT8", "FLOAT32"])
def test_sift_matches_equal_opencvs(server, kind):
    query, train = described(server, sift={"descriptor_type": f"DESCRIPTOR_TYPE_{kind}"})
    assert len(expect_opencvs(server, query, train)) > 100


def test_freak_matches_equal_opencvs(server):
    assert len(expect_opencvs(server, *described(server, freak={}), binary=True)) > 100


def test_fractional_descriptors_have_opencvs_matches_and_its_distances_to_rounding(server):
    query, train = (np.sqrt(each.astype("f4") / 3000) for each in described(server))
    ours = np.array(match(server.stub, held("q", query), held("t", train), pair("", "q", "t"))[""])
    theirs = np.array(opencv(query, train))
    assert len(theirs) > 100
    assert np.array_equal(ours[:, :2], theirs[:, :2])
    np.testing.assert_allclose(ours[:, 2], theirs[:, 2], rtol=1e-6)


@pytest.mark.parametrize(("dtype", "binary"), [("u1", False), ("f4", False), ("u1", True)])
@pytest.mark.parametrize("shape", [(300, 200, 3), (1, 70, 61), (70, 1, 61), (1, 1, 1)])
def test_ties_duplicates_and_lone_rows_go_as_in_opencv(server, shape, dtype, binary):
    queries, trains, length = shape
    query, train = random_set(queries, length, 1, levels=6), random_set(trains, length, 2, levels=6)
    expect_opencvs(server, query.astype(dtype), train.astype(dtype), binary)


def test_empty_sets_have_no_matches(server):
    pairs = [pair("1", "a", "none"), pair("2", "none", "a"), pair("3", "none", "none", ratio=0)]
    results = match(server.stub, held("a", A), held("none", A[:0]), *pairs)
    assert results == {"1": [], "2": [], "3": []}


def test_greatest_distance_is_inclusive(server):
    limit = sorted(distance for *_, distance in RIGHT)[5]
    results = match(server.stub, held("a", A), held("b", B), pair("", "a", "b", max_distance=limit))
    assert results[""] == [each for each in RIGHT if each[2] <= limit]


def test_header_says_what_happened(server):
    messages = [held("a", A), pair("p", "a", "a", mutual=False)]
    header = next(server.stub.Match(iter(messages), timeout=PATIENCE_S)).header
    described = capabilities(server.stub)
    defaults = {"ratio": 0.8, "max_distance": 0}
    assert described.match_defaults == match_pb2.MatchOptions(mutual=True, **defaults)
    assert header.options == match_pb2.MatchOptions(mutual=False, **defaults)
    assert (header.match_count, header.version) == (len(A), described.version)
    assert header.device == described.devices[0].name
    assert header.timings.compute.ToNanoseconds() > 0


def test_set_in_chunks_and_result_in_chunks(server):
    query = random_set(200_000, 4)
    data = query.tobytes()
    messages = [held("q", query, first_bytes=5), chunk("q", b""), chunk("q", data[5:70_001])]
    messages += [chunk("q", data[70_001:]), held("t", B), pair("", "q", "t", ratio=0, mutual=False)]
    options = {"ratio": 0, "mutual": False, "second_nearest": True}
    results = match(server.stub, *messages, pair("two", "q", "t", **options))
    theirs = opencv(query, B, **options)
    assert results == {"": [row[:3] for row in theirs], "two": theirs}


def test_steps_take_effect_in_order_and_nothing_outlives_the_call(server):
    messages = [pair("early", "a", "b"), held("a", A), held("b", B), pair("first", "a", "b")]
    messages += [held("a", B), held("b", A), pair("swapped", "a", "b"), release("a"), release("?")]
    results = match(server.stub, *messages, pair("late", "a", "b"))
    results |= match(server.stub, pair("next call", "b", "b"))
    assert (results["first"], results["swapped"]) == (RIGHT, opencv(B, A))
    for name in ("early", "late", "next call"):
        assert (results[name].reason, "no set" in results[name].message) == (
            "INVALID_REQUEST",
            True,
        )


def spoiled(value):
    rows = B.astype("f4")
    rows[7, 1] = value
    return [held("x", rows), held("y", A.astype("f4"))]


def announced(**fields):
    return [Request(id="x", set={"descriptor_type": 1, "descriptor_length": 4} | fields)]


BAD_SETS = {
    "NaN": (spoiled(np.nan), "INVALID_DESCRIPTORS", "row 7 of the query descriptors holds nan"),
    "infinity": (spoiled(-np.inf), "INVALID_DESCRIPTORS", "-inf"),
    "floats and bytes": ([held("x", B.astype("f4"))], "INVALID_DESCRIPTORS", "float32 x 4"),
    "bits and bytes": ([held("x", B, binary=True)], "INVALID_DESCRIPTORS", "binary x 4"),
    "lengths": ([held("x", B[:, :3])], "INVALID_DESCRIPTORS", "uint8 x 3"),
    "no type": (announced(descriptor_type=0), "INVALID_DESCRIPTORS", "type"),
    "unknown type": (announced(descriptor_type=9), "INVALID_DESCRIPTORS", "type"),
    "no length": (announced(descriptor_length=0, count=5), "INVALID_DESCRIPTORS", "length is 0"),
    "long rows": (announced(descriptor_length=4097), "INVALID_DESCRIPTORS", "4096"),
    "no count": (announced(descriptors=bytes(8)), "INVALID_DESCRIPTORS", "8 bytes"),
    "huge": (
        [*announced(count=2**31 - 1, descriptor_length=4096), chunk("x", b"1")],
        "LIMIT_EXCEEDED",
        "--host-memory",
    ),
    "cut short": ([held("x", B, first_bytes=9)], "INVALID_REQUEST", "9 of its 240 bytes"),
    "overrun": (
        [held("x", B, first_bytes=9), chunk("x", bytes(232))],
        "INVALID_REQUEST",
        "overran",
    ),
    "chunk too many": ([held("x", B), chunk("x", b"1")], "INVALID_REQUEST", "none was due"),
    "chunk alone": ([chunk("x", b"1")], "INVALID_REQUEST", "none was due"),
}


@pytest.mark.parametrize(("messages", "reason", "words"), BAD_SETS.values(), ids=BAD_SETS)
def test_bad_set_fails_only_its_own_pairs_until_it_is_replaced(server, messages, reason, words):
    before = [held("a", A), held("b", B), held("y", A)]
    after = [pair("bad", "x", "y"), pair("good", "a", "b"), held("x", B), pair("mended", "a", "x")]
    results = match(server.stub, *before, *messages, *after)
    assert (results["bad"].code, results["bad"].reason) == (
        grpc.StatusCode.INVALID_ARGUMENT,
        reason,
    )
    assert words in results["bad"].message
    assert results["good"] == results["mended"] == RIGHT


def newer_option():
    message = pair("bad", "a", "b", ratio=0.5)
    message.pair.options.MergeFromString(b"\xf8\x01\x01")
    return message


BAD_PAIRS = {
    "ratio": (pair("bad", "a", "b", ratio=1.5), "INVALID_OPTION", "ratio is 1.5"),
    "NaN ratio": (pair("bad", "a", "b", ratio=np.nan), "INVALID_OPTION", "ratio is nan"),
    "distance": (pair("bad", "a", "b", max_distance=-1), "INVALID_OPTION", "max_distance"),
    "two-way alone": (
        pair("bad", "a", "b", mutual=0, two_way_ratio=1),
        "INVALID_OPTION",
        "needs mutual",
    ),
    "newer option": (newer_option(), "INVALID_OPTION", "field 31"),
    "long id": (pair("bad", "a", "b" * 4097), "INVALID_REQUEST", "4096"),
    "no part": (Request(id="bad"), "INVALID_REQUEST", "no set, chunk"),
}


@pytest.mark.parametrize(("message", "reason", "words"), BAD_PAIRS.values(), ids=BAD_PAIRS)
def test_bad_pair_fails_alone(server, message, reason, words):
    results = match(server.stub, held("a", A), held("b", B), message, pair("good", "a", "b"))
    assert (results["bad"].reason, words in results["bad"].message) == (reason, True)
    assert results["good"] == RIGHT


def test_bytes_that_are_no_message_end_the_call(server):
    method = server.channel.stream_stream("/fovea.v1.FeatureService/Match")
    assert failure_of(method(iter([b"\xff\xff"]), timeout=PATIENCE_S)).reason == "INVALID_REQUEST"


def test_manuals_example_runs(server, capsys):
    manual = (Path(__file__).parents[3] / "docs/api.md").read_text()
    example = re.search(r"## Matching\n.*?```python\n(.*?)```", manual, re.DOTALL)[1]
    sets = [random_set(20, 128, seed) for seed in (1, 1, 2)]
    exec(example, {"stub": server.stub, "sets": sets})
    assert sorted(capsys.readouterr().out.splitlines()) == ["0 1: 20", "0 2: 0", "1 2: 0"]
