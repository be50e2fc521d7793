"""The decoders' pixels, against other people's encoders and decoders."""

import io
import struct
import subprocess

import cv2
import heif_files
import numpy as np
import pillow_heif
import pytest
import specimens
from check_folder import InvalidError, UnsupportedError, by_pillow, decode, judge, to_grey
from PIL import Image, ImageOps

RGB = specimens.picture(75, 53)  # Odd sides fill no block, tile or padded row exactly.
GREY = specimens.grey_of(RGB)
LOSSLESS = specimens.lossless(RGB)
LOSSY = specimens.lossy(RGB)


@pytest.mark.parametrize("name", LOSSLESS)
def test_every_lossless_file_gives_the_same_bytes(name):
    np.testing.assert_array_equal(decode(LOSSLESS[name]), GREY, strict=True)


@pytest.mark.parametrize("name", LOSSY)
def test_other_files_decode_as_opencv_or_pillow_does(name):
    passed, outcome = judge(LOSSY[name])
    assert passed, outcome
    assert outcome.startswith("decoded")


@pytest.mark.parametrize("name", LOSSLESS)
def test_every_lossless_file_gives_its_colours(name):
    colours = decode(LOSSLESS[name], "--colour")
    assert np.array_equal(colours, RGB) or np.array_equal(colours, np.dstack([GREY] * 3))
    np.testing.assert_array_equal(specimens.grey_of(colours), GREY)


COLOURED = {
    **{name: file for name, file in LOSSY.items() if name.endswith((".jpg", ".webp", ".bmp"))},
    **{kind: specimens.pillow(RGB, kind) for kind in ("PNG", "TIFF", "BMP", "PPM")},
    **{f"orientation {n}": specimens.oriented(RGB, "JPEG", n) for n in range(2, 9)},
}


@pytest.mark.parametrize("name", COLOURED)
def test_colours_are_pillows(name):
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(COLOURED[name])))
    np.testing.assert_array_equal(decode(COLOURED[name], "--colour"), shown.convert("RGB"))


def test_float_colours_are_held_to_black_and_white():
    file = specimens.tiff(np.float32([[[-1, np.nan, 0.2], [1, 7, np.inf]]]), photometric="rgb")
    assert decode(file, "--colour").tolist() == [[[0, 0, 51], [255, 255, 255]]]


