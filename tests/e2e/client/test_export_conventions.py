"""What every format of fovea extract shares, and where a known point lands in each."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from cli import files_in, load, photo
from downstream import colmap_features, hloc_features, query
from scene import tagged

FORMATS = ["colmap", "colmap-text", "hloc", "opensfm"]
WIDTH, HEIGHT = 160, 100
X, Y, SIGMA, ANGLE = 100.3, 39.8, 5.0, 30.0


def landmark(path):
    """A blob on a slope that rises 30 degrees below the x axis, in a file that viewers turn."""
    x, y = np.meshgrid(np.arange(WIDTH) - X, np.arange(HEIGHT) - Y)
    # A difference of Gaussians is named after the lesser of its two.
    blob = np.exp(-(x**2 + y**2) / (2 * (SIGMA * 2 ** (1 / 6)) ** 2))
    slope = x * np.cos(np.radians(ANGLE)) + y * np.sin(np.radians(ANGLE))
    grey = (110 + 40 * blob + 2.5 * slope).round().clip(0, 255)
    tagged(path, np.uint8(grey), orientation=6)


def first_row(name):
    """The numbers that the format holds of the only keypoint, and what its tool should see."""
    theta = np.radians(ANGLE)
    if name == "colmap":
        c, s = SIGMA * np.cos(theta), SIGMA * np.sin(theta)
        row = colmap_features("a.png")[0][0]
        return row, [X + 0.5, Y + 0.5, c, -s, s, c], [0.06, 0.06, 0.3, 0.3, 0.3, 0.3]
    if name == "colmap-text":
        row = np.loadtxt("out/a.png.txt", skiprows=1)[:4]
        return row, [X + 0.5, Y + 0.5, SIGMA, theta], [0.06, 0.06, 0.2, 0.07]
    if name == "hloc":
        image = hloc_features()["a.png"]
        row = [*image["keypoints"][0], *image["scales"], *image["oris"], *image["image_size"]]
        return row, [X, Y, SIGMA, theta, WIDTH, HEIGHT], [0.06, 0.06, 0.2, 0.07, 0, 0]
    row = load("out/features/a.png.features.npz")["points"][0] * [WIDTH, WIDTH, WIDTH, 1]
    return row, [X + 0.5 - WIDTH / 2, Y + 0.5 - HEIGHT / 2, 2 * SIGMA, ANGLE], [0.06, 0.06, 0.4, 4]


def names_in(name):
    if name == "colmap":
        return sorted(image for (image,) in query("SELECT name FROM images"))
    if name == "hloc":
        return sorted(hloc_features())
    folder, suffix = {"colmap-text": ("out", ".txt")}.get(name, ("out/features", ".features.npz"))
    return sorted(file.removesuffix(suffix) for file in files_in(folder))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("flags", ["", "--preset opencv", "--max-size 80"])
def test_known_point_lands_where_the_convention_says(extract, name, flags):
    landmark("a.png")
    extract("a.png", "--format", name, "--max-features", 1, "--max-orientations", 1, *flags.split())
    row, expected, tolerance = first_row(name)
    assert (np.abs(np.subtract(row, expected)) <= tolerance).all(), (row, expected)


@pytest.mark.parametrize(
    ("flags", "same_as"),
    [
        ("", "--preset colmap"),
        ("--no-root --max-features 9", "--preset colmap --no-root --max-features 9"),
        ("--preset opencv", ""),
    ],
)
def test_format_implies_its_preset_unless_told_otherwise(extract, flags, same_as):
    extract(photo("a.png"), "--format", "colmap", *flags.split())
    extract("a.png", *same_as.split())
    keypoints, descriptors = colmap_features("a.png")
    expected = load("out/a.png.npz")
    np.testing.assert_array_equal(keypoints[:, :2], expected["keypoints"][:, :2] + 0.5)
    np.testing.assert_array_equal(descriptors, expected["descriptors"])


@pytest.mark.parametrize("name", FORMATS)
def test_names_stay_as_they_are_and_a_blank_image_is_listed(extract, name):
    names = ['a b/it\'s "so"; --.png', "a b/ünï/写真 100%.png", "blank.png"]
    for each in names:
        photo(f"in/{each}")
    cv2.imwrite("in/blank.png", np.zeros((40, 60), np.uint8))
    extract("in", "--format", name)
    assert names_in(name) == names


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--format colmap --algorithm surf", "cannot take --algorithm surf: it holds SIFT"),
        ("--format hloc --algorithm freak", "cannot take --algorithm freak"),
        ("--format opensfm --detect-only", "cannot take --detect-only"),
        ("--format opensfm --descriptor-type uint8", "as floats"),
        ("--format colmap-text --descriptor-type float32", "as bytes"),
        ("--format hloc --no-stored-pixels", "ignores EXIF orientation"),
        ("--format colmap --opencv-conventions", "a quarter of a pixel"),
        ("--format colmap-text --camera-mode single", "applies only to --format colmap"),
        ("--oris degrees", "applies only to --format hloc"),
        ("--format hloc --oris turns", "takes one of radians, degrees"),
        ("--format colmap --camera-model BOX", "takes one of SIMPLE_PINHOLE, "),
        ("--format colmap --camera-params 100,60,45", "takes 4 numbers for SIMPLE_RADIAL"),
        ("--format colmap --camera-params 0,60,45,0", "f above 0"),
        ("--format colmap --camera-params 100,nan,45,0", "takes 4 numbers"),
        ("--format colmap --camera-id 1", "has no camera 1"),
        ("--format colmap --camera-id 1 --camera-mode single", "excludes"),
        ("--masks nowhere", "that of a.png would be nowhere/a.png.png"),
        ("--masks .", "no image has a mask"),
        ("--masks . --mask a.png", "excludes"),
    ],
)
def test_what_a_tool_cannot_take_is_refused_before_any_work(extract, flags, complaint):
    assert complaint in extract(photo("a.png"), *flags.split(), status=2).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize("name", FORMATS)
def test_option_that_the_server_refuses_leaves_no_file(extract, name):
    assert (
        "sigma is 99" in extract(photo("a.png"), "--format", name, "--sigma", 99, status=2).stderr
    )
    assert list(Path("out").iterdir()) == []


@pytest.mark.parametrize(("name", "file"), [("colmap", "database.db"), ("hloc", "features.h5")])
def test_name_of_a_tools_file_is_not_taken_for_a_new_folder(extract, name, file):
    assert (
        "takes a folder" in extract(photo("a.png"), "--format", name, output=file, status=2).stderr
    )
    Path(file).mkdir()
    extract("a.png", "--format", name, output=file)
    assert files_in(file) == [file]


def test_each_image_takes_its_mask_from_the_folder(extract):
    for name in ("a/left.jpg", "right.png", "unmasked.png", "wrong.png"):
        photo(f"in/{name}")
    left = np.uint8(np.tile(np.arange(120) < 60, (90, 1))) * 255
    Path("masks/a").mkdir(parents=True)
    cv2.imwrite("masks/a/left.jpg.png", left)
    cv2.imwrite("masks/right.png", 255 - left)
    cv2.imwrite("masks/wrong.png.png", left[:10])
    run = extract("in", "--masks", "masks", status=1)

    def sides(name):
        return set(load(f"out/{name}.npz")["keypoints"][:, 0] >= 59.5)

    assert [sides("a/left.jpg"), sides("right.png")] == [{False}, {True}]
    assert sides("unmasked.png") == {False, True}
    assert "in/unmasked.png: it has no mask" in run.stderr
    assert "in/wrong.png: the mask is 120x10" in run.stderr


def test_opensfm_colours_are_those_of_the_stored_pixels(extract):
    pixels = np.dstack([cv2.imread(photo("in.png", seed=n))[..., 0] for n in range(3)])
    extract(tagged("a.png", pixels, orientation=6), "--format", "opensfm")
    features = load("out/features/a.png.features.npz")
    x, y = np.int32((features["points"][:, :2] * 120.0 - 0.5 + [60, 45]).round()).T
    assert len(x) > 20
    np.testing.assert_array_equal(features["colors"], pixels[y, x], strict=True)
