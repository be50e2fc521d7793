"""What `fovea match-all` does in one format, judged by that tool's own way of reading."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import fovea as package
import h5py
import numpy as np
import pytest
from cli import files_in, fovea, load
from downstream import colmap, pycolmap, query, tables
from projects import (
    FOCAL_PX,
    MISPLACED,
    POINTS,
    SIZE,
    Colmap,
    Hloc,
    Npz,
    OpenSfm,
    as_set,
    epipolar_errors,
    features,
    rays,
)
from scene import photograph_room
from scipy.spatial.transform import Rotation

DATABASE = "out/database.db"
TRUE = POINTS - MISPLACED
CENTRE = np.divide(SIZE, 2)


@pytest.mark.parametrize("version", ["3.8", "4"])
def test_colmaps_own_features_and_positions_are_read(version, match_all):
    photograph_room("in", count=3)
    Path("out").mkdir()
    if version == "3.8":
        colmap("feature_extractor", DATABASE, "--image_path=in", "--SiftExtraction.use_gpu=0")
    else:
        pycolmap(f"pycolmap.extract_features('{DATABASE}', 'in')")
    run = match_all("--pairing", "spatial")
    assert ("; 3 pairs verified" in run.stdout, run.stderr) == (True, "")
    before = tables()["two_view_geometries"]
    if version == "3.8":
        colmap("exhaustive_matcher", DATABASE, "--SiftMatching.use_gpu=0")
    else:
        pycolmap(f"pycolmap.match_exhaustive('{DATABASE}')")
    assert tables()["two_view_geometries"] == before


@pytest.mark.parametrize("prior", [True, False])
def test_colmaps_rows_follow_its_ids_and_leave_the_unknown_null(prior, match_all):
    project = Colmap()
    project.set_camera(0, [FOCAL_PX, *CENTRE], prior)
    project.put("z.jpg", *features(0))
    project.put("a.jpg", *features(1))
    project.put("few.jpg", *features(2, points=14))
    match_all()
    assert query("SELECT rows, cols, length(data) FROM matches ORDER BY pair_id") == [
        (POINTS, 2, 8 * POINTS),
        *[(0, 2, 0)] * 2,
    ]
    good, *empty = query(
        "SELECT rows, config, F, E, H, qvec, tvec FROM two_view_geometries ORDER BY pair_id"
    )
    assert empty == [(0, 0, *[None] * 5)] * 2
    _, config, fundamental, essential, _, *pose = good
    assert (config, essential is not None, pose) == (2 if prior else 3, prior, [None, None])
    first, second = (features(view)[0][:TRUE] for view in (0, 1))
    assert np.median(epipolar_errors(np.frombuffer(fundamental), first, second)) < 1
    if prior:
        errors = epipolar_errors(np.frombuffer(essential), rays(0)[:TRUE], rays(1)[:TRUE])
        assert np.median(errors) < 1 / FOCAL_PX


def test_colmaps_ratio_test_runs_both_ways(match_all):
    project = Colmap().fill(2)
    xy, descriptors = features(0)
    descriptors[1] = descriptors[0] ^ (np.arange(128) == 0)
    project.put("0.jpg", xy, descriptors)
    match_all("--verify=none")
    assert project.pairs()["0.jpg", "1.jpg"] == {(i, i) for i in range(2, POINTS)}


FOCAL_AND_CENTRE = [200, 220, 300, 250]
NARROW_LENSES = {
    "SIMPLE_PINHOLE": [200, *CENTRE],
    "PINHOLE": FOCAL_AND_CENTRE,
    "SIMPLE_RADIAL": [200, *CENTRE, 0.2],
    "RADIAL": [200, *CENTRE, -0.1, 0.05],
    "OPENCV": [*FOCAL_AND_CENTRE, 0.1, 0.02, 0.02, -0.03],
    "FULL_OPENCV": [*FOCAL_AND_CENTRE, 0.2, 0.02, 0.02, -0.03, 0.01, 0.05, 0.01, 0.002],
}
WIDE_LENSES = {
    "SIMPLE_FISHEYE": [200, *CENTRE],
    "FISHEYE": FOCAL_AND_CENTRE,
    "SIMPLE_RADIAL_FISHEYE": [200, *CENTRE, 0.04],
    "RADIAL_FISHEYE": [200, *CENTRE, -0.03, 0.01],
    "OPENCV_FISHEYE": [*FOCAL_AND_CENTRE, 0.05, 0.01, -0.01, 0.002],
    "THIN_PRISM_FISHEYE": [*FOCAL_AND_CENTRE, *np.divide([5, 1, 2, -3, 1, 0.2, 1, -2], 100)],
    "RAD_TAN_THIN_PRISM_FISHEYE": [
        *FOCAL_AND_CENTRE,
        *np.divide([50, 10, -5, 2, 1, -0.2, 20, -10, 10, -3, -8, 2], 1000),
    ],
    "FOV": [*FOCAL_AND_CENTRE, 0.9],
    "SIMPLE_DIVISION": [200, *CENTRE, -0.3],
    "DIVISION": [*FOCAL_AND_CENTRE, -0.2],
    "EUCM": [*FOCAL_AND_CENTRE, 0.6, 1.1],
}


def surroundings(widest_deg, step=(0.5, -0.3, 0.2)):
    """Two views' rays up to this far from the axis. The misplaced ones are others' rays."""
    random = np.random.default_rng(0)
    cloud = random.normal(size=(50 * POINTS, 3))
    cloud *= random.uniform(3, 9, (len(cloud), 1)) / np.linalg.norm(cloud, axis=1, keepdims=True)
    both = np.array([cloud, Rotation.from_rotvec([0.1, 0.5, 0]).apply(cloud - step)])
    both /= np.linalg.norm(both, axis=2, keepdims=True)
    both = both[:, (both[..., 2] > np.cos(np.radians(widest_deg))).all(axis=0)][:, :POINTS]
    both[1, TRUE:] = np.roll(both[1, TRUE:], 1, axis=0)
    return both


def put_views(project, points, **exif):
    for view in (0, 1):
        project.put(f"{view}.jpg", np.float32(points[view]), features(view)[1], **exif)


def test_every_camera_model_of_colmap_keeps_all_true_matches_and_no_other(match_all):
    cases = [
        (model, np.float64(parameters).tolist(), surroundings(widest_deg).tolist())
        for lenses, widest_deg in (
            (NARROW_LENSES, 45),
            (WIDE_LENSES, 89),
            ({"EQUIRECTANGULAR": SIZE}, 180),
        )
        for model, parameters in lenses.items()
    ]
    Path("cases.json").write_text(json.dumps(cases))
    seen, model_count = pycolmap("""
