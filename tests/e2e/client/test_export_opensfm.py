"""--format opensfm, read with numpy as OpenSfM reads it."""

import signal
from pathlib import Path

import numpy as np
import pytest
from cli import Gate, files_in, finish, load, photo, running
from servers import wait_until


@pytest.fixture
def export(extract):
    return lambda *arguments, **options: extract(*arguments, "--format", "opensfm", **options)


def test_arrays_hold_the_features_of_the_opensfm_preset_by_size(export, extract):
    export(photo("a.png", size=(90, 120)))
    extract("a.png", "--preset", "opensfm")
    ours, arrays = load("out/a.png.npz"), load("out/features/a.png.features.npz")
    order = np.argsort(ours["keypoints"][:, 2], kind="stable")
    assert len(order) > 20
    points = (ours["keypoints"][order, :4] + [0.5 - 45, 0.5 - 60, 0, 0]) / [120, 120, 120, 1]
    descriptors = np.float32(ours["descriptors"][order])
    descriptors /= np.linalg.norm(descriptors, axis=1, keepdims=True)

    np.testing.assert_array_equal(arrays.pop("points"), np.float32(points), strict=True)
    np.testing.assert_allclose(arrays.pop("descriptors"), descriptors, rtol=1e-6, strict=True)
    assert arrays.pop("colors").shape == (len(order), 3)
    assert "v%d" % arrays.pop("OPENSFM_FEATURES_VERSION") == "v3"  # noqa: UP031 - as it does.
    assert (arrays.pop("descriptor_kind"), arrays.pop("distance")) == ("RootSIFT", "l2")
    empty = dict.fromkeys(["segmentations", "instances", "segmentation_labels"], 0)
    assert {name: len(values) for name, values in arrays.items()} == empty


def test_folder_appears_only_when_the_run_is_over(server):
    gate = Gate("b.png")
    flags = ["--format", "opensfm", "-o", "out", "--server", server.address]
    with running("extract", photo("a.png"), gate, *flags) as process:
        with gate.reached():
            wait_until(lambda: files_in("out"))
            assert not Path("out/features").exists()
        finish(process)
    assert files_in("out") == ["features/a.png.features.npz", "features/b.png.features.npz"]


def test_killed_run_leaves_no_folder_and_a_fresh_one_nothing_of_it(export, server):
    gate = Gate("gate.png")
    flags = ["--format", "opensfm", "-o", "out", "--server", server.address]
    with running("extract", photo("a.png"), gate, *flags) as process, gate.reached(feed=False):
        wait_until(lambda: files_in("out"))
        process.kill()
        finish(process, -signal.SIGKILL)
    assert not Path("out/features").exists()
    export(photo("b.png"))
    assert files_in("out") == ["features/b.png.features.npz"]


def test_failed_image_holds_the_folder_back_until_it_is_dealt_with(export):
    photo("in/a.png")
    Path("in/b.png").write_text("no image")
    assert "out/features appears only when no image is missing" in export("in", status=1).stderr
    assert not Path("out/features").exists()
    Path("in/b.png").unlink()
    assert export("in", "--skip-existing").stdout.endswith("; 1 skipped.\n")
    assert files_in("out") == ["features/a.png.features.npz"]


def test_existing_folder_keeps_its_files_and_gains_the_new(export):
    export(photo("in/a.png"), "--max-features", 5)
    photo("in/b.png")
    assert "already has the features of 1 image;" in export("in", "--max-features", 7).stderr
    assert [len(load(f"out/{file}")["points"]) for file in files_in("out")] == [5, 7]


def test_folder_of_another_kind_of_feature_is_refused(export):
    Path("out/features").mkdir(parents=True)
    np.savez_compressed("out/features/a.png.features.npz", descriptors=np.ones((5, 128), np.uint8))
    assert "features of another kind" in export(photo("b.png"), status=1).stderr
    assert files_in("out") == ["features/a.png.features.npz"]
