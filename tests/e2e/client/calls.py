"""Every call of both clients, behind one signature. The command line stands for the C++ client.

Each takes an address, an image file or for matching a pair of feature files, and the retries and
the timeout. It returns the error's text, or None.
"""

import asyncio

import fovea as python
import pytest
from cli import running
from servers import PATIENCE_S


def _cli(*words):
    def call(address, files, retries=10, timeout=PATIENCE_S, **options):
        flags = ["--server", address, "--retries", retries, "--timeout", timeout]
        flags += [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        with running(*words, *files, *flags) as process:
            errors = process.communicate(timeout=2 * PATIENCE_S)[1]
        return errors if process.returncode else None

    return call


def _python(use, kind=python.Client):
    def call(address, files, retries=10, timeout=PATIENCE_S, **options):
        retry = python.Retry(max_retries=retries)
        client = kind(address, retry=retry, timeout=timeout)
        try:
            if kind is python.AsyncClient:
                asyncio.run(use(client, files, **options))
            else:
                with client:
                    use(client, files, **options)
        except python.Error as error:
            return str(error)
        return None

    return call


def _extract(client, files, **options):
    return client.extract(*files, **options)


def _extract_many(client, files, **options):
    return [each.features for each in client.extract_many(files, **options)]


async def _extract_many_async(client, files, **options):
    async with client:
        return [each.features async for each in client.extract_many(files, **options)]


def _match(client, files):
    return client.match(*map(python.load, files))


async def _match_async(client, files):
    async with client:
        return await _match(client, files)


def _match_many(client, files):
    return [each.matches for each in client.match_many([*map(python.load, files)], [(0, 1)])]


EXTRACTING = {
    "fovea draw": _cli("draw", "--output", "drawn.png"),
    "fovea extract": _cli("extract", "--output", "out"),
    "extract": _python(_extract),
    "extract_many": _python(_extract_many),
    "async extract_many": _python(_extract_many_async, python.AsyncClient),
}
MATCHING = {
    "fovea match": _cli("match"),
    "match": _python(_match),
    "match_many": _python(_match_many),
    "async match": _python(_match_async, python.AsyncClient),
}


def each_of(calls):
    return pytest.mark.parametrize("call", calls.values(), ids=calls.keys())
