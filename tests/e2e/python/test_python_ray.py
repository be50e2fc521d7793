"""The stages for Ray Data, by themselves and in a real Ray."""

import os
import signal
import sys
from pathlib import Path

import fovea
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from api import encode, texture
from fovea.ray import Extract, Match
from ray.data.block import BlockAccessor
from servers import wait_until
from user import CHEAP, ROOT, fails, is_running, run

IMAGES = [texture(64, 48, seed) for seed in range(24)]

JOB_WHOSE_WORKER_DIES = """
import os, signal, sys, ray.data
from pathlib import Path
from fovea.ray import Extract

folder = Path(sys.argv[1])

class Doomed(Extract):
    def __call__(self, batch):
        features = super().__call__(batch)
        (folder / f"server-{self._client._own_server.pid}").touch()
        if any("in/12.png" in path for path in batch["path"]) and not (folder / "died").exists():
            (folder / "died").write_text(str(self._client._own_server.pid))
            os.kill(os.getpid(), signal.SIGKILL)
        return features

files = ray.data.read_binary_files(str(folder / "in"), include_paths=True, override_num_blocks=6)
files.map_batches(
    Doomed,
    fn_constructor_kwargs={"upsample": False, "octaves": 2},
    batch_size=4,
    compute=ray.data.ActorPoolStrategy(size=2),
).write_parquet(str(folder / "out"))
"""

JOB_OF_PAIRS = """
import sys, ray.data
from fovea.ray import Match

rows = [{"query": f"{sys.argv[1]}/0.npz", "train": f"{sys.argv[1]}/{i}.npz"} for i in range(3)]
ray.data.from_items(rows).map_batches(
    Match,
    fn_constructor_kwargs={"address": sys.argv[2], "verify": True},
    batch_size=2,
    compute=ray.data.ActorPoolStrategy(size=1),
).write_parquet(f"{sys.argv[1]}/out")
"""
VIEWS = [texture(200, 150)[y : y + 120, x : x + 160] for x, y in [(0, 0), (17, 9)]]


def write_images():
    Path("in").mkdir()
    for number, image in enumerate(IMAGES):
        Path(f"in/{number:02}.png").write_bytes(encode(image))


def assert_row_holds(row, features):
    assert (row["error"], row["width"], row["height"]) == (None, *features.image_size)
    assert row["feature_count"] == len(features) > 0
    for name in ("keypoints", "descriptors", "octave", "class_id"):
        assert row[name] == getattr(features, name).ravel().tolist()


def assert_one_right_row_each(client, **options):
    rows = sorted(pyarrow.parquet.read_table("out").to_pylist(), key=lambda row: row["path"])
    for row, result in zip(rows, client.extract_many(IMAGES, **options), strict=True):
        assert_row_holds(row, result.features)


def test_job_outlives_a_killed_worker_and_leaves_no_server(ray_environment, client):
    write_images()
    run(sys.executable, "-c", JOB_WHOSE_WORKER_DIES, Path.cwd(), env=ray_environment)
    assert_one_right_row_each(client, **CHEAP)
    servers = {file.name.removeprefix("server-") for file in Path().glob("server-*")}
    assert {Path("died").read_text()} < servers
    wait_until(lambda: not any(map(is_running, servers)))
    assert not list(Path(ray_environment["TMPDIR"]).glob("fovea-*.sock"))


@pytest.mark.slow
def test_example_uses_remote_servers(ray_environment, client, start_server):
    write_images()
    servers = [start_server(), start_server()]
    flags = ["--server", ",".join(server.address for server in servers), "--max-features", 9]
    example = ROOT / "client/python/examples/folder_to_parquet.py"
    run(sys.executable, example, "in", "out", *flags, env=ray_environment)
    assert_one_right_row_each(client, max_features=9)
    assert sum(server.metric("fovea_images_total") for server in servers) == len(IMAGES)


