"""The grpcurl commands of the README and the manual, as they are written there."""

import json
import re
import subprocess
from pathlib import Path

import api
import pytest
from fovea.v1 import service_pb2
from google.protobuf.json_format import ParseDict
from servers import PATIENCE_S

ROOT = Path(__file__).parents[2]


def documented_calls():
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]):
        for block in re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            for command in re.split(r"(?<![|\\])\n", block):
                if "grpcurl " in command and "/Extract" in command:
                    yield pytest.param(command, id=page.name)


@pytest.mark.grpcurl
@pytest.mark.parametrize("command", list(documented_calls()))
def test_a_pasted_grpcurl_call_returns_features(server, tmp_path, command):
    (tmp_path / "samples").symlink_to(ROOT / "samples")
    (tmp_path / "photo.jpg").symlink_to(ROOT / "samples/sample.jpg")
    command, count = re.subn(r"(127\.0\.0\.1|localhost):50051", server.address, command)
    assert count == 1
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert done.returncode == 0, done.stderr
    messages = json.loads("[" + done.stdout.replace("}\n{", "},{") + "]")
    result = api.read_result(ParseDict(each, service_pb2.ExtractResponse()) for each in messages)
    assert result.header.feature_count > 0
