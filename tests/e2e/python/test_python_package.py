"""The package as pip installs it."""

import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from api import encode, texture
from user import ROOT, run, user_environment

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]

USE = """
import asyncio, sys, fovea
import grpc
from fovea.v1 import service_pb2, service_pb2_grpc
assert service_pb2.__file__.startswith(sys.argv[1])
with fovea.LocalServer() as server, fovea.Client(server) as client:
    client.extract("a.png", algorithm="freak", pairs=range(512), selection="even").save("a.npz")
    [result] = client.extract_many(["a.png"])
    assert len(client.match(result.features, result.features)) > 0
    assert len(asyncio.run(fovea.AsyncClient(server).extract("a.png"))) == len(result.features)
    assert len(fovea.load("a.npz")) > 0
    with grpc.insecure_channel(server.address) as channel:
        bare = service_pb2_grpc.FeatureServiceStub(channel)
        assert bare.GetCapabilities(service_pb2.GetCapabilitiesRequest()).devices
    assert next(client.extract_many([b""])).error.reason is fovea.Reason.INVALID_IMAGE
assert not {"cv2", "PIL", "pyarrow", "ray"} & sys.modules.keys()
"""


@pytest.fixture
def checkout():
    """What git holds of the package, and so no stubs."""
    shutil.copytree(ROOT / "proto", "checkout/proto")
    without_stubs = shutil.ignore_patterns("v1")
    shutil.copytree(ROOT / "client/python", "checkout/client/python", ignore=without_stubs)
    shutil.copy(ROOT / ".gitignore", "checkout")
    return Path("checkout").resolve()


def run_tool(*command):
    return run(*command, env=user_environment() | {"PYTHONPATH": ""})


def assert_works(site, python=sys.executable):
    Path("a.png").write_bytes(encode(texture(120, 90)))
    site = Path(site).resolve()
    assert {"fovea/py.typed", "fovea/v1/service_pb2.pyi"} <= {
        str(path.relative_to(site)) for path in site.glob("fovea/**/*")
    }
    run(python, "-c", USE, site, env=user_environment() | {"PYTHONPATH": str(site)})


def install_offline(what):
    run_tool(*PIP, "install", "--no-deps", "--no-build-isolation", "--no-index", "-t", "site", what)


def test_installs_from_a_wheel_that_was_built_from_the_sdist(checkout):
    run_tool(
        sys.executable, "-m", "build", "--no-isolation", "-o", "dist", checkout / "client/python"
    )
    shutil.rmtree(checkout)
    assert len(list(Path("dist").glob("fovea_client-*.tar.gz"))) == 1
    install_offline(*Path("dist").glob("fovea_client-*-py3-none-any.whl"))
    assert_works("site")


def git_url(checkout):
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run_tool(*git, *command)
    return f"git+file://{checkout}#subdirectory=client/python"


def test_installs_from_a_git_url_with_the_stubs_of_that_commit(checkout):
    with (checkout / "proto/fovea/v1/image.proto").open("a") as proto:
        proto.write("message AddedLater {}\n")
    install_offline(git_url(checkout))
    assert "class AddedLater" in Path("site/fovea/v1/image_pb2.pyi").read_text()
    assert_works("site")


@pytest.mark.slow
def test_runs_on_the_oldest_libraries_that_it_allows(checkout):
    project = tomllib.loads((checkout / "client/python/pyproject.toml").read_text())["project"]
    oldest = [each.replace(">=", "==") for each in project["dependencies"]]
    run_tool(sys.executable, "-m", "venv", "old")
    python = Path("old/bin/python").absolute()
    run_tool(
        python, *PIP[1:], "install", "--only-binary", "grpcio,numpy", *oldest, git_url(checkout)
    )
    assert_works(next(Path("old").glob("lib/*/site-packages")), python)
