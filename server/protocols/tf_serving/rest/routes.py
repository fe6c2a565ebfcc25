"""The routes under /v1/models."""

from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.transport.http_routes import Route


def routes(dispatcher: Dispatcher) -> list[Route]:
    return []
