"""--format colmap and colmap-text, judged by COLMAP 3.8 and by current pycolmap."""

import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import cv2
import heif_files
import numpy as np
import pytest
import specimens
from api import texture
from cli import Gate, files_in, finish, load, photo, running
from downstream import colmap, colmap_features, pycolmap, query, tables
from scene import FOCAL_PX, encoded, photograph_room, tagged, tags
from scipy.spatial import procrustes
from servers import wait_until

DATABASE = "out/database.db"
POSITION = (-33.5, -70.26, -12.5)


@pytest.fixture
def export(extract):
    return lambda *arguments, **options: extract(*arguments, "--format", "colmap", **options)


def match(database=DATABASE):
    colmap("exhaustive_matcher", database, "--SiftMatching.use_gpu=0")


def extract_with_colmap(database=DATABASE):
    Path(database).parent.mkdir(exist_ok=True)
    colmap("feature_extractor", database, "--image_path=in", "--SiftExtraction.use_gpu=0")


def cameras():
    """By image: its camera's number, model, parameters, and whether the focal length is known."""
    sql = (
        "SELECT name, camera_id, model, params, prior_focal_length FROM images NATURAL JOIN cameras"
    )
    return {row[0]: (*row[1:3], np.frombuffer(row[3]).tolist(), row[4]) for row in query(sql)}


def camera_ids():
    return [camera[0] for _, camera in sorted(cameras().items())]


def test_colmap_and_pycolmap_reconstruct_a_scene(export):
    centres = photograph_room("in")
    export("in")
    shutil.copy(DATABASE, "new.db")
    Path("sparse").mkdir()
    match()
    colmap("mapper", DATABASE, "--image_path=in", "--output_path=sparse", "--Mapper.num_threads=1")

    old, new, priors = pycolmap("""
def describe(model):
    centres = {i.name: i.projection_center().tolist() for i in model.images.values()}
    (camera,) = model.cameras.values()
    error = model.compute_mean_reprojection_error()
    return centres, model.num_points3D(), error, camera.focal_length
pycolmap.match_exhaustive("new.db")
options = {"num_threads": 1, "random_seed": 1}
models = pycolmap.incremental_mapping("new.db", "in", "new", options)
priors = [p.position.tolist() for p in pycolmap.Database.open("new.db").read_all_pose_priors()]
answer([describe(pycolmap.Reconstruction("sparse/0")), describe(models[0]), priors])
""")
    for found, points, error_px, focal_px in (old, new):
        assert found.keys() == centres.keys()
        assert points > 400
        assert error_px < 0.3
        assert focal_px == pytest.approx(FOCAL_PX, rel=0.02)
        assert procrustes(list(centres.values()), [found[name] for name in centres])[2] < 1e-3
    assert priors == [list(row) for row in query("SELECT prior_tx, prior_ty, prior_tz FROM images")]


def test_features_match_colmaps_own_and_lie_where_they_do(export):
    photo("in/theirs.png", size=(200, 150))
    extract_with_colmap()
    export(photo("ours.png", size=(200, 150)))
    match()
    ((pairs,),) = query("SELECT data FROM two_view_geometries")
    pairs = np.frombuffer(pairs, np.uint32).reshape(-1, 2)
    theirs, ours = colmap_features("theirs.png")[0], colmap_features("ours.png")[0]
    assert len(pairs) > len(theirs) / 2
    difference = theirs[pairs[:, 0]] - ours[pairs[:, 1]]
    assert np.median(np.abs(difference), axis=0).max() < 0.15


def test_affine_frames_fill_the_last_four_columns(export, extract):
    export(photo("a.png"), "--affine")
    extract("a.png", "--preset", "colmap", "--affine")
    frames = colmap_features("a.png")[0][:, 2:].reshape(-1, 2, 2)
    np.testing.assert_array_equal(frames, load("out/a.png.npz")["affine"])
    assert np.median(np.linalg.cond(frames)) > 1.1


