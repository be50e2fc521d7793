"""The API's file and the manual against the structs in engine/core, where each option is stated."""

import re
import runpy
from fractions import Fraction
from pathlib import Path

import grpc
import pytest
from api import extract, request, texture
from fovea.v1 import options_pb2, service_pb2
from servers import BIN

ROOT = Path(__file__).parents[3]
PROTO = (ROOT / "proto/fovea/v1/options.proto").read_text()
MESSAGES = {
    "SiftOptions": ["sift"],
    "SurfOptions": ["surf"],
    "FreakOptions": ["freak"],
    "FastOptions": ["freak", "fast"],
    "OrbOptions": ["orb"],
}


def comments(message):
    body = re.search(rf"^message {message} {{\n(.*?)^}}", PROTO, re.M | re.S)[1]
    found = re.findall(r"((?: *//.*\n)+) *optional \w+ (\w+)", body)
    return {field: " ".join(comment.replace("//", "").split()) for comment, field in found}


def test_every_message_of_options_is_checked():
    names = set(options_pb2.DESCRIPTOR.message_types_by_name)
    assert names == {"ExtractOptions", *MESSAGES}


@pytest.mark.surf
@pytest.mark.parametrize("message", MESSAGES)
def test_comments_give_the_servers_defaults_and_ranges(server, message):
    path = MESSAGES[message]
    algorithms = server.stub.GetCapabilities(service_pb2.GetCapabilitiesRequest()).algorithms
    [defaults] = (each.defaults for each in algorithms if each.name == path[0])
    for name in path:
        defaults = getattr(defaults, name)
    described = comments(message)
    fields = [
        each for each in defaults.DESCRIPTOR.fields if each.has_presence and not each.message_type
    ]
    assert described.keys() == {field.name for field in fields}

    for field in fields:
        comment, value = described[field.name], getattr(defaults, field.name)
        assert defaults.HasField(field.name), "the struct lacks it"
        if field.enum_type:
            name = field.enum_type.values_by_number[value].name
            assert f"Default {name}" in comment or f"{name} (the default)" in comment
        elif field.type == field.TYPE_BOOL:
            assert f"Default {str(value).lower()}" in comment
        else:
            assert float(Fraction(re.search(r"Default ([\d./]*\d)", comment)[1])) == value
            options = {field.name: 2**32 - 1}
            for name in reversed(path):
                options = {name: options}
            with pytest.raises(grpc.RpcError) as refusal:
                extract(server.stub, request(texture(9, 9), **options))
            enforced = re.search(r"from (\S+) to (\S+)", refusal.value.details()).groups()
            stated = re.search(r"[;,] ([\d.]+) to ([\de.]*\d)", comment).groups()
            assert list(map(float, stated)) == list(map(float, enforced)), field.name


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("DescriptorType", "DescriptorType"),
        ("DeviceKind", "DeviceKind"),
        ("DeviceState", "DeviceState"),
        ("GeometryKind", "GeometryKind"),
        ("GeometryModel", "GeometryModel"),
        ("OrbScore", "OrbScore"),
        ("PixelFormat", "PixelFormat"),
        ("Reason", "ErrorReason"),
        ("SelectionMethod", "Selection"),
        ("SiftOrientationMethod", "SiftOrientationMethod"),
    ],
)
def test_the_engines_enums_have_the_apis_numbers(ours, theirs):
    headers = "".join(path.read_text() for path in ROOT.glob("engine/*/*.h"))
    body = re.search(rf"enum class {ours}\b[^{{]*{{(.*?)}}", re.sub("//.*", "", headers), re.S)[1]
    numbers, number = {}, -1
    for name, given in re.findall(r"k(\w+)(?: = (\d+))?", body):
        number = int(given or number + 1)
        numbers[number] = name.lower()
    numbers.pop(0, None)
    unspecified, *values = options_pb2.DESCRIPTOR.pool.FindEnumTypeByName(
        f"fovea.v1.{theirs}"
    ).values
    prefix = unspecified.name.removesuffix("UNSPECIFIED")
    assert numbers == {
        v.number: v.name.removeprefix(prefix).replace("_", "").lower() for v in values
    }


def test_the_manuals_tables_are_up_to_date():
    tables = runpy.run_path(ROOT / "tests/option_tables.py")
    assert tables["PAGE"].read_text() == tables["page"](BIN / "fovea"), "run tests/option_tables.py"
