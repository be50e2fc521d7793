"""Times OpenCV beside fovea-bench on a folder of images, on the same cores in one run."""

import argparse
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2

BENCH = Path(__file__).resolve().parents[2] / "build/bin/fovea-bench"
ORB_FEATURES = 2000
ROW = re.compile(r"(?P<name>.+?) +\d+x\d+ +(?P<count>\d+) features +(?P<ms>[\d.]+) ms")


def opencv_job(algorithm: str, image: Any) -> Callable[[], int]:
    """What to time, which returns its number of features."""
    if algorithm == "freak":
        corners = cv2.FastFeatureDetector.create(threshold=20).detect(image)
        freak = cv2.xfeatures2d.FREAK.create()
        return lambda: len(freak.compute(image, corners)[0])
    if algorithm == "orb":
        orb = cv2.ORB.create(ORB_FEATURES)
        return lambda: len(orb.detectAndCompute(image, None)[0])
    # OpenCV's packages leave SURF out, so its SIFT is the yardstick for both.
    sift = cv2.SIFT.create()
    return lambda: len(sift.detectAndCompute(image, None)[0])


def median_ms(job: Callable[[], int], seconds: float) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--algorithm", choices=["sift", "surf", "freak", "orb"], default="sift")
    parser.add_argument("--devices", default="auto", help="as for fovea-server")
    parser.add_argument("--seconds", type=float, default=2, help="how long to repeat each image")
    parser.add_argument("--bench", type=Path, default=BENCH, help="the fovea-bench program")
    options = parser.parse_args()

    command = [options.bench, options.folder, "--brief", "--algorithm", options.algorithm]
    command += ["--devices", options.devices, "--seconds", str(options.seconds)]
    command += ["--supply-corners"] if options.algorithm == "freak" else []
    if options.algorithm == "orb":
        command += ["--preset", "opencv", "--max-features", str(ORB_FEATURES)]
    lines = subprocess.check_output(command, text=True).splitlines()

    peer = "SIFT" if options.algorithm == "surf" else options.algorithm.upper()
    print(f"{lines[0].strip()}; OpenCV {cv2.__version__} {peer} on {cv2.getNumThreads()} threads")
    print(" " * 24 + "   fovea ms  features  OpenCV ms  features   ratio")
    for row in filter(None, map(ROW.match, lines)):
        image = cv2.imread(str(options.folder / row["name"]), cv2.IMREAD_GRAYSCALE)
        job = opencv_job(options.algorithm, image)
        count, ours, theirs = job(), float(row["ms"]), median_ms(job, options.seconds)
        print(
            f"{row['name']:24} {ours:10.3f} {row['count']:>9} {theirs:10.3f} {count:9}"
            f" {ours / theirs:7.3f}"
        )


if __name__ == "__main__":
    main()