@pytest.mark.parametrize("options", [{"quality": 90}, {"quality": 90, "tile_size": 64}])
def test_lossy_heic_decodes_as_pillow_does_but_for_chroma_interpolation(options):
    file = specimens.heic(specimens.picture(150, 131) // 2 + 64, **options)
    assert np.abs(decode(file).astype(int) - by_pillow(file)).max() <= 1


def test_ten_bit_heic_keeps_its_precision():
    levels = RGB.astype(np.uint16) * 4 + RGB[::-1] % 4
    file = io.BytesIO()
    image = pillow_heif.from_bytes("RGB;16", GREY.shape[::-1], (levels << 6).tobytes())
    image.save(file, quality=-1, chroma=444, matrix_coefficients=0)
    np.testing.assert_allclose(decode(file.getvalue()), to_grey(levels / 1023), atol=0.003)


@pytest.mark.parametrize("options", [{}, {"range": "limited"}, {"subsampling": "4:2:2"}])
def test_lossy_avif_decodes_as_pillow_does_but_for_chroma_interpolation(options):
    file = specimens.pillow(RGB // 2 + 64, "AVIF", **options)
    assert np.abs(decode(file).astype(int) - by_pillow(file)).max() <= 1


def test_colours_of_ycbcr_frames_are_pillows():
    for file in (
        specimens.pillow(RGB, "AVIF", subsampling="4:4:4"),
        *(specimens.heic(RGB, chroma=444, matrix_coefficients=matrix) for matrix in (1, 6, 9)),
    ):
        shown = Image.open(io.BytesIO(file))
        assert np.abs(decode(file, "--colour").astype(int) - shown).max() <= 1


@pytest.mark.parametrize("bits", [10, 12])
def test_deep_avif_keeps_its_precision(bits):
    levels = (RGB.astype(np.uint16) << bits - 8) + RGB[::-1] % 4
    expected = to_grey(levels / (2**bits - 1))
    np.testing.assert_allclose(decode(specimens.avif(levels, bits)), expected, atol=0.003)


def test_deep_jpeg_2000_and_jpeg_xl_give_what_png_does():
    levels = GREY.astype(np.uint16) * 256 + GREY[::-1]
    png = specimens.opencv(levels, ".png")
    for file in (specimens.pillow(levels, "JPEG2000"), specimens.jxl(png)):
        np.testing.assert_array_equal(decode(file), decode(png), strict=True)


def test_a_jpeg_2000_of_one_large_tile_is_whole():
    tall = cv2.resize(GREY, (8200, 530), interpolation=cv2.INTER_NEAREST)
    np.testing.assert_array_equal(decode(specimens.pillow(tall, "JPEG2000")), tall)


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        (LOSSLESS["rgb.png"], ["-d", "1"]),
        (LOSSLESS["rgba.png"], ["-d", "2", "--progressive", "--progressive_dc=1"]),
        (LOSSY["progressive.jpg"], ["--lossless_jpeg=1"]),
    ],
    ids=["lossy", "progressive", "from JPEG"],
)
def test_lossy_jpeg_xl_decodes_as_djxl_does(tmp_path, source, flags):
    file = specimens.jxl(source, *flags)
    (tmp_path / "a.jxl").write_bytes(file)
    subprocess.run(["djxl", "a.jxl", "a.png"], cwd=tmp_path, check=True, capture_output=True)
    np.testing.assert_array_equal(decode(file), by_pillow((tmp_path / "a.png").read_bytes()))


@pytest.mark.parametrize("options", [{}, {"byteorder": ">", "tile": (16, 16)}])
def test_half_floats_give_what_single_ones_do(options):
    halves = (GREY / 255).astype(np.float16)
    halves[0, :4] = 6e-8, -2, np.inf, np.nan
    single = decode(specimens.tiff(halves.astype(np.float32)))
    np.testing.assert_array_equal(decode(specimens.tiff(halves, **options)), single, strict=True)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (GREY, {"tile": (16, 32)}),
        (GREY, {"rowsperstrip": 16}),
        (GREY, {"rowsperstrip": 53}),
        (RGB, {"tile": (16, 32), "bigtiff": True}),
        (specimens.deepened(GREY), {"tile": (16, 32)}),
        (GREY, {"tile": (16, 32), "colormap": [np.arange(256, dtype=np.uint16) * 257] * 3}),
    ],
    ids=["tiles", "strips", "one strip", "rgb", "deep", "palette"],
)
def test_what_a_sparse_tiff_omits_is_black(pixels, options, compression):
    rows, columns = options.get("tile") or (options["rowsperstrip"], None)
    expected = GREY.copy()
    expected[:rows, :columns] = 0
    file = specimens.without_first_block(specimens.tiff(pixels, compression=compression, **options))
    np.testing.assert_array_equal(decode(file), expected, strict=True)


def test_a_sparse_tiff_may_omit_a_block_of_one_plane():
    planes = {"photometric": "rgb", "planarconfig": "separate", "rowsperstrip": 16}
    file = specimens.without_first_block(specimens.tiff(np.moveaxis(RGB, 2, 0), **planes))
    expected = RGB.copy()
    expected[:16, :, 0] = 0
    np.testing.assert_array_equal(decode(file, "--colour"), expected)


