"""The alerts, the dashboard and the autoscaler's query, in the real promtool and Prometheus."""

import json
import re
from pathlib import Path

import pytest
import yaml
from api import extract, refusal, request, texture
from fleet import DEPLOY, Fleet
from servers import wait_until
from tools import run, run_prometheus

pytestmark = pytest.mark.deploy

FOLDER = DEPLOY / "prometheus"
ALERTS = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]


@pytest.fixture(scope="module")
def fleet():
    with Fleet(3) as running:
        yield running


@pytest.fixture(scope="module")
def prometheus(fleet, tmp_path_factory):
    """With the shipped settings but for addresses. Only the first server has had work."""
    config = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    servers, haproxy = config["scrape_configs"]
    del servers["dns_sd_configs"]  # It can ask no DNS server but the machine's.
    servers["static_configs"] = [
        {"targets": [address], "labels": {"namespace": "fovea", "pod": str(index)}}
        for index, address in enumerate(fleet.probe_addresses)
    ]
    haproxy["static_configs"] = [{"targets": [fleet.metrics_address]}]
    with run_prometheus(config, tmp_path_factory.mktemp("prometheus")) as running:

        def has_seen_work():
            extract(fleet.servers[0].stub, request(texture(96, 64)))
            refusal(fleet.servers[0].stub, request(b""))
            return running.query("rate(fovea_image_errors_total[5m]) > 0")

        wait_until(has_seen_work)
        wait_until(lambda: len(running.query("sum_over_time(up[5m]) >= 2")) == 4)
        yield running


def test_promtool_accepts_the_settings_and_rules():
    checked = run("promtool", "check", "config", "--lint-fatal", FOLDER / "prometheus.yml")
    assert f"{len(ALERTS)} rules found" in checked.stdout


def test_promtool_accepts_what_the_server_exports(fleet):
    extract(fleet.servers[0].stub, request(texture(96, 64)))
    run("promtool", "check", "metrics", input=fleet.servers[0].http("/metrics")[1])


def test_each_alert_fires_when_it_should_and_not_before():
    cases = Path(__file__).with_name("alerts_test.yml")
    run("promtool", "test", "rules", cases)
    assert all(f'alertname="{rule["alert"]}"' in cases.read_text() for rule in ALERTS)


def test_every_panel_of_the_dashboard_has_data(prometheus):
    dashboard = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries.append(re.search(r"\((.*),", dashboard["templating"]["list"][1]["query"])[1])
    for query in queries:
        filled = query.replace("$__rate_interval", "5m").replace("$instance", ".*")
        assert any(each["value"][1] != "NaN" for each in prometheus.query(filled)), query


def test_autoscalers_metric_is_the_wait_of_a_busy_pod_and_zero_for_an_idle_one(prometheus):
    (rule,) = yaml.safe_load((FOLDER / "adapter.yaml").read_text())["rules"]["custom"]
    autoscaler = yaml.safe_load((DEPLOY / "kubernetes/autoscaler.yaml").read_text())
    assert autoscaler["spec"]["metrics"][0]["pods"]["metric"]["name"] == rule["name"]["as"]
    assert len(prometheus.query(rule["seriesQuery"])) == 3
    query = rule["metricsQuery"].replace("<<.GroupBy>>", "pod")
    found = prometheus.query(query.replace("<<.LabelMatchers>>", 'namespace="fovea",pod=~"0|1"'))
    waits = {each["metric"]["pod"]: float(each["value"][1]) for each in found}
    assert waits["0"] > 0
    assert waits["1"] == 0


def test_alerts_select_real_series_and_notice_a_killed_server(prometheus, fleet):
    for rule in ALERTS:
        for selector in re.findall(r"\b(?:fovea_\w+|process_\w+|up\b)(?:\{.*?\})?", rule["expr"]):
            assert prometheus.query(re.sub('reason=~?".*"', 'reason=~"ERROR_REASON_.*"', selector))
        assert prometheus.query(rule["expr"]) == []
    fleet.servers[2].process.kill()
    fleet.servers[2].wait()
    (alert,) = wait_until(lambda: prometheus.query('ALERTS{alertname="FoveaServerDown"}'))
    assert alert["metric"]["instance"] == fleet.probe_addresses[2]
