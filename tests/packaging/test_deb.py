"""The Debian packages, installed on a minimal Debian 12 that has never seen the checkout."""

import shutil

import pytest
from systems import BUILD, CONSUMER, Container, assert_same_features, attempt, run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def system(buildah, tmp_path_factory):
    """A container with the package `fovea`, and only what that depends on."""
    system = Container(buildah, "base", tmp_path_factory.mktemp("data"))
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", system.folder)
    system.run("apt-get", "update", "-qq")
    install_deb(system, "fovea")
    return system


def install_deb(system, name, *others):
    (deb,) = system.folder.glob(f"{name}_*.deb")
    system.install(f"./{deb.name}", *others)


def test_installed_program_extracts_features(system, expected):
    system.run("fovea", "extract", "sample.jpg", "--output", "out")
    assert_same_features(system.folder / "out/sample.jpg.npz", expected)


def test_package_lists_the_code_that_is_compiled_into_it(system):
    licences = system.root / "usr/share/doc/fovea/licences"
    assert "HDF5" in (licences / "README.md").read_text()
    assert "HDF Group" in (licences / "hdf5.txt").read_text()


def test_systemd_accepts_the_unit(system):
    verify = ["systemd-analyze", "verify", f"--root={system.root}", "--recursive-errors=no"]
    done = attempt(*verify, "fovea-server.service")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_outside_project_builds_on_the_development_package(system, expected):
    install_deb(system, "libfovea-dev", "cmake", "g++", "make")
    shutil.copytree(CONSUMER, system.folder / "consumer")
    system.run("cmake", "-S", "consumer", "-B", "build")
    system.run("cmake", "--build", "build")

    system.run("build/with_client", "sample.jpg", "client.npz")
    assert_same_features(system.folder / "client.npz", expected)
    assert int(system.run("build/with_engine", "sample.jpg")) == len(expected["keypoints"])
