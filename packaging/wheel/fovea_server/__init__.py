"""fovea's programs, as pip installs them. The package `fovea` is their Python interface."""

import os
import signal
import sys

# Not pathlib, whose import would delay every command.
_HERE = os.path.dirname(os.path.abspath(__file__))


def program(name: str) -> str:
    return os.path.join(_HERE, "bin", name)


def variables() -> dict[str, str]:
    """What the programs need in their environment to find the driver of the extra `cpu`."""
    # It is in lib/, which holds python3.N/site-packages.
    for folder in (f"{_HERE}/../../..", f"{sys.prefix}/lib"):
        if os.path.exists(driver := os.path.normpath(f"{folder}/libintelocl.so")):
            return {"FOVEA_FALLBACK_DRIVER": driver}
    return {}


def _run(name: str) -> None:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(program(name), [name, *sys.argv[1:]], variables() | dict(os.environ))


def run_fovea() -> None:
    _run("fovea")


def run_server() -> None:
    _run("fovea-server")
