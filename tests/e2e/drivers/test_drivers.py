"""Other drivers and compilers, which the drivers stage of scripts/test has put in .cache."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from servers import BIN, Faults, Server, environment

pytestmark = pytest.mark.drivers

ROOT = Path(__file__).parents[3]
CACHE = ROOT / ".cache"
UNPACKED = CACHE / "debian-drivers"
LIBRARIES = UNPACKED / "usr/lib/x86_64-linux-gnu"
SAMPLE = ROOT / "samples/sample.jpg"
INTEL = {"OCL_ICD_VENDORS": CACHE / "intel/lib/libintelocl.so"}
POCL = {
    "OCL_ICD_VENDORS": CACHE / "pocl/lib/libpocl.so",
    "LD_PRELOAD": CACHE / "pocl/lib/libstdc++.so.6",
}
RUSTICL = {"OCL_ICD_VENDORS": LIBRARIES / "libRusticlOpenCL.so.1", "RUSTICL_ENABLE": "llvmpipe"}
each_driver = pytest.mark.parametrize("driver", [INTEL, POCL], ids=["intel", "pocl"])


def run(*command, env):
    done = subprocess.run(command, env=environment(**env), capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout + done.stderr


def extract(folder, env):
    """How many features it finds, and what it says."""
    said = run(BIN / "fovea", "extract", SAMPLE, "--output", folder, env=env)
    return len(np.load(folder / "sample.jpg.npz")["keypoints"]), said


@each_driver
@pytest.mark.parametrize("suite", ["reference", "engine", "match", "verify", "jpeg"])
def test_references_and_determinism_in_both_shapes(driver, suite):
    program = BIN.parent / f"tests/bin/{suite}_test"
    run(program, "--gtest_brief=1", "--gtest_filter=-*Thousands*", env=driver)


@each_driver
@pytest.mark.parametrize("shape", ["cpu", "gpu"])
def test_agreement_with_opencv(driver, shape, faults):
    faults.set(f"{shape}.any")
    env = driver | faults.env() | {"POCL_DEVICES": "cpu", "FOVEA_TEST_BIN_DIR": BIN}
    assert re.search(rf"^0 +{shape} ", run(BIN / "fovea", "devices", env=env), re.M)
    run(sys.executable, "-m", "pytest", "-q", ROOT / "tests/parity", env=env)


def test_refuses_rusticl_22_which_finds_almost_nothing(tmp_path):
    command = [BIN / "fovea", "extract", SAMPLE, "--output", tmp_path]
    done = subprocess.run(command, env=environment(**RUSTICL), capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search(r"driver: rusticl 22.* wrong results.* found \d features", done.stderr)
    assert not list(tmp_path.glob("*.npz"))


ROWS = "blur_rows(radius, memory.as.unrolled.half_blurred,"
LOOPED_ROWS = "blur_rows_looped(&memory, job, origin, pyramid)"
LOOPED_COLUMNS = "blur_columns_looped(sources, job, origin, &memory)"
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
MISCOMPILED_BY_POCL_7 = {
    "barriers in a switch": (
        *(f"BY_RADIUS(job, COLUMNS, {LOOPED_COLUMNS})", ""),
        *(ROWS, f"COLUMNS(radius); {BARRIER} {ROWS}"),
        *(LOOPED_ROWS, f"{LOOPED_COLUMNS}; {BARRIER} {LOOPED_ROWS}"),
    ),
    "a loop at the end": (f"{BARRIER}  // PoCL 7.1", "//"),
}


@pytest.mark.parametrize("form", MISCOMPILED_BY_POCL_7)
def test_catches_pocl_7_with_valid_source_that_it_gets_wrong(faults, tmp_path, form):
    faults.set("gpu.any")
    faults.set("miscompile.any", *MISCOMPILED_BY_POCL_7[form])
    env = POCL | faults.env() | {"POCL_DEVICES": "cpu", "XDG_CACHE_HOME": tmp_path}
    count, said = extract(tmp_path / "a", env)
    assert re.search(r"Language 7.* failed the self-test.* shaped for a CPU", said)
    assert count == pytest.approx(extract(tmp_path / "b", {})[0], rel=2e-3)


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def programs(request, tmp_path_factory):
    """Every portable program in one shape, and the options that it is built with."""
    folder = tmp_path_factory.mktemp("programs")
    faults = Faults(folder)
    faults.set("record.any")
    faults.set(f"{request.param}.any")
    caches = {"XDG_CACHE_HOME": folder, "POCL_CACHE_DIR": Path.home() / ".cache/pocl/kcache"}
    flags = ("--devices", "all", "--jpeg-decoder", "device")
    with Server(*flags, env=faults.env() | caches) as server:
        match = ("match", SAMPLE, SAMPLE, "--verify", "fundamental", "--max-features", "50")
        run(BIN / "fovea", *match, "--server", server.address, env={})
    texts = {path: path.read_text() for path in faults.programs()}
    used = set(re.findall(r'^#line 1 "(.*\.cl)"', "".join(texts.values()), re.M))
    other = "_gpu" if request.param == "cpu" else "_cpu"
    every = {f"{path.parent.name}/{path.name}" for path in ROOT.glob("kernels/*/*.cl")}
    assert {name for name in every - used if other not in name} == {
        "match/matrix.cl",
        "match/nvidia.cl",
    }
    return [(path, text.partition("\n")[0].split()[1:]) for path, text in texts.items()]


@pytest.mark.parametrize("gpu", ["gfx906", "gfx1030"])
def test_compiles_for_amd_without_a_warning(programs, gpu):
    clang = ["clang-19", "-target", "amdgcn-amd-amdhsa", f"-mcpu={gpu}", "-O2", "-c"]
    clang += ["--rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode"]
    clang += ["-mcode-object-version=4", "-Wno-pass-failed"]  # An unroll pragma is only a hint.
    for path, options in programs:
        assert run(*clang, *options, path, "-o", path.with_suffix(".o"), env={}) == ""


def test_compiles_for_intels_gpu_without_a_warning_in_our_source(programs):
    ocloc = [UNPACKED / "usr/bin/ocloc", "compile", "-device", "tgllp"]
    for path, options in programs:
        where = ["-file", path, "-out_dir", path.parent, "-options", " ".join(options)]
        said = run(*ocloc, *where, env={"LD_LIBRARY_PATH": LIBRARIES})
        assert "Build succeeded" in said
        assert not re.search(r"\.(cl|h):\d+.*warning", said)
