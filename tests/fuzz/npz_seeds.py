"""Fills a folder with seeds for npz_fuzzer.cc: archives, and the same as lists of entries."""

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
}

folder = Path(sys.argv[1])
for name, arrays in FILES.items():
    np.savez(folder / f"{name}.npz", **arrays)
    np.savez_compressed(folder / f"{name}-compressed.npz", **arrays)
    with zipfile.ZipFile(folder / f"{name}.npz") as archive:
        entries = [entry.encode() + b"\n" + archive.read(entry) for entry in archive.namelist()]
    (folder / f"{name}.entries").write_bytes(b"<entry>".join(entries))