@pytest.mark.parametrize("options", [{}, {"descriptor_type": "float32"}, {"algorithm": "freak"}])
def test_batches_of_bytes_or_pixels_have_one_schema_even_if_all_fail(server, client, options):
    stage = Extract(server.address, column="image", **options)
    image = texture(120, 90)
    pixels = stage({"id": np.arange(2), "image": np.stack([image, image * 0])})
    files = stage(pa.table({"id": [0, 1], "image": [encode(image), b""]}))
    broken = stage({"id": np.arange(1), "image": np.array([b""], object)})
    assert pixels.schema == files.schema == broken.schema
    assert "image" not in pixels.column_names
    (good, blank), (same, empty) = pixels.to_pylist(), files.to_pylist()
    assert_row_holds(good, client.extract(image, **options))
    assert good == same
    assert (blank["error"], blank["keypoints"]) == (None, [])
    assert ("empty" in empty["error"], empty["keypoints"]) == (True, None)


def test_other_columns_are_kept_and_tensors_may_come_in_either_format(server):
    stage = Extract(server.address, column="image")
    batch = {"image": np.stack(IMAGES[:2]), "pose": np.arange(24.0).reshape(2, 3, 4)}
    table = stage(batch)
    assert np.array_equal(BlockAccessor.for_block(table).to_numpy("pose"), batch["pose"])
    assert table["error"].null_count == 2
    assert stage(BlockAccessor.batch_to_arrow_block(batch)) == table


def test_what_is_no_fault_of_an_image_fails_the_task(server):
    batch = {"bytes": [encode(IMAGES[0])]}
    with fails("INVALID_OPTION", "layers"):
        Extract(server.address, layers=99)(batch)
    with fails("UNAVAILABLE", "cannot reach"):
        Extract(connect=lambda: fovea.Client("unix:none"))(batch)
    with pytest.raises(KeyError, match="set `column`"):
        Extract(server.address, column="image")(batch)


def test_workers_own_server_is_started_again_when_it_dies():
    stage, batch = Extract(), {"bytes": [encode(IMAGES[0])]}
    before = stage(batch)
    os.kill(stage._client._own_server.pid, signal.SIGKILL)
    assert stage(batch) == before
    stage._client.close()


def assert_pair_row_holds(row, matches):
    assert (row["error"], row["match_count"]) == (None, len(matches))
    assert row["indices"] == matches.indices.ravel().tolist()
    assert row["distances"] == matches.distances.tolist()
    assert (row["kind"], row["inliers"]) == ("planar_or_panoramic", list(matches.geometry.inliers))
    assert row["inlier_count"] == matches.geometry.inlier_count > 20
    assert row["homography"] == matches.geometry.homography.ravel().tolist()
    assert row["essential"] is None


def test_job_matches_feature_files_and_a_missing_one_fails_its_row(ray_environment, client, server):
    a, b = map(client.extract, VIEWS)
    a.save("0.npz")
    b.save("1.npz")
    run(sys.executable, "-c", JOB_OF_PAIRS, Path.cwd(), server.address, env=ray_environment)
    rows = sorted(pyarrow.parquet.read_table("out").to_pylist(), key=lambda row: row["train"])
    assert_pair_row_holds(rows[1], client.match(a, b, verify=True))
    assert ("2.npz" in rows[2]["error"], rows[2]["indices"], len(rows)) == (True, None, 3)


@pytest.mark.parametrize("options", [{}, {"descriptor_type": "float32"}, {"algorithm": "freak"}])
def test_rows_of_extract_can_be_matched(server, client, options):
    files = [*map(encode, [*VIEWS, VIEWS[0] * 0]), b""]
    sets = Extract(server.address, **options)(pa.table({"bytes": files})).to_pylist()
    stage = Match(server.address, columns=("a", "b"), sets=sets, verify=True, second_nearest=True)
    table = stage({"a": np.array([0, 0, 0]), "b": np.array([1, 2, 3])})
    good, blank, broken = table.to_pylist()
    features = (client.extract(view, **options) for view in VIEWS)
    assert_pair_row_holds(good, client.match(*features, verify=True))
    assert (good["b"], len(good["second_indices"])) == (1, good["match_count"])
    assert (blank["error"], blank["indices"], blank["kind"]) == (None, [], "degenerate")
    assert "the image has no features: " in broken["error"]
    assert stage(pa.table({"a": [3], "b": [9]})).schema == table.schema
    with pytest.raises(KeyError, match="no column b; set `columns`"):
        stage({"a": np.array([0])})
