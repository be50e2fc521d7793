"""The asyncio client: the blocking client's operations, awaited on threads."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from . import _operations
from ._batch import DEFAULT_IN_FLIGHT, Batch, Plan
from ._client import DEFAULT_ADDRESS, Item, Key, Sets
from ._connection import Connection
from ._features import Features
from ._inputs import ChannelOrder, Image, Keypoints, Request
from ._local_server import LocalServer
from ._options import ExtractOptions, MatchOptions
from ._results import ExtractResult, Matches, MatchResult
from ._sets import Descriptors
from ._settings import Retry, StrPath, Tls
from .v1 import service_pb2

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")


class AsyncClient:
    """`Client` for asyncio, with the same arguments. Cancelling a task cancels its call.

    64 single calls run at once, and further ones wait their turn.
    """

    def __init__(
        self,
        address: str | Sequence[str] | LocalServer = DEFAULT_ADDRESS,
        *,
        tls: Tls | bool = False,
        token: str | None = None,
        token_file: StrPath | None = None,
        timeout: float | None = None,
        retry: Retry | None = None,
    ) -> None:
        self._connection = Connection(address, tls, token, token_file, timeout, retry)
        self._threads = ThreadPoolExecutor(DEFAULT_IN_FLIGHT, "fovea-call")

    async def extract(
        self,
        image: Image,
        *,
        mask: Image | None = None,
        keypoints: Keypoints | None = None,
        channel_order: ChannelOrder = "rgb",
        **options: Unpack[ExtractOptions],
    ) -> Features:
        """As `Client.extract`."""
        request = Request(image, mask=mask, keypoints=keypoints)
        return await self._run(_operations.extract, request, channel_order, options)

    def extract_many(
        self,
        images: Iterable[Item] | AsyncIterable[Item],
        *,
        mask: Image | None = None,
        channel_order: ChannelOrder = "rgb",
        ordered: bool = True,
        max_in_flight: int = DEFAULT_IN_FLIGHT,
        **options: Unpack[ExtractOptions],
    ) -> AsyncGenerator[ExtractResult[Item], None]:
        """As `Client.extract_many`, for `async for`."""
        plan = _operations.plan_extraction(
            images, mask, channel_order, max_in_flight, ordered, options
        )
        return self._stream(plan, images, ExtractResult)

    async def match(
        self,
        query: Descriptors,
        train: Descriptors,
        *,
        binary: bool | None = None,
        **options: Unpack[MatchOptions],
    ) -> Matches:
        """As `Client.match`."""
        return await self._run(_operations.match, (query, train), binary, options)

    def match_many(
        self,
        sets: Sets[Key],
        pairs: Iterable[tuple[Key, Key]] | AsyncIterable[tuple[Key, Key]],
        *,
        binary: bool | None = None,
        ordered: bool = True,
        max_in_flight: int = DEFAULT_IN_FLIGHT,
        **options: Unpack[MatchOptions],
    ) -> AsyncGenerator[MatchResult[tuple[Key, Key]], None]:
        """As `Client.match_many`, for `async for`."""
        plan = _operations.plan_matching(sets, pairs, binary, max_in_flight, ordered, options)
        return self._stream(plan, pairs, MatchResult)

    async def capabilities(self) -> service_pb2.GetCapabilitiesResponse:
        """As `Client.capabilities`."""
        return await self._run(_operations.capabilities)

    async def close(self) -> None:
        """Cancels the calls in progress."""
        await asyncio.to_thread(self._connection.close)
        self._threads.shutdown(wait=False)

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _run(self, operation: Callable[..., T], *arguments: Any) -> T:
        call = self._connection.start_call()
        try:
            work = self._threads.submit(operation, self._connection, call, *arguments)
            return await asyncio.wrap_future(work)
        finally:
            call.cancel()

    async def _stream(
        self, plan: Plan, items: Iterable[Any] | AsyncIterable[Any], result: type
    ) -> AsyncGenerator[Any, None]:
        call = self._connection.start_call()
        source = _Puller(items) if isinstance(items, AsyncIterable) else iter(items)
        outcomes = Batch(self._connection, call, plan).outcomes(source)
        # Its own, so that single calls never wait behind batches that are waiting for them.
        thread = ThreadPoolExecutor(1, "fovea-batch")
        try:
            while outcome := await asyncio.wrap_future(thread.submit(next, outcomes, None)):
                yield result(*outcome)
        finally:
            call.cancel()
            thread.shutdown(wait=False)
            if isinstance(source, _Puller):
                source.stop()


class _Puller(Iterator[Any]):
    """Lets another thread iterate over what belongs to this event loop."""

    def __init__(self, items: AsyncIterable[Any]) -> None:
        self._items, self._loop = aiter(items), asyncio.get_running_loop()
        self._task: asyncio.Task[Any] | None = None
        self._stopped = False

    def __next__(self) -> Any:
        try:
            return asyncio.run_coroutine_threadsafe(self._pull(), self._loop).result()
        except StopAsyncIteration:
            raise StopIteration from None

    def stop(self) -> None:
        self._stopped = True
        if self._task:
            self._task.cancel()

    async def _pull(self) -> Any:
        if self._stopped:
            raise StopAsyncIteration
        self._task = asyncio.current_task()
        return await anext(self._items)
