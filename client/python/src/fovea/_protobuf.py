"""Large fields in protobuf's encoding, without the copies that its library would make."""

from typing import TypeAlias

from google.protobuf.message import Message

Data: TypeAlias = bytes | memoryview
Outgoing: TypeAlias = Message | bytes

_LENGTH_DELIMITED = 2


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
