"""Devices that fail, by way of the OpenCL layer in tests/faults, and kernel caches that do."""

import grpc
import pytest
from api import batch, capabilities, extract, refusal, request, texture, whole
from fovea.v1 import capabilities_pb2
from servers import run_server, wait_until
from standard_services import health

IMAGE = request(texture(96, 64))


@pytest.fixture(scope="module")
def right(server):
    return extract(server.stub, IMAGE)


def test_batch_is_shared_by_two_devices(start_server, faults, right):
    server = start_server("--lanes", 2, env=faults.env(devices=2))
    results = batch(server.stub, [whole(str(i), IMAGE) for i in range(30)])
    assert list(results.values()) == [right] * 30
    assert all(server.metric("fovea_device_images_total", device=i) > 0 for i in (0, 1))


def test_faulted_image_moves_to_another_device_and_the_first_comes_back(
    start_server, faults, right
):
    server = start_server(env=faults.env(devices=2))
    faults.set("lose.any.once")
    assert extract(server.stub, IMAGE) == right
    wait_until(lambda: server.logged("device quarantined"))
    server.wait_for("fovea_device_state", 2, state="healthy")
    assert server.metric("fovea_device_faults_total") == 1


def test_server_carries_on_without_a_device_that_keeps_failing(start_server, faults, right):
    server = start_server(env=faults.env(devices=2))
    faults.set("lose.1")
    results = batch(server.stub, [whole(str(i), IMAGE) for i in range(20)])
    assert list(results.values()) == [right] * 20
    server.wait_for("fovea_device_state", 1, device=1, state="dead")
    assert capabilities(server.stub).devices[1].state == capabilities_pb2.DEVICE_STATE_DEAD
    assert health(server.channel) == "SERVING"


def test_lone_device_is_not_ready_while_in_quarantine(start_server, faults, right):
    server = start_server(env=faults.env())
    faults.set("lose.0")
    failure = refusal(server.stub, IMAGE)
    faults.set("hold.0")  # Its self-test waits.
    faults.clear("lose.0")
    assert (failure.code, failure.reason) == (grpc.StatusCode.UNAVAILABLE, "DEVICE_FAULT")
    assert failure.retry_delay_s > 0
    wait_until(lambda: health(server.channel) == "NOT_SERVING")
    assert (server.http("/readyz")[0], server.http("/livez")[0]) == (503, 200)

    faults.clear("hold.0")
    assert extract(server.stub, IMAGE) == right
    wait_until(lambda: health(server.channel) == "SERVING")


def test_exits_non_zero_when_the_last_device_is_lost(start_server, faults):
    server = start_server(env=faults.env())
    faults.set("lose.0")
    assert refusal(server.stub, IMAGE).reason == "DEVICE_FAULT"
    assert server.wait() == 1
    assert server.logged("no usable device is left; exiting")


def test_watchdog_answers_for_a_hung_kernel_and_exits_non_zero(start_server, faults):
    server = start_server("--device-timeout", "1s", env=faults.env())
    faults.set("hang.0")
    assert "stopped answering" in refusal(server.stub, IMAGE).message
    assert server.wait() == 1


@pytest.mark.parametrize("fault", ["exhaust", "allocate"])
def test_failed_allocation_costs_at_most_one_image(start_server, faults, right, fault):
    server = start_server(env=faults.env())
    faults.set(f"{fault}.0")
    failure = refusal(server.stub, IMAGE)
    assert (failure.code, failure.reason) == (grpc.StatusCode.RESOURCE_EXHAUSTED, "OUT_OF_MEMORY")
    faults.clear(f"{fault}.0")
    faults.set(f"{fault}.0.once")
    assert extract(server.stub, IMAGE) == right
    assert not server.logged("device quarantined")


def test_device_with_wrong_results_never_serves(faults):
    faults.set("skip.0")
    ended = run_server("--listen", "127.0.0.1:0", "--devices", "cpu", **faults.env())
    assert ended.returncode == 1
    assert "wrong results" in ended.stderr
    assert "ready" not in ended.stderr


def test_corrupt_kernel_cache_is_rebuilt(start_server, tmp_path, right):
    extract(start_server("--kernel-cache", tmp_path).stub, IMAGE)
    spoiled = {file: file.read_bytes()[:-100] + bytes(50) for file in tmp_path.iterdir()}
    assert spoiled
    for file, contents in spoiled.items():
        file.write_bytes(contents)
    assert extract(start_server("--kernel-cache", tmp_path).stub, IMAGE) == right
    assert all(file.read_bytes() != contents for file, contents in spoiled.items())


def test_unwritable_kernel_cache_is_only_a_warning(start_server, tmp_path, right):
    (tmp_path / "file").touch()
    server = start_server("--kernel-cache", tmp_path / "file" / "cache")
    assert extract(server.stub, IMAGE) == right
    wait_until(lambda: "cannot cache" in str(server.logged("engine", level="warning")))
