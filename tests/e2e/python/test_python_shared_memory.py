"""Pixels and results that pass between a client and its LocalServer through shared memory."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import fovea
import grpc
import numpy as np
import pytest
from api import encode, texture
from fovea import _shared_memory
from fovea._inputs import image_job
from fovea._options import extract_options
from fovea._peer import Peer
from fovea.v1 import service_pb2_grpc
from fovea.v1.service_pb2 import ExtractResponse
from servers import BIN, PATIENCE_S
from user import assert_same, fails

IMAGE = texture(160, 120)
SLOT = "fovea-shared-slot"


@pytest.fixture(scope="module")
def own_server():
    with fovea.LocalServer(program=BIN / "fovea-server", devices="cpu") as server:
        yield server


@pytest.fixture
def own(own_server):
    with fovea.Client(own_server, timeout=PATIENCE_S) as client:
        yield client


@pytest.fixture
def traffic(monkeypatch):
    """The bytes of each Extract call's request and responses on the socket."""
    calls, invoke = [], Peer.invoke

    def spy(peer, call, method, requests, *headers):
        messages = list(invoke(peer, call, method, requests, *headers))
        if method == "Extract":
            calls.append((len(requests), sum(map(len, messages))))
        return messages

    monkeypatch.setattr(Peer, "invoke", spy)
    return calls


@pytest.mark.parametrize("image", [IMAGE, np.dstack([IMAGE] * 3)[::-1], IMAGE / 255])
def test_neither_pixels_nor_results_cross_the_socket(own, client, traffic, image):
    features = own.extract(image)
    own.extract(IMAGE[::-1])  # It takes the same slot, which the first result must not depend on.
    assert_same(features, client.extract(image))
    assert traffic[0][0] < 50
    assert traffic[0][1] == 0 < traffic[2][1]


def test_files_masks_and_errors_still_take_the_socket(own, client, traffic):
    with fails("INVALID_MASK"):
        own.extract(IMAGE, mask=IMAGE[1:])
    for image, mask in [(encode(IMAGE), None), (IMAGE, IMAGE > 100)]:
        assert_same(own.extract(image, mask=mask), client.extract(image, mask=mask))
    assert [(sent > 1000, received) for sent, received in traffic[::2]] == [(True, 0)] * 2


def test_what_does_not_fit_in_a_slot_takes_the_socket(client, traffic, monkeypatch):
    monkeypatch.setattr(_shared_memory, "_SLOT_BYTES", 4096)
    with fovea.local(timeout=PATIENCE_S) as small:
        assert_same(small.extract(IMAGE), client.extract(IMAGE))
    (sent, received), (all_sent, all_received) = traffic
    assert sent == all_sent
    assert 0 < received < all_received  # The header fits.


def test_more_threads_than_slots_each_get_their_own_result(own, client):
    images = [texture(64, 48, seed) for seed in range(24)]
    with ThreadPoolExecutor(len(images)) as pool:
        results = list(pool.map(own.extract, images))
    for ours, theirs in zip(results, client.extract_many(images), strict=True):
        assert_same(ours, theirs.features)


def test_forked_child_gets_no_slot(own_server, monkeypatch):
    monkeypatch.setattr(os, "getpid", lambda: 1)
    with own_server._shared_memory.lend() as slot:
        assert slot is None


@pytest.fixture
def stub(own_server):
    with grpc.insecure_channel(own_server.address) as channel:
        yield service_pb2_grpc.FeatureServiceStub(channel)


JOB = image_job(fovea.Request(IMAGE), "rgb", extract_options({}))


def test_abandoned_call_leaves_the_next_ones_result_alone(faults, monkeypatch):
    for name, value in faults.env().items():
        monkeypatch.setenv(name, str(value))
    slow = image_job(fovea.Request(texture(400, 300)), "rgb", extract_options({}))
    with (
        fovea.LocalServer(program=BIN / "fovea-server", devices="cpu") as server,
        grpc.insecure_channel(server.address) as channel,
        server._shared_memory.lend() as slot,
    ):
        stub = service_pb2_grpc.FeatureServiceStub(channel)
        faults.set("hold.0")
        abandoned = stub.Extract(slow.rest, metadata=[slot.begin(slow)[1]])
        faults.wait_until_held()
        following = stub.Extract(JOB.rest, metadata=[slot.begin(JOB)[1]])
        faults.clear("hold.0")
        assert list(following) == []
        assert len(list(abandoned)) == 2  # On the socket.
        assert ExtractResponse.FromString(bytes(next(slot.responses()))).header.width == 160


