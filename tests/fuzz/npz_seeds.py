"""Fills a folder with archives and their entries, for npz_fuzzer.cc and match_part_fuzzer.cc."""

import json
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

ROWS = np.arange(1, 11, dtype=np.float32).reshape(2, 5)
METADATA = {"algorithm": "sift", "options": {"sift": {"affine": True}}, "version": "1"}
FILES: dict[str, dict[str, Any]] = {
    "features": {
        "keypoints": ROWS,
        "octave": np.array([0x100, 0x2FF], np.int32),
        "class_id": np.array([-1, 1], np.int32),
        "source_index": np.array([0, 1], np.int32),
        "affine": np.ones((2, 2, 2), np.float32),
        "descriptors": np.ones((2, 4), np.uint8),
        "image_size": np.array([64, 48], np.int32),
        "metadata": json.dumps(METADATA),
        "format_version": np.int32(1),
    },
    "fortran": {"keypoints": np.asfortranarray(ROWS.astype(">f8")), "octave": [256.0, 512.0]},
    "integers": {"keypoints": ROWS[:, :3].astype(np.int16), "class_id": np.ones(2, np.uint64)},
    "matches": {
        "names": ["a", "b"],
        "pairs": np.array([[0, 1]], np.int32),
        **dict.fromkeys(["match_counts", "inlier_counts"], np.array([2], np.int32)),
        "kinds": np.array([3], np.uint8),
        "stamps": np.array([7], np.uint64),
        **dict.fromkeys(["fundamental", "essential", "homography"], np.eye(3)[None]),
        "matches": np.ones((2, 2), np.int32),
        "distances": np.ones(2, np.float32),
        "inliers": [True, False],
        "metadata": "{}",
        "format_version": np.int32(1),
    },
}

folder = Path(sys.argv[1])
for name, arrays in FILES.items():
    np.savez(folder / f"{name}.npz", **arrays)
    np.savez_compressed(folder / f"{name}-compressed.npz", **arrays)
    with zipfile.ZipFile(folder / f"{name}.npz") as archive:
        entries = [entry.encode() + b"\n" + archive.read(entry) for entry in archive.namelist()]
    (folder / f"{name}.entries").write_bytes(b"<entry>".join(entries))
