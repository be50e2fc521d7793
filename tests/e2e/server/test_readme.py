import json
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.grpcurl
def test_the_readmes_grpcurl_command_returns_features(server):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    [command] = [block for block in blocks if "grpcurl" in block]
    command = command.replace("127.0.0.1:50051", server.address)
    output = subprocess.check_output(["bash", "-c", command], cwd=ROOT, text=True)
    first, second = json.loads("[" + output.replace("}\n{", "},{") + "]")
    assert first["header"]["featureCount"] == 2
    assert [len(row["descriptorValues"]) for row in second["chunk"]["rows"]] == [128, 128]
