"""The README's way from photographs to a model, on a scene whose cameras are known."""

import itertools
import os
import re
import shutil
from pathlib import Path

import numpy as np
from cli import fovea
from downstream import colmap_features, pycolmap, query
from projects import PAIR_ID_BASE, epipolar_errors
from scene import FOCAL_PX, SIZE, photograph_room, rotation_at
from scipy.spatial import procrustes
from scipy.spatial.transform import Rotation
from servers import BIN

README = (Path(__file__).parents[3] / "README.md").read_text()
CORRECT_PX = 2


def shell(commands):
    env = {"PATH": f"{BIN}:{os.environ['PATH']}", "FOVEA_DEVICES": "cpu"}
    fovea("-ec", commands, program="bash", env=env)


def correct_inliers(database, centres):
    """For each verified pair, which of its inliers fit the true cameras."""
    names = dict(query("SELECT image_id, name FROM images", database=database))
    sql = "SELECT pair_id, data FROM two_view_geometries WHERE rows > 0"
    for pair_id, data in query(sql, database=database):
        a, b = (names[image] for image in divmod(pair_id, PAIR_ID_BASE))
        rows = np.frombuffer(data, np.uint32).reshape(-1, 2).T
        first, second = (
            (colmap_features(name, database)[0][used, :2] - np.divide(SIZE, 2)) / FOCAL_PX
            for name, used in zip((a, b), rows, strict=True)
        )
        baseline = np.cross(np.eye(3), centres[a] - centres[b])
        essential = rotation_at(centres[b]) @ baseline @ rotation_at(centres[a]).T
        yield FOCAL_PX * epipolar_errors(essential, first, second) < CORRECT_PX


def median_rotation_error_deg(found, centres):
    offsets = [rotation_at(centres[name]).T @ found[name] for name in centres]
    errors = Rotation.from_matrix([a.T @ b for a, b in itertools.combinations(offsets, 2)])
    return np.degrees(np.median(errors.magnitude()))


def test_every_mapper_reconstructs_the_scene_from_matches_as_good_as_colmaps():
    centres = photograph_room("photos")
    [recipe] = [code for code in re.findall(r"```sh\n(.*?)```", README, re.S) if "mapper" in code]
    ours, mkdir, colmaps = recipe.partition("mkdir")
    shell(ours)
    for copy in ("incremental.db", "global.db", "own.db"):
        shutil.copy("project/database.db", copy)
    shell(mkdir + colmaps)
    models = pycolmap("""
def describe(model):
    images = model.images.values()
    centres = {i.name: i.projection_center().tolist() for i in images}
    rotations = {i.name: i.cam_from_world().rotation.matrix().tolist() for i in images}
    return centres, rotations, model.num_points3D(), model.compute_mean_reprojection_error()
options = {"num_threads": 1, "random_seed": 1}
models = [
    pycolmap.Reconstruction("project/sparse/0"),
    pycolmap.incremental_mapping("incremental.db", "photos", "incremental", options)[0],
    pycolmap.global_mapping("global.db", "photos", "global", options)[0],
]
with pycolmap.Database.open("own.db") as database:
    database.clear_matches()
    database.clear_two_view_geometries()
pycolmap.match_exhaustive("own.db")
answer([*map(describe, models)])
""")
    for found, rotations, points, error_px in models:
        assert found.keys() == centres.keys()
        assert points > 400
        assert error_px < 0.3
        assert procrustes(list(centres.values()), [found[name] for name in centres])[2] < 1e-3
        assert median_rotation_error_deg(rotations, centres) < 0.3
    ours, theirs = ([*correct_inliers(file, centres)] for file in ("project/database.db", "own.db"))
    assert [pair.mean() > 0.9 for pair in ours] == [True] * 10
    assert sum(map(sum, ours)) >= 0.99 * sum(map(sum, theirs))
