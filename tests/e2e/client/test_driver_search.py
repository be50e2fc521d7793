"""Drivers that are installed but not registered. PoCL's library stands in for them."""

import re
import subprocess
from pathlib import Path

import pytest
from cli import fovea, load, photo


@pytest.fixture
def pocl():
    name = Path("/etc/OpenCL/vendors/pocl.icd").read_text().strip()
    libraries = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True)
    folder = re.search(r"libpocl\S+ .* => (.*)/", libraries)[1]
    return Path(folder, name)


@pytest.fixture
def nothing_registered(tmp_path):
    (tmp_path / "vendors").mkdir()
    return {"OCL_ICD_VENDORS": tmp_path / "vendors"}


def cpus(env):
    return len(re.findall(r"^\d+ +cpu ", fovea("devices", env=env).stdout, re.M))


def test_finds_nvidias_library_without_its_icd_file(pocl, nothing_registered, tmp_path):
    link = ["cc", "-shared", "-o", "libnvidia-opencl.so.1", "-Wl,--no-as-needed", pocl]
    subprocess.run(link, check=True)
    env = nothing_registered | {"LD_LIBRARY_PATH": tmp_path}
    done = fovea("extract", photo("a.png"), "--output", "out", env=env)
    assert len(load("out/a.png.npz")["keypoints"]) > 0
    assert "NVIDIA's OpenCL driver is installed but shows no GPU" in done.stderr
    assert cpus({"LD_LIBRARY_PATH": tmp_path}) == cpus({})  # It is not listed twice.


def test_loads_the_fallback_driver_only_when_there_is_no_other(pocl, nothing_registered):
    assert cpus(nothing_registered | {"FOVEA_FALLBACK_DRIVER": pocl}) == 1
    missing = {"FOVEA_FALLBACK_DRIVER": "/no/such.so"}
    assert "such.so" not in fovea("devices", env=missing).stderr
    refused = fovea("devices", env=nothing_registered | missing, status=1)
    assert "/no/such.so: cannot open" in refused.stdout + refused.stderr
