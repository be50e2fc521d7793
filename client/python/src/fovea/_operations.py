"""What both clients do. The functions that take a Call block until it is over."""

from collections.abc import Mapping, Sequence, Sized
from functools import partial
from itertools import combinations, permutations, product
from typing import Any, cast

import numpy as np
from google.protobuf.message import Message

from ._batch import DEFAULT_IN_FLIGHT, Plan
from ._call import Call
from ._connection import Connection
from ._errors import Error, malformed
from ._features import Features
from ._inputs import ChannelOrder, Image, ImageJob, Request, image_job
from ._match_wire import Matching
from ._options import extract_options, pair_options
from ._pair_jobs import PairJob, PairJobs
from ._pair_tracker import PART, PairTracker
from ._peer import Peer
from ._protobuf import Data
from ._results import Matches
from ._sets import Descriptors, descriptor_set
from ._wire import Conversation, Extraction, Response
from .v1 import service_pb2


def capabilities(connection: Connection, call: Call) -> service_pb2.GetCapabilitiesResponse:
    return connection.with_retries(call, lambda peer: peer.capabilities(call))


def extract(
    connection: Connection,
    call: Call,
    request: Request,
    order: ChannelOrder,
    keywords: Mapping[str, Any],
) -> Features:
    job = image_job(request, order, extract_options(keywords))

    def attempt(peer: Peer) -> Any:
        talk = Extraction(peer.limits(call))
        with connection.shared_memory.lend() as slot:
            rest, *headers = slot.begin(job) if slot else (job,)
            if whole := talk.whole(0, rest):
                messages: list[Data] = [*peer.invoke(call, "Extract", b"".join(whole), *headers)]
                if slot:
                    messages[:0] = slot.responses()
                return _outcome(talk, service_pb2.ExtractResponse, messages)
        return _ask_in_stream(peer, call, talk, job)

    return cast(Features, connection.with_retries(call, attempt))


def match(
    connection: Connection,
    call: Call,
    pair: tuple[Descriptors, Descriptors],
    binary: bool | None,
    keywords: Mapping[str, Any],
) -> Matches:
    options = pair_options(keywords)
    query, train = (descriptor_set(each, binary, options.HasField("verify")) for each in pair)
    job = PairJob((0, 1), (lambda: query, lambda: train), options)

    def attempt(peer: Peer) -> Any:
        return _ask_in_stream(peer, call, Matching(peer.limits(call)), job)

    return cast(Matches, connection.with_retries(call, attempt))


def _ask_in_stream(peer: Peer, call: Call, talk: Conversation, job: ImageJob | PairJob) -> Any:
    messages = list(peer.invoke(call, talk.method, iter(list(talk.write(0, job)))))
    return _outcome(talk, talk.response, messages)


def _outcome(talk: Conversation, kind: type[Message], messages: Sequence[Data]) -> Any:
    read = (talk.read(Response.parse(kind, message)) for message in messages)
    outcomes = [each for each in read if each is not None]
    if len(outcomes) != 1:
        raise malformed("it is not one whole result")
    if isinstance(outcomes[0], Error):
        raise outcomes[0]
    return outcomes[0]


def plan_extraction(
    images: object,
    mask: "Image | None",
    order: ChannelOrder,
    max_in_flight: int,
    ordered: bool,
    keywords: Mapping[str, Any],
) -> Plan:
    is_one_array = isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] <= 4
    if is_one_array or isinstance(images, str | bytes):  # Each row or letter would be an image.
        raise TypeError("extract_many takes an iterable of images; give one image to extract")
    options = extract_options(keywords)

    def make_job(item: Any) -> ImageJob:
        request = item if isinstance(item, Request) else Request(item)
        if request.mask is None:
            request = Request(request.image, mask=mask, keypoints=request.keypoints)
        return image_job(request, order, options).copy()

    return Plan(Extraction, make_job, max_in_flight, ordered)


def plan_matching(
    sets: Any,
    pairs: object,
    binary: bool | None,
    max_in_flight: int,
    ordered: bool,
    keywords: Mapping[str, Any],
) -> Plan:
    # Nobody can tell how far ahead these are read.
    are_listed = isinstance(pairs, Sized | combinations | permutations | product)
    jobs = PairJobs(sets, binary, pair_options(keywords), sets_may_change=not are_listed)
    ahead = max_in_flight
    if are_listed and max_in_flight >= DEFAULT_IN_FLIGHT:
        ahead = max(max_in_flight, 2 * PART)
    return Plan(Matching, jobs.make, ahead, ordered, partial(PairTracker, are_listed=are_listed))
