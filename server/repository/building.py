"""From a version's files to a servable that is ready for calls."""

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

Replay = Callable[[Servable, Path], None]
"""Makes the calls of a file of warm-up requests. It raises `GraphferryError` if one fails."""


@dataclass(frozen=True)
class Builder:
    preparer: Preparer
    loader: Loader
    assembler: Assembler
    configurer: Configurer
    replay: Replay | None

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
    ) -> Servable:
        """`Preparer.prepare` explains `weight_files` and `lease`."""
        servable = None
        try:
            with self.preparer.prepare(stored, weight_files, lease) as prepared:
                servable = self.loader.load(name, version, prepared, config, model_count)
                servable = self.configurer.configured(servable, config)
                if self.replay and prepared.warm_up_file:
                    self.replay(servable, prepared.warm_up_file)
        except BaseException:
            if servable:
                servable.close()
            raise
        return servable
