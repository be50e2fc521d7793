"""One batch over several real servers, some of which come and go."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from cli import Gate, files_in, finish, fovea, photo, running
from fleet import Fleet, free_ports
from servers import wait_until

CHEAP = ["--no-upsample", "--octaves", 2]


def photos(count):
    return [photo(f"in/{n:03}.png", seed=n, size=(64, 48)) for n in range(count)]


def served(server):
    return server.metric("fovea_images_total")


def hosts(*addresses):
    """Gives the name fovea.test these addresses, and returns the variables that make it so."""
    Path("hosts.new").write_text("".join(f"{address} fovea.test\n" for address in addresses))
    Path("hosts.new").replace("hosts")
    return {
        "LD_PRELOAD": "libnss_wrapper.so",
        "NSS_WRAPPER_HOSTS": Path("hosts").resolve(),
        "NSS_WRAPPER_DISABLE_DEEPBIND": 1,
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


@pytest.mark.parametrize("route", ["haproxy", pytest.param("direct", marks=pytest.mark.slow)])
def test_500_images_get_one_right_result_each_across_a_kill_and_a_restart(extract, route):
    images = photos(500)
    gates = [Gate(f"gate{n}.png") for n in range(3)]
    inputs = [
        *images[:150],
        gates[0],
        *images[150:160],
        gates[1],
        *images[160:300],
        gates[2],
        *images[300:],
    ]
    with Fleet(3) as fleet:
        killed, restarted, _ = fleet.servers
        direct = ",".join(server.address for server in fleet.servers)
        address = fleet.address if route == "haproxy" else direct
        with running("extract", *inputs, "-o", "run", "--server", address, *CHEAP) as process:
            with gates[0].reached():
                wait_until(lambda: len(files_in("run")) == 150)
                assert all(served(server) > 0 for server in fleet.servers)
                killed.process.send_signal(signal.SIGSTOP)  # So that it dies holding images.
            with gates[1].reached():
                killed.process.kill()
                killed.wait()
            with gates[2].reached():
                restarted.process.terminate()
                assert restarted.wait() == 0
                fleet.start(1)
            run = finish(process)

    assert f" of {len(inputs)} images " in run.stdout
    assert len(files_in("run")) == len(inputs)
    extract("in", *CHEAP)
    results = {name: Path("out", name).read_bytes() for name in files_in("out")}
    assert len(set(results.values())) > 450  # Or one image's result could pass for another's.
    assert all(Path("run", name).read_bytes() == result for name, result in results.items())


def test_server_that_cannot_be_reached_is_named_and_the_others_do_its_share(server):
    flags = ["-o", "out", "--server", f"unix:none,{server.address}", *CHEAP]
    assert "warning: cannot reach unix:none" in fovea("extract", *photos(20), *flags).stderr
    assert len(files_in("out")) == 20


def test_run_fails_when_no_server_can_be_reached():
    run = fovea("extract", *photos(1), "-o", "out", "--server", "unix:a,unix:b", status=1)
    assert run.stderr.startswith("fovea: cannot reach unix:")


def test_empty_address_in_a_list_is_wrong_usage():
    run = fovea("extract", *photos(1), "-o", "out", "--server", "unix:a,", status=2)
    assert "has an empty address" in run.stderr


def test_name_stands_for_each_of_its_servers_with_tls_too(start_server):
    certificate = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=fovea.test"]
    subprocess.run(["openssl", *certificate, "-keyout", "key", "-out", "cert"], check=True)
    (port,) = free_ports(1)
    addresses = ["127.0.0.2", "127.0.0.3"]
    tls = ["--tls-cert", "cert", "--tls-key", "key"]
    servers = [start_server("--listen", f"{address}:{port}", *tls) for address in addresses]
    flags = ["--server", f"fovea.test:{port}", "--tls-ca", "cert", *CHEAP]
    fovea("extract", *photos(80), "-o", "out", *flags, env=hosts(*addresses))
    before = [served(server) for server in servers]
    assert all(before)

    times = ["--rate", 40, "--duration", 0.2, "--warmup", 0]
    fovea("load", "in/000.png", *flags, *times, env=hosts(*addresses))
    for server, count in zip(servers, before, strict=True):
        server.wait_for("fovea_images_total", count + 1 + 4)


@pytest.mark.slow
def test_server_that_a_name_gains_joins_a_running_batch(start_server):
    (port,) = free_ports(1)
    addresses = ["127.0.0.2", "127.0.0.3", "127.0.0.4"]
    *old, _ = [start_server("--listen", f"{address}:{port}") for address in addresses]
    gate = Gate("gate.png")
    first, *rest = photos(10)
    arguments = ["extract", first, gate, *rest, "-o", "out", "--server", f"fovea.test:{port}"]
    with running(*arguments, env=hosts(*addresses[:2])) as process:
        with gate.reached():
            wait_until(lambda: files_in("out"))
            for server in old:
                server.process.kill()
                server.wait()
            hosts(*addresses[1:])
        finish(process)
    assert len(files_in("out")) == 11
