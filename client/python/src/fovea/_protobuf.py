"""Large fields in protobuf's encoding, without the copies that its library would make."""

from typing import Any, TypeAlias

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

Data: TypeAlias = bytes | memoryview
Outgoing: TypeAlias = Message | bytes

# Wire types.
_LENGTH_DELIMITED = 2
_FIXED_LENGTHS = {1: 8, 5: 4}


def serialize(message: Outgoing) -> bytes:
    return message if isinstance(message, bytes) else message.SerializeToString()


def field(kind: type[Message], name: str, *parts: Data) -> list[Data]:
    """The encoding of one field that holds these parts. A message is its fields, joined."""
    tag = kind.DESCRIPTOR.fields_by_name[name].number << 3 | _LENGTH_DELIMITED
    return [_varint(tag), _varint(sum(map(len, parts))), *parts]


def _varint(number: int) -> bytes:
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def split(kind: Descriptor, data: Data) -> dict[str, Any]:
    """A message's numbers, and views of its other fields, by name. It suits only plain fields.

    Raises ValueError for bytes that are no message.
    """
    rest, found = memoryview(data), {}
    while rest:
        tag, rest = _read_varint(rest)
        value: int | memoryview
        if (length := _FIXED_LENGTHS.get(tag & 7)) is None:
            value, rest = _read_varint(rest)
            length = value if tag & 7 == _LENGTH_DELIMITED else None
        if length is not None:
            if length > len(rest):
                raise ValueError("a field is cut short")
            value, rest = rest[:length], rest[length:]
        if known := kind.fields_by_number.get(tag >> 3):
            found[known.name] = value
    return found


def _read_varint(data: memoryview) -> tuple[int, memoryview]:
    number = 0
    for place, byte in enumerate(data[:10]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number, data[place + 1 :]
    raise ValueError("a number is cut short")
