"""Bad input is INVALID_ARGUMENT with its cause, and in a batch it fails alone."""

import grpc
import numpy as np
import pytest
from api import (
    answers,
    batch,
    encode,
    extract,
    failure_of,
    refusal,
    request,
    supplied,
    texture,
    upload,
    whole,
)
from fovea.v1 import features_pb2, service_pb2
from servers import PATIENCE_S

PIXELS = texture()
JPEG = encode(PIXELS, ".jpg")
PNG = encode(PIXELS)
NAN = float("nan")


def raw(**changes):
    message = request(PIXELS)
    for name, value in changes.items():
        setattr(message.image.raw, name, value)
    return message


def from_a_newer_client():
    message = request(PNG, sift={})
    message.options.sift.MergeFromString(b"\xf8\x01\x01")
    return message


def keypoint_bytes(count, columns):
    points = features_pb2.SuppliedKeypoints(keypoints=bytes(count), columns=columns)
    return request(PNG, keypoints=points)


# A request, its reason, and words that name the cause.
CASES = {
    "empty": (request(b""), "INVALID_IMAGE", "empty"),
    "html": (request(b"<!DOCTYPE html><html>Not found</html>"), "UNSUPPORTED_FORMAT", "html"),
    "truncated jpeg": (request(JPEG[: len(JPEG) // 2]), "INVALID_IMAGE", "truncated"),
    "truncated png": (request(PNG[: len(PNG) // 2]), "INVALID_IMAGE", "truncated"),
    "out of range": (request(PNG, sift={"layers": 0}), "INVALID_OPTION", "sift.layers"),
    "nan": (request(PNG, sift={"sigma": NAN}), "INVALID_OPTION", "sift.sigma is nan"),
    "surf range": (request(PNG, surf={"octaves": 99}), "INVALID_OPTION", "surf.octaves"),
    "freak pairs": (request(PNG, freak={"pairs": [1, 2]}), "INVALID_OPTION", "freak.pairs"),
    "detector": (request(PNG, freak={"fast": {"levels": 0}}), "INVALID_OPTION", "fast.levels"),
    "enum": (request(PNG, sift={"orientation_method": 9}), "INVALID_OPTION", "orientation_method"),
    "preset": (request(PNG, preset="fastest"), "INVALID_OPTION", "fastest"),
    "long preset": (request(PNG, preset="\u00e9\n" * 50000), "INVALID_OPTION", "preset"),
    "unknown option": (from_a_newer_client(), "INVALID_OPTION", "field 31 of siftoptions"),
    "mask size": (request(PNG, mask=texture(20, 10)), "INVALID_MASK", "20x10"),
    "mask format": (request(PNG, mask=b"not an image"), "INVALID_MASK", "mask"),
    "mask truncated": (request(PNG, mask=PNG[:-900]), "INVALID_MASK", "truncated"),
    "small stride": (raw(stride_bytes=199), "INVALID_IMAGE", "stride"),
    "large stride": (raw(stride_bytes=201), "INVALID_IMAGE", "30000"),
    "wrapping stride": (raw(stride_bytes=2**63), "INVALID_IMAGE", "stride"),
    "too few pixels": (raw(height=151), "INVALID_IMAGE", "30000"),
    "no width": (raw(width=0), "INVALID_IMAGE", "0x150"),
    "no pixel format": (raw(format=0), "INVALID_IMAGE", "format"),
    "columns": (keypoint_bytes(8, 2), "INVALID_KEYPOINTS", "columns"),
    "partial row": (keypoint_bytes(13, 3), "INVALID_KEYPOINTS", "13 bytes"),
    "nan keypoint": (
        request(PNG, keypoints=supplied([[1, 1, 2], [NAN, 1, 2]])),
        "INVALID_KEYPOINTS",
        "keypoint 1",
    ),
    "too few octaves": (
        request(PNG, keypoints=supplied(np.ones((3, 3)), octaves=[0])),
        "INVALID_KEYPOINTS",
        "octaves",
    ),
}


def check(failure, reason, words):
    assert (failure.code, failure.reason) == (grpc.StatusCode.INVALID_ARGUMENT, reason)
    assert words in failure.message.lower()
    assert failure.retry_delay_s is None


@pytest.mark.parametrize("name", CASES)
def test_single_call_names_the_cause(server, name):
    message, *expected = CASES[name]
    check(refusal(server.stub, message), *expected)


@pytest.mark.parametrize("send", [lambda *both: [whole(*both)], upload], ids=["whole", "upload"])
def test_only_the_bad_images_of_a_batch_fail(server, send):
    good = request(PNG, max_features=5)
    messages = []
    for name, (message, *_) in CASES.items():
        messages += [*send(name, message), *send(f"after {name}", good)]
    results = batch(server.stub, messages)

    alone = extract(server.stub, good)
    for name, (_, *expected) in CASES.items():
        check(results[name], *expected)
        assert results[f"after {name}"] == alone


def test_request_without_an_image_is_refused(server):
    check(refusal(server.stub, service_pb2.ExtractRequest()), "INVALID_REQUEST", "no image")


@pytest.mark.parametrize(("sent", "words"), [([], "no request"), ([b"\xff\xff"], "not a valid")])
def test_call_without_a_readable_request_is_refused(server, sent, words):
    call = server.channel.stream_stream("/fovea.v1.FeatureService/Extract")
    check(failure_of(call(iter(sent), timeout=PATIENCE_S)), "INVALID_REQUEST", words)


def test_garbage_ends_a_batch_only_after_the_earlier_images_are_answered(server):
    call = server.channel.stream_stream(
        "/fovea.v1.FeatureService/ExtractBatch",
        response_deserializer=service_pb2.ExtractBatchResponse.FromString,
    )
    sent = [whole("good", request(PNG)).SerializeToString(), b"\xff\xff"]
    stream = answers(call(iter(sent), timeout=PATIENCE_S))
    assert next(stream) == ("good", extract(server.stub, request(PNG)))
    check(failure_of(stream), "INVALID_REQUEST", "not a valid")


def test_compressed_request_is_not_inflated(server):
    failure = refusal(server.stub, request(bytes(1 << 20)), compression=grpc.Compression.Gzip)
    assert failure.code == grpc.StatusCode.UNIMPLEMENTED
