"""A stage for Ray Data. It needs the `ray` extra: pip install 'fovea-client[ray]'."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa  # type: ignore[import-untyped]
from numpy.typing import NDArray
from ray.data.block import BlockAccessor

from ._client import Client, local
from ._errors import Error, Reason
from ._features import Features
from ._options import ExtractOptions, extract_options
from ._results import ExtractResult

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Extract"]


class Extract:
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
        if address is not None and connect is not None:
            raise TypeError("give address or connect, not both")
        self._column, self._options = column, options
        self._connect = connect or (local if address is None else lambda: Client(address))
        self._client: Client | None = None
        # Every batch must have the same schema, even one whose images all fail.
        asked = extract_options(options)
        has_floats = asked.HasField("surf") or options.get("descriptor_type") == "float32"
        self._descriptor_type = np.float32 if has_floats else np.uint8

    def __call__(self, batch: Mapping[str, NDArray[Any]] | pa.Table) -> pa.Table:
        columns: dict[str, Any]
        if isinstance(batch, Mapping):
            columns = dict(batch)
        else:
            columns = dict(zip(batch.column_names, batch.columns, strict=True))
        if self._column not in columns:
            names = ", ".join(columns)
            raise KeyError(f"there is no column {self._column}; set `column` to one of {names}")
        images = columns.pop(self._column)
        if not isinstance(batch, Mapping):
            images = BlockAccessor.for_block(batch).to_numpy(self._column)
        elif columns:  # Arrow alone cannot hold a column of arrays.
            kept: pa.Table = BlockAccessor.batch_to_arrow_block(columns)
            columns = {name: kept[name] for name in columns}
        return pa.table(columns | self._columns(self._extract(images)))

    def _extract(self, images: Sequence[Any], may_restart: bool = True) -> list[ExtractResult[Any]]:
        self._client = self._client or self._connect()
        try:
            results = list(self._client.extract_many(images, **self._options))
            for result in results:
                # That says nothing about an image, so it fails the task and not a row.
                if result.error and result.error.reason is Reason.UNAVAILABLE:
                    raise result.error
        except Error as error:
            if not (
                may_restart and error.reason is Reason.UNAVAILABLE and self._client._own_server
            ):
                raise
            self._client.close()
            self._client = None
            return self._extract(images, may_restart=False)
        return results

    def _columns(self, results: list[ExtractResult[Any]]) -> dict[str, pa.Array]:
        found = [None if result.error else result.features for result in results]

        def numbers(get: Callable[[Features], int]) -> pa.Array:
            return pa.array([None if each is None else get(each) for each in found], pa.int32())

        def lists(name: str, dtype: type) -> pa.Array:
            rows = [getattr(each, name, None) for each in found]
            flat = [None if each is None else each.reshape(-1) for each in rows]
            return pa.array(flat, pa.large_list(pa.from_numpy_dtype(dtype)))

        errors = [result.error and str(result.error) for result in results]
        return {
            "error": pa.array(errors, pa.string()),
            "width": numbers(lambda features: features.image_size[0]),
            "height": numbers(lambda features: features.image_size[1]),
            "feature_count": numbers(len),
            "keypoints": lists("keypoints", np.float32),
            "descriptors": lists("descriptors", self._descriptor_type),
            "octave": lists("octave", np.int32),
            "class_id": lists("class_id", np.int32),
            "affine": lists("affine", np.float32),
        }