def test_feature_importer_makes_the_same_features_from_our_text(export, extract):
    names = ["a b/ü.png", "blank.png"]
    photo("in/a b/ü.png")
    cv2.imwrite("in/blank.png", np.zeros((40, 60), np.uint8))
    export("in")
    extract("in", "--format", "colmap-text", output="text")
    colmap("feature_importer", "imported.db", "--image_path=in", "--import_path=text")
    assert [len(colmap_features(name)[0]) > 20 for name in names] == [True, False]
    for name in names:
        ours, imported = colmap_features(name), colmap_features(name, "imported.db")
        np.testing.assert_allclose(imported[0], ours[0], atol=1e-5)
        np.testing.assert_array_equal(imported[1], ours[1])


def test_focal_lengths_and_positions_are_those_that_pycolmap_reads(export):
    on_sensor = {"FocalLength": 6.0, "FocalPlaneXResolution": 500.0}
    tagged("in/film.jpg", FocalLengthIn35mmFilm=28, **on_sensor, position=POSITION, orientation=6)
    tagged("in/inch.jpg", **on_sensor, FocalPlaneResolutionUnit=2, position=(1.5, 2.25, 3.0))
    tagged("in/cm.jpg", make="Other", **on_sensor, FocalPlaneResolutionUnit=3)
    tagged("in/lens.jpg", FocalLength=7.0, position=(1.5, 2.25))
    photo("in/none.png")
    export("in")
    theirs, ours = pycolmap(f"""
pycolmap.Database.open("theirs.db").close()
pycolmap.import_images("theirs.db", "in", pycolmap.CameraMode.PER_IMAGE)
def read(file):
    database = pycolmap.Database.open(file)
    priors = [p for p in database.read_all_pose_priors() if p.has_position()]
    positions = {{p.corr_data_id.id: [*p.position, int(p.coordinate_system)] for p in priors}}
    for image in database.read_all_images():
        camera = database.read_camera(image.camera_id)
        facts = [int(camera.model), camera.width, camera.height, int(camera.has_prior_focal_length)]
        yield image.name, [*facts, *camera.params, *positions.get(image.image_id, [])]
answer([dict(read("theirs.db")), dict(read("{DATABASE}"))])
""")
    assert ours == {name: pytest.approx(values) for name, values in theirs.items()}
    focal = 28 / 43.27 * 150
    assert ours["film.jpg"] == pytest.approx([2, 120, 90, 1, focal, 60, 45, 0, *POSITION, 0])
    assert ours["inch.jpg"][3:5] == pytest.approx([1, 6 * 500 / 25.4])
    assert ours["lens.jpg"] == [2, 120, 90, 0, 144, 60, 45, 0]


def test_focal_length_follows_a_resized_image_but_not_a_cropped_one(export):
    lens = {"FocalLength": 6.0, "FocalPlaneXResolution": 50.0, "FocalPlaneResolutionUnit": 4}
    tagged("in/resized.jpg", **lens, ExifImageWidth=480, ExifImageHeight=360)
    tagged("in/cropped.jpg", **lens, ExifImageWidth=480, ExifImageHeight=320, make="Other")
    export("in")
    assert [cameras()[name][2][0] for name in ("resized.jpg", "cropped.jpg")] == [75, 300]


def test_tags_are_read_from_every_kind_of_file(export):
    values = {"FocalLengthIn35mmFilm": 28, "position": POSITION}
    for extension in ("jpg", "png", "webp", "heic", "tif", "avif"):
        tagged(f"in/a.{extension}", **values)
    pixels, exif = texture(120, 90), tags(**values).tobytes()
    plain = specimens.heic(pixels)
    Path("in/iphone.heic").write_bytes(heif_files.as_from_an_iphone(plain, plain, exif))
    Path("in/a.jp2").write_bytes(specimens.jp2_with_exif(pixels, exif))
    Path("in/a.jxl").write_bytes(specimens.jxl(Path("in/a.jpg").read_bytes(), "-j", "1"))
    # Many writers put a TIFF's directory after its pixels, beyond what an EXIF block may span.
    tiff = Path("in/a.tif").read_bytes()
    start = int.from_bytes(tiff[4:8], "little")
    far = tiff[:4] + (100_000).to_bytes(4, "little") + tiff[8:].ljust(100_000 - 8) + tiff[start:]
    Path("in/far.tif").write_bytes(far)
    export("in")
    assert camera_ids() == [1] * 10
    assert (
        query("SELECT prior_tx, prior_ty, prior_tz FROM images") == [pytest.approx(POSITION)] * 10
    )


