"""--format hloc, read with h5py as hloc reads it."""

import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from cli import Gate, files_in, finish, load, photo, running
from downstream import hloc_features
from servers import wait_until

FILE = Path("out/features.h5")


@pytest.fixture
def export(extract):
    return lambda *arguments, **options: extract(*arguments, "--format", "hloc", **options)


def write_as_hloc_does(length=128, names=("keypoints", "descriptors", "oris")):
    FILE.parent.mkdir()
    shapes = {"keypoints": (5, 2), "descriptors": (length, 5), "oris": (5,)}
    with h5py.File(FILE, "a", libver="latest") as file:
        for name in names:
            file.create_dataset(f"db/old.png/{name}", data=np.ones(shapes[name], np.float16))


@pytest.mark.parametrize("algorithm", ["sift", pytest.param("surf", marks=pytest.mark.surf)])
def test_datasets_hold_the_features_of_the_lightglue_preset(export, extract, algorithm):
    flags = ["--algorithm", algorithm, "--max-size", 120]
    export(photo("a.png", size=(180, 135)), *flags)
    extract("a.png", "--preset", "lightglue", *flags)
    ours, datasets = load("out/a.png.npz"), hloc_features()["a.png"]
    np.testing.assert_array_equal(datasets.pop("image_size"), [180, 135], strict=True)
    keypoints, descriptors = ours["keypoints"], np.float32(ours["descriptors"])
    expected = {
        "keypoints": keypoints[:, :2],
        "scales": keypoints[:, 2] / 2,
        "oris": np.radians(keypoints[:, 3]),
        "scores": keypoints[:, 4],
        "descriptors": descriptors.T / np.linalg.norm(descriptors, axis=1),
    }
    assert len(keypoints) > 20
    assert datasets.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(datasets[name], values, rtol=1e-6, strict=True)
    with h5py.File(FILE) as file:
        assert file["a.png"]["keypoints"].attrs["uncertainty"] == 1.5


def test_oris_can_be_degrees_but_a_file_has_one_unit(export):
    export(photo("a.png"))
    export("a.png", "--oris", "degrees", output="degrees")
    degrees = hloc_features("degrees/features.h5")["a.png"]["oris"]
    np.testing.assert_allclose(np.radians(degrees), hloc_features()["a.png"]["oris"], rtol=1e-6)
    assert "with --oris radians" in export(photo("b.png"), "--oris", "degrees", status=1).stderr
    assert "with --oris degrees" in export("b.png", output="degrees", status=1).stderr


def test_hlocs_own_file_keeps_its_images_and_gains_the_new(export):
    write_as_hloc_does()
    photo("in/db/old.png")
    photo("in/db/new.png")
    assert export("in", "--oris", "degrees").stdout.endswith("; 1 skipped.\n")
    images = hloc_features()
    np.testing.assert_array_equal(images["db/old.png"]["keypoints"], np.ones((5, 2)))
    assert len(images["db/new.png"]["keypoints"]) > 20
    assert files_in("out") == ["features.h5"]


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: write_as_hloc_does(length=256), "other than features of this kind"),
        (lambda: write_as_hloc_does(names=["descriptors"]), "other than features of this kind"),
        (lambda: photo(FILE), "file signature not found"),
    ],
)
def test_foreign_file_is_refused_and_left_alone(export, make, complaint):
    make()
    before = FILE.read_bytes()
    (line,) = export(photo("a.png"), "--oris", "degrees", status=1).stderr.splitlines()
    assert complaint in line
    assert (files_in("out"), FILE.read_bytes()) == (["features.h5"], before)


def test_file_that_is_being_written_is_refused(export):
    export(photo("a.png"))
    with h5py.File(FILE, "a"):
        assert "it is locked" in export(photo("b.png"), status=1).stderr


def test_killed_run_spoils_nothing_and_keeps_others_out_while_it_lives(export, server):
    export(photo("a.png"))
    before = FILE.read_bytes()
    gate = Gate("gate.png")
    flags = ["--format", "hloc", "-o", "out", "--server", server.address]
    with running("extract", photo("b.png"), gate, *flags) as process, gate.reached(feed=False):
        assert "another run is writing to out" in export("b.png", status=1).stderr
        with pytest.raises(BlockingIOError):
            h5py.File(FILE, "a")
        process.kill()
        finish(process, -signal.SIGKILL)
    assert FILE.read_bytes() == before
    export("b.png")
    assert (files_in("out"), list(hloc_features())) == (["features.h5"], ["a.png", "b.png"])


def test_interrupted_run_keeps_what_it_has_done(server):
    gate = Gate("gate.png")
    flags = ["--format", "hloc", "-o", "out", "--server", server.address]
    with running("extract", photo("a.png", size=(200, 150)), gate, *flags) as process:
        with gate.reached(feed=False):
            wait_until(lambda: Path("out/.features.h5.partial").stat().st_size > 50_000)
            process.terminate()
        assert " of 1 image to out " in finish(process, -signal.SIGTERM).stdout
    assert (files_in("out"), list(hloc_features())) == (["features.h5"], ["a.png"])


def test_full_disk_leaves_the_file_as_it_was(export):
    export(photo("a.png"))
    before = FILE.read_bytes()
    images = [photo(f"{n}.png") for n in range(5)]
    run = export(*images, max_file_bytes=3 * len(before), status=1)
    assert "File too large" in run.stderr
    assert run.stderr.endswith("nothing was added to out/features.h5\n")
    assert (run.stdout, files_in("out"), FILE.read_bytes()) == ("", ["features.h5"], before)


def test_every_run_gives_the_same_bytes(export):
    photo("in/a/large.png", size=(320, 240))
    photo("in/b/small.png", size=(40, 30))
    export("in")
    export("in", output="again")
    assert FILE.read_bytes() == Path("again/features.h5").read_bytes()
    with h5py.File(FILE) as file:
        paths = ["/", "a", "a/large.png", "a/large.png/oris"]
        assert {h5py.h5g.get_objinfo(file[path].id).mtime for path in paths} == {0}
