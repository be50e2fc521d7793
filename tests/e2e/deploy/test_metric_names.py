"""What deploy/ and its manual name is what the server exports. This needs none of their tools."""

import re

from api import extract, refusal, request, texture
from fleet import DEPLOY
from fovea.v1 import error_pb2

FILES = [*filter(lambda path: path.is_file(), DEPLOY.rglob("*")), DEPLOY / "../docs/deployment.md"]
TEXT = "\n".join(path.read_text() for path in FILES)


def test_every_metric_that_is_named_is_exported(server):
    extract(server.stub, request(texture(96, 64)))
    refusal(server.stub, request(b""))
    exported = set(re.findall(r"^\w+", server.http("/metrics")[1], re.MULTILINE))
    made_by_the_adapter = set(re.findall(r"^ +as: (\w+)$", TEXT, re.MULTILINE))
    named = set(re.findall(r"\b(?:fovea|process)_\w+", TEXT))
    assert len(named) > 15
    assert named - exported == made_by_the_adapter


def test_every_reason_that_is_named_exists():
    patterns = re.findall(r"ERROR_REASON_\(?([\w|]+)", TEXT)
    named = {f"ERROR_REASON_{name}" for pattern in patterns for name in pattern.split("|")}
    assert named
    assert named <= set(error_pb2.ErrorReason.keys())


def test_manual_explains_every_alert():
    alerts = re.findall(r"alert: (\w+)", (DEPLOY / "prometheus/alerts.yml").read_text())
    assert re.findall(r"^\| `(Fovea\w+)`", TEXT, re.MULTILINE) == alerts
