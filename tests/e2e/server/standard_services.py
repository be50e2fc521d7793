"""Just enough of gRPC's health and reflection protocols, which grpcio has no stubs for."""

from google.protobuf import empty_pb2, unknown_fields
from servers import PATIENCE_S


def _text_field(number, text):
    return bytes([number << 3 | 2, len(text)]) + text.encode()


def _values(message, number):
    fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
    return [field.data for field in fields if field.field_number == number]


def health(channel, service=""):
    check = channel.unary_unary("/grpc.health.v1.Health/Check")
    (status,) = _values(check(_text_field(1, service), timeout=PATIENCE_S), 1)
    return {1: "SERVING", 2: "NOT_SERVING"}[status]


def _reflect(channel, question, answer_number):
    ask = channel.stream_stream("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
    (response,) = ask(iter([question]), timeout=PATIENCE_S)
    return _values(_values(response, answer_number)[0], 1)


def list_services(channel):
    return {_values(each, 1)[0].decode() for each in _reflect(channel, _text_field(7, "*"), 6)}


def describe_symbol(channel, symbol):
    """The serialised descriptor of the file that defines it."""
    return _reflect(channel, _text_field(4, symbol), 4)[0]
