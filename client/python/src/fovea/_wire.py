"""The messages of one stream: jobs go in, and results come out."""

import abc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from numpy.typing import NDArray

from ._call import log
from ._errors import Error, Reason, TransientError, from_message, malformed
from ._features import Features
from ._inputs import DescriptorSet, ImageJob
from ._protobuf import Data, Outgoing, field
from ._results import Matches
from .v1 import capabilities_pb2, features_pb2, image_pb2, match_pb2, options_pb2, service_pb2

_CHUNK_BYTES = 1 << 20
# More than a message's id, tags and lengths take.
_FRAMING_BYTES = 128
# What the server charges for a set beyond its descriptors and id.
_SET_OVERHEAD_BYTES = 256


class Conversation(abc.ABC):
    """One thread may call `write` while another calls `read`."""

    method: ClassVar[str]
    response: ClassVar[type[Any]]
    # Whether a server holds something for a stream, which another stream would have to send again.
    has_state: ClassVar[bool]

    def __init__(self, limits: capabilities_pb2.Limits) -> None:
        self._limits = limits
        self._room = limits.max_message_bytes - _FRAMING_BYTES
        self._header: Any = None
        self._chunks: list[Any] = []

    @abc.abstractmethod
    def write(self, index: int, job: Any) -> Iterator[Outgoing]:
        """Raises Error before its first message if this server cannot be sent the job."""

    def read(self, response: Any) -> Features | Matches | Error | None:
        """The outcome that this response completes, if any."""
        part = response.WhichOneof("part")
        if part == "chunk" and self._header is not None:
            self._chunks.append(response.chunk)
        elif part is None:  # From a newer server.
            return None
        elif part == "chunk" or self._header is not None:
            raise malformed("its parts are out of order")
        elif part == "error":
            return from_message(response.error)
        else:
            self._header = response.header
        if sum(chunk.count for chunk in self._chunks) < self._count(self._header):
            return None
        header, chunks, self._header, self._chunks = self._header, self._chunks, None, []
        return self._assemble(getattr(response, "id", "0"), header, chunks)

    @abc.abstractmethod
    def _count(self, header: Any) -> int: ...

    @abc.abstractmethod
    def _assemble(self, name: str, header: Any, chunks: list[Any]) -> Features | Matches: ...

    def _pieces(self, data: memoryview) -> Iterator[bytes]:
        step = max(1, min(_CHUNK_BYTES, self._room))
        return (bytes(data[at : at + step]) for at in range(0, len(data), step))


def _column(chunks: Sequence[Any], name: str, dtype: str, *shape: int) -> NDArray[Any]:
    data = bytearray().join(getattr(chunk, name) for chunk in chunks)  # So that it is writable.
    try:
        return np.frombuffer(data, dtype).reshape(shape)
    except ValueError:
        raise malformed(f"`{name}` does not match the header") from None


def _seconds(timings: features_pb2.Timings) -> dict[str, float]:
    return {each.name: value.ToNanoseconds() / 1e9 for each, value in timings.ListFields()}


class Extraction(Conversation):
    method = "ExtractBatch"
    response = service_pb2.ExtractBatchResponse
    has_state = False

    def __init__(self, limits: capabilities_pb2.Limits) -> None:
        super().__init__(limits)
        self._supplied: dict[str, bool] = {}

    def whole(self, index: int, job: ImageJob) -> list[Data] | None:
        """The parts of the job's ExtractRequest, if that fits in a message."""
        self._supplied[str(index)] = job.rest.HasField("keypoints")
        if job.size > self._room:
            return None
        parts: list[Data] = []
        for each, value in job.rest.ListFields():
            content: list[Data] = [value.SerializeToString()]
            if data := {"image": job.image, "mask": job.mask}.get(each.name):
                content += field(image_pb2.Image, "data", data)
            parts += field(service_pb2.ExtractRequest, each.name, *content)
        return parts

    def write(self, index: int, job: ImageJob) -> Iterator[Outgoing]:
        if parts := self.whole(index, job):
            kind = service_pb2.ExtractBatchRequest
            yield b"".join([*field(kind, "id", b"%d" % index), *field(kind, "request", *parts)])
            return
        if job.rest.ByteSize() > self._room:
            raise Error(
                Reason.LIMIT_EXCEEDED,
                f"the keypoints and options take {job.rest.ByteSize()} bytes, and the server has "
                f"room for {self._room} in a message; supply fewer keypoints at a time",
            )
        upload = {"request": job.rest, "image_bytes": len(job.image), "mask_bytes": len(job.mask)}
        yield service_pb2.ExtractBatchRequest(id=str(index), upload=upload)
        for data in (job.image, job.mask):
            for piece in self._pieces(memoryview(data)):
                yield service_pb2.ExtractBatchRequest(id=str(index), chunk=piece)

    def read(self, response: Any) -> Features | Matches | Error | None:
        outcome = super().read(response)
        if isinstance(outcome, Error):
            self._supplied.pop(response.id, None)
        return outcome

    def _count(self, header: features_pb2.ResultHeader) -> int:
        return header.feature_count

    def _assemble(
        self, name: str, header: features_pb2.ResultHeader, chunks: list[Any]
    ) -> Features:
        count, supplied = header.feature_count, self._supplied.pop(name, False)
        element = "<f4" if header.descriptor_type == options_pb2.DESCRIPTOR_TYPE_FLOAT32 else "u1"
        has_frames = bool(chunks[0].affine_frames) if chunks else header.options.sift.affine
        described = MessageToDict(header, preserving_proto_field_name=True)
        lasting = ("exif_orientation", "found_count", "options", "version", "lowered_threshold")
        metadata = {"algorithm": header.options.WhichOneof("algorithm")}
        for warning in header.warnings:
            log.warning("image %s: %s", name, warning)
        return Features(
            keypoints=_column(chunks, "keypoints", "<f4", count, 5),
            descriptors=_column(chunks, "descriptors", element, count, header.descriptor_length),
            octave=_column(chunks, "octaves", "<i4", count),
            class_id=_column(chunks, "class_ids", "<i4", count),
            source_index=_column(chunks, "source_indices", "<i4", count) if supplied else None,
            affine=_column(chunks, "affine_frames", "<f4", count, 2, 2) if has_frames else None,
            image_size=(header.width, header.height),
            metadata=metadata | {key: described[key] for key in lasting if key in described},
            warnings=tuple(header.warnings),
            device=header.device,
            timings=_seconds(header.timings),
        )


