"""The stated limits: reported, configurable, and enforced with the cure named."""

import struct

import cv2
import grpc
import numpy as np
import pytest
from api import (
    OpenBatch,
    batch,
    capabilities,
    encode,
    extract,
    refusal,
    request,
    supplied,
    texture,
    upload,
    whole,
)
from servers import Server

SMALL = request(texture(48, 32))


@pytest.fixture(scope="module")
def strict():
    flags = """--max-message-size 64KiB --max-image-size 40KB --max-pixels 100k --host-memory 8MiB
        --max-weighted-pixels 120k --max-progressive-scans 3 --max-supplied-keypoints 10
        --max-images-in-flight 7 --max-calls 9 --max-connections 11 --max-queue-wait 1500ms
        --stall-timeout 2m --device-memory 12MiB"""
    with Server("--lazy", *flags.split()) as server:
        yield server


def test_defaults_are_reported(server):
    limits = capabilities(server.stub).limits
    assert (limits.max_message_bytes, limits.max_image_bytes) == (32 << 20, 256 << 20)
    assert (limits.max_pixels, limits.max_supplied_keypoints) == (250_000_000, 1_000_000)
    assert {field for field, _ in limits.ListFields()} == set(limits.DESCRIPTOR.fields)


def test_configured_limits_are_reported(strict):
    described = capabilities(strict.stub)
    assert described.devices[0].memory_budget_bytes == 12 << 20
    assert described.limits == type(described.limits)(
        max_message_bytes=64 << 10,
        max_image_bytes=40_000,
        max_pixels=100_000,
        max_supplied_keypoints=10,
        max_images_in_flight=7,
        max_progressive_scans=3,
        max_weighted_pixels=120_000,
        max_upload_bytes=2 << 20,
        host_memory_bytes=8 << 20,
        max_connections=11,
        max_calls=9,
        max_queue_wait={"seconds": 1, "nanos": 500_000_000},
        stall_timeout={"seconds": 120},
        max_held_sets=65536,
        max_held_set_bytes=1 << 20,
        max_comparisons=12_000_000,
    )


def blank(width, height):
    return encode(np.zeros((height, width), np.uint8))


OVER = {
    "message": (request(np.zeros((256, 257), np.uint8)), "chunks"),
    "file": (request(blank(8, 8).ljust(40_001)), "--max-image-size"),
    "mask file": (request(blank(8, 8), mask=blank(8, 8).ljust(40_001)), "--max-image-size"),
    "pixels": (request(blank(1001, 100), max_size=10), "1001x100"),
    "scans": (request(encode(texture(), ".jpg", [cv2.IMWRITE_JPEG_PROGRESSIVE, 1])), "scans"),
    "keypoints": (request(blank(8, 8), keypoints=supplied(np.ones((11, 3)))), "11 keypoints"),
    "work": (request(blank(200, 150), sift={"layers": 16, "sigma": 8}), "--max-weighted-pixels"),
    "device memory": (request(blank(400, 250)), "--device-memory"),
}


@pytest.mark.parametrize("name", OVER)
def test_request_over_a_limit_fails_alone_and_for_good(strict, name):
    message, words = OVER[name]
    failure = refusal(strict.stub, message)
    assert (failure.code, failure.reason) == (grpc.StatusCode.INVALID_ARGUMENT, "LIMIT_EXCEEDED")
    assert words in failure.message
    results = batch(strict.stub, [whole("over", message), whole("small", SMALL)])
    assert (results["over"].reason, results["small"].complete) == ("LIMIT_EXCEEDED", True)


def test_requests_at_the_limits_succeed(strict):
    extract(strict.stub, request(blank(8, 8).ljust(40_000), keypoints=supplied(np.ones((10, 3)))))
    extract(strict.stub, request(blank(1000, 100), max_size=100))


@pytest.mark.parametrize(
    ("message", "size", "words"),
    [(request(b""), 40_001, "--max-image-size"), (SMALL, 2**64 - 1, "--host-memory")],
    ids=["file", "raw"],
)
def test_upload_is_refused_by_its_announcement(strict, message, size, words):
    start = upload("large", message)[0]
    start.upload.image_bytes = size
    with OpenBatch(strict.stub, start) as stream:
        assert words in next(stream.answers)[1].message


def test_oversized_chunks_fail_their_upload_once(strict):
    messages = upload("large", request(np.zeros((300, 500), np.uint8)), [70_000, 140_000])
    assert "smaller chunks" in batch(strict.stub, messages)["large"].message


def test_image_larger_than_the_host_budget_is_refused(start_server):
    server = start_server("--host-memory", "1MiB")
    assert "--host-memory" in refusal(server.stub, request(blank(1000, 1000))).message


def test_header_that_claims_65000_squared_is_refused_before_any_allocation(start_server):
    jpeg = bytearray(encode(texture(), ".jpg"))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 65000, 65000)
    server = start_server()
    before = server.peak_resident_bytes()
    failure = refusal(server.stub, request(bytes(jpeg)))
    assert (failure.reason, "65000x65000" in failure.message) == ("LIMIT_EXCEEDED", True)
    assert server.peak_resident_bytes() - before < 32 << 20


def test_stream_is_not_read_beyond_its_images_in_flight(start_server, faults):
    server = start_server("--max-images-in-flight", 3, env=faults.env())
    faults.set("hold.0")
    with OpenBatch(server.stub, *(whole(str(i), SMALL) for i in range(10))) as stream:
        server.wait_for("fovea_queue_depth", 2, stage="compute")
        faults.wait_until_held()
        server.wait_for("fovea_queue_depth", 2)
        capabilities(server.stub)
        assert server.metric("fovea_queue_depth") == 2
        faults.clear("hold.0")
        stream.end()
        assert sum(result.complete for _, result in stream.answers) == 10
