"""Stages for Ray Data. They need the `ray` extra: pip install 'fovea-client[ray]'."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
from numpy.typing import NDArray
from ray.data.block import BlockAccessor

from ._client import Client, local
from ._errors import Error, Reason
from ._features import Features, load
from ._options import ExtractOptions, MatchOptions, extract_options, pair_options
from ._results import ExtractResult, MatchResult
from ._sets import Descriptors

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Extract", "Match"]

_Batch: TypeAlias = "Mapping[str, NDArray[Any]] | pa.Table"
_Result = TypeVar("_Result", ExtractResult[Any], MatchResult[Any])


class _Stage:
    def __init__(
        self, address: str | Sequence[str] | None, connect: Callable[[], Client] | None
    ) -> None:
        if address is not None and connect is not None:
            raise TypeError("give address or connect, not both")
        self._connect = connect or (local if address is None else lambda: Client(address))
        self._client: Client | None = None

    def _run(
        self, work: Callable[[Client], Iterable[_Result]], may_restart: bool = True
    ) -> list[_Result]:
        self._client = self._client or self._connect()
        try:
            results = list(work(self._client))
            for result in results:
                # That says nothing about a row, so it fails the task.
                if result.error and result.error.reason is Reason.UNAVAILABLE:
                    raise result.error
        except Error as error:
            if not (
                may_restart and error.reason is Reason.UNAVAILABLE and self._client._own_server
            ):
                raise
            self._client.close()
            self._client = None
            return self._run(work, may_restart=False)
        return sorted(results, key=lambda result: result.index)


class Extract(_Stage):
    """A class for `Dataset.map_batches`, whose arguments go in `fn_constructor_kwargs`.

    `column` holds files' bytes, paths or RGB pixels, and is replaced by the features' columns.
    `address` names remote servers. Without it each worker has a server of its own, which ends with
    the worker. `connect` makes the client in place of either, for TLS or other settings.
    """

    def __init__(
        self,
        address: str | Sequence[str] | None = None,
        *,
        column: str = "bytes",
        connect: Callable[[], Client] | None = None,
        **options: Unpack[ExtractOptions],
    ) -> None:
        super().__init__(address, connect)
        self._column, self._options = column, options
        # Every batch must have the same schema, even one whose images all fail.
        asked = extract_options(options)
        has_floats = asked.HasField("surf") or options.get("descriptor_type") == "float32"
        self._descriptor_type = np.float32 if has_floats else np.uint8

    def __call__(self, batch: _Batch) -> pa.Table:
        images = _column(batch, self._column, "column")
        results = self._run(lambda client: client.extract_many(images, **self._options))
        found = [None if result.error else result.features for result in results]
        added = {
            "error": _errors(results),
            "width": _values(found, lambda each: each.image_size[0], pa.int32()),
            "height": _values(found, lambda each: each.image_size[1], pa.int32()),
            "feature_count": _values(found, len, pa.int32()),
            "keypoints": _lists(found, "keypoints", np.float32),
            "descriptors": _lists(found, "descriptors", self._descriptor_type),
            "octave": _lists(found, "octave", np.int32),
            "class_id": _lists(found, "class_id", np.int32),
            "affine": _lists(found, "affine", np.float32),
            "feature_metadata": _values(found, _metadata, pa.string()),
        }
        return pa.table(_kept(batch, without=self._column) | added)


class Match(_Stage):
    """As `Extract`, for rows whose two `columns` name a pair of sets. The matches' are added.

    The names are feature files' paths, or else keys of `sets`. That is as for `match_many`, and
    may also give rows that `Extract` made.
    """

    def __init__(
        self,
        address: str | Sequence[str] | None = None,
        *,
        columns: tuple[str, str] = ("query", "train"),
        sets: Any = None,
        binary: bool | None = None,
        connect: Callable[[], Client] | None = None,
        **options: Unpack[MatchOptions],
    ) -> None:
        super().__init__(address, connect)
        self._columns, self._binary, self._options = columns, binary, options
        self._sets, self._asked = _Sets(sets), pair_options(options)

    def __call__(self, batch: _Batch) -> pa.Table:
        query, train = (_column(batch, name, "columns") for name in self._columns)
        pairs = list(zip(np.asarray(query).tolist(), np.asarray(train).tolist(), strict=True))
        results = self._run(
            lambda client: client.match_many(
                self._sets, pairs, binary=self._binary, ordered=False, **self._options
            )
        )
        found = [None if result.error else result.matches for result in results]
        added = {
            "error": _errors(results),
            "match_count": _values(found, len, pa.int32()),
            "indices": _lists(found, "indices", np.int32),
            "distances": _lists(found, "distances", np.float32),
        }
        if self._asked.options.second_nearest:
            added["second_indices"] = _lists(found, "second_indices", np.int32)
            added["second_distances"] = _lists(found, "second_distances", np.float32)
        if self._asked.HasField("verify"):
            geometries = [None if each is None else each.geometry for each in found]
            added["kind"] = _values(geometries, lambda each: each.kind.value, pa.string())
            added["inlier_count"] = _values(geometries, lambda each: each.inlier_count, pa.int32())
            added["inliers"] = _lists(geometries, "inliers", np.bool_)
            for matrix in ("fundamental", "essential", "homography"):
                added[matrix] = _lists(geometries, matrix, np.float64)
        return pa.table(_kept(batch) | added)


class _Sets:
    def __init__(self, given: Any) -> None:
        self._given = given

    def __getitem__(self, key: Any) -> Descriptors:
        found = load(key) if self._given is None else self._given[key]
        return _features_of(found) if isinstance(found, Mapping) else found


def _metadata(features: Features) -> str:
    """With what a flat list does not tell."""
    rows = features.descriptors
    layout = {"descriptor_dtype": rows.dtype.name, "descriptor_length": rows.shape[1]}
    return json.dumps(features.metadata | layout, separators=(",", ":"))


def _features_of(row: Mapping[str, Any]) -> Features:
    if row["error"]:
        raise Error(Reason.INVALID_DESCRIPTORS, f"the image has no features: {row['error']}")
    metadata = json.loads(row["feature_metadata"])
    descriptors = np.asarray(row["descriptors"], metadata.pop("descriptor_dtype"))
    return Features(
        keypoints=np.asarray(row["keypoints"], np.float32).reshape(-1, 5),
        descriptors=descriptors.reshape(row["feature_count"], metadata.pop("descriptor_length")),
        octave=np.asarray(row["octave"], np.int32),
        class_id=np.asarray(row["class_id"], np.int32),
        image_size=(int(row["width"]), int(row["height"])),
        metadata=metadata,
    )


def _column(batch: _Batch, name: str, argument: str) -> Any:
    names = list(batch) if isinstance(batch, Mapping) else batch.column_names
    if name not in names:
        raise KeyError(f"there is no column {name}; set `{argument}` from {', '.join(names)}")
    if isinstance(batch, Mapping):
        return batch[name]
    return BlockAccessor.for_block(batch).to_numpy(name)


def _kept(batch: _Batch, without: str | None = None) -> dict[str, Any]:
    if not isinstance(batch, Mapping):
        return {name: batch[name] for name in batch.column_names if name != without}
    # Arrow alone cannot hold a column of arrays.
    columns: dict[str, Any] = {name: each for name, each in batch.items() if name != without}
    return _kept(BlockAccessor.batch_to_arrow_block(columns)) if columns else {}


def _errors(results: Sequence[_Result]) -> pa.Array:
    return pa.array([result.error and str(result.error) for result in results], pa.string())


def _values(items: Sequence[Any], get: Callable[[Any], object], kind: pa.DataType) -> pa.Array:
    return pa.array([None if each is None else get(each) for each in items], kind)


def _lists(items: Sequence[Any], name: str, dtype: type) -> pa.Array:
    arrays = (getattr(each, name, None) for each in items)
    flat = [None if each is None else each.reshape(-1) for each in arrays]
    return pa.array(flat, pa.large_list(pa.from_numpy_dtype(dtype)))
