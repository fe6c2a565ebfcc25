"""From a version's files to a servable that is ready for calls."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from graphferry.server.core.ensemble import Find
from graphferry.server.core.servable import Servable
from graphferry.server.repository.config import Config
from graphferry.server.repository.configured import Configurer
from graphferry.server.repository.ensembles import Assembler
from graphferry.server.repository.files import Fingerprint
from graphferry.server.repository.load import Loader
from graphferry.server.repository.prepare import Preparer
from graphferry.server.repository.storage import StoredVersion

Replay = Callable[[Servable, Path, Callable[[], bool]], None]
"""Makes the calls of a file of warm-up requests, until it is told to stop. It is an error if one fails."""


@dataclass(frozen=True)
class Builder:
    preparer: Preparer
    loader: Loader
    assembler: Assembler
    configurer: Configurer
    replay: Replay | None
    stopped: threading.Event

    def build_ensemble(self, name: str, version: str, config: Config, find: Find) -> Servable:
        return self.configurer.configured(
            self.assembler.assemble(name, version, config.message, find), config
        )

    def build(
        self,
        name: str,
        version: str,
        stored: StoredVersion,
        config: Config,
        model_count: int,
        weight_files: dict[Path, Fingerprint],
        lease: ExitStack,
        is_unwanted: Callable[[], bool],
        predecessor: Servable | None,
    ) -> Servable:
        """`Preparer.prepare` explains `weight_files` and `lease`."""
        servable = None
        try:
            with self.preparer.prepare(config.applied_to(stored), weight_files, lease) as prepared:
                if not prepared.outline.index:
                    config = config.for_one_graph()
                servable = self.loader.load(name, version, prepared, config, model_count)
                servable = self.configurer.configured(servable, config)
                if predecessor:
                    servable.check_can_replace(predecessor)
                if self.replay and prepared.warm_up_file:
                    self.replay(
                        servable, prepared.warm_up_file, lambda: self.stopped.is_set() or is_unwanted()
                    )
        except BaseException:
            if servable:
                servable.close()
            raise
        return servable
