"""The Match call as a user of the generated stubs sees it, and OpenCV's answers to it."""

import cv2
import numpy as np
from api import Failure, OpenStream
from fovea.v1 import match_pb2
from servers import PATIENCE_S

Request = match_pb2.MatchRequest


def random_set(rows, length=32, seed=1, levels=256):
    return np.random.default_rng(seed).integers(0, levels, (rows, length), np.uint8)


def held(name, rows, *, binary=False, first_bytes=None):
    """The message that sends an array as a set, or only its first bytes."""
    kind = "BINARY" if binary else "FLOAT32" if rows.dtype == np.float32 else "UINT8"
    fields = {"descriptor_type": f"DESCRIPTOR_TYPE_{kind}", "descriptor_length": rows.shape[1]}
    fields |= {"count": len(rows), "descriptors": rows.tobytes()[:first_bytes]}
    return Request(id=name, set=fields)


def chunk(name, data):
    return Request(id=name, chunk=data)


def release(name):
    return Request(id=name, release={})


def pair(name, query, train, **options):
    return Request(id=name, pair={"query": query, "train": train, "options": options})


def verdicts(responses):
    """Yields each pair's id, and its Failure or its matches, geometry and inliers.

    A match is (query, train, distance), and with second_nearest also the second's last two.
    """
    for first in responses:
        if first.HasField("error"):
            yield first.id, Failure.of_image(first.error)
            continue
        assert first.WhichOneof("part") == "header"
        matches, inliers = [], []
        while len(matches) != first.header.match_count:
            response = next(responses)
            assert (response.id, response.WhichOneof("part")) == (first.id, "chunk")
            assert response.ByteSize() <= 1 << 20
            indices = np.frombuffer(response.chunk.indices, "<i4").reshape(response.chunk.count, 2)
            distances = np.frombuffer(response.chunk.distances, "<f4")
            columns = [*indices.T, distances]
            if first.header.options.second_nearest:
                columns.append(np.frombuffer(response.chunk.second_indices, "<i4"))
                columns.append(np.frombuffer(response.chunk.second_distances, "<f4"))
            matches += zip(*(column.tolist() for column in columns), strict=True)
            inliers += response.chunk.inliers
        yield first.id, (matches, first.header.geometry, inliers)


def answers(responses):
    """The same with the matches alone."""
    for name, answer in verdicts(responses):
        yield name, answer if isinstance(answer, Failure) else answer[0]


def match(stub, *messages, **call):
    """Each pair's answer by its id, of which none may be answered twice."""
    pairs = list(answers(stub.Match(iter(messages), timeout=PATIENCE_S, **call)))
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


class OpenMatch(OpenStream):
    def __init__(self, stub, *messages, timeout=PATIENCE_S):
        super().__init__(stub.Match, answers, messages, timeout)

    def ask(self, *messages):
        """Sends messages of which one is a pair, and returns its answer."""
        self.send(*messages)
        return next(self.answers)[1]


def opencv(query, train, *, binary=False, ratio=0.8, mutual=True, **more):
    """What the usual script finds."""

    def distinct(best, *rest):
        return not ratio or (rest and best.distance < ratio * rest[0].distance)

    def second(rest):
        if not more.get("second_nearest"):
            return ()
        return (rest[0].trainIdx, rest[0].distance) if rest else (-1, np.inf)

    matcher = cv2.BFMatcher(cv2.NORM_HAMMING if binary else cv2.NORM_L2)
    back = matcher.knnMatch(train, query, k=2)
    return [
        (best.queryIdx, best.trainIdx, best.distance, *second(rest))
        for best, *rest in matcher.knnMatch(query, train, k=2)
        if distinct(best, *rest)
        if not mutual or back[best.trainIdx][0].trainIdx == best.queryIdx
        if not more.get("two_way_ratio") or distinct(*back[best.trainIdx])
    ]
