"""Flags, FOVEA_* variables and the config file."""

import os
import re
from pathlib import Path

import pytest
from api import capabilities
from servers import run_server, wait_until


def test_flag_beats_variable_beats_file(start_server, tmp_path):
    (tmp_path / "f").write_text("max-calls = 1\nmax-connections = 1\nmax-pixels = 1\n")
    variables = {"FOVEA_CONFIG": tmp_path / "f", "FOVEA_MAX_CALLS": 2, "FOVEA_MAX_CONNECTIONS": 2}
    limits = capabilities(start_server("--max-calls", 3, env=variables).stub).limits
    assert (limits.max_calls, limits.max_connections, limits.max_pixels) == (3, 2, 1)


def test_misspelt_variable_is_named_in_a_warning(start_server):
    variables = {"FOVEA_MAX_PIXLES": "secret", "FOVEA_MAX_CALLS": 2, "FOVEA_SERVER": "a:1"}
    server = start_server(env=variables | {"FOVEA_CONFIG": ""})
    wait_until(lambda: server.logged("ready"))
    warnings = server.logged("ignoring a variable that names no setting; --help lists them")
    assert [(w["level"], w["variable"]) for w in warnings] == [("warning", "FOVEA_MAX_PIXLES")]
    assert "secret" not in server.log()


NEAR_MISSES = {
    "FOVEA_TOKEN_FILE": """FOVEA_TOKENS_FILE FOVEA_TOKEN FOVEA_TOKENFILE FOVEA_TOKN_FILE FOVEA_TOKNE
        fovea_token_file FOVEA-TOKEN-FILE FOEVA_TOKEN_FILE FOVEA_SERVER_TOKEN_FILE FOVEA_API_KEY
        FOVEA_TOKEN_FILE_NAME FOVEA_AUTH_FILE""",
    "FOVEA_TLS_CERT": "FOVEA_TLS_CERTIFICATE FOVEA_TSL_CERT FOVEA_SSL_CRT FOVEA_TLS FOVEA_TLS_PORT",
    "FOVEA_TLS_KEY": "FOVEA_TLS_KEY_FILE FOVEA_PRIVATE_KEY Fovea_Tls_Key",
    "FOVEA_TLS_CLIENT_CA": "FOVEA_TLS_CA FOVEA_CLIENT_CA_FILE FOVEA_CA_CERT FOVEA_TLS_CLIENT_CERT",
    "FOVEA_CONFIG": "FOVEA_CONFIG_FILE FOVEA_CONF FOVEA_CONFGI",
}


@pytest.mark.parametrize("right", NEAR_MISSES)
def test_near_miss_of_an_access_variable_stops_the_start(right):
    for name in NEAR_MISSES[right].split():
        ended = run_server("--listen", "127.0.0.1:0", "--log-level", "error", **{name: "s3cret"})
        assert ended.returncode == 2, name
        assert f"{name} names no setting" in ended.stderr
        assert f"in {right} (" in ended.stderr
        assert "s3cret" not in ended.stderr


def test_variables_of_service_links_and_other_programs_are_passed_over(start_server):
    variables = {"GITHUB_TOKEN": "x", "NOVA_CONFIG": "x", "FOVEA_LB_TLS_CERT": "x"}
    for alias in ("fovea", "fovea_tls", "fovea_token"):
        suffixes = {"SERVICE_HOST": "127.0.0.1", "SERVICE_PORT": 1, "SERVICE_PORT_HTTPS": 1}
        suffixes |= {"PORT": "tcp://127.0.0.1:1", "PORT_1_TCP": "tcp://127.0.0.1:1"}
        suffixes |= {"PORT_1_TCP_ADDR": "127.0.0.1", "NAME": f"/web/{alias}"}
        suffixes |= {"ENV_FOVEA_TOKEN_FILE": "/tokens"}
        variables |= {f"{alias.upper()}_{suffix}": value for suffix, value in suffixes.items()}
    server = start_server(env=variables)
    wait_until(lambda: server.logged("ready"))
    assert "names no setting" not in server.log()


def test_near_miss_is_only_a_warning_where_it_leaves_nothing_open(start_server, tmp_path):
    (tmp_path / "t").write_text("token")
    guarded = start_server("--token-file", tmp_path / "t", env={"FOVEA_TOKEN": "token"})
    usual = os.umask(0o077)  # As the clients start a server of their own.
    try:
        private = start_server("--listen", f"unix:{tmp_path}/s", env={"FOVEA_API_KEY": "token"})
    finally:
        os.umask(usual)
    wait_until(lambda: all("names no setting" in each.log() for each in (guarded, private)))


def test_config_file_is_read_as_editors_save_it(start_server, tmp_path):
    lines = ["MAX_PIXELS=2.5M # a comment", "", "  # another", 'host-memory\t= "1 GiB" # more']
    (tmp_path / "f").write_text("\r\n".join([*lines, "lazy = true"]), encoding="utf-8-sig")
    limits = capabilities(start_server("--config", tmp_path / "f").stub).limits
    assert (limits.max_pixels, limits.host_memory_bytes) == (2_500_000, 1 << 30)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"\nmax-pixles = 5", 'f:2: there is no setting "max-pixles"'),
        (b"max-pixels: 5", "f:1: write a setting as name = value"),
        (b"max-pixels = 1,5M", "f:1: --max-pixels"),
        (b"token-file =", "f:1: no value"),
        (b"lazy = perhaps", "f:1: "),
        ("lanes = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_config_line_is_named(tmp_path, text, words):
    (tmp_path / "f").write_bytes(text)
    ended = run_server("--config", tmp_path / "f", "--listen", "127.0.0.1:0")
    assert (ended.returncode, words in ended.stderr) == (2, True), ended.stderr


@pytest.mark.parametrize(
    ("flags", "variables", "words"),
    [
        (["--frobnicate"], {}, "--frobnicate"),
        (["--max-calls", "0"], {}, "is not from 1 to"),
        (["--max-calls", "1.5"], {}, "whole number"),
        (["--stall-timeout", "nan"], {}, "--stall-timeout"),
        (["--log-level", "loud"], {}, "debug|info|warning|error"),
        (["--config", "/nonexistent"], {}, "cannot read /nonexistent"),
        (["--tls-client-ca", "ca.pem"], {}, "--tls-cert"),
        (["--ready-fd", "99"], {}, "not open"),
        (["--listen", "50051"], {}, "HOST:PORT"),
        (["--metrics-listen", "localhost:99999"], {}, "HOST:PORT"),
        (["--token-file", ""], {}, "--token-file"),
        ([], {"FOVEA_TOKEN_FILE": ""}, "FOVEA_TOKEN_FILE: no value"),
        ([], {"FOVEA_HOST_MEMORY": "lots"}, "FOVEA_HOST_MEMORY"),
    ],
)
def test_wrong_usage_exits_2_and_names_the_cause(flags, variables, words):
    ended = run_server("--listen", "127.0.0.1:0", *flags, **variables)
    assert (ended.returncode, words in ended.stderr) == (2, True), ended.stderr


def test_manual_names_every_flag():
    manual = (Path(__file__).parents[3] / "docs/operations.md").read_text()
    flags = set(re.findall(r"--[a-z-]+", run_server("--help").stdout))
    assert set(re.findall(r"`(--[a-z-]+)", manual)) == flags
