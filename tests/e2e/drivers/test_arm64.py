"""The programs that the arm64 stage of scripts/test has built, under emulation."""

import shlex
import subprocess
from pathlib import Path

import cv2
import fovea
import numpy as np
import pytest
from servers import BIN, environment
from skimage import data

pytestmark = pytest.mark.arm64

ROOT = Path(__file__).parents[3]
SYSTEM = ROOT / ".cache/arm64"
# PoCL looks for its files beside its library, and the emulator does not redirect every such call.
LIBRARIES = f"LD_LIBRARY_PATH={SYSTEM}/usr/lib/aarch64-linux-gnu"
EMULATED = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", SYSTEM, "-E", LIBRARIES]
ARM_BIN = ROOT / "build-arm64/bin"


def write_script(name, line):
    Path(name).write_text(f"#!/bin/sh\n{line}\n")
    Path(name).chmod(0o755)


def main_job(program, folder, *flags):
    for arguments in (["extract", "photos", "--output", folder], ["match-all", folder]):
        subprocess.run([*program, *arguments, *flags], check=True, env=environment())
    [pair] = fovea.load_matches(folder)
    return fovea.load(f"{folder}/a.jpg.npz"), pair.inliers.sum()


def test_goes_from_a_folder_to_the_same_verified_matches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    cv2.imwrite("photos/a.jpg", data.astronaut()[:240, :320])
    cv2.imwrite("photos/b.png", data.astronaut()[20:260, 30:350])
    # PoCL starts a linker, and an emulated program can start only this machine's programs.
    libgcc = subprocess.check_output(
        ["aarch64-linux-gnu-gcc", "-print-libgcc-file-name"], text=True
    )
    write_script(
        "ld",
        f'exec aarch64-linux-gnu-ld -L"{Path(libgcc).parent}" -L/usr/aarch64-linux-gnu/lib "$@"',
    )
    emulated = shlex.join(map(str, [*EMULATED, ARM_BIN / "fovea-server"]))
    write_script("server", f'COMPILER_PATH="{tmp_path}" exec {emulated} "$@"')

    with fovea.LocalServer(program="./server", arguments=["--device-timeout", "1h"]) as server:
        found, inliers = main_job([*EMULATED, ARM_BIN / "fovea"], "arm", "--server", server.address)
    right, right_inliers = main_job([BIN / "fovea"], "here")
    assert inliers == pytest.approx(right_inliers, rel=0.01)
    assert inliers > 200
    near = abs(found.keypoints[:, None, :4] - right.keypoints[:, :4]).max(axis=2) < 0.05
    ours, theirs = near.nonzero()
    assert len(ours) >= 0.99 * max(len(found), len(right))
    assert np.mean(abs(found.descriptors[ours].astype(int) - right.descriptors[theirs]) > 1) < 1e-3
