"""Runs programs as a user of the Python client would, and compares results."""

import os
import subprocess
import sys
from pathlib import Path

import fovea
import numpy as np
import pytest
from servers import BIN, PATIENCE_S, environment

ROOT = Path(__file__).parents[3]
CHEAP = {"upsample": False, "octaves": 2}


def user_environment(**extra):
    """With fovea's programs, this Python and the package under test."""
    return environment(
        PATH=os.pathsep.join([str(BIN), str(Path(sys.executable).parent), os.environ["PATH"]]),
        PYTHONPATH=Path(fovea.__file__).parents[1],
        FOVEA_DEVICES="cpu",
        no_grpc_proxy="127.0.0.1,localhost",
        **extra,
    )


def run(*command, env=None):
    """Standard output and error of a program that must succeed."""
    done = subprocess.run(
        list(map(str, command)),
        env=env or user_environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def fails(reason, words=None):
    return pytest.raises(fovea.Error, match=words, check=lambda e: e.reason is fovea.Reason[reason])


def assert_same(ours, theirs):
    assert len(ours) > 0
    assert (ours.image_size, ours.metadata) == (theirs.image_size, theirs.metadata)
    for name in ("keypoints", "descriptors", "octave", "class_id", "source_index", "affine"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), name, strict=True)
