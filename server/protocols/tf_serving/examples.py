"""Its part of PredictionService."""

from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.transport.grpc_methods import Method


def methods(dispatcher: Dispatcher) -> dict[str, Method]:
    return {}
