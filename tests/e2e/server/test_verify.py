"""Match with `verify`: generated scenes with known answers, bad input, batches and telemetry."""

import re
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pytest
from api import Failure, OpenStream, capabilities
from fovea.v1 import geometry_pb2
from matching import chunk, held, match, opencv, pair, random_set, verdicts
from servers import PATIENCE_S, Server

CAMERA = {"width": 640, "height": 480, "focal_x": 500}
K = np.array([[500, 0, 319.5], [0, 500, 239.5], [0, 0, 1]])
ROWS = random_set(120, 128)
INLIERS = np.arange(len(ROWS)) % 4 != 0


def scene(*, flat=False, seed=1):
    """Where two cameras see the same points. The outliers lie far off their epipolar lines."""
    random = np.random.default_rng(seed)
    points = random.uniform([-2, -1.5, 4], [2, 1.5, 4 if flat else 9], (len(ROWS), 3))
    moved = points @ cv2.Rodrigues(np.array([0, 0.1, 0]))[0].T - [1, 0, 0]
    query, train = (each @ K[:2].T / each[:, 2:] for each in (points, moved))
    misses = random.uniform(40, 120, len(ROWS)) * random.choice([-1, 1], len(ROWS))
    train[:, 1] += misses * ~INLIERS
    return query, train


QUERY, TRAIN = scene()


def viewed(name, points, rows=ROWS, camera=CAMERA, **more):
    message = held(name, rows, **more)
    message.set.keypoints = np.asarray(points, "<f4").tobytes()
    message.set.camera.CopyFrom(geometry_pb2.Camera(**camera))
    return message


def views(query=QUERY, train=TRAIN, **more):
    """The train rows are reversed, so that a mix of the two sides shows."""
    return [viewed("q", query, **more), viewed("t", train[::-1], ROWS[::-1], **more)]


def verified(name="", query="q", train="t", options=None, **verify):
    message = pair(name, query, train, **options or {})
    message.pair.verify.CopyFrom(geometry_pb2.VerifyOptions(**verify))
    return message


class Verdict(NamedTuple):
    matches: list
    geometry: geometry_pb2.TwoViewGeometry
    inliers: list

    @property
    def kind(self):
        return geometry_pb2.GeometryKind.Name(self.geometry.kind).removeprefix("GEOMETRY_KIND_")


def read(responses):
    for name, answer in verdicts(responses):
        yield name, answer if isinstance(answer, Failure) else Verdict(*answer)


def verify(server, *messages):
    return dict(read(server.stub.Match(iter(messages), timeout=PATIENCE_S)))


def homogeneous(points):
    return np.c_[points[INLIERS], np.ones(INLIERS.sum())]


def epipolar_px(matrix):
    lines = homogeneous(QUERY) @ matrix.T
    return np.abs(np.sum(lines * homogeneous(TRAIN), 1) / np.hypot(*lines[:, :2].T)).max()


def test_calibrated_scene_gives_its_matrices_and_inliers(server):
    found = verify(server, *views(), verified())[""]
    assert (found.kind, found.matches) == ("CALIBRATED", opencv(ROWS, ROWS[::-1].copy()))
    assert (found.inliers, found.geometry.inlier_count) == (INLIERS.tolist(), INLIERS.sum())
    assert epipolar_px(np.reshape(found.geometry.fundamental, (3, 3))) < 0.1
    rays = np.linalg.inv(K)
    assert epipolar_px(rays.T @ np.reshape(found.geometry.essential, (3, 3)) @ rays) < 0.1


def test_every_field_of_a_camera_counts(server):
    camera = {"focal_x": 500, "focal_y": 1000, "principal_x": 19.5, "principal_y": 79}
    query, train = (each * [1, 2] - [300, 400] for each in (QUERY, TRAIN))
    found = verify(server, *views(query, train, camera=camera), verified())[""]
    rays = np.linalg.inv(K)
    assert epipolar_px(rays.T @ np.reshape(found.geometry.essential, (3, 3)) @ rays) < 0.1


def test_scene_without_cameras_is_uncalibrated_and_has_no_essential_matrix(server):
    pairs = [verified(), verified("essential", model="GEOMETRY_MODEL_ESSENTIAL")]
    results = verify(server, *views(camera={}), *pairs)
    assert (results[""].kind, results[""].inliers) == ("UNCALIBRATED", INLIERS.tolist())
    assert not results[""].geometry.essential
    assert results["essential"].reason == "INVALID_KEYPOINTS"
    assert "focal length" in results["essential"].message


def test_wall_gives_a_homography_from_query_to_train(server):
    query, train = scene(flat=True)
    found = verify(server, *views(query, train), verified(model="GEOMETRY_MODEL_HOMOGRAPHY"))[""]
    assert (found.kind, found.inliers) == ("PLANAR_OR_PANORAMIC", INLIERS.tolist())
    assert not found.geometry.fundamental
    mapped = homogeneous(query) @ np.reshape(found.geometry.homography, (3, 3)).T
    np.testing.assert_allclose(mapped[:, :2] / mapped[:, 2:], train[INLIERS], atol=0.1)


