"""Every kind of caller at once, on a small budget."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from api import Failure, OpenBatch, answers, batch, encode, extract, request, texture, upload, whole
from matching import held, match, opencv, pair, random_set
from servers import PATIENCE_S
from traffic import BULKY, SMALL, SMALL_WINDOW, checkerboard, padded

MIB = 1 << 20
HOST_BYTES, DEVICE_BYTES = 24 * MIB, 48 * MIB
ROUNDS = 3

GOOD = [
    SMALL,
    request(texture(96, 64, seed=2)),
    request(texture(96, 64, seed=3)),
    request(encode(texture(160, 120), ".jpg"), freak={}),
    request(checkerboard(120)),
    padded(900_000),
]
# Its pixels take most of the memory for work.
LARGE = request(encode(np.kron(texture(48, 32), np.ones((100, 100), np.uint8))), max_size=48)
SETS = [random_set(300, 128, seed) for seed in range(3)]


class Callers:
    """Each public method is one round of one kind of caller, and checks all of its answers."""

    def __init__(self, server, reference):
        self._server = server
        self._right = [extract(reference.stub, each) for each in GOOD]
        self._large = extract(reference.stub, LARGE)
        self._bulky = extract(reference.stub, BULKY)

    def _check(self, chosen, pairs):
        pairs = list(pairs)
        assert sorted(int(name) for name, _ in pairs) == list(range(len(chosen)))
        for name, result in pairs:
            assert result == self._right[chosen[int(name)]]

    def _until_admitted(self, message):
        for _ in range(100):
            try:
                return extract(self._server.stub, message)
            except grpc.RpcError as error:
                failure = Failure.of_call(error)
                assert failure.reason == "OVERLOADED", failure
                time.sleep(failure.retry_delay_s)
        raise AssertionError("it was starved")

    def fast_batch(self, chance):
        chosen = chance.choices(range(len(GOOD)), k=12)
        messages = [whole(str(i), GOOD[each]) for i, each in enumerate(chosen)]
        self._check(chosen, batch(self._server.connect(), messages).items())

    def slow_sender(self, chance):
        chosen = chance.choices(range(len(GOOD)), k=2)

        def messages():
            for i, each in enumerate(chosen):
                size = len(GOOD[each].image.data)
                for message in upload(str(i), GOOD[each], sorted(chance.sample(range(1, size), 3))):
                    time.sleep(chance.uniform(0, 0.2))
                    yield message

        self._check(
            chosen, answers(self._server.connect().ExtractBatch(messages(), timeout=PATIENCE_S))
        )

    def slow_reader(self, chance):
        stub = self._server.connect(options=SMALL_WINDOW)
        with OpenBatch(stub, whole("a", BULKY), whole("b", BULKY)) as stream:
            for _ in range(2):
                time.sleep(chance.uniform(0.3, 1.5))
                assert next(stream.answers)[1] == self._bulky

    def large_call(self, _):
        assert self._until_admitted(LARGE) == self._large

    def small_calls(self, chance):
        for each in chance.choices(range(3), k=5):
            assert self._until_admitted(GOOD[each]) == self._right[each]

    def quitter(self, chance):
        messages = [whole("", each) for each in chance.choices(GOOD, k=6)]
        with OpenBatch(self._server.connect(), *messages, *upload("", GOOD[-1], [9000])[:2]):
            time.sleep(chance.uniform(0, 0.3))

    def matcher(self, chance):
        a, b = chance.sample(SETS, 2)
        pairs = [pair(str(i), "a", "b") for i in range(4)]
        results = match(self._server.connect(), held("a", a), held("b", b), *pairs)
        assert list(results.values()) == [opencv(a, b)] * 4


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(i, marks=pytest.mark.slow) for i in range(2, 6))]
)
def test_all_are_answered_once_and_within_the_budgets(server, start_server, faults, seed):
    flags = ("--host-memory", HOST_BYTES, "--device-memory", DEVICE_BYTES, "--batch-pixels", "100k")
    own = start_server(*flags, "--lanes", 2, env=faults.env(devices=2))
    callers = Callers(own, server)
    kinds = [getattr(callers, name) for name in vars(Callers) if not name.startswith("_")]
    kinds += [callers.fast_batch] * 3 + [callers.slow_reader]
    finished = []

    def call(number):
        """Goes on until all have had their rounds, so that none merely outlasts the others."""
        chance = random.Random(f"{seed} {number}")
        try:
            for _ in range(ROUNDS):
                kinds[number](chance)
        finally:
            finished.append(number)
        while len(finished) < len(kinds):
            kinds[number](chance)

    over = threading.Event()

    def watch():
        while not over.wait(0.05):
            assert own.metric("fovea_host_reserved_bytes") <= HOST_BYTES
            for device in range(2):
                assert own.metric("fovea_device_held_bytes", device=device) <= DEVICE_BYTES

    with ThreadPoolExecutor(len(kinds) + 1) as threads:
        watcher = threads.submit(watch)
        try:
            list(threads.map(call, range(len(kinds))))
        finally:
            over.set()
        watcher.result()
    for gauge in ("fovea_calls_open", "fovea_host_reserved_bytes", "fovea_queue_depth"):
        own.wait_for(gauge, 0)
    assert own.metric("fovea_device_faults_total") == 0
