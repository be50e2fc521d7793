"""A batch is threads around a BatchTracker: one loads jobs, and workers take them to servers."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ._batch_tracker import BatchTracker, Outcome, Stream
from ._call import Call, cancellation, log
from ._connection import Connection, is_the_servers_own
from ._errors import Error, Reason, TransientError, malformed
from ._peer import Peer
from ._protobuf import Outgoing
from ._retry import Retrier
from ._settings import Retry
from ._wire import Conversation, Response

# An address may be a load balancer's, which can only spread a batch that has several streams, and
# can bring in a new server only when a stream is replaced.
_STREAMS_TO_SHARE = 4
_STREAM_LIFE_S = 5
_ROSTER_INTERVAL_S = 1
# How long streams get to end by themselves, which the server does not log as a cancellation.
_PARTING_S = 0.1
# These are about the options, which all the items share.
_OF_EVERY_ITEM = (Reason.INVALID_OPTION, Reason.NOT_BUILT)
DEFAULT_IN_FLIGHT = 64


@dataclass(frozen=True)
class Plan:
    """What a batch is to do with each item."""

    conversation: type[Conversation]
    make_job: Callable[[Any], Any]
    max_in_flight: int
    ordered: bool
    make_tracker: Callable[[int, bool, Retry], BatchTracker] = BatchTracker

    def __post_init__(self) -> None:
        if self.max_in_flight < 1:
            raise Error(Reason.INVALID_OPTION, "max_in_flight must be at least 1")


class Batch:
    """Nothing happens until `outcomes` is iterated."""

    def __init__(self, connection: Connection, call: Call, plan: Plan) -> None:
        self.call, self.plan, self.retry = call, plan, connection.retry
        self.tracker = plan.make_tracker(plan.max_in_flight, plan.ordered, connection.retry)
        self._connection = connection
        self._lock = threading.Lock()
        self._workers: dict[tuple[Peer, int], _StreamWorker] = {}

    def outcomes(self, items: Iterator[Any]) -> Generator[Outcome, None, None]:
        try:
            with self.call.on_cancel(lambda: self.tracker.fail(cancellation())):
                self.start(lambda: self._load(items))
                self.start(self._keep_workers)
                while outcome := self.tracker.next():
                    if isinstance(outcome.value, Error) and outcome.value.reason in _OF_EVERY_ITEM:
                        raise outcome.value
                    yield outcome
                if self.tracker.failure:
                    raise self.tracker.failure
                end = time.monotonic() + _PARTING_S
                for worker in self._workers.values():
                    worker.thread.join(end - time.monotonic())
        finally:
            self.tracker.fail(cancellation())
            self.call.cancel()

    def start(self, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                work()
            except BaseException as failure:
                self.tracker.fail(failure)

        # A daemon, since the caller's iterator may never return.
        thread = threading.Thread(target=run, name="fovea-batch", daemon=True)
        thread.start()
        return thread

    def note_giving_up(self, cause: Error) -> None:
        """The batch goes on while any worker has not given up."""
        with self._lock:
            if all(each.has_given_up or not each.listed for each in self._workers.values()):
                raise cause

    def _load(self, items: Iterator[Any]) -> None:
        while self.tracker.wait_for_room():
            try:
                item = next(items)
            except BaseException as end:
                self.tracker.close(None if isinstance(end, StopIteration) else end)
                return
            try:
                job = self.plan.make_job(item)
            except Error as error:
                job = error
            except Exception as cause:  # From the item's own code, such as a lazy image's.
                job = Error(Reason.INVALID_REQUEST, f"cannot load it: {cause!r}")
                job.__cause__ = cause
            self.tracker.add(item, job)

    def _keep_workers(self) -> None:
        while not self.tracker.over.is_set():
            self._assign(self._connection.peers())
            self.tracker.over.wait(_ROSTER_INTERVAL_S)

    def _assign(self, peers: list[Peer]) -> None:
        def streams(peer: Peer) -> int:
            if self.plan.conversation.has_state or peer.address.startswith("unix:"):
                return 1
            return max(1, _STREAMS_TO_SHARE // len(peers))

        wanted = [(peer, number) for peer in peers for number in range(streams(peer))]
        self.tracker.share_among(len(wanted))
        with self._lock:
            workers = {key: each for key, each in self._workers.items() if each.thread.is_alive()}
            for peer, number in wanted:
                if (peer, number) not in workers:
                    speaks = number == 0 and len(peers) > 1
                    workers[peer, number] = _StreamWorker(self, peer, streams(peer) > 1, speaks)
            for (peer, _), worker in workers.items():
                worker.listed = peer in peers
            self._workers = workers


class _StreamWorker:
    """Keeps one stream to one server busy."""

    def __init__(self, batch: Batch, peer: Peer, renews_streams: bool, speaks: bool) -> None:
        self._batch, self._tracker, self._peer = batch, batch.tracker, peer
        self._renews_streams, self._speaks_for_server = renews_streams, speaks
        self._retrier = Retrier(batch.retry, batch.call)
        self._overloads = 0
        self.listed = True  # Whether the client's addresses still stand for this server.
        self.has_given_up = False
        self.thread = batch.start(self._run)

    def _run(self) -> None:
        while self._tracker.wait_for_work():
            stream = self._tracker.open_stream(self._peer)
            cause: Error | None = None
            try:
                ended_by_us = self._converse(stream)
            except Error as error:
                if not is_the_servers_own(error):
                    raise
                cause, ended_by_us = error, False
            cause = cause or TransientError(Reason.UNAVAILABLE, "the server left the stream")
            passing = cause if isinstance(cause, TransientError) else TransientError(*cause.args)
            lost = self._tracker.close_stream(stream, passing)
            if not self.listed:
                return
            # A server may close an idle stream; that is no failure.
            if lost or (not ended_by_us and self._tracker.has_waiting()):
                self._tracker.over.wait(self._delay_after(cause))

    def _delay_after(self, cause: Error) -> float:
        if cause.reason is Reason.OVERLOADED:  # The server is back.
            self._overloads += 1
            self.has_given_up = False
        if not self.has_given_up and isinstance(cause, TransientError):
            try:
                return self._retrier.delay_after(cause)
            except Error as last_word:
                cause = last_word
        is_news, self.has_given_up = not self.has_given_up, True
        self._batch.note_giving_up(Error(cause.reason, str(cause)))
        if is_news and self._speaks_for_server:
            log.warning("%s; going on with the other servers", cause)
        return self._batch.retry.max_delay

    def _converse(self, stream: Stream) -> bool:
        """Runs one stream to its end, and says whether that was our choice."""
        call = self._batch.call
        # Asked each time, so that no item becomes a suspect on a connection that was dead already.
        talk = self._batch.plan.conversation(self._peer.capabilities(call).limits, self._overloads)
        renewal = time.monotonic() + _STREAM_LIFE_S
        sent_all = threading.Event()
        refusal: TransientError | None = None

        def requests() -> Iterator[Outgoing]:
            try:
                while work := self._tracker.take(stream):
                    try:
                        yield from talk.write(*work)
                    except Error as error:
                        self._tracker.answer(stream, work[0], error)
                    if self._renews_streams and time.monotonic() >= renewal:
                        break
                sent_all.set()
            except Exception as failure:  # gRPC would only log it.
                self._tracker.fail(failure)

        with closing(self._peer.invoke(call, talk.method, requests())) as messages:
            for message in messages:
                response = Response.parse(talk.response, message)
                if (value := talk.read(response)) is not None:
                    if not response.id.isdecimal():
                        raise malformed("an id is not one of ours")
                    self._tracker.answer(stream, int(response.id), value)
                    self._retrier.reset()
                    self.has_given_up = False
                    # It may be a set that was refused. Ending the stream lets go of the others.
                    if talk.has_state and isinstance(value, TransientError):
                        refusal = value
                        self._tracker.wind_down(stream)
        if refusal:
            raise refusal
        return sent_all.is_set()
