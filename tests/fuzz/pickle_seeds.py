"""Fills a folder with matches as OpenSfM pickles them, and with our stamps after them."""

import pickle
import sys
from pathlib import Path

import numpy as np

rows = np.arange(6).reshape(3, 2)
matches = {"a": rows, "b": np.asfortranarray(rows, np.int32), "c": np.array([]), "d": [(1, 2)]}
for protocol in (3, 4):
    both = pickle.dumps(matches, protocol) + pickle.dumps({"a": bytes(8)}, protocol)
    Path(sys.argv[1], f"protocol-{protocol}").write_bytes(both)
