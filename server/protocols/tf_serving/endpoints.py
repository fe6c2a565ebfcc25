"""What this protocol adds to a server."""

from graphferry.protos.tf_serving import DESCRIPTOR
from graphferry.server.protocols.discovery import Endpoints
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.tf_serving import example_service, metadata, predict
from graphferry.server.protocols.tf_serving.rest.routes import routes
from graphferry.server.settings import Settings
from graphferry.server.transport.grpc_methods import GrpcService


def endpoints(dispatcher: Dispatcher, settings: Settings) -> Endpoints:
    predictions = (
        predict.methods(dispatcher) | example_service.methods(dispatcher) | metadata.methods(dispatcher)
    )
    services = [GrpcService("tensorflow.serving.PredictionService", predictions, DESCRIPTOR)]
    return Endpoints(services, routes(dispatcher))