@pytest.mark.parametrize(
    "header",
    [
        *["x", "{index} {key}", "{index} {key} 0 0", "4 {key} 0", "-1 {key} 0", "{index} {key} -1"],
        *["{index} {key} 33554369", "{index} {key}0 0", "{index} 1 0", "{other} {key} 0"],
    ],
)
def test_caller_gets_only_the_slot_whose_key_it_has(own_server, stub, header):
    with own_server._shared_memory.lend() as slot:
        index, key, _ = slot.begin(JOB)[1][1].split()
        other = int(index) ^ 1  # Any slot may be the one that is lent.
        header = header.format(index=index, other=other, key=key)
        with pytest.raises(grpc.RpcError, match="names no slot"):
            list(stub.Extract(JOB.rest, metadata=[(SLOT, header)]))


def test_zero_is_not_the_key_of_an_unused_slot(own_server, stub):
    with own_server._shared_memory.lend() as slot:
        index = slot.begin(JOB)[1][1].split()[0]
        slot._bytes[:8] = 0
        with pytest.raises(grpc.RpcError, match="names no slot"):
            list(stub.Extract(JOB.rest, metadata=[(SLOT, f"{index} 0 0")]))


def test_only_raw_pixels_are_shared_and_only_by_a_server_with_the_memory(own_server, stub, server):
    with own_server._shared_memory.lend() as slot:
        _, header = slot.begin(JOB)
        with pytest.raises(grpc.RpcError, match=r"set image\.raw"):
            list(stub.Extract(type(JOB.rest)(image={}), metadata=[header]))
    with pytest.raises(grpc.RpcError, match="has no --shared-memory-fd"):
        list(server.stub.Extract(JOB.rest, metadata=[header]))


def test_pixels_that_change_while_they_are_read_harm_no_later_call(own_server, own, client, stub):
    job = image_job(fovea.Request(IMAGE / 255), "rgb", extract_options({}))
    with own_server._shared_memory.lend() as slot:
        call = stub.Extract(job.rest, metadata=[slot.begin(job)[1]])
        with ThreadPoolExecutor(1) as pool:
            ended = pool.submit(list, call)
            while not ended.done():
                slot._bytes[64:][: len(job.image)] = np.frombuffer(os.urandom(len(job.image)), "u1")
    assert call.code() in (grpc.StatusCode.OK, grpc.StatusCode.INVALID_ARGUMENT)
    assert_same(own.extract(IMAGE), client.extract(IMAGE))


def test_shared_pixels_count_against_the_servers_memory():
    small = fovea.local(arguments=["--host-memory", "16MiB"], timeout=PATIENCE_S)
    with small, fails("LIMIT_EXCEEDED", "host memory"):
        small.extract(np.zeros((5000, 5000), np.uint8))


def test_server_refuses_memory_that_could_shrink():
    flags = ["--listen", "unix:server.sock", "--devices", "cpu", "--lazy", "--shared-memory-fd", 0]
    with os.fdopen(os.memfd_create("unsealed"), "r+b") as memory:
        memory.truncate(1 << 20)
        command = list(map(str, [BIN / "fovea-server", *flags]))
        done = subprocess.run(command, stdin=memory, capture_output=True, timeout=PATIENCE_S)
    assert (done.returncode, b"sealed against shrinking" in done.stderr) == (1, True)


def test_server_that_ignores_the_memory_is_sent_everything(client, traffic, tmp_path):
    program = tmp_path / "old-server"
    program.write_text('#!/bin/bash\nunset FOVEA_SHARED_MEMORY_FD\nexec fovea-server "$@"\n')
    program.chmod(0o755)
    with fovea.local(program=program, timeout=PATIENCE_S) as old:
        assert_same(old.extract(IMAGE), client.extract(IMAGE))
    assert traffic[0][0] > IMAGE.size
