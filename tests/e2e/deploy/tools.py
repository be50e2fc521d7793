"""What the tests of deploy/ share."""

import json
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode

import yaml
from fleet import DEPLOY, daemon, free_ports, get
from servers import PATIENCE_S, wait_until


def run(*command, status=0, **options):
    """Standard output and error of a command that must end with this status."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE_S, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def check_drain_fits(variables, allowed_s):
    """Balancers must notice a stop within the delay, and the server exit before it is killed."""
    delay_s, grace_s = (
        int(variables[name].removesuffix("s"))
        for name in ("FOVEA_DRAIN_DELAY", "FOVEA_GRACE_PERIOD")
    )
    assert delay_s > 2
    assert delay_s + grace_s + 3 <= allowed_s


def check_server_takes(variables, start_server):
    server = start_server(env=variables)
    usage = run(server.process.args[0], "--help").stdout
    # The server passes over a variable that it does not know. This one is for the dynamic loader.
    for name in variables.keys() - {"LD_LIBRARY_PATH"}:
        assert f"--{name.removeprefix('FOVEA_').lower().replace('_', '-')} " in usage
    server.process.kill()
    server.wait()


class Prometheus:
    def __init__(self, address):
        self._address = address

    def query(self, expression):
        answer = get(f"http://{self._address}/api/v1/query?{urlencode({'query': expression})}")
        assert answer, f"Prometheus refused {expression}"
        return json.loads(answer)["data"]["result"]


@contextmanager
def run_prometheus(config, folder):
    """With one of the shipped configurations, at a quicker pace."""
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    (folder / "config.yml").write_text(yaml.dump(config))
    address = f"127.0.0.1:{free_ports(1)[0]}"
    flags = [f"--config.file={folder}/config.yml", f"--storage.tsdb.path={folder}/data"]
    with daemon("prometheus", *flags, f"--web.listen-address={address}") as process:
        wait_until(lambda: process.poll() is not None or get(f"http://{address}/-/ready"))
        assert process.poll() is None
        yield Prometheus(address)
