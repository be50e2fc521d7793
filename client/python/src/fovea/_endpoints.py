"""From the addresses that a user gives to the servers that they stand for."""

import socket
from collections.abc import Sequence
from typing import NamedTuple

from ._errors import Error, Reason


class Endpoint(NamedTuple):
    address: str
    # The HOST:PORT that `address` is one of several answers to, as in the server's certificate.
    name: str = ""


def split_addresses(given: str | Sequence[str]) -> list[str]:
    text = given if isinstance(given, str) else ",".join(given)
    addresses = list(dict.fromkeys(part.strip() for part in text.split(",")))
    for address in addresses:
        # gRPC would look a URL up as a host's name, and take a missing port for 443.
        is_url = address.startswith(("http://", "https://", "grpc://"))
        if is_url or ":" not in address or address.endswith(":"):
            message = f'"{address}" is no server address; give HOST:PORT or unix:PATH'
            raise Error(Reason.INVALID_OPTION, message)
    return addresses


def resolve(address: str) -> list[Endpoint]:
    """Each address of a name that has several. Anything else is for gRPC to resolve or refuse."""
    host, _, port = address.partition(":")
    if host == "unix" or not port.isdecimal():
        return [Endpoint(address)]
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return [Endpoint(address)]
    ipv4 = {f"{at[0]}:{port}" for family, *_, at in found if family == socket.AF_INET}
    ipv6 = {f"[{at[0]}]:{port}" for family, *_, at in found if family == socket.AF_INET6}
    # An IPv4 and an IPv6 address are usually one machine, so only one family is taken.
    numbers = max(ipv4, ipv6, key=len)
    if len(numbers) < 2:
        return [Endpoint(address)]
    return [Endpoint(number, address) for number in sorted(numbers)]
