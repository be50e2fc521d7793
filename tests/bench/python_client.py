"""Times the Python client on an image: the wall time of a call, and this process's own CPU time."""

import argparse
import statistics
import time
from collections.abc import Callable, Sized

import cv2
import fovea  # type: ignore[import-not-found,unused-ignore]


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
    print(f"{name:36} {count:8} {wall_ms:9.2f} {cpu_ms:9.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("--program", help="fovea-server, if it is not on PATH")
    parser.add_argument("--devices", default="auto", help="as for fovea-server")
    parser.add_argument("--repeats", type=int, default=100)
    options = parser.parse_args()

    colour, grey = cv2.imread(options.image), cv2.imread(options.image, cv2.IMREAD_GRAYSCALE)
    if colour is None or grey is None:
        parser.error(f"cannot read {options.image}")
    with fovea.local(program=options.program, devices=options.devices) as client:
        sift = fovea.SIFT_create(client=client)
        print(f"fovea {fovea.__version__} on {client.capabilities().devices[0].name}")
        print(f"{'':36} features   wall ms    CPU ms")
        calls: dict[str, Callable[[], Sized]] = {
            "extract, grey array": lambda: client.extract(grey),
            "extract, grey array, 8192 features": lambda: client.extract(grey, max_features=8192),
            "extract, file": lambda: client.extract(options.image),
            "detectAndCompute, colour array": lambda: sift.detectAndCompute(colour, None)[0],
        }
        for name, call in calls.items():
            report(name, call, options.repeats)


if __name__ == "__main__":
    main()
