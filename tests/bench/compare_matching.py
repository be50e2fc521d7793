"""Times OpenCV's BFMatcher beside fovea-match-bench on two images' descriptors, in one run."""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import cv2
from compare_opencv import median_ms

BENCH = Path(__file__).resolve().parents[2] / "build/bin/fovea-match-bench"
ROW = re.compile(r"ratio 0.8 +(?P<ms>[\d.]+) ms +(?P<count>\d+) matches, checksum (?P<sum>\d+)")


def describe(path: Path, rows: int) -> dict[str, Any]:
    """Descriptors of each type. The floats are RootSIFT, and the bits are SIFT's, four a bin."""
    image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if image is None:
        raise SystemExit(f"cannot read {path}")
    sift = cv2.SIFT.create(rows, contrastThreshold=0).detectAndCompute(image, None)[1][:rows]
    levels: Any = sum((sift > level) << bit for bit, level in enumerate((4, 16, 40, 90)))
    return {
        "uint8": sift.astype("uint8"),
        "float32": (sift / sift.sum(axis=1, keepdims=True)) ** 0.5,
        "binary": (levels[:, ::2] << 4 | levels[:, 1::2]).astype("uint8"),
    }


def opencv_matches(kind: str, query: Any, train: Any) -> list[tuple[int, int]]:
    """The usual script: a ratio test of 0.8 and a mutual check."""
    if kind == "uint8":  # OpenCV is faster on floats.
        query, train = query.astype("float32"), train.astype("float32")
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING if kind == "binary" else cv2.NORM_L2)
    back = matcher.match(train, query)
    return [
        (best.queryIdx, best.trainIdx)
        for best, second in matcher.knnMatch(query, train, k=2)
        if best.distance < 0.8 * second.distance and back[best.trainIdx].trainIdx == best.queryIdx
    ]


def compare(kind: str, query: Any, train: Any, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        query.tofile(f"{folder}/query")
        train.tofile(f"{folder}/train")
        command = [options.bench, options.devices, str(options.seconds), kind, str(query.shape[1])]
        command += [f"{folder}/query", f"{folder}/train"]
        report = subprocess.check_output(command, text=True)
    ours = ROW.search(report)
    assert ours, report
    matches = opencv_matches(kind, query, train)
    theirs = median_ms(lambda: len(opencv_matches(kind, query, train)), options.seconds)
    same = (int(ours["count"]), int(ours["sum"])) == (len(matches), sum(a * b for a, b in matches))
    print(f"{kind} x {query.shape[1]}, {len(query)} by {len(train)} rows, on {report}", end="")
    print(
        f"  OpenCV    {theirs:10.3f} ms {len(matches):7} matches, {'' if same else 'NOT '}the same"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, nargs=2)
    parser.add_argument("--rows", type=int, default=8192, help="descriptors an image")
    parser.add_argument("--devices", default="auto", help="as for fovea-server")
    parser.add_argument("--seconds", type=float, default=1, help="how long to repeat each")
    parser.add_argument("--bench", type=Path, default=BENCH, help="the fovea-match-bench program")
    options = parser.parse_args()

    query, train = (describe(path, options.rows) for path in options.images)
    print(f"OpenCV {cv2.__version__} on {cv2.getNumThreads()} threads")
    for kind in query:
        compare(kind, query[kind], train[kind], options)


if __name__ == "__main__":
    main()