def test_twelve_bit_tiff_fills_the_range_as_pnm_does():
    levels = GREY[:, :74].astype(np.uint32) * 16 + 5
    pairs = (levels[:, ::2] << 12 | levels[:, 1::2]).astype(">u4")
    packed = pairs.view(np.uint8).reshape(53, -1, 4)[..., 1:].reshape(53, -1)
    file = specimens.with_tiff_tags(specimens.tiff(packed), {256: 74, 258: 12})
    np.testing.assert_allclose(decode(file), levels * 255 / 4095, atol=0.003)
    pgm = b"P5 74 53 4095\n" + levels.astype(">u2").tobytes()
    np.testing.assert_array_equal(decode(file), decode(pgm))


def test_skips_in_a_run_length_bmp_take_the_first_colour():
    palette = bytes([9, 9, 9, 0, 200, 200, 200, 0])
    file = specimens.bmp((4, 3), 8, b"\1\1" + b"\0\2\1\1" + b"\7\1" + b"\0\1", 1, palette)
    assert decode(file).tolist() == [[9, 9, 9, 9], [9, 9, 200, 200], [200, 9, 9, 9]]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", range(9))
def test_orientation_is_applied_as_pillow_applies_it(kind, orientation):
    file = specimens.oriented(GREY if kind == "JPEG" else RGB, kind, orientation)
    pixels = decode(file)
    assert pixels.shape == (GREY.T.shape if orientation >= 5 else GREY.shape)
    np.testing.assert_array_equal(pixels, by_pillow(file))


