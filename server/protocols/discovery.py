"""Finding the protocols.

Each package in this folder is one. Its module `endpoints` has a function
`endpoints(dispatcher: Dispatcher, settings: Settings) -> Endpoints`, which each server calls once.
"""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

from graphferry.server import protocols
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.settings import Settings
from graphferry.server.transport.grpc_methods import GrpcService
from graphferry.server.transport.http_routes import Route


@dataclass(frozen=True)
class Endpoints:
    """What a protocol adds to the two ports."""

    grpc_services: Sequence[GrpcService] = ()
    http_routes: Sequence[Route] = ()


def all_endpoints(dispatcher: Dispatcher, settings: Settings) -> Endpoints:
    services: list[GrpcService] = []
    routes: list[Route] = []
    for module in pkgutil.iter_modules(protocols.__path__, f"{protocols.__name__}."):
        if module.ispkg:
            found: Endpoints = import_module(f"{module.name}.endpoints").endpoints(dispatcher, settings)
            services += found.grpc_services
            routes += found.http_routes
    return Endpoints(services, routes)
