"""A loaded version, as its config.pbtxt presents it to callers."""

from dataclasses import replace

from graphferry.server.core.memory import Budget
from graphferry.server.core.servable import Servable
from graphferry.server.repository import sequence_config
from graphferry.server.repository.config import Config
from graphferry.server.settings import Settings


class Configurer:
    """A server has one."""

    def __init__(self, settings: Settings, memory: Budget) -> None:
        self._sequences = sequence_config.Sequencing(settings, memory)

    def configured(self, servable: Servable, config: Config) -> Servable:
        """The result takes over the servable's schedulers, unless this raises."""
        servable = self._sequences.with_state(servable, config)
        return replace(servable, config=config.message.SerializeToString())
