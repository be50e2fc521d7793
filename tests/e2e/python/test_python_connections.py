"""TLS and tokens, and servers that are full, die, or come in numbers."""

import asyncio
import gc
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import fovea
import grpc
import pytest
from api import texture
from fleet import Fleet, free_ports
from fovea.v1 import service_pb2, service_pb2_grpc
from servers import PATIENCE_S, wait_until
from user import CHEAP, assert_same, fails

IMAGES = [texture(64, 48, seed) for seed in range(60)]
QUICK = fovea.Retry(max_retries=2, first_delay=0.01)
PATIENT = fovea.Retry(max_retries=1000, max_delay=0.1, wait_for_server=True)


def served(server):
    return server.metric("fovea_images_total")


def assert_all_right(results, client, images=IMAGES):
    for ours, theirs in zip(results, client.extract_many(images, **CHEAP), strict=True):
        assert_same(ours.features, theirs.features)


def version(address, **settings):
    with fovea.Client(address, timeout=PATIENCE_S, **settings) as client:
        return client.capabilities().version


def test_mutual_tls_and_a_token_admit_only_the_right_client(start_server, keys, monkeypatch):
    Path("token").write_text("s3cret\n")
    flags = ["--tls-cert", keys / "a-server.pem", "--tls-key", keys / "a-server.key"]
    address = start_server(
        *flags, "--tls-client-ca", keys / "a.pem", "--token-file", "token"
    ).address

    def tls(ca="a", me="a", **more):
        identity = {"cert_file": keys / f"{me}-client.pem", "key_file": keys / f"{me}-client.key"}
        return fovea.Tls(ca_file=ca and keys / f"{ca}.pem", **identity, **more)

    with fovea.Client(address, tls=tls(), token_file="token") as client:
        assert_same(client.extract(IMAGES[0]), next(client.extract_many(IMAGES[:1])).features)
    with fovea.Client(address, tls=tls(), token="wrong") as client, fails("UNAUTHENTICATED"):
        next(client.extract_many(IMAGES))
    with fails("UNAUTHENTICATED"):
        version(address, tls=tls())
    refusals = [(False, "cannot reach"), (tls(ca="b"), "untrusted"), (tls(ca=None), "untrusted")]
    refusals += [(tls(me="b"), "cannot reach"), (tls(server_name="other.test"), "cannot reach")]
    for wrong, words in refusals:
        with fails("UNAVAILABLE", words):
            version(address, tls=wrong, token="s3cret")
    monkeypatch.setenv("SSL_CERT_FILE", str(keys / "a.pem"))  # The system's authorities.
    monkeypatch.delenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", raising=False)
    assert version(address, tls=tls(ca=None), token="s3cret")


def test_bad_credentials_are_named_and_never_repeated(keys):
    pem, key = keys / "a-client.pem", keys / "b-client.key"
    for settings, words in [
        ({"tls": fovea.Tls(ca_file="none.pem")}, "cannot read none.pem"),
        ({"tls": fovea.Tls(ca_file=key)}, "holds no certificate"),
        ({"tls": fovea.Tls(cert_file=pem)}, "both a certificate and its key"),
        ({"tls": fovea.Tls(cert_file=pem, key_file=key)}, "its own key"),
        ({"token": "s3cret word"}, "one token"),
    ]:
        with fails("UNAUTHENTICATED", words) as caught:
            fovea.Client("unix:none", **settings)
        assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("address", ["", "localhost", "http://127.0.0.1:1", "unix:a,", []])
def test_malformed_address_is_refused(address):
    with fails("INVALID_OPTION", "HOST:PORT"):
        fovea.Client(address)


def test_wrong_address_fails_at_once_unless_told_to_wait(start_server, tmp_path):
    address = f"unix:{tmp_path}/s"
    with fovea.Client([address, "unix:none"]) as client:
        with fails("UNAVAILABLE", "^cannot reach unix:.*No such file"):
            client.extract(IMAGES[0])
        with fails("UNAVAILABLE", "^cannot reach unix:.*No such file"):
            next(client.extract_many(IMAGES))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(version, address, retry=PATIENT)
        start_server("--listen", address)
        assert waiting.result() == fovea.__version__


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_each_image_gets_one_result_across_a_restart(client, start_server, ending):
    first = start_server()
    with fovea.Client(first.address, retry=PATIENT, timeout=PATIENCE_S) as survivor:
        stream = survivor.extract_many(IMAGES, max_in_flight=8, **CHEAP)
        results = [next(stream)]
        first.process.send_signal(ending)
        first.wait()
        start_server("--listen", first.address)
        assert_all_right([*results, *stream], client)