@dataclass(frozen=True)
class PairJob:
    query: DescriptorSet
    train: DescriptorSet
    options: match_pb2.MatchOptions

    def __post_init__(self) -> None:
        if self.query.kind and self.train.kind and self.query.kind != self.train.kind:
            raise Error(
                Reason.INVALID_DESCRIPTORS,
                f"the query descriptors are {self.query.kind} but the train descriptors are "
                f"{self.train.kind}; extract both with the same algorithm and options",
            )

    @property
    def size(self) -> int:
        return self.query.rows.nbytes + self.train.rows.nbytes


def _held_size(each: DescriptorSet) -> int:
    return each.rows.nbytes + len(each.id) + _SET_OVERHEAD_BYTES


class Matching(Conversation):
    """Sends a set at its first use, and releases the least recently used to make room."""

    method = "Match"
    response = match_pb2.MatchResponse
    has_state = True

    def __init__(self, limits: capabilities_pb2.Limits) -> None:
        super().__init__(limits)
        self._held: dict[str, int] = {}  # Bytes by id, in the order of last use.
        self._held_bytes = 0
        self._start_over = False

    def write(self, index: int, job: PairJob) -> Iterator[Message]:
        needed = {each.id: each for each in (job.query, job.train)}
        # The server would refuse the second set, and so its other pairs too.
        if (size := sum(map(_held_size, needed.values()))) > self._limits.max_held_set_bytes > 0:
            raise Error(
                Reason.LIMIT_EXCEEDED,
                f"the pair's descriptors take {size} bytes, and the server holds "
                f"{self._limits.max_held_set_bytes} for a call; match fewer at a time",
            )
        if self._start_over:
            self._start_over = False
            yield from map(self._release, list(self._held))
        for name in needed.keys() & self._held.keys():
            self._held[name] = self._held.pop(name)
        for each in needed.values():
            if each.id not in self._held:
                size = _held_size(each)
                while self._lacks_room(size) and (oldest := next(iter(self._held))) not in needed:
                    yield self._release(oldest)
                self._held[each.id] = size
                self._held_bytes += size
                yield from self._send(each)
        pair = match_pb2.MatchPair(query=job.query.id, train=job.train.id, options=job.options)
        yield match_pb2.MatchRequest(id=str(index), pair=pair)

    def read(self, response: Any) -> Features | Matches | Error | None:
        outcome = super().read(response)
        if isinstance(outcome, TransientError):  # It may have been a set that was refused.
            self._start_over = True
        return outcome

    def _lacks_room(self, size: int) -> bool:
        return bool(self._held) and (
            len(self._held) >= self._limits.max_held_sets
            or self._held_bytes + size > self._limits.max_held_set_bytes
        )

    def _release(self, name: str) -> Message:
        self._held_bytes -= self._held.pop(name)
        return match_pb2.MatchRequest(id=name, release=match_pb2.Release())

    def _send(self, each: DescriptorSet) -> Iterator[Message]:
        pieces = self._pieces(each.rows.reshape(-1).view(np.uint8).data)
        first = match_pb2.MatchRequest(id=each.id)
        first.set.descriptor_type = each.type
        first.set.count, first.set.descriptor_length = each.rows.shape
        first.set.descriptors = next(pieces, b"")
        yield first
        for piece in pieces:
            yield match_pb2.MatchRequest(id=each.id, chunk=piece)

    def _count(self, header: match_pb2.MatchHeader) -> int:
        return header.match_count

    def _assemble(self, name: str, header: match_pb2.MatchHeader, chunks: list[Any]) -> Matches:
        return Matches(
            indices=_column(chunks, "indices", "<i4", header.match_count, 2),
            distances=_column(chunks, "distances", "<f4", header.match_count),
            device=header.device,
            timings=_seconds(header.timings),
        )
