"""`cmake --install` of the last commit, cloned from a git URL."""

import os
import shutil

import pytest
from systems import CONSUMER, ROOT, SAMPLE, assert_same_features, attempt, run, warnings_option

pytestmark = pytest.mark.slow

ON_CPU = os.environ | {"FOVEA_DEVICES": "cpu"}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved, and whose sources and build are gone."""
    folder = tmp_path_factory.mktemp("install")
    clone, build = folder / "clone", folder / "clone/build"
    run("git", "clone", "--depth=1", ROOT.as_uri(), clone)
    run("cmake", "-S", clone, "-B", build, "-GNinja", "-DFOVEA_BUILD_TESTS=OFF", warnings_option())
    run("cmake", "--build", build, "--parallel", os.cpu_count())
    run("cmake", "--install", build, "--prefix", folder / "first")
    shutil.rmtree(clone)
    return (folder / "first").rename(folder / "second place")


def configure_consumer(prefix, build, parts, *options):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DPARTS={parts}", *options]
    return attempt("cmake", "-S", CONSUMER, "-B", build, "-GNinja", *options)


def test_installed_program_extracts_features(prefix, expected, tmp_path):
    shutil.copy(SAMPLE, tmp_path)
    run(prefix / "bin/fovea", "extract", "sample.jpg", "--output", "out", cwd=tmp_path, env=ON_CPU)
    assert_same_features(tmp_path / "out/sample.jpg.npz", expected)


def test_headers_are_the_public_ones_and_need_no_others(prefix, tmp_path):
    include = prefix / "include"
    headers = [path.relative_to(include) for path in include.rglob("*") if path.is_file()]
    folders = {str(header.parent.relative_to("fovea")) for header in headers}
    assert folders == {"client", "core", "extract", "image", "match", "opencl", "v1", "verify"}

    source = tmp_path / "all.cc"
    source.write_text("".join(f'#include "{header}"\n' for header in headers))
    included = run("c++", "-std=c++20", "-M", f"-I{include}", source)
    assert "/grpcpp/" not in included
    assert "/CL/" not in included


def test_engine_alone_needs_no_protobuf(prefix, tmp_path):
    done = configure_consumer(prefix, tmp_path, "engine", "-DCMAKE_DISABLE_FIND_PACKAGE_Protobuf=1")
    assert done.returncode == 0, done.stderr
    run("cmake", "--build", tmp_path)
    assert int(run(tmp_path / "with_engine", SAMPLE)) > 3000


def test_unknown_component_is_named(prefix, tmp_path):
    done = configure_consumer(prefix, tmp_path, "engine;nonesuch")
    assert done.returncode != 0
    assert 'no component "nonesuch"' in done.stderr
