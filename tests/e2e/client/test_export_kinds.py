"""Every file says what its descriptors are, and a project holds only one kind."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from cli import files_in, load, photo
from downstream import colmap, query

FORMATS = ["colmap", "colmap-text", "hloc", "opensfm"]
SURF = pytest.mark.surf
TEXT, OPENSFM = Path("out/a.png.txt"), Path("out/features/a.png.features.npz")


def take_record(name):
    """Removes the record of a.png, as if release 0.1 had written it, and returns it."""
    if name == "colmap":
        (record,) = query("SELECT descriptor_kind, distance FROM fovea_descriptors")
        query("DROP TABLE fovea_descriptors")
        return record
    if name == "colmap-text":
        rest, _, last = TEXT.read_text().partition("# descriptor_kind: ")
        TEXT.write_text(rest)
        return tuple(last.rstrip().split("; distance: "))
    if name == "hloc":
        with h5py.File("out/features.h5", "a") as file:
            attributes = file["a.png/descriptors"].attrs
            return attributes.pop("descriptor_kind"), attributes.pop("distance")
    arrays = load(OPENSFM)
    record = arrays.pop("descriptor_kind"), arrays.pop("distance")
    np.savez(OPENSFM, **arrays)
    return record


def contents():
    return {file: Path("out", file).read_bytes() for file in files_in("out")}


@pytest.mark.parametrize("name", FORMATS)
def test_second_kind_is_refused_by_the_record_or_else_by_the_values(extract, name):
    def refusal(*flags):
        before = contents()
        error = extract(photo("b.png"), "--format", name, *flags, status=1).stderr
        assert contents() == before
        return error

    extract(photo("a.png"), "--format", name)
    assert "are RootSIFT, and cannot be matched with SIFT;" in refusal("--no-root")
    assert "with RootSIFT (DSP 0.5 to 2, affine);" in refusal("--preset", "accurate")
    assert "with RootSIFT (upright);" in refusal("--upright")
    assert take_record(name) == ("RootSIFT", "l2")
    assert "are RootSIFT, to judge by their values" in refusal("--preset", "opencv")
    assert extract("b.png", "--format", name, "--max-features", 9).stderr == ""


@pytest.mark.parametrize(
    ("name", "flags", "kind"),
    [
        *((name, "--no-root", "SIFT") for name in FORMATS),
        pytest.param("hloc", "--algorithm surf --extended", "extended SURF", marks=SURF),
        pytest.param("opensfm", "--algorithm surf", "SURF", marks=SURF),
    ],
)
def test_kind_of_an_older_project_is_told_from_its_values(extract, name, flags, kind):
    extract(photo("a.png"), "--format", name, *flags.split())
    assert take_record(name) == (kind, "l2")
    assert f"are {kind}, to judge" in extract(photo("b.png"), "--format", name, status=1).stderr
    extract("b.png", "--format", name, *flags.split())


def test_colmaps_own_features_are_told_and_a_variant_is_recorded_with_a_warning(extract):
    photo("in/a.png")
    Path("out").mkdir()
    colmap("feature_extractor", "out/database.db", "--image_path=in", "--SiftExtraction.use_gpu=0")
    flags = [photo("b.png"), "--format", "colmap"]
    assert "are RootSIFT, to judge" in extract(*flags, "--no-root", status=1).stderr
    assert "will match poorly with RootSIFT (affine)" in extract(*flags, "--affine").stderr
    assert query("SELECT * FROM fovea_descriptors") == [(2, "RootSIFT (affine)", "l2")]

    colmap("database_cleaner", "out/database.db", "--type=features")
    extract(*flags, "--no-root")
    assert query("SELECT * FROM fovea_descriptors") == [(2, "SIFT", "l2")]


def test_opensfms_own_sift_without_roots_is_on_another_scale(extract):
    extract(photo("a.png"), output="ours")
    OPENSFM.parent.mkdir(parents=True)
    np.savez(OPENSFM, descriptors=np.float32(load("ours/a.png.npz")["descriptors"]))
    run = extract(photo("b.png"), "--format", "opensfm", "--no-root", status=1)
    assert "are unscaled SIFT" in run.stderr


def test_text_files_may_all_be_replaced_by_another_kind(extract):
    extract(photo("a.png"), "--format", "colmap-text")
    Path("out/pairs.txt").write_text("a.png b.png\n")
    extract("a.png", "--format", "colmap-text", "--no-root")
    assert take_record("colmap-text") == ("SIFT", "l2")


@pytest.mark.parametrize(
    ("flags", "kind", "distance"),
    [
        ("", "SIFT", "l2"),
        ("--root --dsp --upright", "RootSIFT (DSP 0.17 to 3, upright)", "l2"),
        ("--algorithm freak --pattern-scale 11", "FREAK (pattern scale 11)", "hamming"),
        ("--detect-only", None, None),
    ],
)
def test_feature_file_records_kind_and_distance(extract, flags, kind, distance):
    extract(photo("a.png"), *flags.split())
    metadata = json.loads(str(load("out/a.png.npz")["metadata"]))
    assert (metadata.get("descriptor_kind"), metadata.get("distance")) == (kind, distance)
