"""Fills a folder with a tiny file of every kind. The other image targets' seeds link to this."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "e2e/images"))

import specimens

rgb = specimens.picture(9, 5)
files = specimens.lossless(rgb) | specimens.lossy(rgb)
for kind in ("JPEG", "PNG", "TIFF", "WEBP", "HEIF"):
    files[f"oriented.{kind}"] = specimens.oriented(rgb, kind, 7)
for name, file in files.items():
    Path(sys.argv[1], name).write_bytes(file)