def test_damaged_tags_cost_no_image(export):
    exif = tags(FocalLengthIn35mmFilm=28, position=POSITION)
    jpeg = encoded(texture(40, 30), "JPEG", exif)
    start, length = jpeg.index(b"Exif") + 6, len(exif.tobytes()) - 6
    random = np.random.default_rng(1)
    Path("in").mkdir()
    for n in range(40):
        damaged = np.frombuffer(jpeg, np.uint8).copy()
        damaged[start + random.integers(length, size=6)] = random.choice([0, 5, 255], 6)
        damaged.tofile(f"in/{n}.jpg")
    export("in")
    assert len(cameras()) == 40
    assert all(0 < camera[2][0] < np.inf for camera in cameras().values())


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("auto", [1, 2, 3, 1, 4, 5]),
        ("single", [1, 1, 1, 1, 1, 1]),
        ("per-folder", [1, 1, 1, 2, 2, 2]),
        ("per-image", [1, 2, 3, 4, 5, 6]),
    ],
)
def test_images_share_cameras_by_mode_in_one_run_or_two(export, mode, expected):
    tagged("in/a/1.jpg", FocalLength=6.0)
    tagged("in/a/2.jpg", FocalLength=7.0)
    photo("in/a/3.png")
    export("in", "--camera-mode", mode, output="two")
    tagged("in/b/4.jpg", FocalLength=6.0)
    tagged("in/b/5.jpg", FocalLength=6.0, make="Other")
    photo("in/b/6.png")
    export("in", "--camera-mode", mode, output="two")
    export("in", "--camera-mode", mode)
    assert camera_ids() == expected
    assert tables() == tables("two/database.db")


def test_image_of_another_size_fails_alone_or_gets_its_own_camera(export):
    for name, size in [("a", (120, 90)), ("b", (90, 120)), ("c", (120, 90))]:
        tagged(f"in/{name}.jpg", size=size, FocalLength=6.0)
    run = export("in", "--camera-mode", "single", status=1)
    assert "in/b.jpg: it is 90x120, but its camera, number 1, is 120x90" in run.stderr
    export("in")
    assert camera_ids() == [1, 2, 1]


def test_camera_is_as_the_flags_say(export):
    export(photo("a.png"), "--camera-model", "FOV")
    export(photo("b.png"), "--camera-model", "PINHOLE", "--camera-params", "100, 101,60,4.5e1")
    export(photo("c.png"), "--camera-id", 2)
    given = (2, 1, [100, 101, 60, 45], 1)
    assert cameras() == {
        "a.png": (1, 7, [144, 144, 60, 45, 0.01], 0),
        "b.png": given,
        "c.png": given,
    }


def test_ids_follow_the_inputs_whatever_finishes_first(export):
    photo("in/00.png", size=(640, 480))
    names = ["00.png", *(photo(f"in/{n:02}.png", size=(24, 24)).name for n in range(1, 12))]
    Path("in/05.png").write_text("no image")
    export("in", status=1)
    names.remove("05.png")
    assert query("SELECT image_id, camera_id, name FROM images") == [
        (n, n, name) for n, name in enumerate(names, 1)
    ]


def make_as_of_3_8():
    extract_with_colmap()
    match()


def make_as_of_3_10():
    make_as_of_3_8()
    for column in ("qw", "qx", "qy", "qz", "tx", "ty", "tz"):
        query(f"ALTER TABLE images DROP COLUMN prior_{column}")
    query("CREATE TABLE pose_priors (image_id INTEGER PRIMARY KEY, position, coordinate_system)")


def make_upgraded():
    make_as_of_3_8()
    pycolmap(f"pycolmap.Database.open('{DATABASE}').close()")


def make_current():
    Path("out").mkdir()
    pycolmap(
        f"pycolmap.extract_features('{DATABASE}', 'in')\npycolmap.match_exhaustive('{DATABASE}')"
    )


