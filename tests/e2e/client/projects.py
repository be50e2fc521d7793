"""Projects whose features show one cloud of points, written and read as each tool does.

Row i of every image is point i, so the true matches are (i, i). A project is the folder `out`.
"""

import gzip
import io
import json
import pickle
from pathlib import Path

import fovea
import h5py
import numpy as np
from downstream import query

SIZE = (640, 480)
FOCAL_PX = 500.0
POINTS = 80
MISPLACED = 20  # The last rows match, but lie anywhere.
PAIR_ID_BASE = 2147483647


def rays(view, points=POINTS):
    """Where the view with this number sees the points, at a depth of 1."""
    cloud = np.random.default_rng(0).uniform([-2, -1.5, 4], [2, 1.5, 9], (points, 3))
    moved = cloud - np.random.default_rng(view + 1).uniform(-1, 1, 3) * [1, 1, 0.2]
    return moved[:, :2] / moved[:, 2:]


def features(view, scene=0, points=POINTS):
    """Keypoints in pixels, and bytes of length 512. Different scenes share no descriptor."""
    xy = rays(view, points) * FOCAL_PX + np.divide(SIZE, 2)
    misplaced = xy[POINTS - MISPLACED : POINTS]
    misplaced[:] = np.random.default_rng([view, 1]).uniform(0, SIZE, misplaced.shape)
    descriptors = np.random.default_rng([scene, 2]).random((points, 128)) ** 3
    descriptors += np.random.default_rng([view, 3]).uniform(0, 0.02, descriptors.shape)
    descriptors *= 512 / np.linalg.norm(descriptors, axis=1, keepdims=True)
    return np.float32(xy), np.uint8(descriptors)


def epipolar_errors(matrix, first, second):
    """Each second point's distance from its line."""
    lines = np.c_[first, np.ones(len(first))] @ np.reshape(matrix, (3, 3)).T
    return abs((lines[:, :2] * second).sum(axis=1) + lines[:, 2]) / np.hypot(*lines[:, :2].T)


def as_set(rows):
    return set(map(tuple, np.reshape(rows, (-1, 2)).tolist()))


class Project:
    """`put` adds or replaces an image, and `pairs` gives the rows that the tool would use."""

    destination: str

    def __init__(self):
        Path("out").mkdir()

    def fill(self, count):
        for view in range(count):
            self.put(f"{view}.jpg", *features(view))
        return self

    def pairs(self):
        found = [
            ((a, b), rows) if a < b else ((b, a), rows[:, ::-1]) for a, b, rows in self._stored()
        ]
        assert len(dict(found)) == len(found), "a pair is stored twice"
        return {names: as_set(rows) for names, rows in found}


class Npz(Project):
    destination = "out/matches"

    def put(self, name, xy, descriptors, root=False):
        Path("out", name).parent.mkdir(exist_ok=True)
        numbers = np.zeros(len(xy), np.int32)
        fovea.Features(
            keypoints=np.pad(xy, [(0, 0), (0, 3)]),
            descriptors=descriptors,
            octave=numbers,
            class_id=numbers,
            image_size=SIZE,
            metadata={"algorithm": "sift", "options": {"sift": {"root": root}}},
        ).save(f"out/{name}.npz")

    def _stored(self):
        for pair in fovea.load_matches("out") if Path(self.destination).exists() else []:
            yield *pair.names, pair.indices[pair.inliers] if pair.kind else pair.indices


