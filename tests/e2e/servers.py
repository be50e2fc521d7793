"""Runs fovea-server as a child process."""

import json
import os
import re
import select
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import grpc
from fovea.v1 import service_pb2_grpc

BIN = Path(os.environ.get("FOVEA_TEST_BIN_DIR", Path(__file__).parents[2] / "build/bin")).resolve()

# How long a test waits for what must happen. It may include building kernels on a busy machine.
PATIENCE_S = 300


def wait_until(condition):
    """Polls until `condition` returns something true, and returns that."""
    end = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)
    return result


def environment(**extra):
    """This process's variables, less any that would configure the server."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FOVEA_")}
    return inherited | {"POCL_SIGFPE_HANDLER": "0"} | {name: str(v) for name, v in extra.items()}


def run_server(*flags, **env):
    """For a server that is expected to exit by itself."""
    return subprocess.run(
        [BIN / "fovea-server", *map(str, flags)],
        env=environment(**env),
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )


class Faults:
    """Turns on and off the faults that tests/faults/layer.cc lists, such as "lose.0.once"."""

    def __init__(self, folder):
        self._folder = folder

    def env(self, devices=1):
        layer = BIN.parent / "tests/lib/libfovea_fault_layer.so"
        assert layer.exists()
        pocl = " ".join(["pthread"] * devices)
        return {"OPENCL_LAYERS": layer, "FAULTS_FOLDER": self._folder, "POCL_DEVICES": pocl}

    def set(self, fault, *lines):
        (self._folder / fault).write_text("".join(f"{line}\n" for line in lines))

    def programs(self):
        """The files of source that "record.any" has saved."""
        return sorted(self._folder.glob("*.cl"))

    def take_launches(self):
        """The kernels that it has seen launched since the last call."""
        names = set((self._folder / "launches").read_text().split())
        self.clear("launches")
        return names

    def clear(self, fault):
        (self._folder / fault).unlink()

    def wait_until_held(self, device=0):
        wait_until((self._folder / f"held.{device}").exists)


class Server:
    """A server on the CPU device and free loopback ports, unless `flags` say otherwise.

    It is ready once constructed, and ends with this process. `address` is for clients, and `stub`
    is a plaintext one. close() checks that it exits cleanly, unless the test has called wait().
    """

    CHANNEL_OPTIONS = (("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0))

    def __init__(self, *flags, env=None):
        ready, ready_end = os.pipe()
        lifeline_end, self._lifeline = os.pipe()
        self._log = tempfile.NamedTemporaryFile(prefix="fovea-log-")  # noqa: SIM115
        self._channels = []
        self._waited = False
        usual = ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0", "--devices", "cpu"]
        usual += ["--log-format", "json", "--ready-fd", ready_end, "--exit-with-fd", lifeline_end]
        self.process = subprocess.Popen(
            [BIN / "fovea-server", *map(str, [*usual, *flags])],
            env=environment(**(env or {})),
            stderr=self._log,
            pass_fds=(ready_end, lifeline_end),
        )
        os.close(ready_end)
        os.close(lifeline_end)
        with os.fdopen(ready) as pipe:
            answered = select.select([pipe], [], [], PATIENCE_S)[0]
            self.address = pipe.readline().strip() if answered else ""
        if not self.address:
            self.process.kill()
            raise AssertionError(f"status {self.process.wait()} at the start:\n{self.log()}")
        self.channel = self.open_channel()
        self.stub = service_pb2_grpc.FeatureServiceStub(self.channel)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def open_channel(self, credentials=None, options=()):
        """A channel with a connection of its own."""
        options = [*self.CHANNEL_OPTIONS, *options]
        if credentials:
            self._channels.append(grpc.secure_channel(self.address, credentials, options))
        else:
            self._channels.append(grpc.insecure_channel(self.address, options))
        return self._channels[-1]

    def connect(self, credentials=None, options=()):
        """A stub with a connection of its own."""
        return service_pb2_grpc.FeatureServiceStub(self.open_channel(credentials, options))

    def log(self):
        """The whole lines written so far."""
        text = Path(self._log.name).read_text(errors="replace")
        return text[: text.rfind("\n") + 1]

    def logged(self, message, **fields):
        """The JSON log's lines with this message and these fields."""
        lines = [json.loads(line) for line in self.log().splitlines() if line.startswith("{")]
        wanted = {"message": message, **fields}.items()
        return [line for line in lines if wanted <= line.items()]

    def http(self, path):
        """The status and body of a GET on the metrics port."""
        address = wait_until(lambda: re.search(r"serving metrics.*?([\d.]+:\d+)", self.log()))[1]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://{address}{path}", timeout=PATIENCE_S) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name, **labels):
        """The sum of a metric's samples that have these labels."""
        samples = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.http("/metrics")[1], re.MULTILINE)
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for found, value in samples if all(w in found for w in wanted))

    def wait_for(self, name, value, **labels):
        """Waits until a metric has this value."""
        wait_until(lambda: self.metric(name, **labels) == value)

    def peak_resident_bytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) << 10

    def drop_lifeline(self):
        """Closes the descriptor of --exit-with-fd, as this process's death would."""
        if self._lifeline is not None:
            os.close(self._lifeline)
        self._lifeline = None

    def wait(self):
        """The exit status, which is the test's to judge."""
        self._waited = True
        return self.process.wait(PATIENCE_S)

    def close(self):
        for channel in self._channels:
            channel.close()
        try:
            if not self._waited:
                self.process.terminate()
                assert self.wait() == 0, self.log()[-8000:]
        finally:
            self.process.kill()
            self.drop_lifeline()
            self._log.close()
