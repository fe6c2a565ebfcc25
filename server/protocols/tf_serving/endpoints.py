"""What this protocol adds to a server."""

from graphferry.protos.tf_serving import DESCRIPTOR
from graphferry.server.protocols.discovery import Endpoints
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.tf_serving import example_service, metadata, model_service, predict
from graphferry.server.protocols.tf_serving.rest.routes import routes
from graphferry.server.settings import Settings
from graphferry.server.transport.grpc_methods import GrpcService


def endpoints(dispatcher: Dispatcher, settings: Settings) -> Endpoints:
    predictions = {
        **predict.methods(dispatcher, settings.tf_serving.answers_in_tensor_content),
        **example_service.methods(dispatcher),
        **metadata.methods(dispatcher),
    }
    management = model_service.methods(dispatcher.repository, settings.model_control)
    services = [
        GrpcService("tensorflow.serving.PredictionService", predictions, DESCRIPTOR),
        GrpcService("tensorflow.serving.ModelService", management, DESCRIPTOR),
    ]
    return Endpoints(services, routes(dispatcher))
