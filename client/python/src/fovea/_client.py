"""The blocking client."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from . import _operations
from ._batch import DEFAULT_IN_FLIGHT, Batch, Plan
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

DEFAULT_ADDRESS = "127.0.0.1:50051"

Item = TypeVar("Item", bound="Image | Request")
Key = TypeVar("Key")
Key_contra = TypeVar("Key_contra", contravariant=True)


class Sets(Protocol[Key_contra]):
    """A list, a dict, or anything that loads descriptors when it is indexed."""

    def __getitem__(self, key: Key_contra, /) -> Descriptors: ...


class Client:
    """Calls one or more servers. Any thread may use it, and it connects at its first call.

    `address` is HOST:PORT or unix:PATH, several of them in a list or with commas, or a LocalServer.
    `timeout` is the seconds that a call or a whole batch may take, with its retries.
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
        self._own_server: LocalServer | None = None

    def extract(
        self,
        image: Image,
        *,
        mask: Image | None = None,
        keypoints: Keypoints | None = None,
        channel_order: ChannelOrder = "rgb",
        **options: Unpack[ExtractOptions],
    ) -> Features:
        """The features of a file's path or bytes, a numpy array or a PIL image.

        `channel_order` is that of a colour array: "bgr" for OpenCV's. Zero in `mask` excludes.
        `keypoints` are described in place of detected ones.
        """
        request, call = (
            Request(image, mask=mask, keypoints=keypoints),
            self._connection.start_call(),
        )
        return _operations.extract(self._connection, call, request, channel_order, options)

    def extract_many(
        self,
        images: Iterable[Item],
        *,
        mask: Image | None = None,
        channel_order: ChannelOrder = "rgb",
        ordered: bool = True,
        max_in_flight: int = DEFAULT_IN_FLIGHT,
        **options: Unpack[ExtractOptions],
    ) -> Generator[ExtractResult[Item], None, None]:
        """Streams images, and yields a result for each: in their order, or else as they finish.

        `images` is read on another thread, at most `max_in_flight` ahead of the caller. A bad image
        fails alone; this raises only if the rest cannot be done. Closing the generator cancels it.
        """
        plan = _operations.plan_extraction(
            images, mask, channel_order, max_in_flight, ordered, options
        )
        return self._stream(plan, iter(images), ExtractResult)

    def match(
        self,
        query: Descriptors,
        train: Descriptors,
        *,
        binary: bool | None = None,
        **options: Unpack[MatchOptions],
    ) -> Matches:
        """Each query row's nearest train row, if it passes the ratio test and the mutual check.

        `binary` compares bytes by Hamming distance. By default only binary Features are.
        `verify` also finds the pair's geometry, and needs Features or MatchSets with keypoints.
        """
        call = self._connection.start_call()
        return _operations.match(self._connection, call, (query, train), binary, options)

    def match_many(
        self,
        sets: Sets[Key],
        pairs: Iterable[tuple[Key, Key]],
        *,
        binary: bool | None = None,
        ordered: bool = True,
        max_in_flight: int = DEFAULT_IN_FLIGHT,
        **options: Unpack[MatchOptions],
    ) -> Generator[MatchResult[tuple[Key, Key]], None, None]:
        """Matches `sets[a]` with `sets[b]` for each pair, streamed as in `extract_many`.

        Pairs go to the servers in an order that sends each set few times. That order looks far
        ahead in a list or in `itertools.combinations`, but only `max_in_flight` pairs ahead in a
        generator. `sets` may load what it is asked for, which is kept only while it is being sent.
        """
        plan = _operations.plan_matching(sets, pairs, binary, max_in_flight, ordered, options)
        return self._stream(plan, iter(pairs), MatchResult)

    def capabilities(self) -> service_pb2.GetCapabilitiesResponse:
        """A server's version, devices, algorithms, formats, presets and limits."""
        return _operations.capabilities(self._connection, self._connection.start_call())

    def close(self) -> None:
        """Cancels the calls in progress, and stops the server of `local()`."""
        self._connection.close()
        if self._own_server:
            self._own_server.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _stream(self, plan: Plan, items: Iterator[Any], result: type) -> Generator[Any, None, None]:
        batch = Batch(self._connection, self._connection.start_call(), plan)
        with closing(batch.outcomes(items)) as outcomes:
            for outcome in outcomes:
                yield result(*outcome)


def local(
    *,
    program: StrPath | None = None,
    devices: str | None = None,
    arguments: Sequence[str] = (),
    timeout: float | None = None,
) -> Client:
    """A client with a LocalServer of its own, which ends when the client is closed."""
    server = LocalServer(program=program, devices=devices, arguments=arguments)
    client = Client(server, timeout=timeout)
    client._own_server = server
    return client
