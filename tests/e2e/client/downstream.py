"""Runs the tools that take our exports, and reads those as the tools do."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import h5py
import numpy as np
from servers import PATIENCE_S


def _run(*command):
    run = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def colmap(command, database, *flags):
    """Debian's COLMAP 3.8."""
    return _run("colmap", command, "--database_path", database, *map(str, flags))


def pycolmap(code):
    """The JSON that `code` passes to `answer`. Its many libraries get a process of their own."""
    prelude = "import json, pycolmap\ndef answer(value): print(json.dumps(value))\n"
    return json.loads(_run(sys.executable, "-c", prelude + code) or "null")


def query(sql, *values, database="out/database.db"):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(sql, values).fetchall()


def tables(database="out/database.db"):
    """Every row, by table."""
    names = query("SELECT name FROM sqlite_master WHERE type = 'table'", database=database)
    return {name: query(f"SELECT * FROM {name}", database=database) for (name,) in names}


def colmap_features(name, database="out/database.db"):
    def matrix(table, dtype):
        sql = f"SELECT rows, cols, data FROM {table} JOIN images USING (image_id) WHERE name = ?"
        ((rows, columns, data),) = query(sql, name, database=database)
        return np.frombuffer(data or b"", dtype).reshape(rows, columns)

    return matrix("keypoints", "<f4"), matrix("descriptors", np.uint8)


def hloc_features(file="out/features.h5"):
    """Each dataset by image and name. As in hloc, whatever holds a dataset is an image."""
    images = {}

    def visit(path, item):
        if isinstance(item, h5py.Dataset):
            image, _, name = path.rpartition("/")
            images.setdefault(image, {})[name] = item.__array__()

    with h5py.File(file, "r", libver="latest") as features:
        features.visititems(visit)
    return images
