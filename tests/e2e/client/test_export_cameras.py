"""What --format colmap makes of EXIF as it is really written, and of runs that overlap."""

import struct
from pathlib import Path

import numpy as np
import pytest
from api import texture
from cli import Gate, finish, photo, running
from downstream import pycolmap, query
from PIL import Image
from scene import tagged

BYTE, TEXT, SIGNED = 1, 2, 10
PLACE = (-20.5, -40.25, -10.0)
# 5 mm on a sensor of 1200x900 pixels and 6x4.5 mm.
LENS = {"FocalLength": 5.0, "FocalPlaneXResolution": 200.0, "FocalPlaneResolutionUnit": 4}


@pytest.fixture
def export(extract):
    return lambda *arguments, **options: extract(*arguments, "--format", "colmap", **options)


def focal_length():
    ((parameters, is_known),) = query("SELECT params, prior_focal_length FROM cameras")
    return np.frombuffer(parameters)[0], is_known


@pytest.mark.parametrize("size", [(120, 90), (90, 120)])
def test_focal_length_follows_an_image_that_was_resized_and_perhaps_turned(export, size):
    run = export(tagged("a.jpg", size=size, **LENS, ExifImageWidth=1200, ExifImageHeight=900))
    assert (focal_length(), run.stderr) == ((100, 1), "")


@pytest.mark.parametrize(
    "tags",
    [
        LENS,
        LENS | {"ExifImageWidth": 120, "ExifImageHeight": 90},
        LENS | {"FocalPlaneXResolution": 0.25},
        LENS | {"FocalPlaneXResolution": 20.0, "FocalLength": 65535.0},
        {"FocalLengthIn35mmFilm": 65535},
        {"FocalLengthIn35mmFilm": 1},
    ],
)
def test_absurd_focal_length_gives_way_to_a_guess_and_a_warning(export, tags):
    run = export(tagged("a.jpg", **tags))
    assert focal_length() == (144, 0)
    assert "a.jpg: its EXIF gives a focal length that no camera has" in run.stderr


def with_gps(path, changes):
    """A JPEG whose GPS tags have these types and values, which Pillow would not write."""
    tags = {1: "S", 2: (20, 30, 0), 3: "W", 4: (40, 15, 0), 5: b"\1", 6: (10,)} | changes
    values_at = 26 + 6 + 12 * len(tags)
    entries = values = b""
    for tag, value in sorted(tags.items()):
        if isinstance(value, tuple):
            parts = [
                part if isinstance(part, tuple) else (round(part * 100), 100) for part in value
            ]
            kind, count, data = SIGNED, len(value), np.array(parts, "<i4").tobytes()
        else:
            kind, data = (TEXT, value.encode() + b"\0") if isinstance(value, str) else (BYTE, value)
            count = len(data)
        if len(data) > 4:
            data, values = struct.pack("<I", values_at + len(values)), values + data
        entries += struct.pack("<HHI4s", tag, kind, count, data)
    first = struct.pack("<IHHHIII", 8, 1, 0x8825, 4, 1, 26, 0)
    gps = struct.pack("<H", len(tags)) + entries + bytes(4) + values
    Image.fromarray(texture(40, 30)).save(path, exif=b"Exif\0\0II*\0" + first + gps)


def test_position_is_read_however_loosely_it_is_written_and_needs_a_fix(export):
    loose = [
        {},
        {1: "s", 3: "w"},
        {1: "South", 3: " west"},
        {1: b"S", 3: b"W"},
        {5: "1"},
        {5: "\1"},
        {5: b"\3"},
        {5: "Below sea level"},
        {2: (-20, 30, 0), 4: (-40, -15, 0), 6: (-10,)},
        {1: "", 2: (-20.5,), 3: "", 4: (-40.25,), 5: b"\0", 6: (-10,)},
        {2: (20, 30, (0, 0))},
        {9: "A"},
    ]
    unfixed = [{9: "V"}, {9: "v"}, {2: (0, 0, 0), 4: (0, 0, 0)}, {2: ((0, 0),) * 3}]
    Path("in").mkdir()
    for n, changes in enumerate(loose + unfixed):
        with_gps(f"in/{n:02}.jpg", changes)
    export("in")
    positions = query("SELECT prior_tx, prior_ty, prior_tz FROM images")
    assert positions == [PLACE] * len(loose) + [(None,) * 3] * len(unfixed)
    assert len(query("SELECT * FROM pose_priors")) == len(loose)