def test_server_that_stays_away_ends_the_calls_after_the_retries(start_server):
    server = start_server()
    with fovea.Client(server.address, retry=QUICK) as client:
        client.capabilities()
        server.process.kill()
        server.wait()
        with fails("UNAVAILABLE", "lost the connection.*after 3 attempts"):
            client.extract(IMAGES[0])
        with fails("UNAVAILABLE", "lost the connection.*after 3 attempts"):
            list(client.extract_many(IMAGES))


def test_timeout_ends_a_call_to_a_frozen_server(start_server):
    server = start_server()
    server.process.send_signal(signal.SIGSTOP)
    try:
        with fails("DEADLINE_EXCEEDED", "timed out waiting"):
            fovea.Client(server.address, timeout=0.2).extract(IMAGES[0])
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_servers_share_the_work_and_take_over_from_one_that_dies(client, start_server, caplog):
    servers = [start_server(), start_server()]
    addresses = [server.address for server in servers]
    with fovea.Client([*addresses, "unix:none"], timeout=PATIENCE_S) as many:
        for _ in range(6):
            many.extract(IMAGES[0], **CHEAP)
        assert all(map(served, servers))

        def images():
            yield from IMAGES[:20]
            servers[0].process.send_signal(signal.SIGSTOP)  # So that it dies holding images.
            yield from IMAGES[20:40]
            servers[0].process.kill()
            servers[0].wait()
            yield from IMAGES[40:]

        assert_all_right(many.extract_many(images(), **CHEAP), client)
        assert "cannot reach unix:none" in caplog.text
        assert all(len(many.extract(IMAGES[0], **CHEAP)) for _ in range(3))


def test_name_stands_for_each_of_its_servers_with_tls_too(start_server, keys, monkeypatch):
    (port,), hosts = free_ports(1), ["127.0.0.2", "127.0.0.3"]
    flags = ["--tls-cert", keys / "a-server.pem", "--tls-key", keys / "a-server.key"]
    servers = [start_server("--listen", f"{host}:{port}", *flags) for host in hosts]
    answers = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (host, 0)) for host in hosts]
    with monkeypatch.context() as patch:
        # The certificate is for this name, and for neither of its addresses.
        patch.setattr(socket, "getaddrinfo", lambda *_, **__: answers)
        with fovea.Client(f"127.0.0.1:{port}", tls=fovea.Tls(ca_file=keys / "a.pem")) as client:
            for _ in range(2):
                client.extract(IMAGES[0])
    for server in servers:
        server.wait_for("fovea_images_total", 1)


def test_server_that_a_name_gains_joins_a_running_batch(client, start_server, monkeypatch):
    (port,), hosts = free_ports(1), ["127.0.0.2", "127.0.0.3", "127.0.0.4"]
    *old, _ = [start_server("--listen", f"{host}:{port}") for host in hosts]
    answers = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (host, 0)) for host in hosts]
    current = answers[:2]
    with monkeypatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", lambda *_, **__: current)
        patch.setattr("fovea._connection._LOOKUP_INTERVAL_S", 0)
        with fovea.Client(f"fovea.test:{port}", retry=PATIENT, timeout=PATIENCE_S) as named:
            stream = named.extract_many(IMAGES, max_in_flight=4, **CHEAP)
            results = [next(stream)]
            for server in old:
                server.process.kill()
                server.wait()
            current = answers[1:]
            results += stream
    assert_all_right(results, client)


def test_streams_are_renewed_without_costing_a_retry(client, server, monkeypatch):
    monkeypatch.setattr("fovea._batch._STREAM_LIFE_S", 0)
    with fovea.Client(server.address, retry=fovea.Retry(max_retries=0)) as renewing:
        assert_all_right(renewing.extract_many(IMAGES, **CHEAP), client)


