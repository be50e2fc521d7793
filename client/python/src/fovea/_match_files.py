"""The files that `fovea match-all` writes into a folder of feature files."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import Error, Reason
from ._settings import StrPath

_FORMAT_VERSION = 1
_KINDS = (None, "degenerate", "calibrated", "uncalibrated", "planar_or_panoramic", "watermark")
_MATRICES = ("fundamental", "essential", "homography")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StoredPair:
    """The matches of two images, by ascending row of the first."""

    names: tuple[str, str]
    """The features of each are in `NAME.npz`."""
    indices: NDArray[np.int32]
    """M x 2: a row of the first image's features, and a row of the second's."""
    distances: NDArray[np.float32]
    kind: str | None
    """What relates the images. It and the rest are None if the pair was not verified."""
    inliers: NDArray[np.bool_] | None
    fundamental: NDArray[np.float64] | None
    essential: NDArray[np.float64] | None
    homography: NDArray[np.float64] | None

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        return f"<{len(self)} matches of {self.names[0]} and {self.names[1]}>"


def load_matches(folder: StrPath) -> Iterator[StoredPair]:
    """Every pair that `fovea match-all FOLDER` has tried. It reads one file at a time."""
    files = Path(folder, "matches").iterdir()
    return _pairs_in(sorted(file for file in files if re.fullmatch(r"part-\d+\.npz", file.name)))


def _pairs_in(files: list[Path]) -> Iterator[StoredPair]:
    for path in files:
        with path.open("rb") as file:
            try:
                if not zipfile.is_zipfile(file):
                    raise ValueError("it is truncated or is no .npz file")
                file.seek(0)
                yield from _from_arrays(dict(np.load(file)))
            except (ValueError, LookupError, EOFError, zipfile.BadZipFile, zlib.error) as error:
                raise Error(Reason.INVALID_REQUEST, f"cannot read {path}: {error}") from None


def _from_arrays(part: Mapping[str, NDArray[Any]]) -> Iterator[StoredPair]:
    if (version := part["format_version"]) != _FORMAT_VERSION:
        raise ValueError(f"its format version is {version}, and this release reads only 1")
    ends = np.cumsum(part["match_counts"])
    for i, (first, second) in enumerate(part["names"][part["pairs"]].tolist()):
        rows = slice(ends[i] - part["match_counts"][i], ends[i])
        kind = _KINDS[part["kinds"][i]]
        matrices = {name: part[name][i] for name in _MATRICES}
        yield StoredPair(
            names=(first, second),
            indices=part["matches"][rows],
            distances=part["distances"][rows],
            kind=kind,
            inliers=part["inliers"][rows] if kind else None,
            **{name: None if np.isnan(each[0, 0]) else each for name, each in matrices.items()},
        )
