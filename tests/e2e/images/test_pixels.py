"""The decoders' pixels, against other people's encoders and decoders."""

import io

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


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize("orientation", range(9))
def test_orientation_is_applied_as_pillow_applies_it(kind, orientation):
    file = specimens.oriented(GREY if kind == "JPEG" else RGB, kind, orientation)
    pixels = decode(file)
    assert pixels.shape == (GREY.T.shape if orientation >= 5 else GREY.shape)
    np.testing.assert_array_equal(pixels, by_pillow(file))


@pytest.mark.parametrize("name", [*LOSSLESS, *LOSSY])
def test_half_a_file_is_called_truncated(name):
    file = (LOSSLESS | LOSSY)[name]
    first_frame = len(file) // 3 if name.startswith(("pages", "animated")) else len(file)
    with pytest.raises(InvalidError, match="truncated"):
        decode(file[: first_frame // 2])


VARIANTS = {
    "TIFF with 16-bit floats": specimens.tiff(GREY.astype(np.float16)),
    "TIFF with 64-bit integers": specimens.tiff(GREY.astype(np.uint64)),
    "TIFF with complex numbers": specimens.tiff(GREY.astype(np.complex64)),
    "TIFF with compression 34712": specimens.with_tiff_tags(specimens.tiff(GREY), {259: 34712}),
    "camera's raw file": specimens.tiff(RGB, extratags=[(50706, "B", 4, b"\1\4\0\0", True)]),
    "BMP with 0 bits a pixel and compression 5": specimens.bmp((1, 1), 0, LOSSLESS["rgb.png"], 5),
    "a GIF image": specimens.pillow(GREY, "GIF"),
    "an AVIF image": specimens.pillow(RGB, "AVIF"),
    "a JPEG 2000 image": specimens.pillow(GREY, "JPEG2000"),
    "a PAM image": specimens.opencv(GREY, ".pam"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_what_is_not_read_is_refused_by_name(variant):
    with pytest.raises(UnsupportedError, match=variant):
        decode(VARIANTS[variant])


def test_a_tiny_tiff_cannot_ask_for_huge_tiles():
    with pytest.raises(InvalidError, match="65536x65536 blocks"):
        decode(specimens.with_tiff_tags(LOSSLESS["tiles.tif"], {322: 65536, 323: 65536}))
