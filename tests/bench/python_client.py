"""Times the Python client on an image: the wall time of a call, and this process's own CPU time.

To time another release's client, put it first on PYTHONPATH.
"""

import argparse
import itertools
import statistics
import time
from collections.abc import Callable, Sized

import cv2
import fovea  # type: ignore[import-not-found,unused-ignore]
import numpy as np


def report(name: str, call: Callable[[], Sized], repeats: int) -> None:
    count = len(call())  # It also builds the kernels.
    wall_s, cpu_s = [], []
    for _ in range(repeats):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        call()  # Freeing its result counts too.
        wall_s.append(time.perf_counter() - wall_start)
        cpu_s.append(time.process_time() - cpu_start)
    # Some kernels count CPU time in ticks of 10 ms, which only a mean sees through.
    wall_ms, cpu_ms = 1000 * statistics.median(wall_s), 1000 * statistics.mean(cpu_s)
    print(f"{name:44} {count:8} {wall_ms:9.2f} {cpu_ms:9.2f}", flush=True)


def time_extraction(client: fovea.Client, image: str, repeats: int) -> None:
    colour, grey = cv2.imread(image), cv2.imread(image, cv2.IMREAD_GRAYSCALE)
    sift = fovea.SIFT_create(client=client)
    calls: dict[str, Callable[[], Sized]] = {
        "extract, grey array": lambda: client.extract(grey),
        "extract, grey array, 8192 features": lambda: client.extract(grey, max_features=8192),
        "extract, colour array": lambda: client.extract(colour, channel_order="bgr"),
        "extract, file": lambda: client.extract(image),
        "detectAndCompute, colour array": lambda: sift.detectAndCompute(colour, None)[0],
    }
    for name, call in calls.items():
        report(name, call, repeats)


def time_matching(client: fovea.Client, image: str, repeats: int) -> None:
    grey = np.asarray(cv2.imread(image, cv2.IMREAD_GRAYSCALE))
    sets = [client.extract(grey[:, 16 * shift :], max_features=8192) for shift in range(64)]
    pairs = list(itertools.combinations(range(len(sets)), 2))

    def match_all(**options: bool) -> list[int]:
        return [len(each.matches) for each in client.match_many(sets, pairs, **options)]

    report("match_many, all pairs of 64 sets", match_all, 3)
    if hasattr(fovea, "BFMatcher"):  # Release 0.1 has neither.
        report("match_many, verified", lambda: match_all(verify=True), 3)
        query, train = [each.descriptors.astype("float32") for each in sets[:2]]
        ours, theirs = fovea.BFMatcher(client=client), cv2.BFMatcher()
        report("BFMatcher.knnMatch", lambda: ours.knnMatch(query, train, k=2), repeats)
        report("OpenCV's BFMatcher.knnMatch", lambda: theirs.knnMatch(query, train, k=2), 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("--program", help="fovea-server, if it is not on PATH")
    parser.add_argument("--devices", default="auto", help="as for fovea-server")
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--match", action="store_true", help="time matching too")
    options = parser.parse_args()
    if not cv2.haveImageReader(options.image):
        parser.error(f"cannot read {options.image}")

    with fovea.LocalServer(program=options.program, devices=options.devices) as server:
        with fovea.Client(server) as client:
            print(f"fovea {fovea.__version__} on {client.capabilities().devices[0].name}")
            print(f"{'With its own server':44}    count   wall ms    CPU ms")
            time_extraction(client, options.image, options.repeats)
            if options.match:
                time_matching(client, options.image, options.repeats)
        with fovea.Client(server.address) as client:
            print("Through the Unix socket alone")
            time_extraction(client, options.image, options.repeats)


if __name__ == "__main__":
    main()
