"""Times `fovea match-all` beside COLMAP 3.8's exhaustive_matcher, from start to exit.

Both match and verify the same features, on the cores that this script may use.
"""

import argparse
import resource
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

FOVEA = Path(__file__).resolve().parents[2] / "build/bin/fovea"


def cpu_seconds() -> float:
    """Of the children that have ended, and of the server that `fovea` starts."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(name: str, command: list[str | Path], project: Path) -> float:
    start, cpu_start = time.monotonic(), cpu_seconds()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds, cpu = time.monotonic() - start, cpu_seconds() - cpu_start
    with closing(sqlite3.connect(project / "database.db")) as database:
        sql = "SELECT count(*), total(rows > 0), total(rows) FROM two_view_geometries"
        pairs, verified, inliers = database.execute(sql).fetchone()
    print(
        f"{name:8}{seconds:8.2f} s, {cpu:8.2f} s of CPU time, {pairs / seconds:8.1f} pairs/s: "
        f"{verified:.0f} of {pairs} pairs verified, with {inliers:.0f} inliers"
    )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="+", help="images of one size, or a folder of them")
    parser.add_argument("--devices", default="cpu", help="as for fovea")
    parser.add_argument("--fovea", type=Path, default=FOVEA, help="the fovea program")
    options = parser.parse_args()

    def fovea(*arguments: str | Path) -> list[str | Path]:
        return [options.fovea, *arguments, "--devices", options.devices, "--quiet"]

    with tempfile.TemporaryDirectory() as folder:
        warm, ours, theirs = (Path(folder, name) for name in ("warm", "ours", "theirs"))
        flags = ["--format", "colmap", "--camera-mode", "single", "--output", str(warm)]
        subprocess.run(fovea("extract", *options.images, *flags), check=True)
        for copy in (ours, theirs):
            shutil.copytree(warm, copy)
        # The first run on a machine builds the kernels.
        first = fovea("match-all", warm, "--pairing", "sequential", "--neighbours", "1")
        subprocess.run(first, check=True)
        our_seconds = measure("fovea", fovea("match-all", ours), ours)
        matcher = ["colmap", "exhaustive_matcher", "--SiftMatching.use_gpu=0", "--database_path"]
        their_seconds = measure("COLMAP", [*matcher, theirs / "database.db"], theirs)
    print(f"fovea takes {our_seconds / their_seconds:.2f} of COLMAP's time")


if __name__ == "__main__":
    main()
