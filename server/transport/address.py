"""Addresses to listen on."""

import os
import socket

from graphferry.errors import GraphferryError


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


def join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
