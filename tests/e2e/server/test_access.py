"""TLS, mutual TLS and bearer tokens."""

import shutil
import threading
from functools import partial
from types import SimpleNamespace

import grpc
import pytest
from api import (
    OpenBatch,
    batch,
    capabilities,
    extract,
    failure_of,
    refusal,
    request,
    texture,
    upload,
    whole,
)
from matching import OpenMatch, held, pair, random_set
from servers import PATIENCE_S, run_server, wait_until
from standard_services import health

IMAGE = request(texture(48, 32))


def tls(folder, name="a-server"):
    return ["--tls-cert", folder / f"{name}.pem", "--tls-key", folder / f"{name}.key"]


def trusting(keys, ca, client=None):
    names = [f"{ca}.pem", *([f"{client}.key", f"{client}.pem"] if client else [])]
    return grpc.ssl_channel_credentials(*((keys / name).read_bytes() for name in names))


def bearer(token):
    return {"metadata": [("authorization", f"Bearer {token}")]}


def lets_in(stub, **call):
    try:
        capabilities(stub, **call)
    except grpc.RpcError:
        return False
    return True


def test_tls_serves_only_clients_that_speak_it(start_server, keys):
    server = start_server(*tls(keys))
    assert extract(server.connect(trusting(keys, "a")), IMAGE).header.feature_count > 0
    assert not lets_in(server.stub)
    assert not lets_in(server.connect(trusting(keys, "b")))


def test_mutual_tls_needs_a_certificate_from_the_named_ca(start_server, keys):
    server = start_server(*tls(keys), "--tls-client-ca", keys / "a.pem")
    assert lets_in(server.connect(trusting(keys, "a", "a-client")))
    assert not lets_in(server.connect(trusting(keys, "a", "b-client")))
    assert not lets_in(server.connect(trusting(keys, "a")))


def test_certificates_are_reloaded_and_a_half_replaced_pair_is_not(start_server, keys, tmp_path):
    for source, target in [("a-server.pem", "s.pem"), ("a-server.key", "s.key"), ("a.pem", "ca")]:
        shutil.copy(keys / source, tmp_path / target)
    server = start_server(*tls(tmp_path, "s"), "--tls-client-ca", tmp_path / "ca")
    old, new = trusting(keys, "a", "a-client"), trusting(keys, "b", "b-client")
    connected = server.connect(old)
    assert lets_in(connected)

    shutil.copy(keys / "b-server.pem", tmp_path / "s.pem")

    def noticed():
        assert lets_in(server.connect(old))
        return "is not the key of" in server.log()

    wait_until(noticed)
    shutil.copy(keys / "b-server.key", tmp_path / "s.key")
    shutil.copy(keys / "b.pem", tmp_path / "ca")
    wait_until(lambda: lets_in(server.connect(new)))
    assert not lets_in(server.connect(trusting(keys, "b", "a-client")))
    assert lets_in(connected)


@pytest.mark.parametrize(
    ("flag", "name", "words"),
    [
        ("--tls-key", "b-server.key", "is not the key of"),
        ("--tls-key", "a.pem", "private key"),
        ("--tls-cert", "a.key", "certificates"),
        ("--tls-client-ca", "a.key", "certificates"),
        ("--token-file", "missing", "cannot read"),
        ("--token-file", "a.key", "a.key:1"),
    ],
)
def test_unusable_credentials_stop_the_start_and_are_not_shown(keys, flag, name, words):
    ended = run_server("--lazy", "--listen", "127.0.0.1:0", *tls(keys), flag, keys / name)
    assert (ended.returncode, words in ended.stderr) == (1, True), ended.stderr
    assert "BEGIN" not in ended.stderr


def test_empty_token_file_stops_the_start(tmp_path):
    (tmp_path / "t").write_text("# none yet\n\n")
    ended = run_server("--lazy", "--listen", "127.0.0.1:0", "--token-file", tmp_path / "t")
    assert (ended.returncode, "no token" in ended.stderr) == (1, True)


