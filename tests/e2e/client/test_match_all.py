"""What `fovea match-all` does in every format."""

import itertools
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from cli import files_in, finish, fovea, running
from projects import FORMATS, MISPLACED, POINTS, Colmap, Npz, as_set, features
from scene import tagged
from scripted import Scripted
from servers import PATIENCE_S, wait_until

TRUE_ROWS = {(i, i) for i in range(POINTS - MISPLACED)}
ALL_ROWS = {(i, i) for i in range(POINTS)}
FOREIGN_ROWS = np.c_[np.arange(30), np.arange(30) + 1]


@pytest.fixture(params=FORMATS)
def project(request):
    return FORMATS[request.param]()


@pytest.fixture(params=["colmap", "hloc", "opensfm"])
def tools_project(request):
    return FORMATS[request.param]()


def pairs_of(*views):
    return set(itertools.combinations([f"{view}.jpg" for view in views], 2))


def is_verified(rows):
    """A few misplaced points lie on their epipolar lines by chance."""
    return len(rows & TRUE_ROWS) >= len(TRUE_ROWS) - 2 and len(rows - TRUE_ROWS) <= 4


def snapshot():
    return {name: Path("out", name).read_bytes() for name in files_in("out")}


def test_every_pair_is_stored_and_unconnected_images_are_named(project, match_all):
    project.fill(3)
    project.put("far/a.jpg", *features(0, scene=1))
    project.put("far/b.jpg", *features(1, scene=1))
    project.put("blank.jpg", *features(0, points=0))
    project.put("élan.jpg", *features(0, scene=2))
    run = match_all()
    summary, *connections = run.stdout.splitlines()
    assert summary.startswith(f"Matched 21 pairs of 7 images into {project.destination} in ")
    assert "; 4 pairs verified, with " in summary
    assert connections == [
        "The largest connected group has 3 images.",
        "Connected only to each other: far/a.jpg, far/b.jpg",
        "Connected to no other image: blank.jpg, élan.jpg",
    ]
    pairs = project.pairs()
    related = pairs_of(0, 1, 2) | {("far/a.jpg", "far/b.jpg")}
    assert len(pairs) == 21
    assert {names for names, rows in pairs.items() if rows} == related
    assert all(is_verified(pairs[names]) for names in related)
    assert run.stderr == ""

    # With nothing to do, it needs no server and changes nothing.
    before = snapshot()
    again = fovea("match-all", "out", "--server", "unix:nobody").stdout.splitlines()
    assert again[0].endswith("; 21 pairs done before.")
    assert (again[1:], snapshot()) == (connections, before)


def test_grown_collection_gains_only_its_new_pairs(project, match_all):
    project.fill(3)
    match_all()
    project.put("3.jpg", *features(3))
    project.put("00.jpg", *features(4))
    summary = match_all().stdout
    assert summary.startswith("Matched 7 pairs")
    assert summary.endswith("; 3 pairs done before.\nAll the images are connected.\n")
    assert project.pairs().keys() == pairs_of(0, "00", 1, 2, 3)
    assert all(map(is_verified, project.pairs().values()))


def test_features_extracted_again_are_matched_again_whatever_the_pairing(project, match_all):
    project.fill(3)
    match_all()
    before = project.pairs()
    project.put("2.jpg", *(rows[::-1] for rows in features(2)))
    Path("list.txt").write_text("0.jpg 1.jpg\n")
    assert "so 2 pairs must be matched again" in match_all("--pair-list", "list.txt").stderr
    after = project.pairs()
    assert after.pop(("0.jpg", "1.jpg")) == before["0.jpg", "1.jpg"]
    assert len(after) == 2
    assert all(is_verified({(a, POINTS - 1 - b) for a, b in rows}) for rows in after.values())


def test_another_matchers_pairs_stay_even_in_place_of_ours(tools_project, match_all):
    project = tools_project.fill(3)
    project.put_pair("0.jpg", "1.jpg", FOREIGN_ROWS)
    assert "; 1 pair done before." in match_all().stdout
    project.put("2.jpg", *features(5))
    project.put_pair("1.jpg", "2.jpg", FOREIGN_ROWS)
    assert match_all().stdout.startswith("Matched 1 pair ")
    pairs = project.pairs()
    assert is_verified(pairs.pop(("0.jpg", "2.jpg")))
    assert list(pairs.values()) == [as_set(FOREIGN_ROWS)] * 2


@pytest.mark.parametrize("name", ["npz", "colmap", "hloc"])
def test_unverified_pairs_are_verified_by_a_later_run(name, match_all):
    project = FORMATS[name]().fill(3)
    assert "; 240 matches not verified." in match_all("--verify=none").stdout
    assert list(project.pairs().values()) == [ALL_ROWS] * 3
    assert match_all("--verify=none").stdout.startswith("Matched 0 pairs")
    assert match_all("--pairing", "sequential", "--neighbours", 1).stdout.startswith("Matched 2 ")
    pairs = project.pairs()
    assert pairs.pop(("0.jpg", "2.jpg")) == ALL_ROWS
    assert all(map(is_verified, pairs.values()))


