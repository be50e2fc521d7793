"""Fixtures that run the real server, and stubs generated from proto/ as a user would."""

import atexit
import shutil
import signal
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import pytest
from grpc_tools import protoc


def generate_stubs():
    protos = Path(__file__).parents[2] / "proto"
    folder = tempfile.mkdtemp(prefix="fovea-stubs-")
    atexit.register(shutil.rmtree, folder)
    # The Python client is the package around them, as it is once installed.
    client = protos.parent / "client/python/src/fovea"
    shutil.copytree(client, f"{folder}/fovea", ignore=shutil.ignore_patterns("v1"))
    includes = [f"-I{protos}", f"-I{files('grpc_tools') / '_proto'}"]
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    assert protoc.main(["protoc", *includes, *outputs, *map(str, protos.rglob("*.proto"))]) == 0
    sys.path.insert(0, folder)


generate_stubs()
pytest.register_assert_rewrite("api", "matching", "servers")

from servers import Faults, Server  # noqa: E402 - it imports the stubs.


@pytest.fixture(scope="session", autouse=True)
def usual_signals():
    """Under nohup or in a script's background, the programs would inherit these as ignored."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def server():
    """A server with the default limits, which tests share and must leave running."""
    with Server("--lazy") as shared:
        yield shared


@pytest.fixture
def faults(tmp_path_factory):
    """Device faults, for a server that is started with env=faults.env()."""
    return Faults(tmp_path_factory.mktemp("faults"))


@pytest.fixture
def start_server():
    """Starts servers for one test, from the arguments of Server. Kernels are built at first use."""
    started = []

    def start(*flags, **options):
        started.append(Server("--lazy", *flags, **options))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    """A folder of NAME.pem and NAME.key: CAs "a" and "b", and a server and a client from each."""
    folder = tmp_path_factory.mktemp("keys")

    def make(name, extra=""):
        command = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2
            -subj /CN={name} -keyout {name}.key -out {name}.pem {extra}"""
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)

    for ca in "ab":
        make(ca)
        for role in ("server", "client"):
            make(
                f"{ca}-{role}", f"-CA {ca}.pem -CAkey {ca}.key -addext subjectAltName=IP:127.0.0.1"
            )
    return folder
