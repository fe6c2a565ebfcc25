"""Replaying assets.extra/tf_serving_warmup_requests."""

import logging
from pathlib import Path

from graphferry.server.core.servable import Servable

log = logging.getLogger(__name__)


def replay(servable: Servable, file: Path) -> None:
    log.warning("model %r: the requests in %s are not replayed", servable.name, file.name)
