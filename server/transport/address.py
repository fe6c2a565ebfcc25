"""Addresses to listen on."""

import os
import socket
from pathlib import Path

from graphferry.errors import GraphferryError

_MAX_SOCKET_PATH_BYTES = 107


def listen(host: str, port: int, purpose: str) -> socket.socket:
    """Return a listening socket. Of a host name's addresses it takes one, IPv4 if there is any."""
    problem = f"cannot listen for {purpose} on {join(host, port)}"
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise GraphferryError(f"{problem}: there is no such host") from None
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    try:
        return socket.create_server(address, family=family, dualstack_ipv6=address[0] == "::")
    except OSError as error:
        raise GraphferryError(f"{problem}: {os.strerror(error.errno) if error.errno else error}") from None


def check_socket_path(path: Path) -> None:
    """Name the usual reasons why a Unix socket cannot be made there."""
    problem = f"cannot listen for gRPC on unix:{path}"
    if len(os.fsencode(path)) > _MAX_SOCKET_PATH_BYTES:
        raise GraphferryError(f"{problem}: a socket's path has at most {_MAX_SOCKET_PATH_BYTES} bytes")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise GraphferryError(f"{problem}: {path.parent} is not a folder that can be written to")
    if os.path.lexists(path) and not path.is_socket():
        raise GraphferryError(f"{problem}: something else has that name")


def join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
