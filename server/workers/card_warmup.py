"""The runs that a model makes on a GPU, each time that it is opened there."""

from graphferry.server.workers.model import Model


def warm_up_card(model: Model) -> Model:
    return model
