"""What was written against a release still works, and the files that it wrote still open.

Each folder here is one release, and is never edited. docs/development.md says how to add one.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import fovea
import numpy as np
import pytest
from servers import BIN, PATIENCE_S, environment, run_server

HERE = Path(__file__).parent
ROOT = HERE.parents[2]


@pytest.fixture(params=sorted(HERE.glob("*.*.*/")), ids=lambda folder: folder.name)
def release(request, tmp_path, monkeypatch):
    """A release's folder. The test runs in a folder of its own, with the release's images."""
    monkeypatch.chdir(tmp_path)
    for image in request.param.glob("*.png"):
        shutil.copy(image, tmp_path)
    return request.param


def run(*command, **variables):
    path = os.pathsep.join([str(BIN), str(Path(sys.executable).parent), os.environ["PATH"]])
    package = Path(fovea.__file__).parents[1]
    env = environment(PATH=path, PYTHONPATH=package, no_grpc_proxy="127.0.0.1", **variables)
    done = subprocess.run(
        list(map(str, command)), env=env, capture_output=True, text=True, timeout=3 * PATIENCE_S
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files(release, pattern):
    found = sorted(release.glob(f"files/*/{pattern}"))
    assert found
    return found


def read(file):
    """A file's arrays, and its metadata less the version of what wrote it."""
    with np.load(file) as opened:
        arrays = dict(opened)
    metadata = json.loads(str(arrays.pop("metadata")))
    del metadata["version"]
    return arrays, metadata


def assert_includes(new, old, where):
    if not isinstance(old, dict):
        assert new == old, where
        return
    for key, value in old.items():
        assert_includes(new.get(key), value, f"{where}: {key}")


def assert_same(copy, original):
    (new_arrays, new_metadata), (arrays, metadata) = read(copy), read(original)
    assert_includes(new_metadata, metadata, original)
    for name, array in arrays.items():
        np.testing.assert_array_equal(new_arrays[name], array, f"{original}: {name}", strict=True)


def test_api_has_no_breaking_change(release):
    run("buf", "breaking", ROOT / "proto", "--against", release / "api.binpb")


def test_every_flag_and_python_name_is_still_there(release):
    today = set(run(sys.executable, HERE / "interface.py").splitlines())
    released = (release / "interface.txt").read_text().splitlines()
    assert [line for line in released if line not in today] == []


def test_python_program_runs(release, server):
    run(sys.executable, release / "use_python.py", SERVER=server.address)


def test_shell_script_runs(release, server, start_server, keys):
    Path("token").write_text("secret\n")
    flags = [f"--{name}={value}" for name, value in access(keys).items()]
    secure = start_server(*flags)
    run("bash", release / "use_cli.sh", SERVER=server.address, SECURE=secure.address, KEYS=keys)


def test_cpp_programs_build_on_the_installed_headers_and_read_every_file_whole(release, tmp_path):
    run("cmake", "--install", BIN.parent, "--component", "libraries", "--prefix", tmp_path / "usr")
    run("cmake", "-S", release, "-B", "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={tmp_path}/usr")
    run("cmake", "--build", "build")
    run("build/use_engine")
    copies = {file: f"{i}.npz" for i, file in enumerate(files(release, "*.png.npz"))}
    run("build/use_client", *(name for pair in copies.items() for name in pair))
    for file, copy in copies.items():
        assert_same(copy, file)
        # Both languages tell the kind of an older file, and by the same name.
        for key in ("descriptor_kind", "distance"):
            assert read(copy)[1].get(key) == fovea.load(file).metadata.get(key), file


def test_python_reads_every_file_whole(release):
    for file in files(release, "*.png.npz"):
        fovea.load(file).save("copy.npz")
        assert_same("copy.npz", file)


def test_command_line_reads_every_file(release, server):
    for file in files(release, "*.png.npz"):
        count = len(read(file)[0]["keypoints"])
        drawn = run("fovea", "draw", file.stem, "--features", file, "--output", "drawn.png")
        assert drawn.startswith(f"Drew {count} feature"), file
        flags = ["--keypoints", file, "--output", "out", "--server", server.address]
        run("fovea", "extract", file.stem, *flags)
        assert read(f"out/{file.name}")[0]["source_index"].tolist() == list(range(count)), file