@pytest.mark.parametrize("make", [make_as_of_3_8, make_as_of_3_10, make_upgraded, make_current])
def test_database_of_any_version_only_gains_rows(export, make):
    def add_image(name):
        tagged(f"in/{name}.jpg", FocalLengthIn35mmFilm=28, position=POSITION)

    add_image("b")
    add_image("c")
    make()
    before, schema = tables(), query("SELECT * FROM sqlite_master, pragma_user_version")
    assert before["two_view_geometries"][0][1] > 20
    add_image("a")
    run = export("in")
    assert "already has the features of 2 images" in run.stderr
    assert run.stdout.endswith("; 2 skipped.\n")

    after = tables()
    assert query("SELECT * FROM sqlite_master, pragma_user_version") == schema
    del before["sqlite_sequence"]
    assert {name: after[name][: len(rows)] for name, rows in before.items()} == before
    assert camera_ids() == [1, 1, 1]
    assert len(after.get("frames", [])) == (3 if make is make_current else 0)
    if "pose_priors" in after:
        assert np.array(POSITION).tobytes() in after["pose_priors"][-1]
    if make is make_as_of_3_10:
        query("ALTER TABLE pose_priors ADD COLUMN position_covariance")  # As 3.11 does.
    loaded = pycolmap(f"""
pycolmap.match_exhaustive("{DATABASE}")
database = pycolmap.Database.open("{DATABASE}")
answer(pycolmap.DatabaseCache.create(database, pycolmap.DatabaseCacheOptions()).num_images())
""")
    assert loaded == 3


def test_listed_image_keeps_its_camera_and_foreign_keypoints_stay(export):
    for name in "abc":
        photo(f"in/{name}.png")
    export("in", "--camera-model", "PINHOLE")
    whole = tables()
    query("DELETE FROM descriptors")
    query("DELETE FROM keypoints WHERE image_id > 1")
    photo("in/c.png", size=(50, 50))
    assert "lists another image under this name" in export("in", status=1).stderr
    left = {"keypoints": whole["keypoints"][:2], "descriptors": whole["descriptors"][1:2]}
    assert tables() == whole | left


def hold_other_features():
    query("ALTER TABLE descriptors ADD COLUMN type INTEGER NOT NULL DEFAULT 1")


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda: Path(DATABASE).write_text("Not a database. " * 99), "file is not a database"),
        (lambda: query("ALTER TABLE cameras RENAME TO lenses"), "is not a COLMAP database"),
        (hold_other_features, "cannot match with SIFT's"),
    ],
)
def test_foreign_file_is_refused_and_left_alone(export, spoil, complaint):
    export(photo("a.png"))
    spoil()
    before = Path(DATABASE).read_bytes()
    assert complaint in export(photo("b.png"), status=1).stderr
    assert (files_in("out"), Path(DATABASE).read_bytes()) == (["database.db"], before)


def test_locked_database_is_refused(export):
    export(photo("a.png"))
    with closing(sqlite3.connect(DATABASE)) as other:
        other.execute("BEGIN IMMEDIATE")
        run = export(photo("b.png"), status=1)
    assert run.stderr.endswith("database is locked; close the program that is using it\n")


@pytest.mark.parametrize("ending", ["killed", "full disk"])
def test_broken_run_leaves_whole_images_and_a_second_finishes_it(export, server, ending):
    images = [photo(f"in/{n:02}.png", seed=n) for n in range(12)]
    flags = [
        "--format",
        "colmap",
        "--camera-mode",
        "single",
        "-o",
        "out",
        "--server",
        server.address,
    ]
    if ending == "killed":
        gate = Gate("gate.png")
        with running("extract", *images[:3], gate, *flags) as process, gate.reached(feed=False):
            wait_until(lambda: Path(DATABASE).exists() and "images" in tables())
            wait_until(lambda: query("SELECT COUNT(*) FROM images") == [(3,)])
            process.kill()
            finish(process, -signal.SIGKILL)
    else:
        with running("extract", "in", *flags, max_file_bytes=1_000_000) as process:
            assert finish(process, 1).stderr.count("cannot add to out/database.db") == 1
    counts = {len(tables()[name]) for name in ("images", "keypoints", "descriptors", "frames")}
    assert len(counts) == 1
    assert 0 < counts.pop() < len(images)
    export("in", "--camera-mode", "single")
    export("in", "--camera-mode", "single", output="once")
    assert tables() == tables("once/database.db")
