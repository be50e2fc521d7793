import pytest
from cli import fovea


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def extract(server):
    """Runs `fovea extract` against the shared server."""

    def run(*arguments, output="out", **options):
        flags = ["--output", output, "--server", server.address]
        return fovea("extract", *arguments, *flags, **options)

    return run


@pytest.fixture
def match_all(server):
    """Runs `fovea match-all out` against the shared server."""
    return lambda *flags, **options: fovea(
        "match-all", "out", "--server", server.address, *flags, **options
    )
