"""deploy/compose, as the real docker-compose reads it. No container is started."""

import json
from pathlib import Path

import pytest
from fleet import DEPLOY
from tools import check_drain_fits, check_server_takes, run

pytestmark = pytest.mark.deploy


def services(*files):
    flags = [f"--file={DEPLOY / 'compose' / name}" for name in files]
    done = run("docker-compose", *flags, "config", "--format=json")
    assert done.stderr == ""
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("files", [["compose.yaml"], ["compose.yaml", "compose.gpu.yaml"]])
def test_services_are_confined_and_the_server_has_time_to_drain(files, start_server):
    found = services(*files)
    assert set(found) == {"fovea", "haproxy", "prometheus"}
    for service in found.values():
        assert service["read_only"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert all(Path(v["source"]).is_dir() for v in service["volumes"] if v["type"] == "bind")
    fovea = found["fovea"]
    assert Path(fovea["build"]["context"]) == DEPLOY.parent
    check_drain_fits(fovea["environment"], int(fovea["stop_grace_period"].removesuffix("s")))
    check_server_takes(fovea["environment"], start_server)


def test_gpu_file_reserves_the_gpus_and_insists_on_them():
    fovea = services("compose.yaml", "compose.gpu.yaml")["fovea"]
    (devices,) = fovea["deploy"]["resources"]["reservations"]["devices"]
    assert (devices["driver"], devices["count"]) == ("nvidia", -1)
    assert fovea["environment"]["FOVEA_DEVICES"] == "gpu"
