"""Generates fovea.v1 from proto/ whenever the package is built, or when run as a program."""

import re
import shutil
from importlib.resources import files
from pathlib import Path
from typing import Any

from grpc_tools import protoc  # type: ignore[import-untyped]
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).resolve().parent
# An sdist carries a copy.
PROTOS = HERE / "proto" if (HERE / "PKG-INFO").exists() else HERE.parents[1] / "proto"

# The generated modules refuse any protobuf or grpcio older than their generator, which would make
# whichever release built the wheel the oldest that can run it. Without these parts they run on the
# oldest that the package declares, and the tests run them there.
NEEDS_THE_NEWEST = re.compile(
    r"^from google\.protobuf import runtime_version.*\n"
    r"|^_runtime_version\.\w+\([^)]*\)\n"
    r"|^GRPC_GENERATED_VERSION(?s:.*?)^    \)\n"
    r"|,\s+_registered_method=True"
    r"|^    server\.add_registered_method_handlers.*\n",
    re.MULTILINE,
)


def generate_stubs() -> None:
    stubs = HERE / "src/fovea/v1"
    shutil.rmtree(stubs, ignore_errors=True)
    includes = [f"-I{PROTOS}", f"-I{files('grpc_tools') / '_proto'}"]

    def run(pattern: str, *kinds: str) -> None:
        outputs = [f"--{kind}_out={HERE / 'src'}" for kind in kinds]
        inputs = sorted(map(str, (PROTOS / "fovea/v1").glob(pattern)))
        if protoc.main(["protoc", *includes, *outputs, *inputs]) != 0:
            raise RuntimeError(f"cannot generate stubs from {PROTOS}")

    run("*.proto", "python", "pyi")
    run("service.proto", "grpc_python")  # For callers of the bare API; the client does not use it.
    (stubs / "__init__.py").touch()
    for module in stubs.glob("*_pb2*.py"):
        module.write_bytes(NEEDS_THE_NEWEST.sub("", module.read_bytes().decode()).encode())


class StubsHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name == "sdist":
            build_data["force_include"][str(PROTOS / "fovea")] = "proto/fovea"
        else:
            generate_stubs()


if __name__ == "__main__":
    generate_stubs()