class Colmap(Project):
    destination = "out/database.db"

    def __init__(self):
        super().__init__()
        matrix = "INTEGER PRIMARY KEY, rows, cols, data"
        query("PRAGMA journal_mode = WAL")
        for table in (
            "cameras (camera_id INTEGER PRIMARY KEY, model, width, height, params, "
            "prior_focal_length)",
            "images (image_id INTEGER PRIMARY KEY, name UNIQUE, camera_id)",
            f"keypoints (image_id {matrix})",
            f"descriptors (image_id {matrix})",
            f"matches (pair_id {matrix})",
            f"two_view_geometries (pair_id {matrix}, config, F, E, H, qvec, tvec)",
        ):
            query(f"CREATE TABLE {table}")
        self.set_camera(0, [FOCAL_PX, *np.divide(SIZE, 2)])

    def set_camera(self, model, parameters, prior=True):
        values = (model, *SIZE, np.float64(parameters).tobytes(), prior)
        query("INSERT OR REPLACE INTO cameras VALUES (1, ?, ?, ?, ?, ?)", *values)

    def id_of(self, name):
        return query("SELECT image_id FROM images WHERE name = ?", name)[0][0]

    def put(self, name, xy, descriptors):
        query("INSERT OR IGNORE INTO images (name, camera_id) VALUES (?, 1)", name)
        for table, rows in {"keypoints": xy, "descriptors": descriptors}.items():
            values = (self.id_of(name), *rows.shape, rows.tobytes())
            query(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?, ?)", *values)

    def put_pair(self, a, b, rows, tables=("matches", "two_view_geometries")):
        values = (self.id_of(a) * PAIR_ID_BASE + self.id_of(b), len(rows), np.uint32(rows))
        for table in tables:
            query(f"REPLACE INTO {table} (pair_id, rows, cols, data) VALUES (?, ?, 2, ?)", *values)

    def _stored(self):
        names = dict(query("SELECT image_id, name FROM images"))
        for pair_id, count, data in query(
            "SELECT pair_id, coalesce(g.rows, m.rows), coalesce(g.data, m.data) "
            "FROM matches m LEFT JOIN two_view_geometries g USING (pair_id)"
        ):
            first, second = divmod(pair_id, PAIR_ID_BASE)
            assert first < second
            yield names[first], names[second], np.frombuffer(data, "<u4").reshape(count, 2)


class Hloc(Project):
    destination = "out/matches.h5"

    def put(self, name, xy, descriptors):
        with h5py.File("out/features.h5", "a", libver="latest") as file:
            file.pop(name, None)
            file[f"{name}/keypoints"] = np.float16(xy)
            file[f"{name}/descriptors"] = np.float16(descriptors.T / 512)
            file[f"{name}/image_size"] = SIZE

    def put_pair(self, a, b, rows):
        partners = np.full(POINTS, -1, np.int16)
        partners[rows[:, 0]] = rows[:, 1]
        with h5py.File(self.destination, "a", libver="latest") as file:
            file.pop(f"{a}/{b}", None)
            file[f"{a}/{b}/matches0"] = partners
            file[f"{a}/{b}/matching_scores0"] = np.float16(partners >= 0)

    def _stored(self):
        if not Path("out/pairs.txt").exists():
            return
        with h5py.File(self.destination, "r", libver="latest") as file:
            for line in Path("out/pairs.txt").read_text().splitlines():
                keys = {name.replace("/", "-"): name for name in line.split()}
                (order,) = [each for each in ([*keys], [*keys][::-1]) if "/".join(each) in file]
                partners = file["/".join(order)]["matches0"].__array__()
                rows = np.flatnonzero(partners != -1)
                yield *map(keys.get, order), np.c_[rows, partners[rows]]


class StrictUnpickler(pickle.Unpickler):
    """OpenSfM admits these and little else."""

    def find_class(self, module, name):
        assert name in ("ndarray", "dtype", "_reconstruct")
        return super().find_class(module, name)


class OpenSfm(Project):
    destination = "out/matches"

    def __init__(self):
        super().__init__()
        self.set_camera(projection_type="perspective", focal=FOCAL_PX / SIZE[0])

    def set_camera(self, **camera):
        Path("out/camera_models.json").write_text(json.dumps({"camera": camera}))

    def put(self, name, xy, descriptors, **exif):
        for folder in ("features", "exif"):
            Path("out", folder, name).parent.mkdir(exist_ok=True)
        points = np.float32(np.pad((xy - np.divide(SIZE, 2)) / SIZE[0], [(0, 0), (0, 2)]))
        file = f"out/features/{name}.features.npz"
        np.savez_compressed(file, points=points, descriptors=descriptors)
        Path(f"out/exif/{name}.exif").write_text(json.dumps({"camera": "camera", **exif}))

    def put_pair(self, a, b, rows):
        self.put_file(a, {b: rows})

    def put_file(self, name, matches, protocol=4):
        Path(self.destination).mkdir(exist_ok=True)
        data = gzip.compress(pickle.dumps(matches, protocol))
        Path(f"{self.destination}/{name}_matches.pkl.gz").write_bytes(data)

    def _stored(self):
        for file in Path(self.destination).rglob("*_matches.pkl.gz"):
            name = str(file.relative_to(self.destination)).removesuffix("_matches.pkl.gz")
            matches = StrictUnpickler(io.BytesIO(gzip.decompress(file.read_bytes()))).load()
            yield from ((name, other, np.reshape(rows, (-1, 2))) for other, rows in matches.items())


FORMATS = {"npz": Npz, "colmap": Colmap, "hloc": Hloc, "opensfm": OpenSfm}
