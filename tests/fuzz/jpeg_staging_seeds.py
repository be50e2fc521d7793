"""Fills a folder with small baseline JPEGs of several samplings, tables and restart intervals."""

import itertools
import sys
from pathlib import Path

import numpy as np
from PIL import Image

picture = Image.fromarray(np.random.default_rng(0).integers(256, size=(21, 37, 3), dtype=np.uint8))
for number, (mode, subsampling, optimize, interval) in enumerate(
    itertools.product(("L", "RGB"), (0, 1, 2), (False, True), (0, 1, 4))
):
    picture.convert(mode).save(
        Path(sys.argv[1], f"{number}.jpg"),
        subsampling=subsampling,
        optimize=optimize,
        restart_marker_blocks=interval,
    )
