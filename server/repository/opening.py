"""Making the repository that a server's settings describe."""

import re
import threading
from contextlib import ExitStack, closing
from pathlib import Path

from graphferry.extras import missing_extra
from graphferry.server.core.memory import Budget
from graphferry.server.repository.building import Builder, Replay
from graphferry.server.repository.configured import Configurer
from graphferry.server.repository.layout import Layout
from graphferry.server.repository.load import Loader
from graphferry.server.repository.prepare import Preparer
from graphferry.server.repository.repository import Repository, Scan
from graphferry.server.settings import Settings
from graphferry.server.workers.pool import Pool


def open_repository(
    settings: Settings, preparer: Preparer, pool: Pool, memory: Budget, replay: Replay, parts: ExitStack
) -> Repository:
    """What it borrows is freed when `parts` closes."""
    stopped = threading.Event()
    scan = _scanner(settings, parts, stopped, watches_yaml=preparer.exporter.build_pipeline is not None)
    loader = Loader(settings, pool, memory.limit)
    builder = Builder(
        preparer, loader, Configurer(settings, memory), replay if settings.warm_up_requests else None
    )
    return Repository(scan, builder, memory.limit, stopped)


def _scanner(settings: Settings, parts: ExitStack, stopped: threading.Event, *, watches_yaml: bool) -> Scan:
    if not (isinstance(settings.path, str) and re.match(r"\w+://", settings.path)):
        return Layout(Path(settings.path), settings.name, watches_yaml=watches_yaml).scan
    try:
        from graphferry.server.repository.bucket import Bucket
        from graphferry.server.repository.object_store import ObjectStore
    except ModuleNotFoundError:
        raise missing_extra("object storage", "the library obstore", "storage") from None
    return parts.enter_context(closing(Bucket(ObjectStore(settings.path, stopped), settings.name))).scan
