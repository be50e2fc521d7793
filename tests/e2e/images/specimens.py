"""One picture, saved in every way that fovea reads, mostly by other people's encoders."""

import io
import struct
import subprocess
import tempfile
from pathlib import Path

import cv2
import heif_files
import numpy as np
import pillow_heif
import tifffile
from PIL import Image

pillow_heif.register_heif_opener()


def picture(width, height):
    """RGB noise with blobs of many sizes."""
    random = np.random.default_rng(1)
    layers = [random.normal(size=(height // n + 2, width // n + 2, 3)) for n in (2, 5, 12)]
    total = sum(cv2.resize(x, (width, height), interpolation=cv2.INTER_CUBIC) for x in layers)
    return np.clip(128 + 45 * total, 0, 255).astype(np.uint8)


def grey_of(rgb):
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def deepened(pixels):
    return pixels.astype(np.uint16) * 257


def with_alpha(pixels):
    alpha = np.random.default_rng(2).integers(0, 256, pixels.shape[:2])
    return np.dstack([pixels, alpha.astype(pixels.dtype)])


def pillow(image, kind, **options):
    file = io.BytesIO()
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    image.save(file, kind, **options)
    return file.getvalue()


def opencv(pixels, suffix, *options):
    pixels = pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def with_tiff_tags(file, values):
    for tag, value in values.items():
        at = next(i for i in range(10, 400, 12) if file[i : i + 2] == struct.pack("<H", tag))
        file = file[: at + 8] + struct.pack("<I", value) + file[at + 12 :]
    return file


def heic(pixels, **options):
    """Lossless, unless the options say otherwise."""
    lossless = {"quality": -1, "chroma": 444, "matrix_coefficients": 0}
    return pillow(pixels, "HEIF", **(options or lossless))


def avif(pixels, bits=8):
    """Lossless."""
    return opencv(pixels, ".avif", cv2.IMWRITE_AVIF_QUALITY, 100, cv2.IMWRITE_AVIF_DEPTH, bits)


def jxl(file, *flags):
    """From a PNG, PFM or JPEG file and its EXIF. Lossless, unless the flags say otherwise."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in"), Path(folder, "out.jxl")
        source.write_bytes(file)
        command = ["cjxl", source, target, "--num_threads=0", *(flags or ["-d", "0", "-e", "3"])]
        subprocess.run(command, check=True, capture_output=True)
        return target.read_bytes()


def jp2_with_exif(pixels, exif):
    return pillow(pixels, "JPEG2000") + heif_files.box(b"uuid", b"JpgTiffExif->JP2", exif[6:])


def oriented(pixels, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    if kind == "JXL":
        return jxl(oriented(pixels, "PNG", orientation))
    if kind == "JPEG2000":
        return jp2_with_exif(pixels, exif.tobytes())
    options = {
        "WEBP": {"lossless": True},
        "AVIF": {"quality": 100, "subsampling": "4:0:0"},
        "HEIF": {"quality": -1, "chroma": 444, "matrix_coefficients": 0},
    }
    return pillow(pixels, kind, exif=exif.tobytes(), **options.get(kind, {}))


def raster(pixels, nodata=None, **options):
    """A TIFF with GDAL's tag for the value that stands for no data."""
    tags = [] if nodata is None else [(42113, "s", 0, str(nodata), True)]
    return tiff(pixels, extratags=tags + options.pop("extratags", []), **options)


def without_first_block(file, planes=1):
    """A sparse TIFF, which omits a tile or a strip."""
    file = io.BytesIO(file)
    with tifffile.TiffFile(file) as opened:
        for tag in opened.pages.first.tags.values():
            if tag.code in (273, 279, 324, 325):
                values = np.ravel(tag.value)
                values[:: len(values) // planes] = 0
                tag.overwrite(values.tolist())
    return file.getvalue()


def with_mask_band(pixels, has_data):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(pixels)
        writer.write(pixels[::2, ::2], subfiletype=1)
        writer.write(has_data, subfiletype=4, photometric="mask")
    return file.getvalue()


def bmp(size, bits, pixels, compression=0, table=b""):
    header = struct.pack("<IiiHHI20x", 40, *size, 1, bits, compression) + table
    return (
        b"BM" + struct.pack("<I4xI", 14 + len(header + pixels), 14 + len(header)) + header + pixels
    )


def padded_rows(rows):
    return b"".join(row.tobytes() + bytes(-row.nbytes % 4) for row in rows)


def bmp_runs(indices, bits):
    """Each row is a few literal pixels, and then runs."""
    ramp = b"".join(bytes([level] * 3 + [0]) for level in range(0, 256, 255 // (2**bits - 1)))
    stream = b""
    for row in indices[::-1].tolist():
        head = bytes(
            row[:5] if bits == 8 else [row[0] * 16 + row[1], row[2] * 16 + row[3], row[4] * 16]
        )
        runs = (bytes([1, index if bits == 8 else index * 17]) for index in row[5:])
        stream += b"\0\5" + head + b"\0" + b"".join(runs) + b"\0\0"
    return bmp(indices.shape[::-1], bits, stream + b"\0\1", 1 if bits == 8 else 2, ramp)


def lossless(rgb):
    """Files that must all decode to grey_of(rgb)."""
    grey = grey_of(rgb)
    height, width = grey.shape
    shuffle = np.random.default_rng(3).permutation(256).astype(np.uint8)
    indexed = Image.fromarray(np.argsort(shuffle).astype(np.uint8)[grey])
    indexed.putpalette(np.repeat(shuffle, 3).tobytes())
    planes = {"photometric": "rgb", "planarconfig": "separate"}
    second_page = {"save_all": True, "append_images": [Image.fromarray(255 - rgb)]}
    rgba_masks = struct.pack("<3I", 0xFF, 0xFF00, 0xFF0000)
    files = {
        "grey.png": pillow(grey, "PNG"),
        "grey-alpha.png": pillow(with_alpha(grey), "PNG"),
        "rgb.png": pillow(rgb, "PNG"),
        "rgba.png": pillow(with_alpha(rgb), "PNG"),
        "palette.png": pillow(indexed, "PNG"),
        "grey16.png": opencv(deepened(grey), ".png"),
        "rgb16.png": opencv(deepened(rgb), ".png"),
        "animated.png": pillow(rgb, "PNG", duration=100, **second_page),
        "grey.tif": tiff(grey),
        "inverted.tif": tiff(255 - grey, photometric="miniswhite"),
        "inverted16.tif": tiff(deepened(255 - grey), photometric="miniswhite"),
        "rgba.tif": pillow(with_alpha(rgb), "TIFF"),
        "palette.tif": pillow(indexed, "TIFF"),
        "cmyk.tif": pillow(Image.fromarray(rgb).convert("CMYK"), "TIFF", tiffinfo={278: 7}),
        "pages.tif": pillow(rgb, "TIFF", **second_page),
        "strips.tif": tiff(rgb, rowsperstrip=7, compression="zlib", predictor=True),
        "tiles.tif": tiff(rgb, tile=(16, 32), compression="zlib"),
        "palette-tiles.tif": tiff(
            np.asarray(indexed), tile=(16, 32), colormap=[deepened(shuffle)] * 3
        ),
        "planes.tif": tiff(np.moveaxis(rgb, 2, 0), rowsperstrip=9, **planes),
        "planes16-tiles.tif": tiff(np.moveaxis(deepened(rgb), 2, 0), tile=(16, 16), **planes),
        "big-endian16.tif": tiff(deepened(rgb), byteorder=">"),
        "bigtiff.tif": tiff(rgb, bigtiff=True),
        "uint32.tif": tiff(grey.astype(np.uint32) * 0x01010101),
        "float32.tif": tiff(rgb.astype(np.float32) / 255, photometric="rgb"),
        "float64.tif": tiff(grey / 255),
        "rgb.webp": pillow(rgb, "WEBP", lossless=True),
        "rgba.webp": pillow(with_alpha(rgb), "WEBP", lossless=True, exact=True),
        "animated.webp": pillow(rgb, "WEBP", lossless=True, **second_page),
        "rgb.heic": heic(rgb),
        "grey.heic": heic(grey, quality=-1),
        "rgb.avif": avif(rgb),
        "rgba.avif": avif(with_alpha(rgb)),
        "grey.avif": avif(grey),
        "animated.avif": pillow(grey, "AVIF", quality=100, subsampling="4:0:0", **second_page),
        "grey.jp2": pillow(grey, "JPEG2000"),
        "rgba.jp2": pillow(with_alpha(rgb), "JPEG2000"),
        "grey16.jp2": pillow(deepened(grey), "JPEG2000"),
        "signed.jp2": pillow(grey ^ 128, "JPEG2000", signed=True),
        "rgb.j2k": pillow(rgb, "JPEG2000", no_jp2=True, mct=1),
        "tiles.jp2": pillow(
            rgb,
            "JPEG2000",
            tile_size=(32, 32),
            tile_offset=(1, 2),
            offset=(3, 5),
            num_resolutions=2,
        ),
        "rgb.bmp": pillow(rgb, "BMP"),
        "rgba.bmp": pillow(with_alpha(rgb), "BMP"),
        "palette.bmp": pillow(indexed, "BMP"),
        "top-down.bmp": bmp((width, -height), 24, padded_rows(rgb[..., ::-1])),
        "bit-fields.bmp": bmp(
            (width, height), 32, padded_rows(with_alpha(rgb)[::-1]), 3, rgba_masks
        ),
        "os2.bmp": b"BM"
        + struct.pack("<8xIIHHHH", 26, 12, width, height, 1, 24)
        + padded_rows(rgb[::-1, :, ::-1]),
        "runs.bmp": bmp_runs(grey, 8),
        "grey.pgm": pillow(grey, "PPM"),
        "rgb.ppm": pillow(rgb, "PPM"),
        "rgb16.ppm": opencv(deepened(rgb), ".ppm"),
        "decimal.pgm": opencv(grey, ".pgm", cv2.IMWRITE_PXM_BINARY, 0),
        "decimal16.ppm": opencv(deepened(rgb), ".ppm", cv2.IMWRITE_PXM_BINARY, 0),
        "comments.pgm": b"P5 # a\r\n#b\n%d\t%d #c\n255\n" % (width, height) + grey.tobytes(),
    }
    files["iphone.heic"] = heif_files.as_from_an_iphone(files["rgb.heic"], heic(255 - rgb))
    files["tone-mapped.heic"] = heif_files.as_from_an_iphone(
        files["rgb.heic"], heic(255 - rgb), primary=3
    )
    for name in ("grey", "grey-alpha", "rgb", "rgb16", "animated"):
        files[f"{name}.jxl"] = jxl(files[f"{name}.png"])
    for compression in ("tiff_lzw", "packbits", "lzma"):
        files[f"{compression}.tif"] = pillow(rgb, "TIFF", compression=compression)
    return files


def lossy(rgb):
    """Files that lose or add something, and must decode as OpenCV or Pillow decodes them."""
    grey = grey_of(rgb)
    size = grey.shape[::-1]
    image = Image.fromarray(rgb)
    bilevel = image.convert("1")
    deep = rgb.astype(np.uint16) * 256 + rgb[::-1]
    files = {
        "grey.jpg": pillow(grey, "JPEG"),
        "progressive.jpg": pillow(rgb, "JPEG", progressive=True),
        "restarts.jpg": pillow(rgb, "JPEG", restart_marker_blocks=2),
        "rgb.jpg": pillow(rgb, "JPEG", keep_rgb=True),
        "cmyk.jpg": pillow(Image.fromarray(with_alpha(rgb), "CMYK"), "JPEG"),
        "bilevel.png": pillow(bilevel, "PNG"),
        "palette4.png": pillow(image.quantize(16), "PNG"),
        "deep-grey.png": opencv(deep[..., 0], ".png"),
        "deep-rgb.png": opencv(deep, ".png"),
        "bilevel.tif": pillow(bilevel, "TIFF"),
        "fax.tif": pillow(bilevel, "TIFF", compression="group4"),
        "jpeg.tif": pillow(rgb, "TIFF", compression="jpeg"),
        "ycbcr-jpeg.tif": pillow(image.convert("YCbCr"), "TIFF", compression="jpeg"),
        "deep-rgb.tif": opencv(deep, ".tif"),
        "signed.tif": tiff((deep[..., 0] // 2).astype(np.int16)),
        "deep-float.tif": tiff(np.sqrt(grey / 255).astype(np.float32)),
        "lossy.webp": pillow(rgb, "WEBP"),
        "lossy.jp2": pillow(rgb, "JPEG2000", irreversible=True, quality_layers=[8, 2]),
        "bilevel.bmp": pillow(bilevel, "BMP"),
        "555.bmp": bmp(size, 16, padded_rows(deep[..., 0])),
        "565.bmp": bmp(
            size, 16, padded_rows(deep[..., 0]), 3, struct.pack("<3I", 0xF800, 0x7E0, 31)
        ),
        "runs4.bmp": bmp_runs(grey // 16, 4),
        "bilevel.pbm": pillow(bilevel, "PPM"),
        "decimal.pbm": opencv(np.asarray(bilevel.convert("L")), ".pbm", cv2.IMWRITE_PXM_BINARY, 0),
        "100-levels.pgm": b"P5 %d %d 100\n" % size + (grey % 101).tobytes(),
        "12-bit.pgm": b"P5 %d %d 4095\n" % size + (deep[..., 0] // 16).astype(">u2").tobytes(),
    }
    for sampling in (0x111111, 0x121111, 0x211111, 0x221111, 0x411111):
        options = cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling
        files[f"sampling-{sampling:x}.jpg"] = opencv(rgb, ".jpg", *options)
    # Adobe's marker says whether the same four planes are CMYK or YCCK.
    transform = files["cmyk.jpg"].index(b"Adobe") + 11
    files["ycck.jpg"] = files["cmyk.jpg"][:transform] + b"\2" + files["cmyk.jpg"][transform + 1 :]
    return files
