"""The Dockerfile, built on a minimal Debian 12 and run on the CPU."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from systems import (
    BUILD,
    PATIENCE_S,
    ROOT,
    Container,
    assert_same_features,
    attempt,
    run,
    warnings_option,
)

pytestmark = pytest.mark.slow

DRIVERS = "intel-opencl-icd mesa-opencl-icd"


@pytest.fixture(scope="module")
def config(buildah):
    """Builds the image `fovea`, and gives its configuration."""
    cache = Path(run("ccache", "--get-config", "cache_dir"))
    cache.mkdir(parents=True, exist_ok=True)
    arguments = {
        "BASE": "base",
        "CCACHE_DIR": "/ccache",
        "CMAKE_OPTIONS": warnings_option(),
        "DRIVER_PACKAGES": DRIVERS,
    }
    options = [f"--build-arg={name}={value}" for name, value in arguments.items()]
    options += ["--build-arg=LANG"]  # Without a value it is ours.
    options += ["--pull-never", "--format=docker", f"--volume={cache}:/ccache", "--tag=fovea"]
    buildah("build", *options, ROOT)
    return json.loads(buildah("inspect", "--type=image", "fovea"))["Docker"]["config"]


@pytest.fixture(scope="module")
def container(buildah, config, tmp_path_factory):
    """A container as `docker run --read-only` makes it, with /tmp and the image's volume."""
    container = Container(buildah, "fovea", tmp_path_factory.mktemp("data"))
    for path in ("/tmp", *config["Volumes"]):
        folder = tmp_path_factory.mktemp("volume")
        folder.chmod((container.root / path[1:]).stat().st_mode)
        container.prefix.append(f"--volume={folder}:{path}")
    container.run("true")  # Makes the mount points.
    # buildah has no --read-only, so each command gets a read-only view of the root. buildah itself
    # must write in /run, which the image's user cannot.
    script = """mount --bind "$0" "$0" && mount --bind "$0/run" "$0/run" &&
                mount -o remount,bind,ro "$0" && exec "$@" """
    container.prefix[:0] = ["unshare", "--mount", "sh", "-c", script, str(container.root)]
    return container


@contextmanager
def serving(container, config, log):
    """Runs the entry point on free loopback ports. Gives its gRPC and metrics addresses."""
    free = {"FOVEA_LISTEN": "127.0.0.1:0", "FOVEA_METRICS_LISTEN": "127.0.0.1:0"}
    pid_file = container.folder / "pid"
    shell = ["sh", "-c", 'echo $$ >pid && exec "$@" 3>address', "sh"]
    command = container.command(*shell, *config["Entrypoint"], "--ready-fd=3", **free)
    with log.open("w") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        address = container.folder / "address"
        end = time.monotonic() + PATIENCE_S
        while not (
            address.exists() and address.read_text() and "serving metrics" in log.read_text()
        ):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < end, log.read_text()
            time.sleep(0.2)
        metrics = re.search(r"serving metrics.*?([\d.]+:\d+)", log.read_text())[1]
        yield address.read_text().strip(), metrics
    finally:
        if process.poll() is None:
            os.kill(int(pid_file.read_text()), signal.SIGTERM)
        status = process.wait(PATIENCE_S)
    assert status == 0, log.read_text()


def test_listens_on_every_interface_by_default(config):
    assert {"FOVEA_LISTEN=0.0.0.0:50051", "FOVEA_METRICS_LISTEN=0.0.0.0:9090"} <= set(config["Env"])
    assert {port.removesuffix("/tcp") for port in config["ExposedPorts"]} == {"50051", "9090"}


def test_runs_unprivileged_and_can_write_only_its_volumes(container):
    assert container.run("sh", "-c", "echo $(id -u):$(id -g)") == "10001:10001"
    assert "Read-only file system" in attempt(*container.command("touch", "/var/tmp/x")).stderr


def test_registers_the_gpu_drivers(container, config):
    vendors = container.root / "etc/OpenCL/vendors"
    assert (vendors / "nvidia.icd").read_text() == "libnvidia-opencl.so.1\n"
    assert "NVIDIA_DRIVER_CAPABILITIES=compute,utility" in config["Env"]
    assert "LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in config["Env"]
    assert {"intel.icd", "mesa.icd", "pocl.icd"} <= {file.name for file in vendors.iterdir()}


def test_holds_nothing_of_the_build(container):
    for path in ("src", "usr/bin/cmake", "usr/include/grpcpp", "usr/include/fovea"):
        assert not (container.root / path).exists()


def test_server_gives_features_and_is_healthy_until_stopped(container, config, expected, tmp_path):
    kind, *check = config["Healthcheck"]["Test"]
    assert kind == "CMD"
    with serving(container, config, tmp_path / "log") as (address, metrics):
        anywhere = metrics.replace("127.0.0.1", "0.0.0.0")
        assert container.run(*check, FOVEA_METRICS_LISTEN=anywhere) == "200 OK"
        sample = container.folder / "sample.jpg"
        run(BUILD / "bin/fovea", "extract", sample, "--server", address, "--output", tmp_path)
    assert_same_features(tmp_path / "sample.jpg.npz", expected)
    stopped = attempt(*container.command(*check, FOVEA_METRICS_LISTEN=metrics))
    assert stopped.returncode == 1
    assert "Connection refused" in stopped.stderr
    assert "cannot cache" not in (tmp_path / "log").read_text()


def test_command_line_works_with_a_server_of_its_own(container, expected):
    container.run("fovea", "extract", "sample.jpg", "--output", "out")
    assert_same_features(container.folder / "out/sample.jpg.npz", expected)
