"""The two wheels, on a minimal Debian 12 with no compiler and no OpenCL driver."""

import re
import subprocess
import zipfile

import numpy as np
import pytest
from PIL import Image
from systems import ROOT, SAMPLE, Container, attempt, run

USE = """
import cv2, fovea, grpc
image = cv2.imread("sample.jpg", cv2.IMREAD_GRAYSCALE)[:300, :400]
ours, theirs = fovea.SIFT_create().detect(image), cv2.SIFT_create().detect(image)
assert abs(len(ours) - len(theirs)) <= 1 < len(ours)
with fovea.local() as client:
    print(len(client.extract("sample.jpg")))
"""


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    run(ROOT / "scripts/wheels", folder)
    client, server = sorted(folder.iterdir())
    return client, server


def test_the_tag_is_honest(wheels):
    client, server = wheels
    assert client.name.endswith("-py3-none-any.whl")
    assert server.name.endswith("-py3-none-manylinux_2_35_x86_64.whl")
    shown = " ".join(run(ROOT / ".cache/wheel-tools/bin/auditwheel", "show", server).split())
    assert 'consistent with the following platform tag: "manylinux_2_35_x86_64"' in shown


def test_lists_its_libraries_and_none_is_under_the_gpl(wheels):
    with zipfile.ZipFile(wheels[1]) as wheel:
        [index] = (name for name in wheel.namelist() if name.endswith("licences/README.md"))
        rows = re.findall(
            r"^\| \d\S* \| `(.*)` \| .* \| (.*) \| .* \|$", wheel.read(index).decode(), re.M
        )
        texts = [wheel.read(index.replace("README.md", f"{package}.txt")) for package, _ in rows]
        [jbig] = (each for each in wheel.infolist() if "libjbig" in each.filename)
        assert b"leave JBIG compression out" in wheel.read(jbig)
    documented = re.findall(r"^\| `(\S+)` \|", (ROOT / "docs/third-party.md").read_text(), re.M)
    assert sorted(package for package, _ in rows) == sorted(documented)
    assert not any(licence.startswith("GPL") for _, licence in rows)
    assert all(texts)


def test_run_the_main_job_once_the_extra_has_brought_a_driver(
    wheels, buildah, expected, tmp_path_factory
):
    system = Container(buildah, "base", tmp_path_factory.mktemp("data"))
    system.run("apt-get", "update", "-qq")
    system.install("python3-venv")
    system.run("python3", "-m", "venv", "env")
    client, server = wheels

    def install(*what):  # With this machine's settings, which name its package index.
        subprocess.run([*pip, "--dest", system.folder / "found", *what], check=True)
        names = [re.sub(r".*/", "found/", str(each)) for each in what]
        system.run("env/bin/pip", "install", "-q", "--no-index", "--find-links=found", *names)

    pip = [ROOT / ".venv/bin/pip", "download", "--quiet", "--disable-pip-version-check"]
    install(client, server, "opencv-python-headless")
    refused = attempt(*system.command("env/bin/fovea", "extract", "sample.jpg", "--output", "out"))
    assert refused.returncode == 1
    assert "extra [cpu]" in refused.stderr

    install(f"{server}[cpu]")
    count = int(system.run("env/bin/python", "-c", USE))
    assert count == pytest.approx(len(expected["keypoints"]), rel=1e-3)
    (system.folder / "photos").mkdir()
    Image.open(SAMPLE).save(system.folder / "photos/a.jpg")
    Image.open(SAMPLE).rotate(10).save(system.folder / "photos/b.png")
    system.run("env/bin/fovea", "extract", "photos", "--output", "out")
    system.run("env/bin/fovea", "match-all", "out")
    inliers = "import fovea; print(*(each.inliers.sum() for each in fovea.load_matches('out')))"
    assert int(system.run("env/bin/python", "-c", inliers)) > 1000
    assert len(np.load(system.folder / "out/b.png.npz")["keypoints"]) > 1000