def test_too_few_matches_or_inliers_are_degenerate_and_no_error(server):
    sets = [*views(), viewed("few", QUERY[:5], ROWS[:5]), held("none", ROWS[:0])]
    pairs = [verified("few", "few"), verified("none", "none"), verified("strict", min_inliers=100)]
    results = verify(server, *sets, *pairs)
    assert {name: (each.kind, each.inliers) for name, each in results.items()} == {
        name: ("DEGENERATE", [0] * count)
        for name, count in [("few", 5), ("none", 0), ("strict", 120)]
    }


def test_header_and_capabilities_give_the_options(server):
    defaults = {"max_error": 4, "confidence": 0.999, "min_inliers": 15, "max_trials": 10_000}
    own = {"max_error": 2, "confidence": 0.9, "min_inliers": 9, "max_trials": 50}
    auto = geometry_pb2.VerifyOptions(model="GEOMETRY_MODEL_AUTO", **defaults)
    results = verify(
        server, *views(), verified(), verified("own", model=2, **own), pair("plain", "q", "t")
    )
    assert capabilities(server.stub).verify_defaults == results[""].geometry.options == auto
    assert results["own"].geometry.options == geometry_pb2.VerifyOptions(model=2, **own)
    assert (results["plain"].kind, results["plain"].inliers) == ("UNSPECIFIED", [])


def test_inliers_follow_their_matches_through_chunks(server):
    copies = 500
    rows = np.tile(ROWS[:, :8], (copies, 1))
    query = viewed("q", np.tile(QUERY, (copies, 1)), rows, first_bytes=3)
    options = {"mutual": False, "second_nearest": True}
    messages = [query, chunk("q", rows.tobytes()[3:]), viewed("t", TRAIN, ROWS[:, :8])]
    found = verify(server, *messages, verified(options=options, model=2))[""]
    assert found.inliers == INLIERS.tolist() * copies


def with_keypoint(value):
    points = QUERY.copy()
    points[7, 1] = value
    return viewed("x", points)


def with_newer_camera():
    message = viewed("x", QUERY)
    message.set.camera.MergeFromString(b"\xf8\x01\x01")
    return message


BAD_SETS = {
    "NaN": (with_keypoint(np.nan), "INVALID_KEYPOINTS", "keypoint 7"),
    "infinity": (with_keypoint(np.inf), "INVALID_KEYPOINTS", "keypoint 7"),
    "too few": (viewed("x", QUERY[1:]), "INVALID_KEYPOINTS", "119 keypoints for 120"),
    "half a row": (viewed("x", QUERY.ravel()[1:]), "INVALID_KEYPOINTS", "956 bytes"),
    "none": (held("x", ROWS), "INVALID_KEYPOINTS", 'set "x" has no keypoints'),
    "focal": (viewed("x", QUERY, camera={"focal_x": -1}), "INVALID_KEYPOINTS", "focal_x is -1"),
    "no centre": (viewed("x", QUERY, camera={"focal_x": 9}), "INVALID_KEYPOINTS", "principal"),
    "newer camera": (with_newer_camera(), "INVALID_OPTION", "field 31 of Camera"),
}


@pytest.mark.parametrize(("message", "reason", "words"), BAD_SETS.values(), ids=BAD_SETS)
def test_bad_view_fails_only_its_own_pairs_until_it_is_replaced(server, message, reason, words):
    good = viewed("x", QUERY)
    pairs = [verified("query", "x"), verified("train", "t", "x"), verified("good", model=2)]
    results = verify(
        server, *views(), good, message, *pairs, good, verified("mended", "x", model=2)
    )
    for name in ("query", "train"):
        assert (results[name].reason, words in results[name].message) == (reason, True)
    assert results["good"].inliers == results["mended"].inliers == INLIERS.tolist()


@pytest.mark.parametrize(
    "option",
    [
        {"model": 257},
        {"max_error": np.nan},
        {"confidence": 1},
        {"min_inliers": 7},
        {"max_trials": 0},
    ],
)
def test_bad_option_fails_its_pair_alone(server, option):
    results = verify(server, *views(), verified("bad", **option), pair("good", "q", "t"))
    assert results["bad"].reason == "INVALID_OPTION"
    assert next(iter(option)) in results["bad"].message
    assert len(results["good"].matches) == len(ROWS)


