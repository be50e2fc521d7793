"""TLS, mutual TLS and bearer tokens, from the client's side."""

import shutil
from pathlib import Path

import pytest
from cli import files_in, fovea, photo

TLS = ["--tls-cert", "a-server.pem", "--tls-key", "a-server.key"]
SECRET = "correct-horse"


@pytest.fixture(autouse=True)
def _keys_at_hand(keys, tmp_path):
    shutil.copytree(keys, tmp_path, dirs_exist_ok=True)


def extract_from(server, flags, **options):
    arguments = ["extract", photo("a.png"), "-o", "out", "--server", server.address]
    return fovea(*arguments, *flags.split(), **options)


def complaint(server, flags):
    (line,) = extract_from(server, flags, status=1).stderr.splitlines()
    assert files_in("out") == []
    return line


def test_tls_trusts_only_the_named_authority_and_name(start_server):
    server = start_server(*TLS)
    assert "may want TLS" in complaint(server, "")
    assert "untrusted authority" in complaint(server, "--tls")
    assert "untrusted authority" in complaint(server, "--tls-ca b.pem")
    assert "other is not in" in complaint(server, "--tls-ca a.pem --tls-server-name other")
    extract_from(server, "--tls-ca a.pem")
    assert files_in("out") == ["a.png.npz"]


def test_tls_never_falls_back_to_plain_text(server):
    assert "cannot reach" in complaint(server, "--tls-ca a.pem")


def test_mutual_tls_sends_the_clients_certificate(start_server):
    server = start_server(*TLS, "--tls-client-ca", "a.pem")
    identity = "--tls-ca a.pem --tls-cert {0}-client.pem --tls-key {0}-client.key"
    assert "cannot reach" in complaint(server, "--tls-ca a.pem")
    assert "cannot reach" in complaint(server, identity.format("b"))
    extract_from(server, identity.format("a"))
    assert files_in("out") == ["a.png.npz"]


def test_token_comes_from_a_file_as_any_editor_saves_it(start_server):
    Path("tokens").write_text(SECRET)
    server = start_server(*TLS, "--token-file", "tokens")
    Path("wrong").write_text(f"not-{SECRET}")
    assert "needs a token" in complaint(server, "--tls-ca a.pem")
    assert SECRET not in complaint(server, "--tls-ca a.pem --token-file wrong")

    Path("right").write_text(f"\ufeff{SECRET} \r\n")
    run = extract_from(server, "--tls-ca a.pem --token-file right")
    assert (run.stderr, files_in("out")) == ("", ["a.png.npz"])
    assert SECRET not in run.stdout + server.log()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--token-file missing", "cannot read missing: No such file"),
        ("--token-file two", "two must hold one token"),
        ("--tls-ca two", "two holds no certificate"),
        ("--tls-cert a-client.pem --tls-key two", "two holds no private key"),
        ("--tls-cert a-client.pem --tls-key b-client.key", "is not the key of a-client.pem"),
    ],
)
def test_unusable_secret_is_named_and_not_shown(server, flags, cause):
    Path("two").write_text(f"{SECRET}\nand another\n")
    line = complaint(server, flags)
    assert cause in line
    assert SECRET not in line
