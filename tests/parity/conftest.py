"""Runs the real command line, whose results the tests hold to a real OpenCV."""

import os
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage import data

BIN = Path(os.environ.get("FOVEA_TEST_BIN_DIR", Path(__file__).parents[2] / "build/bin"))


@pytest.fixture(scope="session")
def photos():
    """Photographs from scikit-image, cut to sizes that no tile or vector divides."""
    astronaut = cv2.cvtColor(data.astronaut(), cv2.COLOR_RGB2GRAY)
    return [
        data.camera(),
        astronaut[:333, :511],
        data.gravel()[:257, :129],
        np.hstack([data.grass(), data.brick(), data.gravel()])[:97, :1301],
    ]


@pytest.fixture(scope="session")
def extract():
    """extract(images, *flags) gives each image's arrays. A flag that is an array becomes a mask
    file, and one that is a dict of arrays a .npz file."""

    def as_argument(flag, folder):
        if isinstance(flag, np.ndarray):
            cv2.imwrite(path := f"{folder}/mask.png", flag)
            return path
        if isinstance(flag, dict):
            np.savez(path := f"{folder}/keypoints.npz", **flag)
            return path
        return str(flag)

    def run(images, *flags):
        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/{number}.png" for number in range(len(images))]
            for path, image in zip(paths, images, strict=True):
                cv2.imwrite(path, image)
            command = [BIN / "fovea", "extract", *paths, "--output", folder, "--preset", "opencv"]
            command += [as_argument(flag, folder) for flag in flags]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            assert "self-test" not in done.stderr  # Other kernels would be under test.
            return [dict(np.load(f"{path}.npz")) for path in paths]

    return run
