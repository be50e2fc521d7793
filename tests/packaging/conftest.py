import shutil

import numpy as np
import pytest

pytest.register_assert_rewrite("systems")

from systems import BUILD, SAMPLE, Buildah, debootstrap, run  # noqa: E402


@pytest.fixture(scope="session")
def expected(tmp_path_factory):
    """The sample's features, from the programs in build/ on the CPU."""
    folder = tmp_path_factory.mktemp("expected")
    run("env", "FOVEA_DEVICES=cpu", BUILD / "bin/fovea", "extract", SAMPLE, "--output", folder)
    features = dict(np.load(folder / "sample.jpg.npz"))
    assert len(features["keypoints"]) > 3000
    return features


@pytest.fixture(scope="session")
def buildah(tmp_path_factory):
    """buildah, with a minimal Debian 12 as the image `base`."""
    folder = tmp_path_factory.mktemp("buildah")
    buildah = Buildah(folder)
    try:
        debootstrap(folder / "base")
        container = buildah("from", "scratch")
        buildah("add", container, folder / "base", "/")
        buildah("commit", "--rm", container, "base")
        yield buildah
    finally:
        shutil.rmtree(folder)
