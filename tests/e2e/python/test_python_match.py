"""match and match_many, beside OpenCV's BFMatcher."""

import asyncio
import itertools

import cv2
import fovea
import numpy as np
import pytest
from api import texture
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
        ({"algorithm": "orb", "edge_threshold": 9}, cv2.NORM_HAMMING),
        ({"algorithm": "orb", "edge_threshold": 9, "wta_k": 4}, cv2.NORM_HAMMING2),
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


def test_set_may_name_its_distance(client):
    cells = [fovea.MatchSet(each, distance="hamming2") for each in SETS[:2]]
    assert_nearest(client.match(*cells, **NEAREST), *SETS[:2], cv2.NORM_HAMMING2)
    with fails("INVALID_OPTION", "distance is 'cosine'"):
        client.match(fovea.MatchSet(SETS[0], distance="cosine"), SETS[1])
    with fails("INVALID_OPTION", "binary=False contradicts"):
        client.match(*cells, binary=False)


def test_one_array_under_two_distances_is_two_sets(client):
    sets = [fovea.MatchSet(rows, distance=d) for d in ("hamming", "hamming2") for rows in SETS[:2]]
    bits, cells, mixed = client.match_many(sets, [(0, 1), (2, 3), (0, 3)], **NEAREST)
    assert_nearest(bits.matches, *SETS[:2], cv2.NORM_HAMMING)
    assert_nearest(cells.matches, *SETS[:2], cv2.NORM_HAMMING2)
    assert mixed.error.reason is fovea.Reason.INVALID_DESCRIPTORS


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


def test_two_way_ratio_keeps_what_passes_in_both_directions(client):
    forth, back = (client.match(*pair, ratio=0.95) for pair in (SETS[:2], SETS[1::-1]))
    expected = [row for row in forth.indices.tolist() if row[::-1] in back.indices.tolist()]
    assert 0 < len(expected) < len(forth)
    assert client.match(*SETS[:2], ratio=0.95, two_way_ratio=True).indices.tolist() == expected


def test_second_nearest_is_there_only_if_asked_for(client):
    found = client.match(*SETS[:2], second_nearest=True, **NEAREST)
    expected = rows(second for _, second in cv2.BFMatcher().knnMatch(*SETS[:2], k=2))
    assert np.c_[found.second_indices, found.second_distances] == pytest.approx(expected[:, 1:])
    plain = client.match(*SETS[:2])
    assert (plain.second_indices, plain.second_distances, plain.geometry) == (None, None, None)


def test_asyncio_client_matches_too(server):
    async def main():
        async with fovea.AsyncClient(server.address, timeout=PATIENCE_S) as client:
            assert_nearest(await client.match(*SETS[:2], **NEAREST), *SETS[:2])
            return [result async for result in client.match_many(SETS, PAIRS, **NEAREST)]

    for result, (a, b) in zip(asyncio.run(main()), PAIRS, strict=True):
        assert_nearest(result.matches, SETS[a], SETS[b])