def test_feature_files_give_the_match_files_again(release, server):
    for file in files(release, "matches.npz"):
        pair = [file.with_name(f"{name}.png.npz") for name in "ab"]
        run("fovea", "match", *pair, "--output", "again.npz", "--server", server.address)
        (again, new_metadata), (arrays, metadata) = read("again.npz"), read(file)
        assert len(arrays["matches"]) > 0
        assert_includes(new_metadata, metadata, file)
        for name, array in arrays.items():  # A sum of floats may differ between devices.
            np.testing.assert_allclose(again[name], array, rtol=1e-6, err_msg=name, strict=True)


def test_flags_mean_the_same_options_and_files_have_the_same_arrays(release, server):
    run("bash", release / "write_files.sh", SERVER=server.address)
    for file in files(release, "*.npz"):
        (new_arrays, new_metadata), (arrays, metadata) = read(file.relative_to(release)), read(file)
        assert metadata.keys() <= new_metadata.keys(), file
        assert_includes(new_metadata["options"], metadata["options"], file)
        for name, array in arrays.items():
            new = new_arrays[name]
            assert (new.dtype, new.shape[1:]) == (array.dtype, array.shape[1:]), (file, name)


def access(keys):
    return {
        "tls-cert": keys / "a-server.pem",
        "tls-key": keys / "a-server.key",
        "tls-client-ca": keys / "a.pem",
        "token-file": "token",
    }


def give(settings, source):
    """The flags and the variables that give a server these settings."""
    if source == "flags":
        return [f"--{name}={value}" for name, value in settings.items()], {}
    if source == "variables":
        return [], {f"FOVEA_{name.upper().replace('-', '_')}": v for name, v in settings.items()}
    Path("config").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
    return (["--config", "config"], {}) if source == "file" else ([], {"FOVEA_CONFIG": "config"})


def settings_of(release):
    return tomllib.loads((release / "settings.toml").read_text())


@pytest.mark.parametrize("source", ["flags", "variables", "file", "file by variable"])
def test_server_runs_with_every_setting(release, source, keys):
    Path("token").write_text("secret\n")
    pinned = settings_of(release)
    settings = pinned["running"] | access(keys) | {"ready-fd": 1, "exit-with-fd": 0}
    flags, variables = give(settings, source)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command, env = [BIN / "fovea-server", *flags], environment(**variables)
    with subprocess.Popen(command, env=env, text=True, **pipes) as server:
        address = server.stdout.readline().strip()
        assert address, server.stderr.read()
        tls = fovea.Tls(
            ca_file=keys / "a.pem", cert_file=keys / "a-client.pem", key_file=keys / "a-client.key"
        )
        with fovea.Client(address, tls=tls, token="secret") as client:
            limits = client.capabilities().limits
        for lacking in ({"tls": tls}, {"tls": fovea.Tls(ca_file=tls.ca_file), "token": "secret"}):
            with fovea.Client(address, **lacking) as client, pytest.raises(fovea.Error):
                client.capabilities()
        log = server.communicate(timeout=PATIENCE_S)[1]
    assert {name: getattr(limits, name) for name in pinned["limits"]} == pinned["limits"]
    assert server.returncode == 0
    assert '"message":"ready"' in log
    assert not re.search(r"FOVEA_\w+", log)  # As the warning about an unknown variable would.


@pytest.mark.parametrize("source", ["flags", "variables", "file"])
def test_server_accepts_every_value(release, source):
    def complaint(settings):
        flags, variables = give(settings, source)
        # A descriptor is looked at last, and a closed one keeps the server from starting.
        return run_server(*flags, "--ready-fd=99", **variables).stderr

    assert "--lanes" in complaint({"lanes": "many"})
    accepted = settings_of(release)["accepted"]
    for i in range(max(map(len, accepted.values()))):
        settings = {name: values[i] for name, values in accepted.items() if i < len(values)}
        assert "descriptor 99 is not open" in complaint(settings)


def test_version_is_the_same_everywhere():
    newest = re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    programs = [run(program, "--version").split()[1] for program in ("fovea", "fovea-server")]
    assert [fovea.__version__, *programs] == [newest] * 3