def test_every_call_but_health_needs_a_token_and_none_is_logged(start_server, tmp_path):
    (tmp_path / "t").write_text("secret-one\r\n# a comment\r\n secret-two ", encoding="utf-8-sig")
    server = start_server("--token-file", tmp_path / "t", "--log-level", "debug")
    extract(server.stub, IMAGE, **bearer("secret-one"))
    assert batch(server.stub, [whole("a", IMAGE)], **bearer("secret-two"))["a"].complete

    wrong = [bearer(token) for token in ("", "secret-on", "secret-one1", "# a comment")]
    for call in [{}, {"metadata": [("authorization", "secret-one")]}, *wrong]:
        failure = refusal(server.stub, IMAGE, **call)
        assert (failure.code, failure.reason) == (
            grpc.StatusCode.UNAUTHENTICATED,
            "UNAUTHENTICATED",
        )
        assert not lets_in(server.stub, **call)
    with pytest.raises(grpc.RpcError, match="needs a token"):
        batch(server.stub, [whole("a", IMAGE)])
    assert health(server.channel) == "SERVING"
    wait_until(lambda: len(server.logged("call ended")) == 15)
    assert "secret-" not in server.log() + server.http("/metrics")[1]


def test_tokens_are_reloaded_and_a_lost_file_opens_nothing(start_server, tmp_path):
    (tmp_path / "t").write_text("old\n")
    server = start_server("--token-file", tmp_path / "t")
    (tmp_path / "t").write_text("new\n")
    wait_until(lambda: lets_in(server.stub, **bearer("new")))
    assert not lets_in(server.stub, **bearer("old"))

    (tmp_path / "t").unlink()
    wait_until(lambda: lets_in(server.stub, **bearer("new")) and "not reloaded" in server.log())
    assert not lets_in(server.stub)


def with_token(stub, token):
    methods = ("ExtractBatch", "Match")
    return SimpleNamespace(**{m: partial(getattr(stub, m), **bearer(token)) for m in methods})


@pytest.mark.parametrize("left", ["other\n", "# nobody\n"], ids=["one of two", "the last"])
def test_open_calls_of_a_revoked_token_take_no_new_work(start_server, faults, tmp_path, left):
    (tmp_path / "t").write_text("revoked\n" + left)
    server = start_server("--token-file", tmp_path / "t", env=faults.env())
    stub = with_token(server.stub, "revoked")
    faults.set("hold.0")
    start, data = upload("half sent", IMAGE)
    revoked = threading.Event()

    def late_request():
        revoked.wait(PATIENCE_S)
        yield IMAGE.SerializeToString()

    method = server.channel.stream_stream("/fovea.v1.FeatureService/Extract")
    single = method(late_request(), timeout=PATIENCE_S, **bearer("revoked"))
    with (
        OpenBatch(stub, whole("taken", IMAGE)) as images,
        OpenBatch(stub, start) as uploading,
        OpenMatch(stub, held("x", random_set(5))) as pairs,
    ):
        faults.wait_until_held()
        server.wait_for("fovea_calls_open", 4)
        (tmp_path / "t").write_text(left)
        wait_until(lambda: not lets_in(server.stub, **bearer("revoked")))
        revoked.set()
        images.send(whole("new", IMAGE))
        uploading.send(data)
        pairs.send(pair("new", "x", "x"))
        faults.clear("hold.0")

        name, result = next(images.answers)
        assert (name, result.complete) == ("taken", True)
        assert next(uploading.answers)[1].reason == "UNAUTHENTICATED"
        for call in (single, images.answers, uploading.answers, pairs.answers):
            assert failure_of(call).reason == "UNAUTHENTICATED"
    assert server.metric("fovea_device_images_total") == 1
    assert not lets_in(server.stub)

    (tmp_path / "t").write_text("again\n")
    wait_until(lambda: lets_in(server.stub, **bearer("again")))


def test_silent_stream_ends_when_its_token_is_revoked_and_others_go_on(start_server, tmp_path):
    (tmp_path / "t").write_text("revoked\nkept\n")
    server = start_server("--token-file", tmp_path / "t", "--stall-timeout", "1s")
    with (
        OpenBatch(with_token(server.stub, "revoked")) as revoked,
        OpenBatch(with_token(server.stub, "kept")) as kept,
    ):
        server.wait_for("fovea_calls_open", 2)
        (tmp_path / "t").write_text("kept\n")
        assert "revoked" in failure_of(revoked.answers).message
        kept.send(whole("a", IMAGE))
        assert next(kept.answers)[1].complete


def test_warns_when_open_to_the_network_without_protection(start_server, keys):
    def warnings(*flags):
        server = start_server(*flags)
        wait_until(lambda: server.logged("ready"))
        server.process.terminate()
        assert server.wait() == 0
        return server.log().count("beyond loopback")

    assert warnings("--listen", "0.0.0.0:0") == 1
    assert warnings("--listen", "0.0.0.0:0", *tls(keys), "--tls-client-ca", keys / "a.pem") == 0
    assert warnings() == 0