import numpy
def see(model, parameters, views):
    camera = pycolmap.Camera(model=model, params=parameters)
    return int(camera.model), [camera.img_from_cam(numpy.array(rays)).tolist() for rays in views]
models = len(pycolmap.CameraModelId.__members__) - 1
answer([[see(*case) for case in json.load(open("cases.json"))], models])
""")
    assert len(cases) == model_count
    project = Colmap()
    for (name, parameters, _), (model, points) in zip(cases, seen, strict=True):
        project.set_camera(model, parameters)
        put_views(project, points)
        match_all("--max-error", 0.1)
        assert project.pairs()["0.jpg", "1.jpg"] == {(i, i) for i in range(TRUE)}, name
        assert query("SELECT config FROM two_view_geometries") == [(2,)], name


def on_sphere(rays):
    """In longer sides from the centre."""
    x, y, z = np.moveaxis(rays, -1, 0)
    return np.stack([np.arctan2(x, z), np.arcsin(y)], axis=-1) / (2 * np.pi)


@pytest.mark.parametrize(("step", "config"), [(0.5, 2), (0, 6)])
def test_spheres_get_matrices_for_rays_despite_noise(step, config, match_all):
    first, second = surroundings(180, step=(step, 0, 0))
    noise = np.random.default_rng(1).normal(0, 0.3, (2, POINTS, 2))
    project = Colmap()
    project.set_camera(17, [4000, 2000], prior=False)
    put_views(project, 4000 * on_sphere(np.array([first, second])) + [2000, 1000] + noise)
    match_all()
    assert len(project.pairs()["0.jpg", "1.jpg"] ^ {(i, i) for i in range(TRUE)}) <= 2
    ((found, f, e, h),) = query("SELECT config, F, E, H FROM two_view_geometries")
    assert (found, f) == (config, None)
    mapped = first[:TRUE] @ np.frombuffer(e if step else h).reshape(3, 3).T
    cosines = abs((mapped * second[:TRUE]).sum(axis=1)) / np.linalg.norm(mapped, axis=1)
    assert np.median(cosines) == pytest.approx(0 if step else 1, abs=2e-3)


def test_guessed_fisheye_is_verified_with_a_warning(match_all):
    project = Colmap().fill(2)
    project.set_camera(14, [1.2 * SIZE[0], *CENTRE], prior=False)
    assert "lens of 2 images, such as 0.jpg, has a guessed focal length" in match_all().stderr
    assert query("SELECT rows >= ?, config FROM two_view_geometries", TRUE) == [(1, 3)]


def test_keypoints_beyond_a_lens_that_folds_back_cost_only_their_own_matches(match_all):
    project = Colmap()
    project.set_camera(2, [FOCAL_PX, *CENTRE, -0.3])
    views = np.array([rays(0), rays(1)])
    views *= 1 - 0.3 * (views**2).sum(axis=2, keepdims=True)
    views[0, TRUE:] += 2
    put_views(project, FOCAL_PX * views + CENTRE)
    match_all("--max-error", 0.1)
    assert project.pairs()["0.jpg", "1.jpg"] == {(i, i) for i in range(TRUE)}


def test_unknown_camera_model_is_refused_unless_colmap_is_to_verify(match_all):
    Colmap().fill(2).set_camera(99, [1])
    assert "0.jpg: its camera's model, number 99, is unknown" in match_all(status=1).stderr
    assert "1 pair left unverified; run one of COLMAP's" in match_all("--verify=none").stderr
    assert query("SELECT rows FROM matches") == [(POINTS,)]
    assert query("SELECT * FROM two_view_geometries") == []


def test_another_matchers_unverified_rows_are_left_for_colmap(match_all):
    project = Colmap().fill(2)
    project.put_pair("0.jpg", "1.jpg", [[1, 2]] * 20, tables=["matches"])
    before = tables()
    assert "1 pair left unverified" in match_all().stderr
    assert tables() == before


def test_locked_database_is_refused(match_all):
    Colmap().fill(2)
    with closing(sqlite3.connect(DATABASE)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "locked; close the program that is using it" in match_all(status=1).stderr
    assert query("SELECT * FROM matches") == []


@pytest.mark.parametrize("name", ["npz", "hloc", "opensfm"])
def test_what_extract_wrote_is_matched_with_a_server_of_its_own(name, extract):
    photograph_room("in", count=2)
    extract("in", "--format", name)
    summary = fovea("match-all", "out", "--devices", "cpu").stdout
    assert int(re.search(r"1 pair verified, with (\S+) inliers", summary)[1].replace(",", "")) > 150


def test_hlocs_datasets_have_its_types_and_scores(match_all):
    Hloc().fill(2)
    Path("out/features.h5").rename("out/feats-sift.h5")
    match_all()
    with h5py.File("out/matches.h5") as file, h5py.File("out/feats-sift.h5") as given:
        partners, scores = (file["0.jpg/1.jpg"][n][:] for n in ("matches0", "matching_scores0"))
        first, second = (np.float32(given[f"{view}.jpg/descriptors"]) for view in (0, 1))
    assert (partners.dtype, scores.dtype) == (np.int16, np.float16)
    cosines = (first * second).sum(axis=0) / np.prod(np.linalg.norm([first, second], axis=1), 0)
    np.testing.assert_allclose(scores, np.where(partners >= 0, (1 + cosines) / 2, 0), atol=3e-4)


def test_hlocs_indices_widen_for_many_features(match_all):
    project = Hloc().fill(1)
    filler = features(1, scene=1, points=32_768)
    project.put("1.jpg", *map(np.concatenate, zip(filler, features(1), strict=True)))
    match_all()
    assert (0, 32_768) in project.pairs()["0.jpg", "1.jpg"]


def test_hlocs_list_keeps_the_users_lines_and_loses_ours_of_missing_images(match_all):
    project = Hloc().fill(3)
    Path("out/pairs.txt").write_text("2.jpg 0.jpg")
    match_all()
    assert Path("out/pairs.txt").read_text() == "2.jpg 0.jpg\n0.jpg 1.jpg\n1.jpg 2.jpg\n"
    with h5py.File("out/features.h5", "a") as file:
        del file["1.jpg"]
    match_all()
    assert project.pairs().keys() == {("0.jpg", "2.jpg")}


def test_names_that_hloc_cannot_hold_are_refused(match_all):
    project = Hloc()
    for view, name in enumerate(["a-b.jpg", "a/b.jpg", "c d.jpg", "e.jpg"]):
        project.put(name, *features(view))
    alike, spaced = match_all(status=1).stderr.splitlines()
    assert alike.startswith("fovea: a/b.jpg: hloc's matches cannot tell it from a-b.jpg")
    assert spaced.startswith("fovea: c d.jpg: hloc's list of pairs cannot hold a name with a space")
    assert project.pairs().keys() == {("a-b.jpg", "e.jpg")}


@pytest.mark.parametrize("protocol", [3, 4])
def test_opensfms_own_file_keeps_its_entries_and_gains_the_new(protocol, match_all):
    project = OpenSfm().fill(6)
    rows = np.arange(6).reshape(3, 2)
    own = {"1.jpg": rows, "2.jpg": np.asfortranarray(rows), "3.jpg": np.array([]), "4.jpg": []}
    project.put_file("0.jpg", own | {"gone.jpg": [(1, 300)]}, protocol)
    before = project.pairs()
    match_all()
    assert project.pairs().items() >= before.items()
    assert len(project.pairs()["0.jpg", "5.jpg"]) >= TRUE


def test_opensfms_damaged_file_stops_the_run_and_stays(match_all):
    OpenSfm().fill(2).put_file("0.jpg", {"1.jpg": "text"})
    assert "cannot read out/matches/0.jpg_matches.pkl.gz" in match_all(status=1).stderr
    assert files_in("out/matches") == ["0.jpg_matches.pkl.gz"]


def test_opensfms_wide_cameras_keep_all_true_matches_and_no_other(match_all):
    half = surroundings(85)
    angles = np.arccos(half[..., 2:])
    outwards = half[..., :2] / np.sin(angles)
    cameras = {
        "fisheye": ({"focal": 0.3, "k1": 0.05}, 0.3 * outwards * angles * (1 + 0.05 * angles**2)),
        "dual": (
            {"focal": 0.2, "transition": 0.1},
            0.2 * outwards * (0.1 * np.tan(angles) + 0.9 * angles),
        ),
        "spherical": ({}, on_sphere(surroundings(180))),
    }
    project = OpenSfm()
    for name, (camera, points) in cameras.items():
        project.set_camera(projection_type=name, **camera)
        put_views(project, CENTRE + SIZE[0] * points, gps={"latitude": 47, "longitude": 8})
        match_all("--max-error", 0.1, "--pairing", "spatial")
        assert project.pairs()["0.jpg", "1.jpg"] == {(i, i) for i in range(TRUE)}, name
    assert "only verified matches" in match_all("--verify=none", status=2).stderr


def test_our_files_open_in_numpy_as_the_manual_shows_and_in_the_package(match_all, capsys):
    Npz().fill(3)
    np.savez("out/notes.npz", matches=[1])
    match_all()
    Path("features").symlink_to("out")
    manual = (Path(__file__).parents[3] / "docs/matching.md").read_text()
    with_package, with_numpy = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    exec(with_package, {})
    printed = capsys.readouterr().out
    exec(with_numpy, {})
    assert printed == capsys.readouterr().out
    assert re.fullmatch(r"(\d.jpg \d.jpg 6\d\n){3}", printed)

    for pair in package.load_matches("out"):
        first, second = (package.load(f"out/{name}.npz") for name in pair.names)
        assert as_set(pair.indices) == {(i, i) for i in range(POINTS)}
        distances = np.linalg.norm(np.float32(first.descriptors) - second.descriptors, axis=1)
        np.testing.assert_allclose(pair.distances, distances, rtol=1e-6)
        assert (pair.kind, pair.essential) == ("uncalibrated", None)
        errors = epipolar_errors(pair.fundamental, first.xy[pair.inliers], second.xy[pair.inliers])
        assert np.median(errors) < 1
    metadata = json.loads(str(load("out/matches/part-000001.npz")["metadata"]))
    assert (metadata["options"]["ratio"], metadata["geometry"]["options"]["min_inliers"]) == (
        0.8,
        15,
    )