def test_extreme_views_and_options_get_an_answer(server):
    far = np.random.default_rng(3).choice([-1e9, 1e9, 1e-40, 0], QUERY.shape)
    sets = {
        "far": (far, CAMERA),
        "point": (np.zeros_like(QUERY), CAMERA),
        "wide": (QUERY * 1e6, {"focal_x": 1e-3, "principal_x": 1e9, "principal_y": -1e9}),
        "narrow": (QUERY, {"width": 2**31 - 1, "height": 1, "focal_x": 1e9, "focal_y": 1e-3}),
    }
    messages = [viewed(name, points, camera=camera) for name, (points, camera) in sets.items()]
    pairs = [
        verified(f"{name} {error}", name, max_error=error, confidence=1 - 1e-16, max_trials=200)
        for name in sets
        for error in (1e-300, 4, 1e9)
    ]
    results = verify(server, *views(), *messages, *pairs, verified())
    assert {len(each.inliers) for each in results.values()} == {len(ROWS)}
    for name, (_, found, _) in results.items():
        assert np.isfinite([*found.fundamental, *found.essential, *found.homography]).all(), name
    assert (results["point 4"].kind, results[""].kind) == ("DEGENERATE", "CALIBRATED")


def test_long_searches_let_others_by_and_stop_with_their_call(server):
    verify(server, *views(), verified())
    rows = random_set(2048, 16)
    noise = np.random.default_rng(4).uniform(0, 480, (2, len(rows), 2))
    messages = [viewed("q", noise[0], rows), viewed("t", noise[1], rows)]
    messages += [verified(str(i), max_trials=100_000, max_error=0.1) for i in range(500)]
    call = server.stub.Match(iter(messages), timeout=PATIENCE_S)
    assert next(read(call))[1].kind == "DEGENERATE"
    assert verify(server, *views(), verified())[""].kind == "CALIBRATED"
    assert server.metric("fovea_queue_depth", stage="compute") > 0
    call.cancel()
    server.wait_for("fovea_host_reserved_bytes", 0)


def test_one_call_fills_a_batch_in_which_each_pair_gets_what_it_would_alone(start_server, faults):
    server = start_server("--batch-pixels", "1M", "--max-queue-wait", "1h", env=faults.env())
    floats = ROWS.astype("f4")
    query, train = scene(seed=2)
    sets = [
        viewed(name, points, floats)
        for name, points in zip("qtuv", (QUERY, TRAIN, query, train), strict=True)
    ]
    sets += [viewed("blind", QUERY, floats, camera={}), viewed("nan", QUERY, floats * np.nan)]
    names = [("q", "t"), ("nan", "t"), ("u", "v"), ("blind", "t"), ("q", "v")]
    options = {"model": "GEOMETRY_MODEL_ESSENTIAL", "max_trials": 64}
    pairs = [verified(str(i), *names[i % len(names)], **options) for i in range(129)]
    faults.set("hold.0")
    with OpenStream(server.stub.Match, read, [*sets, pairs[0]], PATIENCE_S) as call:
        faults.wait_until_held()
        call.send(*pairs[1:])
        server.wait_for("fovea_queue_depth", 128, stage="compute")
        faults.clear("hold.0")
        together = dict(next(call.answers) for _ in pairs)
    assert server.metric("fovea_device_batches_total") == 2

    alone = [verify(server, *sets, each)[each.id] for each in pairs[: len(names)]]
    assert [together[each.id] for each in pairs] == [alone[i % len(names)] for i in range(129)]
    assert (alone[0].inliers, alone[2].inliers) == (INLIERS.tolist(),) * 2
    assert (alone[1].reason, alone[3].reason) == ("INVALID_DESCRIPTORS", "INVALID_KEYPOINTS")


def test_keypoints_are_counted_and_so_are_results():
    with Server("--lazy", "--host-memory", "8MiB") as server:
        with OpenStream(server.stub.Match, read, [*views(), verified(model=2)], PATIENCE_S) as call:
            assert next(call.answers)[1].kind == "UNCALIBRATED"
            assert server.metric("fovea_held_set_bytes") == 2 * (len(ROWS) * 136 + 1 + 256)
        server.wait_for("fovea_host_reserved_bytes", 0)
        assert server.metric("fovea_verified_pairs_total", kind="uncalibrated") == 1
        assert server.metric("fovea_inliers_total") == INLIERS.sum()

        rows = random_set(150_000, 1)
        sets = [
            held("bare", rows),
            held("one", rows[:1]),
            viewed("x", np.zeros((len(rows), 2)), rows),
        ]
        results = match(server.stub, *sets, pair("bare", "one", "bare"), pair("x", "one", "x"))
        assert (results["bare"], results["x"].reason) == ([], "LIMIT_EXCEEDED")


def test_manuals_example_runs(server, capsys):
    manual = (Path(__file__).parents[3] / "docs/api.md").read_text()
    example = re.search(r"### Verifying matches\n.*?```python\n(.*?)```", manual, re.DOTALL)[1]
    names = {"stub": server.stub, "MatchRequest": type(verified())}
    exec(example, names | {"features": [(QUERY, ROWS), (TRAIN, ROWS)]})
    assert capsys.readouterr().out == "90 of 120\n"
