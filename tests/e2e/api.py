"""The API as a user of the generated stubs sees it, and images to send."""

import queue
from dataclasses import dataclass

import cv2
import grpc
import numpy as np
import pytest
from fovea.v1 import error_pb2, features_pb2, image_pb2, options_pb2, service_pb2
from servers import PATIENCE_S

Options = options_pb2.ExtractOptions


def texture(width=200, height=150, seed=1):
    """8-bit noise with detail at every scale."""
    random = np.random.default_rng(seed)
    total = np.full((height, width), 128.0)
    for period in (2.5, 5, 10, 20):
        coarse = random.uniform(-50, 50, (int(height / period) + 2, int(width / period) + 2))
        total += cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)
    return total.clip(0, 255).astype(np.uint8)


def encode(pixels, extension=".png", parameters=()):
    return cv2.imencode(extension, pixels, parameters)[1].tobytes()


def image(source):
    """An Image message from a file's bytes, an array of 8-bit grey, or an Image."""
    if isinstance(source, bytes):
        return image_pb2.Image(data=source)
    if isinstance(source, np.ndarray):
        height, width = source.shape
        layout = {"width": width, "height": height, "format": "PIXEL_FORMAT_GRAY8"}
        return image_pb2.Image(data=source.tobytes(), raw=layout)
    return source


def supplied(rows, **columns):
    rows = np.asarray(rows, "<f4")
    arrays = {name: np.asarray(values, "<i4").tobytes() for name, values in columns.items()}
    return features_pb2.SuppliedKeypoints(keypoints=rows.tobytes(), columns=rows.shape[1], **arrays)


def request(source, *, mask=None, keypoints=None, readable=False, **options):
    """An ExtractRequest. Options are given by name, such as sift={"layers": 4}."""
    return service_pb2.ExtractRequest(
        image=image(source),
        mask=image(mask),
        keypoints=keypoints,
        readable=readable,
        options=Options(**options),
    )


@dataclass
class Result:
    header: features_pb2.ResultHeader
    chunks: list

    def _column(self, name, dtype):
        return np.frombuffer(b"".join(getattr(chunk, name) for chunk in self.chunks), dtype)

    @property
    def complete(self):
        return sum(chunk.count for chunk in self.chunks) == self.header.feature_count

    @property
    def keypoints(self):
        return self._column("keypoints", "<f4").reshape(self.header.feature_count, 5)

    @property
    def octaves(self):
        return self._column("octaves", "<i4")

    @property
    def class_ids(self):
        return self._column("class_ids", "<i4")

    @property
    def source_indices(self):
        return self._column("source_indices", "<i4")

    @property
    def descriptors(self):
        floats = self.header.descriptor_type == options_pb2.DESCRIPTOR_TYPE_FLOAT32
        shape = (self.header.feature_count, self.header.descriptor_length)
        return self._column("descriptors", "<f4" if floats else np.uint8).reshape(shape)

    def __eq__(self, other):
        """The same features, bit for bit."""
        return isinstance(other, Result) and self.chunks == other.chunks


@dataclass
class Failure:
    """An error of a call or of one image, with the reason's name less its prefix."""

    code: grpc.StatusCode
    reason: str | None
    message: str
    retry_delay_s: float | None

    @staticmethod
    def of_call(error):
        trailers = dict(error.trailing_metadata() or ())
        reason = trailers.get("fovea-reason", "").removeprefix("ERROR_REASON_") or None
        delay_ms = trailers.get("grpc-retry-pushback-ms")
        return Failure(error.code(), reason, error.details(), delay_ms and int(delay_ms) / 1000)

    @staticmethod
    def of_image(error):
        code = next(code for code in grpc.StatusCode if code.value[0] == error.code)
        reason = error_pb2.ErrorReason.Name(error.reason).removeprefix("ERROR_REASON_")
        delay = error.retry_delay.ToMilliseconds() / 1000 if error.HasField("retry_delay") else None
        return Failure(code, reason, error.message, delay)


def read_result(responses):
    first, *rest = responses
    assert first.WhichOneof("part") == "header"
    result = Result(first.header, [response.chunk for response in rest])
    assert result.complete
    return result


def extract(stub, message, timeout=PATIENCE_S, **call):
    return read_result(stub.Extract(message, timeout=timeout, **call))


def failure_of(responses):
    """The Failure of a call that must fail."""
    with pytest.raises(grpc.RpcError) as caught:
        list(responses)
    return Failure.of_call(caught.value)


def refusal(stub, message, timeout=PATIENCE_S, **call):
    return failure_of(stub.Extract(message, timeout=timeout, **call))


def capabilities(stub, **call):
    return stub.GetCapabilities(service_pb2.GetCapabilitiesRequest(), timeout=PATIENCE_S, **call)


def whole(name, message):
    return service_pb2.ExtractBatchRequest(id=name, request=message)


def chunk(name, data):
    return service_pb2.ExtractBatchRequest(id=name, chunk=data)


def upload(name, message, cuts=()):
    """The messages that send a request as an upload, with its data cut at these offsets."""
    data = message.image.data + message.mask.data
    start = service_pb2.Upload(
        request=message, image_bytes=len(message.image.data), mask_bytes=len(message.mask.data)
    )
    start.request.image.ClearField("data")
    if message.HasField("mask"):
        start.request.mask.ClearField("data")
    chunks = [chunk(name, data[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    return [service_pb2.ExtractBatchRequest(id=name, upload=start), *chunks]


def answers(responses):
    """Yields each image's id and its Result or Failure, and checks that none are interleaved."""
    for first in responses:
        if first.HasField("error"):
            yield first.id, Failure.of_image(first.error)
            continue
        assert first.WhichOneof("part") == "header"
        result = Result(first.header, [])
        while not result.complete:
            response = next(responses)
            assert (response.id, response.WhichOneof("part")) == (first.id, "chunk")
            result.chunks.append(response.chunk)
        yield first.id, result


def batch(stub, messages, **call):
    """Each image's Result or Failure by its id, of which none may be answered twice."""
    pairs = list(answers(stub.ExtractBatch(iter(messages), timeout=PATIENCE_S, **call)))
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


class OpenStream:
    """A call that stays open until the `with` block ends, and is read only when asked."""

    def __init__(self, method, read, messages, timeout=PATIENCE_S):
        self._messages = queue.SimpleQueue()
        self.call = method(iter(self._messages.get, None), timeout=timeout)
        self.answers = read(self.call)
        self.send(*messages)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.call.cancel()
        self.end()

    def send(self, *messages):
        for message in messages:
            self._messages.put(message)

    def end(self):
        self._messages.put(None)


class OpenBatch(OpenStream):
    def __init__(self, stub, *messages):
        super().__init__(stub.ExtractBatch, answers, messages)
