"""ExtractBatch, and uploads in chunks."""

import numpy as np
import pytest
from api import OpenBatch, batch, chunk, encode, extract, request, texture, upload, whole
from fovea.v1 import service_pb2

GOOD = request(encode(texture(64, 48)))


def test_each_image_gets_its_own_result(server):
    requests = {f"caf\u00e9 {i}": request(texture(60 + i, 50, seed=i)) for i in range(100)}
    results = batch(server.stub, [whole(*pair) for pair in requests.items()])
    assert results == {name: extract(server.stub, each) for name, each in requests.items()}


def test_empty_batch_succeeds(server):
    assert batch(server.stub, []) == {}


def test_results_come_while_the_stream_is_open(server):
    with OpenBatch(server.stub) as stream:
        for name in ("same", "same", "other"):
            stream.send(whole(name, GOOD))
            assert next(stream.answers) == (name, extract(server.stub, GOOD))
        stream.end()
        assert list(stream.answers) == []


def test_image_larger_than_a_message_goes_in_chunks(server):
    padded = request(np.pad(texture(), ((0, 0), (0, 240_000))))
    padded.image.raw.width, padded.image.raw.stride_bytes = 200, 240_200
    assert len(padded.image.data) > 32 << 20
    cuts = range(1 << 20, len(padded.image.data), 1 << 20)
    results = batch(server.stub, upload("large", padded, cuts))
    assert results["large"] == extract(server.stub, request(texture()))


START, FIRST, REST = upload("bad", GOOD, [100])
WITH_DATA = service_pb2.ExtractBatchRequest(id="bad", upload={"request": GOOD, "image_bytes": 100})


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ([FIRST, REST], "no upload"),
        ([START, FIRST], "another image began when the upload had 100 of"),
        ([START, FIRST, chunk("bad", REST.chunk + b"x"), REST], "overran"),
        ([WITH_DATA, FIRST], "must be empty"),
        ([service_pb2.ExtractBatchRequest(id="bad")], "no request, upload or chunk"),
    ],
)
def test_chunks_out_of_sequence_fail_their_image_once(server, messages, words):
    results = batch(server.stub, [*messages, *upload("good", GOOD, [7])])
    assert results["bad"].reason == "INVALID_REQUEST"
    assert words in results["bad"].message
    assert results["good"] == extract(server.stub, GOOD)


def test_upload_cut_short_by_the_end_of_the_stream_fails(server):
    assert "the stream ended" in batch(server.stub, [START, FIRST])["bad"].message


def test_rest_of_an_interrupted_upload_does_not_harm_the_next(server):
    start, first, rest = upload("good", GOOD, [100])
    results = batch(server.stub, [START, FIRST, start, first, REST, rest])
    assert results["bad"].reason == "INVALID_REQUEST"
    assert results["good"] == extract(server.stub, GOOD)


def test_overlong_id_is_refused_under_its_start(server):
    results = batch(server.stub, upload("x" + "\u00e9" * 3000, GOOD, [100]))
    assert "4096" in results["x" + "\u00e9" * 2047].message