READ_PRIORS = """
def priors(file):
    database = pycolmap.Database.open(file)
    return {
        database.read_image(p.corr_data_id.id).name: [
            p.gravity.tolist() if p.has_gravity() else None,
            p.position.tolist() if p.has_position() else None,
            int(p.coordinate_system),
        ]
        for p in database.read_all_pose_priors()
    }
"""


def test_gravity_is_what_pycolmap_makes_of_each_orientation(export):
    for orientation in range(1, 9):
        tagged(f"in/{orientation}.jpg", orientation=orientation)
    tagged("in/placed.jpg", orientation=6, position=PLACE)
    photo("in/untagged.png")
    export("in")
    theirs, ours = pycolmap(f"""{READ_PRIORS}
pycolmap.Database.open("theirs.db").close()
pycolmap.import_images("theirs.db", "in", pycolmap.CameraMode.PER_IMAGE)
answer([priors("theirs.db"), priors("out/database.db")])
""")
    assert ours == theirs
    assert [ours[name][0] for name in ("1.jpg", "6.jpg")] == [[0, 1, 0], [1, 0, 0]]


def test_priors_serve_colmap_3_as_well(export):
    export(tagged("a.jpg", orientation=6), tagged("b.jpg", position=PLACE))
    place = np.array(PLACE).tobytes()
    # As 3.10 to 3.13 read and write them.
    assert query("SELECT * FROM pose_priors WHERE image_id = 1") == []
    assert query("SELECT * FROM pose_priors WHERE image_id = 2")[0][:3] == (2, place, 0)
    query("INSERT INTO pose_priors (image_id, position, coordinate_system) VALUES (1, ?, 0)", place)
    priors = pycolmap(f"{READ_PRIORS}answer(priors('out/database.db'))")
    assert priors == {"a.jpg": [[1, 0, 0], [*PLACE], 0], "b.jpg": [[0, 1, 0], [*PLACE], 0]}


def test_every_model_starts_as_in_pycolmap(export):
    models = pycolmap("""
ids = {name: id for name, id in pycolmap.CameraModelId.__members__.items() if int(id) >= 0}
start = lambda id: pycolmap.Camera.create_from_model_id(1, id, 48.0, 40, 20).params.tolist()
answer({name: [int(id), start(id)] for name, id in ids.items()})
""")
    assert "EQUIRECTANGULAR" in models
    for name in models:
        export(photo(f"{name}.png", size=(40, 20)), "--camera-model", name)
    cameras = query("SELECT model, params FROM cameras")
    assert [[model, np.frombuffer(blob).tolist()] for model, blob in cameras] == [*models.values()]


@pytest.mark.parametrize("mode", ["single", "per-folder"])
def test_runs_at_once_share_their_camera(export, server, mode):
    gate = Gate("gate.png")
    flags = ["--format", "colmap", "--camera-mode", mode, "-o", "out", "--server", server.address]
    with running("extract", gate, *flags) as late:
        with gate.reached():
            export(photo("a.png", size=(60, 40)), "--camera-mode", mode)
        finish(late)
    assert query("SELECT camera_id FROM images") == [(1,), (1,)]
    export(photo("b.png", size=(60, 40)), "--camera-mode", mode)  # A later run is another camera.
    assert len(query("SELECT * FROM cameras")) == 2
