"""A driver that compiles a kernel wrongly is found out, through the layer in tests/faults."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from api import texture
from cli import files_in, fovea, load
from servers import Server

KERNELS = Path(__file__).parents[3] / "kernels"
FREAK = ("extract", "a.jpg", "--algorithm", "freak", "--output")


@pytest.fixture
def env(faults, tmp_path):
    """Our cache is the test's own. PoCL's is shared, since it goes by what is really compiled."""
    cv2.imwrite("a.jpg", texture(200, 150))
    caches = {
        "XDG_CACHE_HOME": tmp_path / "cache",
        "POCL_CACHE_DIR": Path.home() / ".cache/pocl/kcache",
    }
    return faults.env() | caches


def assert_right(folder):
    fovea(*FREAK, "right")
    found, right = load(f"{folder}/a.jpg.npz"), load("right/a.jpg.npz")
    assert len(right["keypoints"]) > 20
    np.testing.assert_allclose(found["keypoints"], right["keypoints"], rtol=1e-4)
    np.testing.assert_array_equal(found["descriptors"], right["descriptors"])


def test_runs_before_the_first_use_and_never_again(faults, env):
    faults.set("record.any")
    assert "warning" not in fovea(*FREAK, "cold", env=env).stderr
    assert "adopt_keypoints" in faults.take_launches()  # Only supplied keypoints need it.
    fovea(*FREAK, "warm", env=env)
    assert "adopt_keypoints" not in faults.take_launches()


@pytest.mark.parametrize(
    "change",
    [
        ("[points.first] >= intensities", "[points.first] + 4 * !GPU_SHAPE >= intensities"),
        ("const bool left_out =", "int no_such_size[GPU_SHAPE - 1]; const bool left_out ="),
    ],
    ids=["wrong descriptors", "does not compile"],
)
def test_uses_the_other_shape_if_that_passes_and_says_so_every_time(faults, env, change):
    faults.set("miscompile.any", *change)
    for folder in ("cold", "warm"):
        said = fovea(*FREAK, folder, env=env).stderr
        assert re.search(r"failed the self-test .*freak.* shaped for a GPU", said)
        assert_right(folder)


def test_refuses_a_driver_that_is_always_wrong_until_it_is_mended(faults, env):
    faults.set("skip.any")
    said = fovea(*FREAK, "out", env=env, status=1).stderr
    assert re.search(r"driver: Portable Computing Language \d.* gives wrong results", said)
    assert files_in("out") == []
    faults.clear("skip.any")
    assert "self-test" not in fovea(*FREAK, "out", env=env).stderr


def test_keeps_to_each_kernels_own_limit_on_its_work_groups(faults, env):
    faults.set("gpu.any")
    faults.set("narrow.any")
    said = fovea(*FREAK, "out", env=env).stderr
    assert re.search(r"smaller work-groups.* needs 128 work-items .* allows 64", said)
    assert re.search(r"jpeg.* the host will do that work.* needs 256 work-items", said)
    assert_right("out")


def test_the_host_decodes_jpeg_if_one_coefficient_of_the_devices_transform_is_wrong(faults, env):
    faults.set("miscompile.any", "{32768, 29692,", "{32768, 28692,")
    said = fovea(*FREAK, "out", env=env | {"FOVEA_JPEG_DECODER": "device"}).stderr
    assert re.search(r"the host will do that work.* pixels are not libjpeg-turbo's", said)
    assert_right("out")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("test", "change"),
    [
        ("match", ("add_differing_bits(int8 sum, int8 a, int8 b) {", "{} a &= 0x7FFFFFFF;")),
        ("verify", ("return LARGER(1 - error,", "return LARGER((GPU_SHAPE - 1) * 9 + 1 - error,")),
    ],
)
def test_matching_and_verification_are_tested_too(faults, env, test, change):
    faults.set("miscompile.any", change[0], change[1].replace("{}", change[0]))
    cv2.imwrite("b.jpg", texture(200, 150)[4:, 6:])
    command = ("match", "a.jpg", "b.jpg", "--algorithm", "freak", "--verify", "homography")
    done = fovea(*command, env=env)
    assert re.search(rf"failed the self-test \W*{test}.* shaped for a GPU", done.stderr)
    assert re.findall(r"\d+ inliers", done.stdout) == re.findall(
        r"\d+ inliers", fovea(*command).stdout
    )


@pytest.mark.slow
@pytest.mark.surf
def test_reaches_every_portable_kernel(faults, env):
    faults.set("gpu.any")
    faults.set("record.any")
    with Server("--devices", "gpu", env=env) as server:
        launched = faults.take_launches()
        fovea("match", "a.jpg", "a.jpg", "--verify", "fundamental", "--server", server.address)
    launched |= {name for name in faults.take_launches() if name.startswith("ransac")}
    sources = "".join(path.read_text() for path in KERNELS.glob("*/*.cl") if path.stem != "matrix")
    assert set(re.findall(r"^KERNEL\(\w+\)\s+void (\w+)", sources, re.M)) - launched == set()
    assert {
        "match_bits",
        "match_bytes",
        "match_cells",
        "match_floats",
    } <= launched  # A macro makes these.
