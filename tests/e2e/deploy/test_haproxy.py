"""deploy/haproxy/haproxy.cfg, in the real HAProxy before real servers."""

import grpc
import numpy as np
import pytest
from api import OpenBatch, batch, extract, failure_of, refusal, request, texture, upload, whole
from fleet import Fleet
from fovea.v1 import service_pb2_grpc
from servers import Server

pytestmark = pytest.mark.deploy

IMAGE = request(texture(96, 64))


@pytest.fixture
def fleet():
    with Fleet(3) as running:
        yield running


@pytest.fixture
def stub(fleet):
    with grpc.insecure_channel(fleet.address, Server.CHANNEL_OPTIONS) as channel:
        yield service_pb2_grpc.FeatureServiceStub(channel)


def test_calls_of_one_connection_reach_every_server(fleet, stub):
    expected = extract(fleet.servers[0].stub, IMAGE)
    for _ in range(12):
        assert extract(stub, IMAGE) == expected
    assert all(server.metric("fovea_images_total") >= 2 for server in fleet.servers)


def test_errors_keep_their_reasons_and_uploads_pass(stub):
    assert refusal(stub, request(b"")).reason == "INVALID_IMAGE"
    large = request(np.zeros((2000, 3000), np.uint8), max_size=100)
    answers = batch(stub, [whole("bad", request(b"")), *upload("large", large, [1, 3_000_000])])
    assert answers["bad"].reason == "INVALID_IMAGE"
    assert answers["large"].header.feature_count == 0


def test_reason_survives_the_reset_of_a_stream_that_is_still_sending(fleet, stub):
    with OpenBatch(stub, whole("a", IMAGE)) as open_batch:
        next(open_batch.answers)
        for server in fleet.servers:
            server.process.terminate()
        assert failure_of(open_batch.answers).reason == "UNAVAILABLE"
    assert [server.wait() for server in fleet.servers] == [0, 0, 0]


def test_call_goes_to_another_server_when_one_has_just_died(fleet, stub):
    fleet.servers[0].process.kill()
    fleet.servers[0].wait()
    for _ in range(6):
        extract(stub, IMAGE)


def test_stopping_server_gets_no_new_calls_and_keeps_its_open_batch():
    with (
        Fleet(2, "--drain-delay", "1h") as fleet,
        grpc.insecure_channel(fleet.address, Server.CHANNEL_OPTIONS) as channel,
    ):
        stub = service_pb2_grpc.FeatureServiceStub(channel)
        with OpenBatch(stub, whole("before", IMAGE)) as open_batch:
            _, expected = next(open_batch.answers)
            other, holder = sorted(fleet.servers, key=lambda s: s.metric("fovea_calls_open"))
            holder.process.terminate()
            fleet.wait_for_servers(1)
            open_batch.send(whole("after", IMAGE))
            assert next(open_batch.answers) == ("after", expected)
        for _ in range(4):
            extract(stub, IMAGE)
        other.wait_for("fovea_images_total", 4)
        for server in fleet.servers:
            server.process.kill()
            server.wait()
