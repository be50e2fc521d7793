"""`fovea draw`, judged by the pixels of its pictures."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from api import encode, texture
from cli import files_in, fovea, load, photo
from PIL import Image

ZOOM = 5  # Of a 200x150 image.


def pixels_of(path):
    with Image.open(path) as picture:
        return np.asarray(picture).astype(int)


def is_marked(picture, x, y):
    """Whether there is colour at these coordinates of a grey 200x150 image."""
    return np.ptp(picture[int((y + 0.5) * ZOOM), int((x + 0.5) * ZOOM)]) > 60


@pytest.fixture
def draw(server):
    def run(*arguments, output="out.png", **options):
        return fovea("draw", *arguments, "-o", output, "--server", server.address, **options)

    return run


@pytest.fixture
def draw_rows(extract):
    """Draws a feature file with these keypoints on a flat grey image, without a server."""

    def run(rows, **arrays):
        Image.new("L", (200, 150), 100).save("flat.png")
        extract("flat.png", "--affine" if "affine" in arrays else "--no-affine")
        count = len(rows)
        arrays = load("out/flat.png.npz") | arrays
        arrays |= {"keypoints": np.float32(rows), "descriptors": np.zeros((count, 0), np.uint8)}
        arrays |= {name: np.zeros(count, np.int32) for name in ("octave", "class_id")}
        np.savez("rows.npz", **arrays)
        fovea("draw", "flat.png", "--features", "rows.npz", "-o", "rows.png")
        return pixels_of("rows.png")

    return run


def test_a_keypoint_is_a_smooth_circle_of_its_size_with_a_tick_along_its_angle(draw_rows):
    picture = draw_rows([[60, 70, 40, 90, 1], [150, 70, 40, -1, 1]])
    assert picture.shape == (150 * ZOOM, 200 * ZOOM, 3)
    assert all(is_marked(picture, *at) for at in [(40, 70), (80, 70), (60, 50), (60, 80)])
    assert not any(is_marked(picture, *at) for at in [(60, 60), (70, 70), (81, 70), (79, 70)])
    assert not is_marked(picture, 160, 70), "a keypoint without an angle has no tick"

    colour = np.ptp(picture[:, 120 * ZOOM :], axis=2)
    assert len(np.unique(colour)) > 50, "edges are anti-aliased"
    y, x = np.mgrid[: 150 * ZOOM, 120 * ZOOM : 200 * ZOOM]
    centre = [(np.average(axis, weights=colour) + 0.5) / ZOOM - 0.5 for axis in (x, y)]
    np.testing.assert_allclose(centre, [150, 70], atol=0.05)


def test_an_affine_frame_is_an_ellipse(draw_rows):
    frame = np.float32([[40, 10], [-20, 20]])
    picture = draw_rows([[100, 70, 63.25, 333.4, 1]], affine=frame[None])
    for unit in [(1, 0), (0, 1), (-1, 0), (0.6, -0.8), (0.5, 0)]:
        assert is_marked(picture, *(frame @ unit + (100, 70))), unit
    assert not is_marked(picture, 100 + 63.25 / 2, 70)


def test_a_crowd_of_keypoints_leaves_most_of_the_image_visible(draw_rows):
    rows = np.random.default_rng(1).uniform(0, 1, (20_000, 5)) * [200, 150, 12, 360, 1]
    rows[:500] = rows[:500] * [0.1, 0.1, 0, 1, 0] + [50, 50, 12, 0, 2]  # The strongest, in a heap.
    marked = np.ptp(draw_rows(rows), axis=2) > 60
    assert 0.1 < marked.mean() < 0.5
    assert marked[50 * ZOOM : 70 * ZOOM, 50 * ZOOM : 65 * ZOOM].mean() < 0.6


def test_absurd_keypoints_spoil_nothing(draw_rows):
    good = [60, 70, 40, 90, 1]
    absurd = [[np.nan, 1, 5, 0, 1], [1, 1, 1e30, 0, 1], [1, -np.inf, 5, 0, 1], [-900, 5, 40, 0, 1]]
    np.testing.assert_array_equal(draw_rows([*absurd, good]), draw_rows([good]))


def test_extracting_and_drawing_the_feature_file_give_one_picture(draw, extract):
    photo("a.png")
    assert draw("a.png", "--max-features", 30).stdout == "Drew 30 features in out.png.\n"
    extract("a.png", "--max-features", 30)
    assert fovea("draw", "a.png", "--features", "out/a.png.npz", "-qo", "new/b.png").stdout == ""
    assert Path("new/b.png").read_bytes() == Path("out.png").read_bytes()

    draw("a.png", "--max-features", 30, output="c.JPG")
    assert Path("c.JPG").read_bytes().startswith(b"\xff\xd8")
    assert np.abs(pixels_of("c.JPG") - pixels_of("out.png")).mean() < 2


def test_the_image_keeps_its_colours_and_is_turned_as_its_keypoints_are(draw):
    stored = np.zeros((100, 200, 3), np.uint8)
    stored[:, :100, 0] = stored[:, 100:, 2] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(stored).save("a.jpg", exif=exif)
    for flags, shape in [((), (1000, 500, 3)), (("--stored-pixels",), (500, 1000, 3))]:
        draw("a.jpg", *flags)
        picture = pixels_of("out.png")
        assert (picture.shape, picture[0, 0].argmax(), picture[-1, -1].argmax()) == (shape, 0, 2)


def test_a_stretched_image_is_drawn_stretched(draw):
    Path("dim.png").write_bytes(encode(texture().astype(np.uint16) * 4))
    draw("dim.png", "--stretch-contrast", "--max-features", 1)
    assert np.median(pixels_of("out.png")) > 50


@pytest.mark.parametrize(("size", "shown"), [((1, 1), (1000, 1000)), ((8192, 1), (4096, 1))])
def test_a_picture_has_a_useful_size(draw, size, shown):
    Image.new("L", size).save("a.png")
    draw("a.png")
    assert pixels_of("out.png").shape[1::-1] == shown


def test_failures_name_their_cause_and_write_nothing(draw, extract):
    photo("a.png")
    photo("small.png", size=(60, 40))
    Path("page.jpg").write_text("<html></html>")
    extract("a.png")
    before = files_in(".")
    for status, cause, arguments in [
        (1, "No such file", ["missing.png"]),
        (1, "page.jpg: ", ["page.jpg"]),
        (1, "is 60x40, but the features", ["small.png", "--features", "out/a.png.npz"]),
        (2, "--features out/a.png.npz", ["out/a.png.npz"]),
        (2, "nothing is extracted", ["a.png", "--features", "out/a.png.npz", "--root"]),
    ]:
        assert cause in draw(*arguments, status=status).stderr
    assert ".png or .jpg" in draw("a.png", output="a.gif", status=2).stderr
    assert "would replace" in draw("a.png", output="./a.png", status=2).stderr
    assert "folder" in draw("a.png", output="a.png/b.png", status=1).stderr
    assert files_in(".") == before


def test_a_file_that_is_no_feature_file_is_called_what_it_is(draw, extract, server):
    photo("a.png")
    for tool in ("hloc", "colmap", "opensfm"):
        extract("a.png", "--format", tool, output=tool)
    fovea("match", "a.png", "a.png", "--output", "m.npz", "--server", server.address)
    Path("a.png_matches.pkl.gz").write_bytes(gzip.compress(pickle.dumps({})))
    for file, what in [
        ("hloc/features.h5", "is an HDF5 file, such as hloc's"),
        ("colmap/database.db", "is an SQLite database, such as COLMAP's"),
        ("opensfm/features/a.png.features.npz", "holds features in OpenSfM's form"),
        ("a.png_matches.pkl.gz", "is one of OpenSfM's files of matches"),
        ("m.npz", "is a file of matches"),
    ]:
        for run in [
            draw("a.png", "--features", file, status=1),
            extract("a.png", "--keypoints", file, status=1),
            fovea("match", file, "a.png", "--server", server.address, status=1),
        ]:
            assert file in run.stderr
            assert what in run.stderr
