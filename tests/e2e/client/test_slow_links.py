"""Every call of both clients, over a slow but steady link to a real server."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fovea as python
import numpy as np
import pytest
from calls import EXTRACTING, MATCHING
from cli import photo
from relay import Relay
from servers import PATIENCE_S


def heavy_inputs(server, request_bytes):
    """An image, and a pair of feature files, that are heavy to send and light to compute."""
    image = photo("a.png", size=(320, 240))
    with python.Client(server.address, timeout=PATIENCE_S) as client:
        few = client.extract(image)[:10]
        client.match(few, few)  # The kernels are built before any link is slow.
    rows = np.arange(request_bytes // few.descriptors.shape[1]) % len(few)
    few[rows].save("many.npz")
    few.save("few.npz")
    image.write_bytes(image.read_bytes().ljust(request_bytes, b"\0"))
    return [image], [Path("many.npz"), Path("few.npz")]


def errors_of_every_call(server, request_bytes, retries, **rates):
    """The calls run side by side, each over a link of its own."""
    image, pair = heavy_inputs(server, request_bytes)

    def attempt(name):
        with Relay(server.address, **rates) as link:
            if name in MATCHING:
                return MATCHING[name](link.address, pair, retries, 2 * PATIENCE_S)
            options = {"descriptor_type": "float32"}
            return EXTRACTING[name](link.address, image, retries, 2 * PATIENCE_S, **options)

    names = [*EXTRACTING, *MATCHING]
    with ThreadPoolExecutor(len(names)) as pool:
        errors = dict(zip(names, pool.map(attempt, names), strict=True))
    return {name: error for name, error in errors.items() if error}


@pytest.mark.parametrize("flags", [[], ["--max-message-size", "1MB"]], ids=["whole", "in chunks"])
def test_messages_may_take_longer_than_the_stall_timeout(start_server, flags):
    server = start_server("--stall-timeout", "3s", *flags)
    assert errors_of_every_call(server, 1_500_000, retries=0, up=2e5, down=2e5) == {}


@pytest.mark.slow
def test_pings_may_wait_behind_minutes_of_data(start_server):
    server = start_server("--stall-timeout", "1h")
    assert errors_of_every_call(server, 3_000_000, retries=1, up=2e4) == {}
