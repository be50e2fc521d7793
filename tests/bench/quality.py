"""Counts correct matches on Oxford-style sequences, for fovea's options beside OpenCV's SIFT.

Each subfolder is a sequence: views img1, img2, ... in any format, and for each later view N a text
file H1toNp with the homography from the first view. The first view is matched with each of the
others, by mutual nearest neighbours that pass a ratio test of 0.8. A match is correct within 3 px.
A homography is recovered if RANSAC's, from the matches alone, puts the points that both views show
within 3 px of the truth on average.
"""

import argparse
import operator
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

FOVEA = Path(__file__).resolve().parents[2] / "build/bin/fovea"
RATIO = 0.8
TOLERANCE_PX = 3.0

Floats = NDArray[np.floating]


@dataclass
class Features:
    points: Floats
    descriptors: cv2.typing.MatLike
    size: tuple[int, int]  # Width and height.
    norm: int = cv2.NORM_L2


@dataclass
class Sequence:
    name: str
    first: Path
    others: dict[Path, Floats]  # Each with its homography from the first.


@dataclass
class Score:
    correct: int = 0
    matches: int = 0
    recovered: int = 0
    pairs: int = 0

    def __add__(self, other: "Score") -> "Score":
        return Score(*map(operator.add, astuple(self), astuple(other)))

    def __str__(self) -> str:
        precision = self.correct / max(self.matches, 1)
        return f"{self.correct:8} {precision:10.1%} {f'{self.recovered}/{self.pairs}':>13}"


def read_sequence(folder: Path) -> Sequence:
    def view(number: str) -> Path:
        files = sorted(folder.glob(f"img{number}.*"))
        if len(files) != 1:
            sys.exit(f"{folder} has {len(files)} files named img{number}.*, and needs exactly one")
        return files[0]

    def homography(file: Path) -> Floats:
        try:
            return np.loadtxt(file).reshape(3, 3)
        except ValueError:
            sys.exit(f"{file} must hold nine numbers")

    files = sorted(folder.glob("H1to*p"), key=lambda file: (len(file.name), file.name))
    others = {view(file.name[len("H1to") : -1]): homography(file) for file in files}
    return Sequence(folder.name, view("1"), others)


def with_opencv(views: list[Path], max_features: int) -> list[Features]:
    def extract(view: Path) -> Features:
        image = cv2.imread(str(view), cv2.IMREAD_GRAYSCALE)
        if image is None:
            sys.exit(f"OpenCV cannot read {view}")
        keypoints, descriptors = cv2.SIFT.create(max_features).detectAndCompute(image, None)
        points = np.array([keypoint.pt for keypoint in keypoints]).reshape(-1, 2)
        return Features(points, descriptors, (image.shape[1], image.shape[0]))

    return [extract(view) for view in views]


def with_fovea(views: list[Path], command: list[str]) -> list[Features]:
    def load(file: Path) -> Features:
        with np.load(file) as arrays:
            descriptors = arrays["descriptors"]
            binary = descriptors.dtype == np.uint8 and descriptors.shape[1] == 64
            return Features(
                arrays["keypoints"][:, :2],
                descriptors if binary else descriptors.astype(np.float32),
                tuple(arrays["image_size"]),
                cv2.NORM_HAMMING if binary else cv2.NORM_L2,
            )

    with tempfile.TemporaryDirectory() as output:
        run = subprocess.run(
            [*command, "--output", output, *views], capture_output=True, text=True, check=False
        )
        if run.returncode != 0:
            sys.exit(run.stderr.strip())
        return [load(Path(output, f"{view.name}.npz")) for view in views]


def matched_points(a: Features, b: Features) -> tuple[Floats, Floats]:
    rows: list[cv2.DMatch] = []
    if len(a.points) > 0 and len(b.points) > 1:
        matcher = cv2.BFMatcher(a.norm)
        nearest = matcher.knnMatch(a.descriptors, b.descriptors, k=2)
        rows = [one for one, two in nearest if one.distance < RATIO * two.distance]
    if rows:
        back = matcher.match(b.descriptors[[row.trainIdx for row in rows]], a.descriptors)
        rows = [
            row for row, reply in zip(rows, back, strict=True) if reply.trainIdx == row.queryIdx
        ]
    return a.points[[row.queryIdx for row in rows]], b.points[[row.trainIdx for row in rows]]


def project(points: Floats, homography: Floats) -> Floats:
    mapped: Floats = points @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def score_pair(a: Features, b: Features, truth: Floats) -> Score:
    sources, targets = matched_points(a, b)
    errors = np.linalg.norm(project(sources, truth) - targets, axis=1)
    score = Score(int(np.sum(errors <= TOLERANCE_PX)), len(errors), pairs=1)
    if len(sources) < 4:
        return score
    found, _ = cv2.findHomography(sources, targets, cv2.RANSAC, TOLERANCE_PX, maxIters=10_000)
    grid = (np.mgrid[:16, :16].reshape(2, -1).T + 0.5) / 16 * a.size
    expected = project(grid, truth)
    shared = np.all((expected >= 0) & (expected < b.size), axis=1)
    if found is not None and shared.any():
        misses = np.linalg.norm(project(grid, np.asarray(found, float)) - expected, axis=1)
        score.recovered = int(misses[shared].mean() <= TOLERANCE_PX)
    return score


def report(
    title: str,
    extract: Callable[[list[Path]], list[Features]],
    sequences: list[Sequence],
    each_pair: bool,
) -> None:
    print(f"\n{title}\n{'':16}  correct  precision  homographies")
    total = Score()
    for sequence in sequences:
        first, *others = extract([sequence.first, *sequence.others])
        subtotal = Score()
        for other, (view, truth) in zip(others, sequence.others.items(), strict=True):
            score = score_pair(first, other, truth)
            subtotal += score
            if each_pair:
                print(f"    {view.stem:12} {score}")
        print(f"  {sequence.name:14} {subtotal}", flush=True)
        total += subtotal
    print(f"  {'all':14} {total}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="of sequences, or one sequence")
    parser.add_argument(
        "--with",
        dest="variants",
        action="append",
        metavar="FLAGS",
        help="flags of fovea extract, as in --with='--root --dsp'; repeat to compare "
        "(default: none, and the accurate preset)",
    )
    parser.add_argument("--max-features", type=int, default=2000, help="default 2000; 0 keeps all")
    parser.add_argument("--each-pair", action="store_true", help="add a row for each view")
    parser.add_argument("--fovea", type=Path, default=FOVEA, help="the fovea program")
    options = parser.parse_args()

    folders = sorted({file.parent for file in options.folder.rglob("H1to*p")})
    if not folders:
        sys.exit(f"there is no homography file such as H1to2p in {options.folder}")
    sequences = [read_sequence(folder) for folder in folders]

    limit = options.max_features
    title = f"OpenCV {cv2.__version__} SIFT"
    report(title, partial(with_opencv, max_features=limit), sequences, options.each_pair)
    for flags in options.variants or ["", "--preset accurate"]:
        command = [str(options.fovea), "extract", "--max-features", str(limit), *shlex.split(flags)]
        extract = partial(with_fovea, command=command)
        report(f"fovea {flags}".strip(), extract, sequences, options.each_pair)


if __name__ == "__main__":
    main()
