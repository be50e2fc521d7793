"""Images as people have them, through the real server."""

import struct
import zlib

import api
import cv2
import grpc
import numpy as np
import pytest
import specimens
from fovea.v1 import image_pb2
from PIL import Image

RGB = specimens.picture(123, 91)
GREY = specimens.grey_of(RGB)
LOSSLESS = specimens.lossless(RGB)


def raw(pixels, pixel_format, padding=0):
    rows = [row.tobytes() + bytes(padding) for row in pixels]
    height, width = pixels.shape[:2]
    layout = image_pb2.RawLayout(
        width=width, height=height, stride_bytes=len(rows[0]), format=f"PIXEL_FORMAT_{pixel_format}"
    )
    return image_pb2.Image(data=b"".join(rows), raw=layout)


def extract(server, source, **options):
    return api.extract(server.stub, api.request(source, **options))


def extract_all(server, sources):
    return api.batch(server.stub, [api.whole(n, api.request(s)) for n, s in sources.items()])


@pytest.fixture(scope="module")
def expected(server):
    result = extract(server, GREY)
    assert result.header.feature_count > 100
    assert not result.header.warnings
    return result


def test_capabilities_name_the_formats(server):
    formats = api.capabilities(server.stub).formats
    assert formats == [
        "jpeg",
        "png",
        "tiff",
        "webp",
        "heic",
        "bmp",
        "pnm",
        "avif",
        "jpeg2000",
        "jpegxl",
    ]


def test_one_picture_saved_in_any_lossless_way_gives_the_same_features(server, expected):
    sources = LOSSLESS | {
        "GRAY8": raw(GREY, "GRAY8", padding=5),
        "RGB8": raw(RGB, "RGB8", padding=1),
        "BGR8": raw(RGB[..., ::-1], "BGR8"),
        "RGBA8": raw(specimens.with_alpha(RGB), "RGBA8"),
        "BGRA8": raw(specimens.with_alpha(RGB[..., ::-1]), "BGRA8"),
        "GRAY16": raw(specimens.deepened(GREY), "GRAY16", padding=3),
        "GRAY_FLOAT32": raw(GREY.astype(np.float32) / 255, "GRAY_FLOAT32"),
    }
    results = extract_all(server, sources)
    assert [name for name in sources if results[name] != expected] == []


def test_a_jpeg_gives_the_features_of_opencvs_grey(server):
    files = {name: file for name, file in specimens.lossy(RGB).items() if name.endswith(".jpg")}
    del files["cmyk.jpg"], files["ycck.jpg"]  # These have no luma; test_pixels.py has them.
    files["data after the end"] = files["progressive.jpg"] + b"\xff\xd8 and a video"
    files["stray bytes"] = files["grey.jpg"].replace(b"\xff\xdb", b"stray\xff\xdb", 1)
    greys = {name: cv2.imdecode(np.frombuffer(file, np.uint8), 0) for name, file in files.items()}
    results = extract_all(server, files)
    assert all(result.header.feature_count > 100 for result in results.values())
    assert results == extract_all(server, greys)


def test_sift_keeps_the_precision_of_deep_images(server, expected):
    # All of the picture lies within one 8-bit level, at a 257th of its contrast.
    faint = GREY.astype(np.uint16) + (10 * 257 - 128)
    options = {"sift": {"contrast_threshold": 0.04 / 257}}
    assert extract(server, np.rint(faint / 257).astype(np.uint8), **options).keypoints.size == 0
    sources = [
        raw(faint, "GRAY16"),
        specimens.opencv(faint, ".png"),
        specimens.tiff((faint / 65535).astype(np.float32)),
    ]
    first, *others = (extract(server, source, **options) for source in sources)
    assert others == [first, first]
    assert share_found(expected, first) > 0.9


def share_found(wanted, result):
    """The share of one result's points that another has too."""
    offsets = wanted.keypoints[:, None, :3] - result.keypoints[None, :, :3]
    return (np.abs(offsets).max(axis=2).min(axis=1) < 0.1).mean()


