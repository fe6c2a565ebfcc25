"""`sequence_batching` in config.pbtxt."""

from graphferry.errors import GraphferryError
from graphferry.server.core.memory import Budget
from graphferry.server.core.servable import Servable
from graphferry.server.repository.config import Config
from graphferry.server.settings import Settings


class Sequencing:
    def __init__(self, settings: Settings, memory: Budget) -> None:
        self._settings = settings
        self._memory = memory

    def with_state(self, servable: Servable, config: Config) -> Servable:
        if config.message.HasField("sequence_batching"):
            raise GraphferryError("`sequence_batching` is not supported: models keep no state between calls")
        return servable
