"""Making the repository that a server's settings describe."""

import threading
from contextlib import ExitStack, closing

from graphferry.server.core.memory import Budget
from graphferry.server.repository.building import Builder, Replay
from graphferry.server.repository.catalog import Catalog
from graphferry.server.repository.configured import Configurer
from graphferry.server.repository.ensembles import Assembler
from graphferry.server.repository.load import Loader
from graphferry.server.repository.prepare import Preparer
from graphferry.server.repository.repository import Repository
from graphferry.server.settings import Settings
from graphferry.server.workers.pool import Pool


def open_repository(
    settings: Settings, preparer: Preparer, pool: Pool, memory: Budget, replay: Replay, parts: ExitStack
) -> Repository:
    """What it borrows is freed when `parts` closes."""
    stopped = threading.Event()
    watches_yaml = preparer.exporter.build_pipeline is not None
    catalog = parts.enter_context(closing(Catalog(settings, stopped, watches_yaml=watches_yaml)))
    builder = Builder(
        preparer,
        Loader(settings, pool, memory.limit),
        Assembler(settings, memory),
        Configurer(settings, memory),
        replay if settings.warm_up_requests else None,
        stopped,
    )
    return Repository(settings, catalog, builder, memory.limit, stopped)