@pytest.mark.parametrize(
    ("file", "warning"),
    [
        (specimens.opencv(GREY.astype(np.uint16) * 16, ".png"), "of its range"),
        (specimens.tiff(GREY.astype(np.uint16) * 3 + 29_000), "of its range"),
        (specimens.tiff(GREY.astype(np.float32) / 10 + 280), "beyond black and white"),
    ],
    ids=["12 bits in 16", "thermal counts", "kelvins"],
)
def test_a_narrow_range_gets_a_warning_and_stretching_cures_it(server, expected, file, warning):
    plain = extract(server, file)
    assert plain.header.feature_count == 0
    assert warning in plain.header.warnings[0]
    assert "stretch_contrast" in plain.header.warnings[0]
    stretched = extract(server, file, stretch_contrast=True)
    assert not stretched.header.warnings
    assert share_found(expected, stretched) > 0.98


def shown(pixels, orientation):
    turns = {3: 2, 4: 2, 5: 1, 6: -1, 7: -1, 8: 1}.get(orientation, 0)
    return np.rot90(pixels[:, ::-1] if orientation in (2, 4, 5, 7) else pixels, turns)


@pytest.mark.parametrize("orientation", range(9))
def test_features_and_masks_refer_to_the_image_as_shown_or_as_stored(server, orientation):
    file = specimens.oriented(GREY, "PNG", orientation)
    mask = np.zeros_like(GREY)
    mask[:50, :70] = 1
    mask_file = specimens.oriented(mask, "TIFF", orientation)

    result = extract(server, file, mask=mask_file)
    assert result.header.feature_count > 20
    assert result.header.exif_orientation == max(orientation, 1)
    assert (result.header.height, result.header.width) == shown(GREY, orientation).shape
    assert result == extract(server, shown(GREY, orientation), mask=shown(mask, orientation))
    assert result == extract(server, file, mask=shown(mask, orientation))

    stored = extract(server, file, mask=mask_file, stored_pixels=True)
    assert stored.header.exif_orientation == 1
    assert stored == extract(server, GREY, mask=mask)


