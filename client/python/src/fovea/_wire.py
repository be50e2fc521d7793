"""The messages of one stream: jobs go in, and results come out."""

import abc
import functools
import json
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from ._call import log
from ._errors import Error, Reason, from_message, malformed
from ._features import HAMMING_NAMES, Features
from ._inputs import ImageJob
from ._protobuf import Data, Outgoing, field, split
from ._results import Matches
from .v1 import capabilities_pb2, features_pb2, image_pb2, options_pb2, service_pb2

_CHUNK_BYTES = 1 << 20
# Copying a message of this size takes as long as reading it in Python.
_SMALL_BYTES = 64 << 10
# More than a message's id, tags and lengths take.
_FRAMING_BYTES = 128


class Response(NamedTuple):
    id: str
    part: str | None  # None for one that only a newer server knows.
    content: Any  # The part's message, or for a chunk its fields by name.

    @classmethod
    def parse(cls, kind: type[Any], data: Data) -> "Response":
        """A large chunk's arrays are views of `data`, where protobuf would copy them twice."""
        try:
            fields = split(kind.DESCRIPTOR, data) if len(data) > _SMALL_BYTES else {}
            if "chunk" in fields:
                chunk = split(kind.DESCRIPTOR.fields_by_name["chunk"].message_type, fields["chunk"])
                return cls(str(fields.get("id", b"0"), "utf-8"), "chunk", chunk)
            message = kind.FromString(bytes(data))
        except (DecodeError, TypeError, ValueError) as error:
            raise malformed(str(error)) from None
        part = message.WhichOneof("part")
        content = part and getattr(message, part)
        if part == "chunk":
            content = {each.name: value for each, value in content.ListFields()}
        return cls(getattr(message, "id", "0"), part, content)


class Conversation(abc.ABC):
    """One thread may call `write` while another calls `read`."""

    method: ClassVar[str]
    response: ClassVar[type[Any]]
    # Whether a server holds something for a stream, which another stream would have to send again.
    has_state: ClassVar[bool]

    def __init__(self, limits: capabilities_pb2.Limits, overloads: int = 0) -> None:
        """`overloads` is how often the server has been too full for this call."""
        self._limits = limits
        self._room = limits.max_message_bytes - _FRAMING_BYTES
        self._header: Any = None
        self._chunks: list[Any] = []
        self._rows = 0

    @abc.abstractmethod
    def write(self, index: int, job: Any) -> Iterator[Outgoing]:
        """Raises Error before its first message if this server cannot be sent the job."""

    def read(self, response: Response) -> Features | Matches | Error | None:
        """The outcome that this response completes, if any."""
        name, part, content = response
        if part == "chunk" and self._header is not None:
            self._chunks.append(content)
            self._rows += content.get("count", 0)
        elif part is None:
            return None
        elif part == "chunk" or self._header is not None:
            raise malformed("its parts are out of order")
        elif part == "error":
            return from_message(content)
        else:
            self._header, self._rows = content, 0
        if self._rows < self._count(self._header):
            return None
        header, chunks, self._header, self._chunks = self._header, self._chunks, None, []
        return self._assemble(name, header, chunks)

    @abc.abstractmethod
    def _count(self, header: Any) -> int: ...

    @abc.abstractmethod
    def _assemble(self, name: str, header: Any, chunks: list[Any]) -> Features | Matches: ...

    def _pieces(self, data: memoryview) -> Iterator[bytes]:
        step = max(1, min(_CHUNK_BYTES, self._room))
        return (bytes(data[at : at + step]) for at in range(0, len(data), step))


def column(chunks: Sequence[Any], name: str, dtype: str, *shape: int) -> NDArray[Any]:
    data = bytearray().join(chunk.get(name, b"") for chunk in chunks)  # So that it is writable.
    try:
        return np.frombuffer(data, dtype).reshape(shape)
    except ValueError:
        raise malformed(f"`{name}` does not match the header") from None


def seconds(timings: features_pb2.Timings) -> dict[str, float]:
    return {each.name: value.ToNanoseconds() / 1e9 for each, value in timings.ListFields()}


@functools.lru_cache(16)
def _options_as_json(encoded: bytes) -> str:
    """Most calls have the last one's options, and protobuf takes 0.1 ms to convert them."""
    options = options_pb2.ExtractOptions.FromString(encoded)
    return json.dumps(MessageToDict(options, preserving_proto_field_name=True))


class Extraction(Conversation):
    method = "ExtractBatch"
    response = service_pb2.ExtractBatchResponse
    has_state = False

    def __init__(self, limits: capabilities_pb2.Limits, overloads: int = 0) -> None:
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

    def read(self, response: Response) -> Features | Matches | Error | None:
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
        has_frames = "affine_frames" in chunks[0] if chunks else header.options.sift.affine
        lasting = ("exif_orientation", "found_count", "options", "version", "lowered_threshold")
        metadata = {"algorithm": header.options.WhichOneof("algorithm")}
        metadata |= {
            each.name: value for each, value in header.ListFields() if each.name in lasting
        }
        metadata["options"] = json.loads(_options_as_json(header.options.SerializeToString()))
        if header.descriptor_kind:
            metadata["descriptor_kind"] = header.descriptor_kind
            metadata["distance"] = HAMMING_NAMES.get(header.descriptor_type, "l2")
        for warning in header.warnings:
            log.warning("image %s: %s", name, warning)
        return Features(
            keypoints=column(chunks, "keypoints", "<f4", count, 5),
            descriptors=column(chunks, "descriptors", element, count, header.descriptor_length),
            octave=column(chunks, "octaves", "<i4", count),
            class_id=column(chunks, "class_ids", "<i4", count),
            source_index=column(chunks, "source_indices", "<i4", count) if supplied else None,
            affine=column(chunks, "affine_frames", "<f4", count, 2, 2) if has_frames else None,
            image_size=(header.width, header.height),
            metadata=metadata,
            warnings=tuple(header.warnings),
            device=header.device,
            timings=seconds(header.timings),
        )