def test_batch_behind_haproxy_uses_every_server_and_outlives_two(client):
    with Fleet(3) as fleet, fovea.Client(fleet.address, timeout=PATIENCE_S) as balanced:
        halfway = threading.Event()

        def images():
            yield from IMAGES[:40]
            halfway.wait(PATIENCE_S)
            yield from IMAGES[40:]

        stream = balanced.extract_many(images(), **CHEAP)
        results = [next(stream) for _ in range(40)]
        assert sum(served(server) > 0 for server in fleet.servers) >= 2
        fleet.servers[0].process.kill()
        fleet.servers[1].process.terminate()
        halfway.set()
        assert_all_right([*results, *stream], client)
        assert [server.wait() for server in fleet.servers[:2]] == [-signal.SIGKILL, 0]


class Refuser(service_pb2_grpc.FeatureServiceServicer):
    """Refuses so many requests, as a server behind a proxy does, and passes the rest on."""

    def __init__(self, real, count, reason):
        self.real, self.left, self.reason = real, count, reason

    def GetCapabilities(self, request, _):
        return self.real.GetCapabilities(request)

    def Extract(self, request, context):
        self.left -= 1
        if self.left >= 0:
            context.set_trailing_metadata([("fovea-reason", f"ERROR_REASON_{self.reason}")])
            context.abort(grpc.StatusCode.CANCELLED, "reset")
        return self.real.Extract(request)

    def ExtractBatch(self, requests, _):
        for request in requests:
            if request.id == "1" and self.left > 0:
                self.left -= 1
                error = {"reason": f"ERROR_REASON_{self.reason}", "retry_delay": {"nanos": 1000}}
                yield service_pb2.ExtractBatchResponse(id="1", error=error)
            else:
                yield from self.real.ExtractBatch(iter([request]))


@contextmanager
def refused(real, count, reason):
    proxy = grpc.server(ThreadPoolExecutor(8))
    service_pb2_grpc.add_FeatureServiceServicer_to_server(Refuser(real.stub, count, reason), proxy)
    port = proxy.add_insecure_port("127.0.0.1:0")
    proxy.start()
    try:
        with fovea.Client(f"127.0.0.1:{port}", retry=QUICK, timeout=PATIENCE_S) as client:
            yield client
    finally:
        proxy.stop(None).wait()


def test_reason_in_the_trailer_counts_and_not_the_status(server):
    with refused(server, 1, "INVALID_IMAGE") as client, fails("INVALID_IMAGE"):
        client.extract(IMAGES[0])
    with refused(server, 2, "UNAVAILABLE") as client:
        assert len(client.extract(IMAGES[0])) > 0
    with refused(server, 3, "UNAVAILABLE") as client, fails("UNAVAILABLE", "3 attempts"):
        client.extract(IMAGES[0])


@pytest.mark.parametrize(("refusals", "failed"), [(2, []), (3, [1])])
def test_image_that_is_told_to_retry_does_so_and_fails_alone(server, refusals, failed):
    with refused(server, refusals, "OUT_OF_MEMORY") as client:
        results = list(client.extract_many(IMAGES[:4], **CHEAP))
    assert len(results) == 4
    assert [result.index for result in results if result.error] == failed


def test_cancelled_call_leaves_nothing_behind_in_grpc():
    def grpc_calls():
        gc.collect()
        return {each for each in gc.get_objects() if type(each).__name__ == "_CallState"}

    async def main(address):
        async with fovea.AsyncClient(address) as client:
            task = asyncio.create_task(client.extract(IMAGES[0]))
            await asyncio.to_thread(arrived.wait, PATIENCE_S)
            assert len(grpc_calls() - before) > 0
            task.cancel()
            del task  # Its traceback would keep the call.
            await asyncio.to_thread(wait_until, lambda: grpc_calls() <= before)

    class Silent(service_pb2_grpc.FeatureServiceServicer):
        def GetCapabilities(self, *_):
            return service_pb2.GetCapabilitiesResponse(limits={"max_message_bytes": 1 << 20})

        def Extract(self, _, context):
            ended = threading.Event()
            context.add_callback(ended.set)
            arrived.set()
            ended.wait(PATIENCE_S)
            return iter(())

    arrived, before = threading.Event(), grpc_calls()
    server = grpc.server(ThreadPoolExecutor(1))
    service_pb2_grpc.add_FeatureServiceServicer_to_server(Silent(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    asyncio.run(main(f"127.0.0.1:{port}"))
    server.stop(None).wait()
