"""How a client proves who it is, and how long it keeps trying."""

import os
import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import grpc

from ._errors import Error, Reason

StrPath: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Tls:
    """Every file is PEM, and is read when the client is made."""

    ca_file: StrPath | None = None
    """Who may vouch for the server. By default, the system's authorities."""
    cert_file: StrPath | None = None
    """With `key_file`, this client's identity for mutual TLS."""
    key_file: StrPath | None = None
    server_name: str | None = None
    """The name in the server's certificate, if not that of its address."""


@dataclass(frozen=True, kw_only=True)
class Retry:
    """Only what may pass is retried: a lost connection, or a server that is full or stopping."""

    max_retries: int = 10
    """Retries in a row without an answer, and retries of any one image.

    Waiting for a full server uses up none, so only the client's `timeout` ends that.
    """
    first_delay: float = 0.1
    """Seconds. The wait doubles up to `max_delay`, and is never less than the server asks for."""
    max_delay: float = 5.0
    wait_for_server: bool = False
    """Retry a server that has never answered too. Otherwise a wrong address fails at once."""


def _refuse(message: str) -> Error:
    return Error(Reason.UNAUTHENTICATED, message)


def _read(file: StrPath) -> bytes:
    try:
        return Path(file).read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise _refuse(f"cannot read {file}: {error.strerror}") from None


def channel_credentials(tls: Tls) -> grpc.ChannelCredentials:
    """Checks the files first, since gRPC would report a bad one as a server without an address."""
    if (tls.cert_file is None) != (tls.key_file is None):
        raise _refuse("mutual TLS needs both a certificate and its key")
    checker = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authorities = certificate = key = None
    if tls.ca_file is not None:
        authorities = _read(tls.ca_file)
        try:
            checker.load_verify_locations(cadata=authorities.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise _refuse(f"{tls.ca_file} holds no certificate in PEM form") from None
    elif system := ssl.get_default_verify_paths().cafile:
        # grpcio's default is a list of its own, without what an administrator has added.
        authorities = _read(os.environ.get("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH") or system)
    if tls.cert_file is not None and tls.key_file is not None:
        certificate, key = _read(tls.cert_file), _read(tls.key_file)
        try:
            checker.load_cert_chain(tls.cert_file, tls.key_file, password=b"")
        except ssl.SSLError:
            raise _refuse(
                f"{tls.cert_file} and {tls.key_file} must be a certificate and its own key, "
                "in PEM form and without a password"
            ) from None
    return grpc.ssl_channel_credentials(authorities, key, certificate)


def token_metadata(token: str | None, file: StrPath | None) -> tuple[tuple[str, str], ...]:
    if file is not None:
        if token is not None:
            raise TypeError("give token or token_file, not both")
        token = _read(file).decode("latin-1")
    if token is None:
        return ()
    # gRPC would log an illegal header, and with it the secret.
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise _refuse(f"{file or '`token`'} must hold one token, in ASCII and without spaces")
    return (("authorization", f"Bearer {token}"),)
