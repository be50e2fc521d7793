"""deploy/kubernetes, in a real control plane on loopback. It has no nodes, so no pod runs."""

import json
import re
import secrets
import shutil
from contextlib import ExitStack

import pytest
import yaml
from fleet import DEPLOY, daemon, free_ports
from servers import wait_until
from tools import check_drain_fits, check_server_takes, run, run_prometheus

pytestmark = pytest.mark.deploy


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.kubeconfig = folder / "kubeconfig"

    def start(self):
        etcd, peer, port = free_ports(3)
        etcd_url = f"http://127.0.0.1:{etcd}"
        self._daemon(
            "etcd",
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={etcd_url}",
            f"--advertise-client-urls={etcd_url}",
            f"--listen-peer-urls=http://127.0.0.1:{peer}",
        )
        key, token = self.folder / "key.pem", secrets.token_hex()
        run("openssl", "genrsa", "-out", key, 2048)
        (self.folder / "tokens").write_text(f"{token},test,test,system:masters\n")
        self._daemon(
            "kube-apiserver",
            f"--etcd-servers={etcd_url}",
            f"--secure-port={port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            f"--cert-dir={self.folder}",
            f"--token-auth-file={self.folder}/tokens",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=test",
            "--service-cluster-ip-range=10.0.0.0/24",
        )
        self._write_kubeconfig(port, token)
        wait_until(self._is_ready)
        self._daemon(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
            "--horizontal-pod-autoscaler-sync-period=1s",
            "--controllers=deployment,replicaset,serviceaccount,disruption,horizontalpodautoscaling",
        )

    def kubectl(self, *arguments, **options):
        flags = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder}/cache"]
        return run("kubectl", *flags, "--namespace=fovea", *arguments, **options)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--output=json").stdout)

    def _daemon(self, *command):
        self._last = self.enter_context(daemon(*command))

    def _write_kubeconfig(self, port, token):
        authority = str(self.folder / "apiserver.crt")
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": authority}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(yaml.dump(config))

    def _is_ready(self):
        assert self._last.poll() is None
        try:
            return self.kubectl("get", "--raw=/readyz")
        except AssertionError:
            return False


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        running.start()
        built = run("kustomize", "build", DEPLOY / "kubernetes")
        applied = running.kubectl("apply", "--validate=strict", "-f", "-", input=built.stdout)
        assert built.stderr + applied.stderr == ""  # No deprecation, and no Pod Security warning.
        yield running


@pytest.fixture(scope="module")
def pods(cluster):
    """Once the autoscaler has raised the Deployment from one pod to its least, which is two."""
    wait_until(lambda: len(cluster.get("pods")["items"]) == 2)
    return cluster.get("pods")["items"]


def test_pods_are_admitted_where_a_laxer_one_is_not(cluster, pods):
    spec = json.loads(json.dumps(pods[0]["spec"]))
    spec["containers"][0]["securityContext"]["allowPrivilegeEscalation"] = True
    lax = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "lax"}, "spec": spec}
    refused = cluster.kubectl("create", "-f", "-", input=json.dumps(lax), status=1)
    assert 'violates PodSecurity "restricted' in refused.stderr


def test_pod_has_a_gpu_and_time_to_drain(pods, start_server):
    (container,) = pods[0]["spec"]["containers"]
    assert container["resources"]["requests"]["nvidia.com/gpu"] == "1"
    assert container["securityContext"]["readOnlyRootFilesystem"]
    variables = {each["name"]: each["value"] for each in container["env"]}
    assert variables["LD_LIBRARY_PATH"] == "/usr/local/nvidia/lib64"  # GKE's place for the driver.
    check_drain_fits(variables, pods[0]["spec"]["terminationGracePeriodSeconds"])
    check_server_takes(variables, start_server)


def test_server_answers_the_probes(pods, server):
    for kind in ("startup", "readiness", "liveness"):
        probe = pods[0]["spec"]["containers"][0][f"{kind}Probe"]["httpGet"]
        assert probe["port"] == "metrics"
        assert server.http(probe["path"])[0] == 200


def test_service_is_headless_and_selects_the_pods(cluster, pods):
    spec = cluster.get("service/fovea")["spec"]
    assert spec["clusterIP"] == "None"
    assert spec["selector"]
    assert spec["selector"].items() <= pods[0]["metadata"]["labels"].items()


def test_budget_and_prometheus_find_running_pods(cluster, pods, server, tmp_path):
    expected = set()
    for index, pod in enumerate(pods):  # As their kubelets would.
        name, host = pod["metadata"]["name"], f"127.0.0.{2 + index}"
        status = {"phase": "Running", "podIP": host}
        status["conditions"] = [{"type": "Ready", "status": "True"}]
        patch = json.dumps({"status": status})
        cluster.kubectl("patch", "pod", name, "--subresource=status", "--patch", patch)
        expected.add((f"{host}:9090", "fovea", "fovea", name))
    wait_until(lambda: cluster.get("pdb/fovea")["status"]["disruptionsAllowed"] == 1)

    config = yaml.safe_load((DEPLOY / "prometheus/kubernetes.yml").read_text())
    (job,) = config["scrape_configs"]
    job["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(cluster.kubeconfig)
    (serving,) = server.logged("serving metrics")
    job["relabel_configs"] += [  # One real server answers for both pods.
        {"source_labels": ["__address__"], "target_label": "instance"},
        {"replacement": serving["address"], "target_label": "__address__"},
    ]
    with run_prometheus(config, tmp_path) as prometheus:
        wait_until(lambda: len(prometheus.query("fovea_build_info")) >= 2)
        found = [each["metric"] for each in prometheus.query("up")]
    assert {(f["instance"], f["job"], f["namespace"], f["pod"]) for f in found} == expected


def test_manuals_overlay_is_accepted(cluster, tmp_path):
    manual = (DEPLOY / "../docs/deployment.md").read_text()
    shutil.copytree(DEPLOY / "kubernetes", tmp_path / "kubernetes")
    overlay = tmp_path / "production"
    overlay.mkdir()
    examples = re.findall("```yaml(.*?)```", manual, re.DOTALL)
    (overlay / "kustomization.yaml").write_text("".join(examples))
    applied = cluster.kubectl("apply", "--kustomize", overlay, "--dry-run=server", "--output=json")
    assert applied.stderr == ""
    (deployment,) = (i for i in json.loads(applied.stdout)["items"] if i["kind"] == "Deployment")
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "registry.example.com/fovea:1"
    assert {"FOVEA_DEVICES", "FOVEA_TLS_KEY"} <= {each["name"] for each in container["env"]}
