"""Several servers under one DNS name, behind HAProxy with the file that we ship."""

import os
import re
import shutil
import socket
import subprocess
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

from servers import PATIENCE_S, Server, environment, wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


@contextmanager
def daemon(program, *arguments, **env):
    """A process that is killed when the block ends. pytest shows its output on a failure."""
    path = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin")
    assert path, f"{program} is not installed; scripts/test installs it"
    with subprocess.Popen([path, *map(str, arguments)], env=environment(**env)) as process:
        try:
            yield process
        finally:
            process.kill()


def get(url):
    """The body, or "" while nothing answers."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(url, timeout=PATIENCE_S) as response:
            return response.read().decode()
    except OSError:
        return ""


class Fleet(ExitStack):
    """`count` servers with these flags, each on a loopback address of its own, as in a cluster.

    Once entered, HAProxy takes calls at `address` and has found all of `servers`.
    """

    NAME = "fovea.test"

    def __init__(self, count, *flags, env=None):
        super().__init__()
        self._flags, self._env = flags, env
        self._hosts = [f"127.0.0.{2 + i}" for i in range(count)]
        self._port, self._probe_port, self._dns_port, front, metrics = free_ports(5)
        self.address = f"127.0.0.1:{front}"
        self.metrics_address = f"127.0.0.1:{metrics}"
        self.probe_addresses = [f"{host}:{self._probe_port}" for host in self._hosts]
        self.servers = [None] * count

    def __enter__(self):
        try:
            for index in range(len(self.servers)):
                self.start(index)
            self._start_dns()
            self._start_haproxy()
            self.wait_for_servers(len(self.servers))
        except BaseException:
            self.close()
            raise
        return self

    def start(self, index):
        """Starts a server, or starts it again at the same address once it has exited."""
        host = self._hosts[index]
        flags = ["--listen", f"{host}:{self._port}", "--lazy", *self._flags]
        flags += ["--metrics-listen", self.probe_addresses[index]]
        self.servers[index] = self.enter_context(Server(*flags, env=self._env))

    def wait_for_servers(self, count):
        """Waits until HAProxy has checked its servers, and sends calls to this many."""

        def settled():
            assert self._haproxy.poll() is None
            text = get(f"http://{self.metrics_address}/metrics")
            passed = re.findall(r'^haproxy_server_check_status.*"L7OK"\} 1$', text, re.MULTILINE)
            active = f'haproxy_backend_active_servers{{proxy="fovea"}} {count}\n'
            return active in text and len(passed) == count

        wait_until(settled)

    def _start_dns(self):
        flags = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"]
        flags += ["--bind-interfaces", "--listen-address=127.0.0.1", f"--port={self._dns_port}"]
        records = [f"--host-record={self.NAME},{host}" for host in self._hosts]
        self.enter_context(daemon("dnsmasq", *flags, "--local=/test/", *records))

    def _start_haproxy(self):
        settings = {
            "FOVEA_LB_LISTEN": self.address,
            "FOVEA_LB_METRICS_LISTEN": self.metrics_address,
            "FOVEA_LB_NAMESERVER": f"127.0.0.1:{self._dns_port}",
            "FOVEA_LB_SERVERS": f"{self.NAME}:{self._port}",
            "FOVEA_LB_PROBE_PORT": self._probe_port,
        }
        config = DEPLOY / "haproxy/haproxy.cfg"
        self._haproxy = self.enter_context(daemon("haproxy", "-db", "-f", config, **settings))
