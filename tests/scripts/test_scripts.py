"""scripts/run and scripts/bundle, on the release build."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import tifffile

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "samples/sample.jpg"


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900)


def test_run_keeps_the_callers_folder_and_exit_status(tmp_path):
    shutil.copy(SAMPLE, tmp_path / "a b.jpg")
    done = run(ROOT / "scripts/run", "extract", "a b.jpg", "--output", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert len(np.load(tmp_path / "out/a b.jpg.npz")["keypoints"]) > 3000
    assert run(ROOT / "scripts/run", "extract", "--no-such-flag").returncode == 2


def test_run_adds_no_output_when_up_to_date():
    run(ROOT / "scripts/run", "--version")
    done = run(ROOT / "scripts/run", "--version")
    assert (done.stdout, done.stderr) == (run(ROOT / "build/bin/fovea", "--version").stdout, "")


def test_bundle_works_after_a_move_with_its_own_libraries(tmp_path):
    made = run(ROOT / "scripts/bundle", "--no-build", "first", cwd=tmp_path)
    assert made.returncode == 0, made.stderr
    programs = (tmp_path / "first").rename(tmp_path / "second place") / "bin"

    libraries = re.findall(r"(\S+)\.so\S* => (.*)", run("ldd", *programs.iterdir()).stdout)
    from_host = {name for name, path in libraries if not path.startswith(str(tmp_path))}
    assert {"libc", "libstdc++"} <= from_host
    assert from_host <= {"libc", "libm", "libstdc++", "libgcc_s", "libz", "libzstd", "liblzma"}

    done = run(programs / "fovea", "extract", SAMPLE, "--output", tmp_path / "out", cwd="/")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out/sample.jpg.npz").exists()
    assert "| libde265 | LGPL-3.0-or-later |" in (programs / "../licences/README.md").read_text()

    jbig = tmp_path / "page.tif"
    tifffile.imwrite(jbig, np.eye(64, dtype=bool))
    with tifffile.TiffFile(jbig, mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(tifffile.COMPRESSION.JBIG)
    refused = run(programs / "fovea", "extract", jbig, "--output", tmp_path / "out")
    assert "leave JBIG compression out" in refused.stderr


def test_bundle_does_not_write_into_a_folder_of_other_things(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/mine").touch()
    refused = run(ROOT / "scripts/bundle", "--no-build", tmp_path)
    assert refused.returncode == 1
    assert "is not a bundle" in refused.stderr
    assert (tmp_path / "bin/mine").exists()


def test_environment_is_made_in_a_checkout_that_has_no_cache_folder(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "none.txt").touch()
    script = "source scripts/common.sh; use_python .cache/tools none.txt; command -v pip"
    done = run("bash", "-euc", script, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, f"{tmp_path}/.cache/tools/bin/pip\n"), done.stderr
