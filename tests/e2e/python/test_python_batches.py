"""extract_many, and the asyncio client."""

import asyncio
import itertools
import os
import signal
import threading

import fovea
import numpy as np
import pytest
from api import texture
from servers import PATIENCE_S, wait_until
from user import CHEAP, assert_same, fails

IMAGES = [texture(64, 48, seed) for seed in range(12)]


def wait_until_idle(server):
    server.wait_for("fovea_calls_open", 0)
    wait_until(lambda: not any(t.name.startswith("fovea-batch") for t in threading.enumerate()))


@pytest.mark.parametrize("ordered", [True, False])
def test_each_image_gets_its_own_result_or_error(client, server, ordered):
    class Remote(os.PathLike):
        def __fspath__(self):
            raise RuntimeError("the download failed")

    items = [*IMAGES[:6], "none.png", b"junk", 7, Remote(), *IMAGES[6:]]
    results = list(client.extract_many(iter(items), ordered=ordered, max_in_flight=5, **CHEAP))
    indices = [result.index for result in results]
    assert (indices if ordered else sorted(indices)) == list(range(len(items)))
    for result in results:
        assert result.source is items[result.index]
        assert (result.error is None) == isinstance(result.source, np.ndarray)
        if result.error:
            with fails(result.error.reason.name):
                result.features  # noqa: B018
        else:
            assert_same(result.features, client.extract(result.source, **CHEAP))
    assert list(client.extract_many([])) == []
    wait_until_idle(server)


def test_request_overrides_the_shared_mask(client):
    left = np.indices((48, 64))[1] < 32
    items = [IMAGES[0], fovea.Request(IMAGES[0], mask=~left)]
    items.append(fovea.Request(IMAGES[0], keypoints=[[50, 20, 4], [10, 20, 4]]))
    shared, own, supplied = (result.features for result in client.extract_many(items, mask=left))
    assert shared.xy[:, 0].max() < 31.5 <= own.xy[:, 0].min()
    assert (shared.source_index, supplied.source_index.tolist()) == (None, [1])


def test_endless_source_is_read_only_so_far_ahead_and_may_reuse_its_array(client, server):
    taken = []

    def frames():
        frame = np.empty_like(IMAGES[0])
        for image in itertools.cycle(IMAGES):
            frame[:] = image
            taken.append(None)
            yield frame

    results = client.extract_many(frames(), max_in_flight=4, **CHEAP)
    assert not taken
    for count, result in enumerate(itertools.islice(results, 10), 1):
        wait_until(lambda count=count: len(taken) >= count + 4)
        assert_same(result.features, client.extract(IMAGES[result.index], **CHEAP))
        assert len(taken) == count + 4
    del results
    wait_until_idle(server)


def test_large_images_are_bounded_by_their_bytes(start_server):
    server = start_server()
    server.process.send_signal(signal.SIGSTOP)
    large, taken = bytes(100 << 20), []
    try:
        with fovea.Client(server.address, timeout=1) as client, fails("DEADLINE_EXCEEDED"):
            next(client.extract_many(taken.append(None) or large for _ in range(50)))
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert 1 <= len(taken) <= 3


def test_source_may_wait_for_the_last_result(client):
    answered = threading.Semaphore()
    frames = (image for image in IMAGES[:4] if answered.acquire(timeout=PATIENCE_S))
    for result in client.extract_many(frames):
        assert result.source is IMAGES[result.index]
        answered.release()
    assert result.index == 3


def test_failure_of_the_source_comes_after_the_results_before_it(client):
    def source():
        yield from IMAGES[:3]
        raise KeyError("the camera is gone")

    results = client.extract_many(source())
    assert [result.index for result in itertools.islice(results, 3)] == [0, 1, 2]
    with pytest.raises(KeyError, match="camera"):
        next(results)


def test_one_image_is_not_taken_for_many_but_a_stack_is(client):
    for image in ("a.jpg", np.dstack(IMAGES[:3])):
        with pytest.raises(TypeError, match="iterable of images"):
            client.extract_many(image)
    stacked = client.extract_many(np.stack(IMAGES[:3]), **CHEAP)
    assert [result.features.image_size for result in stacked] == [(64, 48)] * 3


@pytest.mark.parametrize("option", [{"layers": 99}, {"channel_order": "BRG"}], ids=str)
def test_bad_option_ends_the_batch_and_is_blamed_on_no_image(client, server, option):
    with fails("INVALID_OPTION", next(iter(option))):
        next(client.extract_many(itertools.cycle(IMAGES), **option))
    wait_until_idle(server)


def test_closing_the_client_ends_its_batches_and_refuses_more(client, server):
    results = client.extract_many(itertools.cycle(IMAGES), max_in_flight=2, **CHEAP)
    next(results)
    client.close()
    with fails("CANCELLED", "closed"):
        list(results)
    with fails("CANCELLED", "closed"):
        client.extract(IMAGES[0])
    wait_until_idle(server)


def test_asyncio_client_gives_the_same_results(client, server):
    async def frames():
        for image in [*IMAGES, b""]:
            await asyncio.sleep(0)
            yield image

    async def main():
        async with fovea.AsyncClient(server.address, timeout=PATIENCE_S) as later:
            assert (await later.capabilities()).version == fovea.__version__
            with fails("INVALID_IMAGE"):
                await later.extract(b"")
            singles = await asyncio.gather(*(later.extract(image, **CHEAP) for image in IMAGES))
            *streamed, bad = [result async for result in later.extract_many(frames(), **CHEAP)]
            assert bad.error.reason is fovea.Reason.INVALID_IMAGE
            listed = [result async for result in later.extract_many(IMAGES, **CHEAP)]
            return singles, [r.features for r in streamed], [r.features for r in listed]

    for results in asyncio.run(main()):
        for features, image in zip(results, IMAGES, strict=True):
            assert_same(features, client.extract(image, **CHEAP))


class WatchedPath:
    """An image's path, which shows when a call has begun to work on it."""

    was_opened = False

    def __fspath__(self):
        self.was_opened = True
        return __file__


def test_cancelled_tasks_end_their_calls_and_the_loop_never_blocks(start_server):
    server = start_server()

    async def main():
        starved, source_ended = asyncio.Event(), asyncio.Event()

        async def frames():
            try:
                yield IMAGES[0]
                starved.set()
                await asyncio.Event().wait()
            finally:
                source_ended.set()

        async with fovea.AsyncClient(server.address) as client:
            await client.extract(IMAGES[0])
            server.process.send_signal(signal.SIGSTOP)
            calls = [client.extract(IMAGES[0]), anext(client.extract_many(frames()))]
            tasks = list(map(asyncio.ensure_future, calls))
            await starved.wait()
            for task in tasks:
                task.cancel()
            await source_ended.wait()
            # There is room for 64 calls at once, so this would wait if cancelled ones went on.
            paths = [WatchedPath() for _ in range(64)]
            stuck = [asyncio.create_task(client.extract(path)) for path in paths]
            await asyncio.to_thread(wait_until, lambda: all(path.was_opened for path in paths))
            assert not any(task.done() for task in stuck)
            for task in stuck:
                task.cancel()
            with fails("INVALID_IMAGE"):
                await client.extract("none.png")
            server.process.send_signal(signal.SIGCONT)
            assert len(await client.extract(IMAGES[0])) > 0

    try:
        asyncio.run(asyncio.wait_for(main(), PATIENCE_S))
    finally:
        server.process.send_signal(signal.SIGCONT)
    wait_until_idle(server)