@pytest.mark.parametrize("kind", ["JPEG2000", "JXL"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_as_in_a_png(kind, orientation):
    expected = by_pillow(specimens.oriented(RGB, "PNG", orientation))
    np.testing.assert_array_equal(decode(specimens.oriented(RGB, kind, orientation)), expected)


@pytest.mark.parametrize("name", [*LOSSLESS, *LOSSY])
def test_half_a_file_is_called_truncated(name):
    file = (LOSSLESS | LOSSY)[name]
    first_frame = len(file) // 3 if name.startswith(("pages", "animated")) else len(file)
    with pytest.raises(InvalidError, match="truncated"):
        decode(file[: first_frame // 2])


def heif_of(kind):
    return heif_files.heif([heif_files.frame_of(LOSSLESS["rgb.heic"], kind)])


def of_brand(brand, *boxes):
    return heif_files.box(b"ftyp", brand, bytes(4)) + b"".join(boxes)


SENSOR_DATA = specimens.tiff(GREY, extratags=[(271, "s", 0, "Acme", True)])
VARIANTS = {
    "TIFF with 64-bit integers": specimens.tiff(GREY.astype(np.uint64)),
    "TIFF with complex numbers": specimens.tiff(GREY.astype(np.complex64)),
    "TIFF with compression 34712": specimens.with_tiff_tags(specimens.tiff(GREY), {259: 34712}),
    r"camera's raw file \(from Acme\).* develop it": specimens.with_tiff_tags(
        SENSOR_DATA, {262: 32803}
    ),
    "Canon CR2": b"II*\0\x10\0\0\0CR\2\0" + bytes(20),
    "Canon CR3": of_brand(b"crx "),
    "Fujifilm RAF": b"FUJIFILMCCD-RAW 0201",
    "Olympus ORF": b"IIRO\x08\0\0\0",
    "RW2": b"IIU\0\x18\0\0\0",
    "an OpenEXR image.* convert it to a TIFF of floats": b"\x76\x2f\x31\x01\2\0\0\0",
    "an MP4 video.*ffmpeg": of_brand(b"isom"),
    "a QuickTime video": of_brand(b"qt  "),
    "an AVI video": b"RIFF\0\0\0\0AVI LIST",
    "WebM video": b"\x1a\x45\xdf\xa3\1",
    "an MPEG video": (b"\0\0\0\0G" + bytes(187)) * 4,
    "HEIF coded with AVC": heif_of(b"avc1"),
    "HEIF coded with VVC.* convert the image": heif_of(b"vvc1"),
    "uncompressed HEIF": heif_of(b"unci"),
    "HEIF that is an overlay": heif_of(b"iovl"),
    "an image sequence in HEIC.*ffmpeg": of_brand(b"msf1", heif_files.box(b"moov", bytes(8))),
    "JPEG 2000 in CMYK": specimens.pillow(Image.fromarray(RGB).convert("CMYK"), "JPEG2000"),
    "DNG": specimens.tiff(RGB, extratags=[(50706, "B", 4, b"\1\4\0\0", True)]),
    "BMP with 0 bits a pixel and compression 5": specimens.bmp((1, 1), 0, LOSSLESS["rgb.png"], 5),
    "a GIF image": specimens.pillow(GREY, "GIF"),
    "a PAM image": specimens.opencv(GREY, ".pam"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_what_is_not_read_is_refused_by_name(variant):
    with pytest.raises(UnsupportedError, match=variant):
        decode(VARIANTS[variant])


def test_a_tiny_tiff_cannot_ask_for_huge_tiles():
    with pytest.raises(InvalidError, match="65536x65536 blocks"):
        decode(specimens.with_tiff_tags(LOSSLESS["tiles.tif"], {322: 65536, 323: 65536}))


@pytest.mark.parametrize("kind", ["HEIF", "AVIF"])
def test_a_frame_cannot_be_larger_than_its_container_says(kind):
    file = specimens.pillow(np.zeros((256, 256), np.uint8), kind)
    at = file.index(b"ispe") + 8
    with pytest.raises(InvalidError, match="larger than its header says"):
        decode(file[:at] + struct.pack(">II", 16, 16) + file[at + 8 :])


def test_a_jpeg_2000_that_lacks_a_tile_is_not_padded_with_black():
    file = specimens.pillow(GREY, "JPEG2000", no_jp2=True, tile_size=(64, 64))
    with pytest.raises(InvalidError, match="a tile is missing"):
        decode(file[: file.rindex(b"\xff\x90\0\x0a")] + b"\xff\xd9")


@pytest.mark.parametrize("name", [name for name in LOSSLESS if name.startswith("rgb.")])
def test_decoding_stops_when_it_is_cancelled(name):
    with pytest.raises(InvalidError, match=r"^cancelled$"):
        decode(LOSSLESS[name], "--cancel")


def test_a_small_jpeg_xl_cannot_hide_a_huge_frame():
    def bits(*fields):
        """Values and their widths, padded to whole bytes."""
        text = "".join(f"{value:0{width}b}"[::-1] for value, width in fields)
        return int(text[::-1], 2).to_bytes((len(text) + 7) // 8, "little")

    image = b"\xff\x0a" + bits((1, 1), (0, 5), (1, 3), (3, 2))  # 8x8
    side = [(3, 2), (32768 - 18688, 30)]
    # A modular frame that is only kept for reference, in 1,024 groups.
    frame = bits(
        (0, 1), (2, 2), (1, 1), (0, 4), (3, 2), (1, 1), *side, *side, (0, 5), (1, 1), (0, 3)
    )
    sizes = bits((0, 2), (4, 10), (0, 12 * (1 + 16 + 1024)))
    with pytest.raises(InvalidError, match="far more memory"):
        decode(image + frame + sizes + b"\5\0\0\0" + bytes(64))


@pytest.mark.parametrize(
    "size", [(8, 8), (48, 40), (64, 48), (96, 64), (128, 72), (80, 64), (64, 32), (40, 8), (7, 600)]
)
@pytest.mark.parametrize("container", [0, 1])
def test_jpeg_xl_of_every_coding_of_its_size_is_read(size, container):
    grey = np.ascontiguousarray(specimens.picture(*size)[..., 0])
    file = specimens.jxl(specimens.pillow(grey, "PNG"), "-d", "0", f"--container={container}")
    np.testing.assert_array_equal(decode(file), grey, strict=True)
