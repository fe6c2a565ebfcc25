"""The second half of loading a version: open what `prepare` made, warm it up and give it a queue."""

import logging
import time
from typing import TYPE_CHECKING

from graphferry.custom_ops import with_our_library
from graphferry.runtime.options import Options
from graphferry.server.core.batcher import Batcher
from graphferry.server.core.cores import Cores
from graphferry.server.core.scheduler import Policy
from graphferry.server.core.servable import SERVING_DEFAULT, Servable
from graphferry.server.machine import usable_cores
from graphferry.server.repository.config import Config
from graphferry.server.repository.prepare import Prepared
from graphferry.server.settings import Settings
from graphferry.server.workers.hosted import HostedModel
from graphferry.server.workers.pool import Pool
from graphferry.server.workers.recipe import Recipe

if TYPE_CHECKING:
    from graphferry.server.workers.local import LocalModel

log = logging.getLogger(__name__)

DEFAULT_MAX_ROWS = 64

_LONGEST_WARM_UP_S = 30
_FEW_MODELS = 16  # more would keep too many idle threads, if each had one for every core
_MAY_OPEN_TWICE = 1 / 16  # of the memory budget, as the size of a model's files


class Loader:
    """The models that one loader loads share the cores."""

    def __init__(self, settings: Settings, pool: Pool, memory_bytes: int) -> None:
        self._settings = settings
        self._pool = pool
        self._memory_bytes = memory_bytes
        self._cores = Cores(usable_cores())

    def load(self, name: str, version: str, prepared: Prepared, config: Config, model_count: int) -> Servable:
        """`model_count` is how many models the repository has."""
        started = time.monotonic()
        settings = self._settings
        model = self._open(name, version, prepared, config, model_count)
        options = model.recipe.options
        if passes := ", ".join(options.passes_off):
            log.info("model %r runs without optimizer passes that may change its answers: %s", name, passes)

        max_rows, verdict = _batching(config, prepared.outline.why_not_batchable)
        threads = settings.threads or f"up to {self._cores.count}"
        seconds = prepared.seconds + time.monotonic() - started
        log.info(
            "loaded model %r version %s on %s with %s thread(s) in %.1f s; %s",
            *(name, version, options.device, threads, seconds, verdict),
        )
        policy = Policy(
            max_rows=max_rows,
            instances=config.instances,
            borrows_cores=options.device == "cpu" and not settings.threads,
            is_on_cpu=options.device == "cpu",
            max_calls=settings.max_queued_calls,
            max_bytes=settings.max_queued_bytes,
        )
        batcher = Batcher(name, version, model, policy, self._cores)
        return Servable(name, version, {SERVING_DEFAULT: batcher})

    def _open(
        self, name: str, version: str, prepared: Prepared, config: Config, model_count: int
    ) -> "HostedModel | LocalModel":
        settings = self._settings
        is_local = self._pool.is_in_process or prepared.needs_this_process
        weight_files = [prepared.model_file.parent / name for name in prepared.outline.weight_files]
        size = sum(file.stat().st_size for file in (prepared.model_file, *weight_files))
        threads, other_threads = self._threads(size, model_count)
        if is_local:  # its files are not kept
            other_threads = None
        options = Options(
            device=settings.device,
            threads=threads,
            spins=other_threads is not None,  # only then are the threads left to runs that have every core
            has_arena=is_local,
            libraries=with_our_library(settings.op_libraries),
            merge_repeated_nodes=True,  # the file may be anyone's
        )
        recipe = Recipe(
            name,
            version,
            prepared.model_file,
            size,
            prepared.outline.traits,
            prepared.samples_file,
            options,
            other_threads,
            warm_up_seconds=min(settings.run_seconds or _LONGEST_WARM_UP_S, _LONGEST_WARM_UP_S),
        )
        if not is_local:
            return HostedModel(recipe, config.check, prepared.kept, self._pool)
        from graphferry.server.workers.local import LocalModel  # which imports onnxruntime

        return LocalModel(recipe, config.check, settings.run_seconds)

    def _threads(self, size: int, model_count: int) -> tuple[int, int | None]:
        """Return a model's threads, and those of its second opening, if it may have one."""
        cores = self._cores.count
        if self._settings.threads or cores == 1:
            return self._settings.threads or 1, None
        if size > self._memory_bytes * _MAY_OPEN_TWICE:
            return cores, None
        return (cores, 1) if model_count <= _FEW_MODELS else (1, cores)


def _batching(config: Config, why_not_batchable: str | None) -> tuple[int, str]:
    """Return the most rows in a batch, 0 for no batches, and the reason."""
    max_rows = DEFAULT_MAX_ROWS if config.max_batch_size is None else config.max_batch_size
    if not max_rows:
        return 0, "batching is off: config.pbtxt sets max_batch_size to 0"
    if why_not_batchable is None:
        return max_rows, f"batching up to {max_rows} rows: the graph keeps rows independent"
    if config.asks_for_batching:
        return max_rows, f"batching up to {max_rows} rows: config.pbtxt says so, although {why_not_batchable}"
    return 0, f"batching is off: {why_not_batchable}"
