#!/usr/bin/env python3
"""Checks that each image in a folder decodes as OpenCV or Pillow decodes it, or is refused by name.

Build the target print_pixels first.
"""

import argparse
import io
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

register_heif_opener()

BIN_DIR = Path(os.environ.get("FOVEA_TEST_BIN_DIR", Path(__file__).parents[3] / "build/bin"))
SUFFIXES = ".avif .bmp .heic .heif .j2k .jp2 .jpeg .jpg .pbm .pgm .png .pnm .ppm .tif .tiff .webp"


class UnsupportedError(Exception):
    """fovea does not read this kind of file."""


class InvalidError(Exception):
    """fovea finds the file broken or too large."""


def decode(file, *flags):
    """Gives fovea's grey pixels, or with --colour its RGB."""
    command = [BIN_DIR / "print_pixels", *flags]
    run = subprocess.run(command, input=file, capture_output=True, timeout=120)
    if run.returncode != 0:
        kind = {3: UnsupportedError, 4: InvalidError}.get(run.returncode, RuntimeError)
        raise kind(run.stderr.decode())
    assert run.stderr == b"", "a decoder wrote to standard error"
    header, pixels = run.stdout.split(b"\n", 1)
    width, height, dtype = header.decode().split()
    return np.ndarray((int(height), int(width)), dtype, pixels)


def to_grey(pixels):
    """From grey or RGB: whole levels for 8 bits, and otherwise floats from 0 to 255."""
    if pixels.dtype != np.uint8:
        pixels = (pixels * 255.0 if pixels.dtype.kind == "f" else pixels / 257).astype(np.float32)
        return pixels if pixels.ndim == 2 else pixels[..., :3] @ [9798, 19235, 3735] / 32768
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels[..., :3], cv2.COLOR_RGB2GRAY)


def by_opencv(file):
    is_jpeg = file.startswith(b"\xff\xd8")
    flags = cv2.IMREAD_GRAYSCALE if is_jpeg else cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
    pixels = cv2.imdecode(np.frombuffer(file, np.uint8), flags)
    if pixels is None:
        return None
    return to_grey(pixels if pixels.ndim == 2 else pixels[..., 2::-1])


def by_pillow(file):
    try:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    except (OSError, ValueError, SyntaxError):
        return None
    is_deep = image.mode[0] in "IF"
    return to_grey(np.asarray(image if is_deep else image.convert("RGBA")))


def same_pixels(ours, theirs):
    if theirs is None or ours.shape != theirs.shape:
        return False
    if ours.dtype == np.uint8 and theirs.dtype != np.uint8:  # A deep file of 8-bit levels.
        return np.abs(ours - theirs).max() <= 0.501
    return np.allclose(ours, theirs, rtol=0, atol=1e-3)


def judge(file):
    """Gives whether all is well, and why."""
    try:
        ours = decode(file)
    except UnsupportedError as error:
        return "is not supported" in str(error), f"refused: {error}"
    except InvalidError as error:
        return False, f"refused: {error}"
    for name, other in (("OpenCV", by_opencv), ("Pillow", by_pillow)):
        if same_pixels(ours, other(file)):
            return True, f"decoded as {name} does"
    return False, "decoded as neither OpenCV nor Pillow does"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.rglob("*"))
    outcomes = Counter()
    failures = 0
    for path in (path for path in paths if path.suffix.lower() in SUFFIXES.split()):
        passed, outcome = judge(path.read_bytes())
        outcomes[outcome] += 1
        if not passed:
            failures += 1
            print(f"FAILED {path}: {outcome}")
    for outcome, count in outcomes.most_common():
        print(f"{count:6} {outcome}")
    return 0 if outcomes and not failures else 1


if __name__ == "__main__":
    sys.exit(main())
