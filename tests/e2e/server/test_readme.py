import json
import re
import subprocess
from pathlib import Path

import pytest
from fovea.v1 import service_pb2
from google.protobuf import json_format

ROOT = Path(__file__).parents[3]


@pytest.mark.grpcurl
def test_the_readmes_grpcurl_command_returns_features(server):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    [command] = [block for block in blocks if "grpcurl" in block]
    command = command.replace("127.0.0.1:50051", server.address)
    output = subprocess.check_output(["bash", "-c", command], cwd=ROOT, text=True)
    printed = json.loads("[" + output.replace("}\n{", "},{") + "]")
    first, second = (json_format.ParseDict(each, service_pb2.ExtractResponse()) for each in printed)
    assert first.header.feature_count == 2
    assert [len(row.descriptor_values) for row in second.chunk.rows] == [128, 128]
