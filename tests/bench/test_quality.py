"""Runs the quality benchmark on sequences made from a photograph."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage import data

BIN = Path(os.environ.get("FOVEA_TEST_BIN_DIR", Path(__file__).parents[2] / "build/bin"))
SIDE = 256


def turn(degrees, squeeze=1.0):
    """Squeezes the x axis and then turns, about the centre."""
    matrix = np.vstack([cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), degrees, 1), [0, 0, 1]])
    return matrix @ [[squeeze, 0, SIDE / 2 * (1 - squeeze)], [0, 1, 0], [0, 0, 1]]


def write_sequence(folder, homographies, claimed=None):
    folder.mkdir()
    photo = cv2.cvtColor(data.astronaut(), cv2.COLOR_RGB2GRAY)
    for number, homography in enumerate([np.eye(3), *homographies], start=1):
        doubled = np.diag([2, 2, 1]) @ homography @ np.diag([0.5, 0.5, 1])
        view = cv2.warpPerspective(photo, doubled, photo.shape)
        view = cv2.resize(view, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        cv2.imwrite(str(folder / f"img{number}.pgm"), view)
    for number, homography in enumerate(claimed or homographies, start=2):
        np.savetxt(folder / f"H1to{number}p", homography)


def benchmark(folder, *flags):
    command = [sys.executable, Path(__file__).with_name("quality.py"), "--fovea", BIN / "fovea"]
    return subprocess.run([*command, folder, *flags], capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """table[title][sequence] is (correct, precision, homographies)."""
    folder = tmp_path_factory.mktemp("sequences")
    write_sequence(folder / "turned", [turn(40), turn(160)])
    write_sequence(folder / "slanted", [turn(70, squeeze=0.42)])
    write_sequence(folder / "mislabelled", [turn(40)], claimed=[turn(-90)])
    variants = ["--preset opencv", "--affine", "--preset accurate", "--algorithm freak"]
    run = benchmark(folder, "--max-features", "300", *(f"--with={each}" for each in variants))
    assert run.returncode == 0, run.stderr
    sections = {}
    for section in run.stdout.strip().split("\n\n"):
        title, _, *rows = section.splitlines()
        sections["OpenCV" if title.startswith("OpenCV") else title.removeprefix("fovea ")] = {
            name: (int(correct), float(precision[:-1]), homographies)
            for name, correct, precision, homographies in map(str.split, rows)
        }
    return sections


def test_scores_matches_by_the_given_homography(table):
    assert len(table) == 5
    for rows in table.values():
        assert rows["turned"][0] > 100
        assert rows["turned"][1] > 85
        assert rows["turned"][2] == "2/2"
        assert rows["mislabelled"][0] < 3
        assert rows["mislabelled"][2] == "0/1"
        assert rows["all"][0] == sum(row[0] for name, row in rows.items() if name != "all")


def test_opencv_preset_scores_as_opencv_does(table):
    assert table["--preset opencv"]["all"][0] == pytest.approx(table["OpenCV"]["all"][0], rel=0.03)


def test_affine_shape_gains_on_a_slant_and_survives_rotation(table):
    assert table["--affine"]["slanted"][0] > 2 * table["OpenCV"]["slanted"][0] + 10
    assert table["--affine"]["turned"][0] > 0.85 * table["OpenCV"]["turned"][0]


def test_accurate_preset_finds_more_correct_matches_than_opencv(table):
    assert table["--preset accurate"]["all"][0] > 1.05 * table["OpenCV"]["all"][0]


def test_names_what_a_folder_lacks(tmp_path):
    assert "no homography file" in benchmark(tmp_path).stderr
    np.savetxt(tmp_path / "H1to2p", np.eye(3))
    run = benchmark(tmp_path)
    assert run.returncode == 1
    assert "0 files named img2.*" in run.stderr
