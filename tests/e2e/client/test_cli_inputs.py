"""Which files fovea extract takes, and what it does when it cannot write."""

import errno
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli import files_in, photo
from servers import BIN, PATIENCE_S


def test_folder_gives_what_is_read_and_one_warning_counts_the_rest(extract):
    for name in ("a.HIF", "b.mpo", "c.insp"):
        photo(f"in/{name}")
    for name in ("a.CR3", "b.cr3", "sub/c.mp4", "d.exr", "notes.txt", "a.xmp", ".hidden.mov"):
        photo(f"in/{name}")
    (warning,) = extract("in").stderr.splitlines()
    assert "does not read: 2 .cr3, 1 .exr, 1 .mp4;" in warning
    assert files_in("out") == ["a.HIF.npz", "b.mpo.npz", "c.insp.npz"]


def test_folder_of_raw_files_says_what_it_holds(extract):
    photo("in/a.nef")
    run = extract("in", status=1)
    assert "1 .nef" in run.stderr
    assert "in: it holds no images" in run.stderr


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("sub/b ü.png\na.png\n", "utf-8"),
        ("a.png\r\n\r\n  sub\\b ü.png \r\n", "utf-8-sig"),
        ("a.png\r\nsub/b ü.png", "utf-16"),
        ("# Two.\n./a.png\na.png\nin/sub/b ü.png\n", "utf-8"),
        ("{here}/in/a.png\n{here}/in/sub/b ü.png\n", "utf-8"),
    ],
)
def test_image_list_takes_a_subset_and_keeps_its_names(extract, text, encoding):
    for name in ("a.png", "sub/b ü.png", "sub/c.png"):
        photo(f"in/{name}")
    Path("list.txt").write_bytes(text.format(here=Path.cwd()).encode(encoding))
    assert extract("in/", "--image-list", "list.txt").stderr == ""
    assert files_in("out") == ["a.png.npz", "sub/b ü.png.npz"]


def test_wrong_lines_of_an_image_list_fail_alone(extract):
    photo("in/sub/a.png")
    photo("outside.png")
    Path("list.txt").write_text("missing.png\n../outside.png\nsub\nsub/a.png\n")
    errors = extract("in", "--image-list", "list.txt", status=1).stderr
    assert 'list.txt:1: in has no file "missing.png"' in errors
    assert (len(errors.splitlines()), files_in("out")) == (3, ["sub/a.png.npz"])


def test_image_list_needs_one_folder_and_some_names(extract):
    image = photo("in/a.png")
    Path("list.txt").write_text("\n")
    assert "it lists no images" in extract("in", "--image-list", "list.txt", status=1).stderr
    assert "give that folder" in extract(image, "--image-list", "list.txt", status=2).stderr
    assert "cannot read none.txt" in extract("in", "--image-list", "none.txt", status=1).stderr


@pytest.mark.slow  # It needs user namespaces, which containers often forbid.
@pytest.mark.parametrize("name", ["npz", "colmap", "colmap-text", "hloc", "opensfm"])
def test_full_disk_ends_the_run_at_once_and_is_called_that(server, name):
    for n in range(60):
        photo(f"in/{n}.png", seed=n)
    Path("disk").mkdir()
    # A small disk that only this run sees.
    mounted = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=600k none disk && exec "$@"',
        "-",
    ]
    command = [BIN / "fovea", "extract", "in", "--format", name, "-o", "disk/out"]
    run = subprocess.run(
        [*mounted, *command, "--server", server.address],
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert run.returncode == 1
    assert run.stderr.count(f"{os.strerror(errno.ENOSPC)}; the disk is full") == 1, run.stderr
    assert run.stderr.count(os.strerror(errno.ENOSPC)) == 1


def test_hloc_is_warned_of_more_features_than_its_indices_hold(extract):
    def export(count):
        np.savez("k.npz", keypoints=np.tile(np.float32([30, 30, 2, 0]), (count, 1)))
        flags = ["--format", "hloc", "--keypoints", "k.npz", "--max-features", 0]
        return extract(photo(f"{count}.png"), *flags).stderr

    assert export(32767) == ""
    assert "32768.png has more than 32,767 features, which overflow" in export(32768)
