"""The messages of a Match stream."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from ._errors import Error, Reason, TooOldError, malformed
from ._pair_jobs import PairJob
from ._results import GeometryKind, Matches, TwoViewGeometry
from ._set_plan import NEVER, SetPlan, Turn
from ._sets import DescriptorSet
from ._wire import Conversation, column, seconds
from .v1 import capabilities_pb2, geometry_pb2, match_pb2

# What the server charges for a set beyond its arrays, with its id.
_SET_OVERHEAD_BYTES = 320
_MOST_HALVINGS = 6
_KINDS = {geometry_pb2.GeometryKind.Value(f"GEOMETRY_KIND_{k.name}"): k for k in GeometryKind}


class _Summary(NamedTuple):
    size: int
    kind: str | None


class Matching(Conversation):
    method = "Match"
    response = match_pb2.MatchResponse
    has_state = True

    def __init__(self, limits: capabilities_pb2.Limits, overloads: int = 0) -> None:
        super().__init__(limits)
        # A released set stays until its pairs are done. Without room for that, uploads would wait.
        room = limits.max_held_set_bytes // 8 * 7 >> min(overloads, _MOST_HALVINGS)
        self._plan = SetPlan(room, limits.max_held_sets)
        self._held: dict[int, _Summary] = {}
        self._asked = match_pb2.MatchPair()

    def write(self, index: int, job: PairJob) -> Iterator[Message]:
        turn = job.turn or Turn(0, dict.fromkeys(job.numbers, NEVER))
        loaders = dict(zip(job.numbers, job.loaders, strict=True))
        try:
            loaded = {each: load() for each, load in loaders.items() if each not in self._held}
            sets = {each: self._held.get(each) or self._summary(loaded[each]) for each in loaders}
            self._check(list(sets.values()))
        except Error:
            self._plan.skip(turn)
            raise
        release, send = self._plan.next(turn, {each: sets[each].size for each in sets})
        for each in release:
            del self._held[each]
            yield match_pb2.MatchRequest(id=str(each), release=match_pb2.Release())
        for each in send:
            self._held[each] = sets[each]
            yield from self._send(str(each), loaded.pop(each))
        self._asked = job.options
        request = match_pb2.MatchRequest(id=str(index), pair=job.options)
        request.pair.query, request.pair.train = map(str, job.numbers)
        yield request

    def _summary(self, each: DescriptorSet) -> _Summary:
        keypoint_bytes = len(each.start.keypoints)
        if keypoint_bytes > self._room:
            raise Error(
                Reason.LIMIT_EXCEEDED,
                f"{len(each.rows)} keypoints do not fit in a message of {self._room} bytes; verify "
                "fewer, or raise the server's --max-message-size",
            )
        return _Summary(each.rows.nbytes + keypoint_bytes + _SET_OVERHEAD_BYTES, each.kind)

    def _check(self, sets: Sequence[_Summary]) -> None:
        query, train = sets[0], sets[-1]
        if query.kind and train.kind and query.kind != train.kind:
            raise Error(
                Reason.INVALID_DESCRIPTORS,
                f"the query descriptors are {query.kind} but the train descriptors are "
                f"{train.kind}; extract both with the same algorithm and options",
            )
        # The server would refuse the second set, and so its other pairs too.
        if (size := sum(each.size for each in sets)) > self._limits.max_held_set_bytes > 0:
            raise Error(
                Reason.LIMIT_EXCEEDED,
                f"the pair's sets take {size} bytes, and a call may hold "
                f"{self._limits.max_held_set_bytes}; match fewer descriptors, or raise the "
                "server's --host-memory",
            )

    def _send(self, name: str, each: DescriptorSet) -> Iterator[Message]:
        pieces = self._pieces(each.rows.reshape(-1).view(np.uint8).data)
        first = match_pb2.MatchRequest(id=name, set=each.start)
        if not each.start.keypoints:  # They may leave no room.
            first.set.descriptors = next(pieces, b"")
        yield first
        for piece in pieces:
            yield match_pb2.MatchRequest(id=name, chunk=piece)

    def _count(self, header: match_pb2.MatchHeader) -> int:
        return header.match_count

    def _assemble(self, name: str, header: match_pb2.MatchHeader, chunks: list[Any]) -> Matches:
        _require_options(self._asked, header)
        count, has_seconds = header.match_count, header.options.second_nearest
        geometry = None
        if header.HasField("geometry"):
            geometry = _geometry(header.geometry, column(chunks, "inliers", "?", count))
        return Matches(
            indices=column(chunks, "indices", "<i4", count, 2),
            distances=column(chunks, "distances", "<f4", count),
            second_indices=column(chunks, "second_indices", "<i4", count) if has_seconds else None,
            second_distances=(
                column(chunks, "second_distances", "<f4", count) if has_seconds else None
            ),
            geometry=geometry,
            device=header.device,
            timings=seconds(header.timings),
        )


def _require_options(asked: match_pb2.MatchPair, header: match_pb2.MatchHeader) -> None:
    """A server ignores the fields that it does not know, and leaves them out of its header."""
    if asked.HasField("verify") and not header.HasField("geometry"):
        what = "verify matches"
    elif asked.options.two_way_ratio and not header.options.two_way_ratio:
        what = "apply the ratio test both ways"
    elif asked.options.second_nearest and not header.options.second_nearest:
        what = "give second neighbours"
    else:
        return
    message = f"the server, version {header.version}, cannot {what}; upgrade it"
    raise TooOldError(Reason.NOT_BUILT, message)


def _geometry(message: geometry_pb2.TwoViewGeometry, inliers: NDArray[np.bool_]) -> TwoViewGeometry:
    def matrix(numbers: Sequence[float]) -> NDArray[np.float64] | None:
        if len(numbers) not in (0, 9):
            raise malformed("a matrix is not 3 x 3")
        return np.array(numbers[:]).reshape(3, 3) if numbers else None

    if message.kind not in _KINDS:
        raise malformed("a geometry is of no known kind")
    return TwoViewGeometry(
        kind=_KINDS[message.kind],
        inliers=inliers,
        fundamental=matrix(message.fundamental),
        essential=matrix(message.essential),
        homography=matrix(message.homography),
    )
