"""What this protocol adds to a server."""

from graphferry.server.protocols.discovery import Endpoints
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.open_inference.grpc import grpc_service
from graphferry.server.protocols.open_inference.http import HttpHandlers
from graphferry.server.protocols.open_inference.service import Service
from graphferry.server.settings import Settings


def endpoints(dispatcher: Dispatcher, settings: Settings) -> Endpoints:
    service = Service(dispatcher.repository, settings.model_control)
    return Endpoints([grpc_service(service, dispatcher)], HttpHandlers(service, dispatcher).routes())