def test_a_mask_may_be_in_the_alpha_channel_of_any_format(server):
    alpha = np.zeros_like(GREY)
    alpha[:, 60:] = 255
    expected = extract(server, GREY, mask=alpha)
    assert expected.header.feature_count > 50
    shadows = RGB.copy()
    shadows[40:50, 80:110] = 0
    layers = {
        "white": np.dstack([np.full_like(RGB, 255), alpha]),
        "black": np.dstack([np.zeros_like(RGB), alpha]),
        "cutout": np.dstack([shadows, alpha]),
        "opaque": np.dstack([alpha] * 3 + [np.full_like(alpha, 255)]),
        "unused alpha": np.dstack([alpha] * 3 + [np.zeros_like(alpha)]),
        "both": np.dstack(
            [alpha | 255 * (np.indices(GREY.shape)[1] < 30)] * 3 + [np.roll(alpha, -30, 1) | alpha]
        ),
    }
    masks = {name: specimens.pillow(np.uint8(layer), "PNG") for name, layer in layers.items()}
    black = layers["black"]
    indexed = Image.fromarray(alpha // 255, "P")
    indexed.putpalette([255] * 6)
    masks |= {kind: specimens.pillow(black, kind) for kind in ("TIFF", "BMP", "JPEG2000")}
    masks |= {
        "raw": raw(black, "BGRA8"),
        "grey": specimens.pillow(black[..., 2:], "PNG"),
        "deep": specimens.opencv(specimens.deepened(black), ".png"),
        "palette": specimens.pillow(indexed, "PNG", transparency=0),
        "colour key": specimens.pillow(255 - alpha // 2, "PNG", transparency=255),
        "WebP": specimens.pillow(black, "WEBP", lossless=True),
        "HEIC": specimens.heic(black),
        "AVIF": specimens.avif(black),
        "JPEG XL": specimens.jxl(masks["black"]),
    }
    requests = [api.whole(name, api.request(GREY, mask=mask)) for name, mask in masks.items()]
    results = api.batch(server.stub, requests)
    assert [name for name in masks if results[name] != expected] == []


def test_a_mask_of_the_stored_size_does_not_fit_a_turned_image(server):
    message = api.request(specimens.oriented(GREY, "JPEG", 6), mask=np.ones_like(GREY))
    failure = api.refusal(server.stub, message)
    assert failure.reason == "INVALID_MASK"
    assert "the mask is 123x91 but the image is 91x123" in failure.message


@pytest.mark.parametrize("size", [(1, 1), (1, 500), (500, 1), (14, 14), (17, 3000), (3000, 17)])
def test_degenerate_sizes_succeed_in_every_format(server, size):
    pixels = specimens.picture(*size)
    kinds = ("JPEG", "PNG", "TIFF", "WEBP", "HEIF", "BMP", "PPM", "AVIF", "JPEG2000")
    files = {kind: specimens.pillow(pixels, kind) for kind in kinds}
    files["JXL"] = specimens.jxl(files["PNG"])
    results = extract_all(server, files)
    for kind in files:
        assert isinstance(results[kind], api.Result), results[kind]
        assert (results[kind].header.width, results[kind].header.height) == size


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_image_succeeds_and_is_called_blank(server, level):
    result = extract(server, specimens.pillow(np.full_like(GREY, level), "JPEG"))
    assert result.header.feature_count == 0
    assert "blank" in result.header.warnings[0]


def test_broken_files_fail_alone_by_name_and_cause(server, expected):
    jpeg = specimens.pillow(GREY, "JPEG")
    broken = {
        "empty.jpg": (b"", "INVALID_IMAGE", "empty"),
        "page.jpg": (b"<!DOCTYPE html><h1>Not found</h1>", "UNSUPPORTED_FORMAT", "an HTML page"),
        "12.jpg": (
            jpeg.replace(b"\xc0\0\x0b\x08", b"\xc1\0\x0b\x0c"),
            "UNSUPPORTED_FORMAT",
            "12-bit",
        ),
        "cut.jpg": (jpeg[:-100], "INVALID_IMAGE", "truncated"),
    }
    for name in ("strips.tif", *(name for name in LOSSLESS if name.startswith("rgb."))):
        broken[name] = LOSSLESS[name][:-100], "INVALID_IMAGE", "truncated"
    results = extract_all(server, {name: case[0] for name, case in broken.items()} | {"ok": GREY})
    assert results["ok"] == expected
    for name, (_, reason, cause) in broken.items():
        assert (results[name].code, results[name].reason) == (
            grpc.StatusCode.INVALID_ARGUMENT,
            reason,
        )
        assert cause in results[name].message, name


def claiming(side):
    """A small file of each format whose header says that it is side x side."""

    def patch(file, at, layout, *values):
        return file[:at] + struct.pack(layout, *values) + file[at + struct.calcsize(layout) :]

    jpeg = specimens.pillow(GREY, "JPEG")
    png = patch(LOSSLESS["grey.png"], 16, ">II", side, side)
    heic = LOSSLESS["rgb.heic"]
    avif = LOSSLESS["rgb.avif"]
    webp = LOSSLESS["animated.webp"]
    # A square of this height, and then defaults for everything.
    jxl_header = 0b110 | side - 1 << 3 | 1 << 33 | 0b11 << 36
    return {
        "jpeg": patch(jpeg, jpeg.index(b"\xff\xc0") + 5, ">HH", side, side),
        "png": patch(png, 29, ">I", zlib.crc32(png[12:29])),
        "tiff": specimens.with_tiff_tags(LOSSLESS["grey.tif"], {256: side, 257: side, 278: side}),
        "webp": webp[:24] + (side - 1).to_bytes(3, "little") * 2 + webp[30:],
        "heic": patch(heic, heic.index(b"ispe") + 8, ">II", side, side),
        "avif": patch(avif, avif.index(b"ispe") + 8, ">II", side, side),
        "jpeg2000": patch(LOSSLESS["rgb.j2k"], 8, ">II", side, side),
        "jpegxl": b"\xff\x0a" + jxl_header.to_bytes(32, "little"),
        "bmp": specimens.bmp((side, side), 24, b""),
        "pnm": b"P5 %d %d 255\n" % (side, side),
        "raw": image_pb2.Image(data=b"0", raw={"width": side, "height": side, "format": 1}),
    }


def test_a_header_that_claims_65000_squared_is_refused_by_its_size(server):
    for name, failure in extract_all(server, claiming(65_000)).items():
        assert failure.reason == "LIMIT_EXCEEDED", (name, failure)
        assert "65000x65000" in failure.message


def test_a_jpeg_of_thousands_of_scans_is_refused(server):
    file = specimens.pillow(GREY, "JPEG", progressive=True)
    # The first scan, marked as complete, which libjpeg lets repeat.
    first = file.index(b"\xff\xda")
    scan = file[first : file.index(b"\xff\xc4", first)].replace(b"\0\0\x01", b"\0\0\0", 1)
    failure = api.refusal(server.stub, api.request(file[:first] + scan * 5000 + b"\xff\xd9"))
    assert failure.reason == "LIMIT_EXCEEDED"
    assert "scans" in failure.message
