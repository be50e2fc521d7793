import subprocess
import sys
import tempfile
from pathlib import Path

import fovea
import pytest
from servers import BIN, PATIENCE_S

pytest.register_assert_rewrite("user")

from user import user_environment  # noqa: E402

START_RAY = """
import sys, ray
context = ray.init(address="local", num_cpus=3, num_gpus=0, include_dashboard=False,
                   object_store_memory=200 << 20, _node_ip_address="127.0.0.1")
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""


@pytest.fixture(autouse=True)
def _as_a_user(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("PATH", "no_grpc_proxy", "FOVEA_DEVICES"):
        monkeypatch.setenv(name, user_environment()[name])


@pytest.fixture
def client(server):
    with fovea.Client(server.address, timeout=PATIENCE_S) as connected:
        yield connected


@pytest.fixture
def cli(server):
    """Runs `fovea extract` into the folder `out`."""

    def run(*arguments):
        command = [BIN / "fovea", "extract", *arguments, "-o", "out", "--server", server.address]
        subprocess.run(list(map(str, command)), check=True, timeout=PATIENCE_S)

    return run


@pytest.fixture(scope="module")
def ray_environment():
    """The variables of a program that is to use a real Ray, which keeps to loopback."""
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # Sockets need short paths.
        # Without this file Ray asks the clouds' metadata services where it is, statistics or not.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        env = user_environment(
            HOME=home,
            TMPDIR=home,
            RAY_USAGE_STATS_ENABLED=0,
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0,  # On any system, 0 binds to loopback only.
            RAY_DATA_DISABLE_PROGRESS_BARS=1,
            RAY_prestart_worker_first_driver=0,
            RAY_enable_worker_prestart=0,
            RAY_memory_monitor_refresh_ms=0,
            RAY_worker_niceness=0,  # Or a busy machine starves the workers.
        )
        env.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))  # The built kernels.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", START_RAY], env=env, **pipes) as head:
            address = head.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield env | {"RAY_ADDRESS": address}