def test_bad_images_and_names_are_reported_once_and_the_rest_go_on(project, match_all):
    project.fill(2)
    xy, descriptors = features(2)
    project.put("nan.jpg", np.where(np.arange(POINTS)[:, None] == 7, np.nan, xy), descriptors)
    project.put("short.jpg", xy[:-1], descriptors)
    Path("list.txt").write_text("0.jpg nan.jpg\n1.jpg nan.jpg\n0.jpg typo.jpg\n1.jpg 0.jpg\n")
    run = match_all("--pair-list", "list.txt", status=1)
    nan, short, typo = run.stderr.splitlines()
    assert nan.startswith("fovea: nan.jpg: keypoint 7 is at (nan, nan)")
    assert short.startswith("fovea: short.jpg: ")
    assert " 79 " in short
    assert typo.startswith("fovea: list.txt:3: ")
    assert "typo.jpg" in typo
    assert "; 2 pairs failed." in run.stdout
    assert project.pairs().keys() == pairs_of(0, 1)


def test_list_of_pairs_must_have_its_own_flag_and_some_pairs(match_all):
    Colmap().fill(2)
    assert "as --pair-list FILE" in match_all("--pairs", "list.txt", status=2).stderr
    Path("list.txt").write_text("\r\n")
    assert "list.txt: it lists no pairs" in match_all("--pair-list", "list.txt", status=1).stderr


def test_each_kind_of_descriptor_is_matched_only_with_its_own(match_all):
    project = Npz().fill(2)
    for view in (2, 3):
        project.put(f"{view}.jpg", *features(view), root=True)
    run = match_all(status=1)
    (line,) = run.stderr.splitlines()
    assert "0.jpg (SIFT, 128 bytes) cannot be matched with those of 2.jpg (RootSIFT, " in line
    assert "; 4 pairs failed." in run.stdout
    assert project.pairs().keys() == pairs_of(0, 1) | pairs_of(2, 3)


class Stalling(Scripted):
    """Finds no matches in two pairs, and then waits."""

    def __init__(self):
        self.go_on = threading.Event()
        count = itertools.count()

        def script(_):
            if next(count) >= 2:
                self.go_on.wait(PATIENCE_S)

        super().__init__(script)
        self.callback(self.go_on.set)


def test_killed_run_keeps_others_out_while_it_lives_and_is_resumed(project, match_all):
    def saved():
        return len(project.pairs()) == 2 or len(list(Path("out").glob(".matches.partial/*"))) > 0

    project.fill(4)
    with Stalling() as slow, running("match-all", "out", "--server", slow.address) as process:
        wait_until(saved)
        assert "another run is writing to out" in match_all(status=1).stderr
        process.kill()
        finish(process, -signal.SIGKILL)
    assert " done before." in match_all().stdout
    assert project.pairs().keys() == pairs_of(0, 1, 2, 3)
    assert sum(map(is_verified, project.pairs().values())) in (4, 5)
    assert not any("/." in f"/{name}" for name in files_in("out"))


def test_interrupted_run_keeps_what_it_has_done():
    project = Colmap().fill(4)
    with Stalling() as slow, running("match-all", "out", "--server", slow.address) as process:
        wait_until(lambda: len(project.pairs()) == 2)
        process.terminate()
        slow.go_on.set()
        assert "not done (the same command resumes)." in finish(process, -signal.SIGTERM).stdout
    assert len(project.pairs()) in (3, 4, 5)


def test_full_disk_spoils_nothing(project, match_all):
    project.fill(2)
    match_all()
    before = project.pairs()
    project.put("2.jpg", *features(2))
    run = match_all(max_file_bytes=200, status=1)
    assert ("out/" in run.stderr, run.stdout, project.pairs()) == (True, "", before)
    assert match_all().stdout.startswith("Matched 2 pairs")


def test_flags_replace_the_tools_rules(match_all):
    project = Colmap().fill(2)
    match_all("--min-inliers", POINTS - MISPLACED + 10)
    assert project.pairs() == {("0.jpg", "1.jpg"): set()}


def test_spatial_pairs_come_from_the_photographs_if_the_project_has_no_positions(match_all):
    project = Npz().fill(4)
    assert "with --images" in match_all("--pairing", "spatial", status=1).stderr
    for view in range(4):
        tagged(f"in/{view}.jpg", position=(47 + view % 2, 8, 400))
    match_all("--pairing", "spatial", "--images", "in")
    assert project.pairs().keys() == pairs_of(0, 2) | pairs_of(1, 3)


def test_similar_pairs_are_those_of_one_scene(match_all):
    project = Npz()
    for view in range(6):
        project.put(f"{view}.jpg", *features(view, scene=view % 3))
    match_all("--pairing", "similar", "--neighbours", 1)
    assert project.pairs().keys() == pairs_of(0, 3) | pairs_of(1, 4) | pairs_of(2, 5)


def test_format_must_be_named_only_if_the_folder_has_two(match_all):
    assert "out is not a folder" in match_all(status=1).stderr
    project = Colmap().fill(2)
    assert "out has no features.h5" in match_all("--format", "hloc", status=1).stderr
    Path("out/features.h5").touch()
    assert "--format colmap or --format hloc" in match_all(status=2).stderr
    match_all("--format", "colmap")
    assert project.pairs().keys() == pairs_of(0, 1)


@pytest.mark.parametrize(
    "flags",
    [
        "--format colmap-text",
        "--pairing nearest",
        "--neighbours 5",
        "--pairing similar --neighbours 0",
        "--pairing similar --pair-list list.txt",
        "--images in",
        "--verify none --min-inliers 20",
    ],
)
def test_wrong_usage(flags, match_all):
    assert len(match_all(*flags.split(), status=2).stderr.splitlines()) == 1
