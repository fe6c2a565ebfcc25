"""A loaded version, as its config.pbtxt presents it to callers."""

import logging
from dataclasses import replace

from graphferry.errors import GraphferryError
from graphferry.server.core.memory import Budget
from graphferry.server.core.reshaper import Reshaper
from graphferry.server.core.servable import Servable
from graphferry.server.core.status import StatusError
from graphferry.server.repository import platforms, presenting, sequence_config
from graphferry.server.repository.config import Config
from graphferry.server.settings import Settings

log = logging.getLogger(__name__)


class Configurer:
    """A server has one."""

    def __init__(self, settings: Settings, memory: Budget) -> None:
        self._sequences = sequence_config.Sequencing(settings, memory)

    def configured(self, servable: Servable, config: Config) -> Servable:
        """The result takes over the servable's schedulers, unless this raises.

        The config describes the default signature. The others stay as they are.
        """
        if config.signature_name:
            servable = _with_default(servable, config.signature_name)
        servable = self._sequences.with_state(servable, config)
        if servable.default_signature in servable.schedulers:
            try:
                servable = _presented(servable, config)
            except GraphferryError:
                servable.close()  # The caller does not have the schedulers that were put in front.
                raise
        return replace(servable, config=config.message.SerializeToString())


def _with_default(servable: Servable, signature_name: str) -> Servable:
    try:
        servable.scheduler(signature_name)
    except StatusError as reason:
        raise GraphferryError(f"config.pbtxt has a {platforms.SIGNATURE_PARAMETER}, but {reason}") from None
    return replace(servable, default_signature=signature_name)


def _presented(servable: Servable, config: Config) -> Servable:
    name = servable.default_signature
    shown = presenting.presented(servable.scheduler(), config.message, config.side_files)
    for spec in shown.signature.outputs.values():
        if spec.labels and spec.labels.problem:
            log.warning(
                "model %r cannot classify output %r: %s", servable.name, spec.name, spec.labels.problem
            )
    lenient = dict(servable.lenient)
    if isinstance(shown, Reshaper) and shown.changes_shapes and name in lenient:
        unused = lenient.pop(name)  # A call must not get around the config's shapes.
        if unused not in (*lenient.values(), *servable.schedulers.values()):
            unused.close()
    return replace(servable, schedulers={**servable.schedulers, name: shown}, lenient=lenient)
