"""Starting, listening and stopping."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from api import (
    OpenBatch,
    capabilities,
    extract,
    failure_of,
    read_result,
    refusal,
    request,
    texture,
    upload,
    whole,
)
from fovea.v1 import service_pb2_grpc
from servers import PATIENCE_S, Server, run_server, wait_until
from standard_services import health

IMAGE = request(texture(48, 32))


def test_is_ready_only_once_its_self_test_has_passed(faults, tmp_path):
    faults.set("hold.0")
    address = f"unix:{tmp_path}/s"
    with ThreadPoolExecutor(1) as thread, grpc.insecure_channel(address) as channel:
        starting = thread.submit(Server, "--listen", address, env=faults.env())
        faults.wait_until_held()
        grpc.channel_ready_future(channel).result(PATIENCE_S)
        early = service_pb2_grpc.FeatureServiceStub(channel).Extract(IMAGE, timeout=PATIENCE_S)
        before = health(channel), starting.done()
        faults.clear("hold.0")
        with starting.result() as server:
            assert (before, health(channel)) == (("NOT_SERVING", False), "SERVING")
            assert read_result(early) == extract(server.stub, IMAGE)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP], ids=lambda stop: stop.name)
def test_signal_finishes_accepted_work_and_exits_0(start_server, faults, stop):
    server = start_server(env=faults.env())
    faults.set("hold.0")
    single = server.stub.Extract(IMAGE, timeout=PATIENCE_S)
    faults.wait_until_held()
    with OpenBatch(server.stub, whole("a", IMAGE), whole("b", IMAGE)) as stream:
        server.wait_for("fovea_queue_depth", 2, stage="compute")
        server.process.send_signal(stop)
        wait_until(lambda: refusal(server.stub, request(b"")).reason == "UNAVAILABLE")
        assert health(server.channel) == "NOT_SERVING"
        assert (server.http("/readyz")[0], server.http("/livez")[0]) == (503, 200)

        stream.send(whole("too late", IMAGE))
        faults.clear("hold.0")
        result = read_result(single)
        assert dict([next(stream.answers), next(stream.answers)]) == {"a": result, "b": result}
        assert failure_of(stream.answers).code == grpc.StatusCode.UNAVAILABLE
    assert server.wait() == 0


def test_sighup_is_ignored_under_nohup(start_server):
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        server = start_server()
    finally:
        signal.signal(signal.SIGHUP, usual)
    server.process.send_signal(signal.SIGHUP)
    extract(server.stub, IMAGE)
    assert health(server.channel) == "SERVING"


def test_sigterm_ends_an_idle_stream_but_lets_an_upload_finish(start_server):
    server = start_server("--grace-period", "1h")
    start, data = upload("a", IMAGE)
    with OpenBatch(server.stub) as idle, OpenBatch(server.stub, start) as uploading:
        server.wait_for("fovea_calls_open", 2)
        wait_until(lambda: server.metric("fovea_host_reserved_bytes") > 0)
        server.process.terminate()
        assert failure_of(idle.answers).reason == "UNAVAILABLE"
        uploading.send(data)
        assert next(uploading.answers)[1].complete
        assert server.wait() == 0


def test_sigterm_amid_traffic_wastes_no_image(start_server):
    server = start_server("--network-threads", 3)
    right = extract(server.stub, IMAGE)

    def call_until_refused(stub):
        count = 0
        while True:
            try:
                assert extract(stub, IMAGE) == right
            except grpc.RpcError as error:
                return count, error.code()
            count += 1

    with ThreadPoolExecutor(12) as threads:
        callers = [threads.submit(call_until_refused, server.connect()) for _ in range(12)]
        wait_until(lambda: server.metric("fovea_images_total") > 50)
        server.process.terminate()
    counts, codes = zip(*(caller.result() for caller in callers), strict=True)
    assert server.wait() == 0
    assert set(codes) == {grpc.StatusCode.UNAVAILABLE}
    assert len(server.logged("call ended", images=1)) == sum(counts) + 1


def test_grace_period_bounds_the_drain(start_server, faults):
    server = start_server("--grace-period", "200ms", env=faults.env())
    faults.set("hold.0")
    stuck = server.stub.Extract(IMAGE, timeout=PATIENCE_S)
    faults.wait_until_held()
    server.process.terminate()
    assert server.wait() == 0
    assert failure_of(stuck).code == grpc.StatusCode.UNAVAILABLE


def test_drain_delay_keeps_serving_while_not_ready_until_a_second_signal(start_server):
    server = start_server("--drain-delay", "1h")
    server.process.terminate()
    wait_until(lambda: health(server.channel) == "NOT_SERVING")
    extract(server.stub, IMAGE)
    server.process.send_signal(signal.SIGINT)
    assert server.wait() == 0


def test_exits_with_its_parent_even_mid_kernel_and_removes_its_socket(
    start_server, faults, tmp_path
):
    server = start_server("--listen", f"unix:{tmp_path}/s", env=faults.env())
    faults.set("hold.0")
    running = server.stub.Extract(IMAGE, timeout=PATIENCE_S)
    faults.wait_until_held()
    server.drop_lifeline()
    assert server.wait() == 0
    assert not (tmp_path / "s").exists()
    assert failure_of(running).code == grpc.StatusCode.UNAVAILABLE


@pytest.mark.parametrize("listen", ["127.0.0.1:0", "localhost:0", "unix:{}/s"])
def test_second_server_cannot_take_the_address(start_server, tmp_path, listen):
    first = start_server("--listen", listen.format(tmp_path))
    second = run_server("--lazy", "--listen", first.address)
    assert (second.returncode, "already in use" in second.stderr) == (1, True)
    capabilities(first.stub)


def test_second_server_cannot_take_the_metrics_port(server):
    taken = wait_until(lambda: server.logged("serving metrics"))[0]["address"]
    second = run_server("--lazy", "--listen", "127.0.0.1:0", "--metrics-listen", taken)
    assert (second.returncode, "--metrics-listen" in second.stderr) == (1, True)


def test_replaces_a_dead_servers_socket_but_no_other_file(start_server, tmp_path):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(tmp_path / "s"))
    capabilities(start_server("--listen", f"unix:{tmp_path}/s").stub)

    (tmp_path / "notes").write_text("keep")
    assert run_server("--lazy", "--listen", f"unix:{tmp_path}/notes").returncode == 1
    assert (tmp_path / "notes").read_text() == "keep"


def test_refuses_to_start_without_the_device_that_was_asked_for(tmp_path):
    ended = run_server("--listen", "127.0.0.1:0", "--devices", "gpu", OCL_ICD_VENDORS=tmp_path)
    assert (ended.returncode, "OpenCL" in ended.stderr) == (1, True)


def test_pocl_without_a_writable_cache_is_explained(tmp_path):
    (tmp_path / "file").touch()
    flags = ["--listen", "127.0.0.1:0", "--devices", "cpu"]
    ended = run_server(*flags, POCL_CACHE_DIR=tmp_path / "file/cache")
    assert (ended.returncode, "POCL_CACHE_DIR" in ended.stderr) == (1, True), ended.stderr
