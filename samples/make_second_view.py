#!/usr/bin/env python3
"""Writes sample.jpg as a camera would see it from nearer, from one side and tilted."""

import argparse
from pathlib import Path

from PIL import Image

# From a pixel of the view to one of the sample: a homography's first eight elements.
TO_SAMPLE = (0.95, 0.16, 20.0, -0.04, 0.80, 92.0, 0.00026, 0.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    output = parser.parse_args().output
    with Image.open(Path(__file__).with_name("sample.jpg")) as sample:
        view = sample.transform(
            sample.size, Image.Transform.PERSPECTIVE, TO_SAMPLE, Image.Resampling.BICUBIC
        )
    view.save(output)


if __name__ == "__main__":
    main()
