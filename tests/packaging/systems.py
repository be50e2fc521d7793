"""Runs commands, here or in containers that buildah makes without a Docker engine."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build"
SAMPLE = ROOT / "samples/sample.jpg"
CONSUMER = Path(__file__).with_name("consumer")

# Enough to compile everything on a busy machine.
PATIENCE_S = 3600


def attempt(*command, **options):
    return subprocess.run(
        list(map(str, command)),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        **options,
    )


def run(*command, **options):
    """The output of a command that must succeed."""
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout.strip()


def warnings_option():
    """The option that build/ has. Builds with the same flags find everything in ccache."""
    cache = (BUILD / "CMakeCache.txt").read_text()
    return "-D" + re.search(r"FOVEA_WARNINGS_AS_ERRORS:\S+", cache)[0]


def assert_same_features(path, expected):
    with np.load(path) as found:
        for name in ("keypoints", "descriptors"):
            np.testing.assert_array_equal(found[name], expected[name])


class Buildah:
    """buildah, with its images and containers in a folder of their own."""

    def __init__(self, folder):
        self.command = ["env", "BUILDAH_ISOLATION=chroot", f"TMPDIR={folder}", "buildah"]
        self.command += ["--storage-driver=vfs", f"--root={folder}/root", f"--runroot={folder}/run"]

    def __call__(self, *arguments):
        return run(*self.command, *arguments)


class Container:
    """A container of an image. It shares this machine's network, and `folder` as /data."""

    def __init__(self, buildah, image, folder):
        self.name = buildah("from", "--pull-never", image)
        self.root = Path(buildah("mount", self.name))
        self.folder = folder
        self.prefix = [*buildah.command, "run", f"--volume={folder}:/data", "--workingdir=/data"]
        folder.chmod(0o777)
        (folder / SAMPLE.name).write_bytes(SAMPLE.read_bytes())

    def command(self, *command, **env):
        settings = [f"--env={name}={value}" for name, value in env.items()]
        return [*self.prefix, *settings, self.name, "--", *map(str, command)]

    def run(self, *command, **env):
        return run(*self.command(*command, **env))

    def install(self, *packages):
        install = ["apt-get", "install", "-qq", "--no-install-recommends"]
        self.run(*install, *packages, DEBIAN_FRONTEND="noninteractive")


def debootstrap(folder):
    """Fills the folder with a minimal Debian 12, from the mirror that apt uses here."""
    assert os.geteuid() == 0, "debootstrap needs root"
    query = ["--format", "$(REPO_URI)", "Origin: Debian", "Codename: bookworm"]
    mirrors = run("apt-get", "indextargets", *query).split()
    assert mirrors, "apt knows no mirror of Debian 12; run apt-get update"
    run("debootstrap", "--variant=minbase", "bookworm", folder, mirrors[0])
    for archive in folder.glob("var/cache/apt/archives/*.deb"):
        archive.unlink()
    # Syncing each file would take most of the time of an installation.
    (folder / "etc/dpkg/dpkg.cfg.d/unsafe-io").write_text("force-unsafe-io\n")
