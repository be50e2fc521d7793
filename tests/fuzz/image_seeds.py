"""Fills a folder with a tiny file of every kind. The other image targets' seeds link to this."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "e2e/images"))

import specimens

rgb = specimens.picture(9, 5)
files = specimens.lossless(rgb) | specimens.lossy(rgb)
for kind in ("JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF", "JPEG2000", "JXL"):
    files[f"oriented.{kind}"] = specimens.oriented(rgb, kind, 7)
files["grid.heic"] = specimens.heic(specimens.picture(70, 20), quality=20, tile_size=64)
files["alpha.heic"] = specimens.heic(specimens.with_alpha(rgb), quality=20)
files["half.tif"] = specimens.raster((rgb[..., 0] / 255).astype("f2"), 0.5)
files["sparse.tif"] = specimens.without_first_block(specimens.raster(rgb, 7, rowsperstrip=2))
files["mask-band.tif"] = specimens.with_mask_band(rgb, rgb[..., 0] > 100)
files["transparent.png"] = specimens.pillow(rgb[..., 0], "PNG", transparency=128)
for name, file in files.items():
    Path(sys.argv[1], name).write_bytes(file)
