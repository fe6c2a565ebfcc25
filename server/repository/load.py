"""The second half of loading a version: open what `prepare` made, warm it up and start its threads."""

import logging
import time

from graphferry.custom_ops import with_our_library
from graphferry.runtime.optimizer.trial import checked
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner
from graphferry.server.core.batcher import Batcher, Policy
from graphferry.server.core.cores import Cores
from graphferry.server.core.model import Model
from graphferry.server.core.servable import DEFAULT_SIGNATURE, Servable
from graphferry.server.machine import usable_cores
from graphferry.server.repository.config import Config
from graphferry.server.repository.prepare import Prepared
from graphferry.server.repository.warmup import replay, warm_up
from graphferry.server.settings import Settings

log = logging.getLogger(__name__)

DEFAULT_MAX_ROWS = 64


class Loader:
    """The models that one loader loads share the cores."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cores = Cores(usable_cores())

    def load(self, name: str, version: str, prepared: Prepared, config: Config, model_count: int) -> Servable:
        """`model_count` is how many models the repository has."""
        started = time.monotonic()
        settings = self._settings
        equal_share = self._cores.count // (model_count * config.instances)
        threads = settings.threads or max(1, equal_share)
        options = Options(
            device=settings.device,
            threads=threads,
            libraries=with_our_library(settings.op_libraries),
            merge_repeated_nodes=True,  # the file may be anyone's
        )
        runner = checked(Runner(prepared.model_file, options))
        if passes := ", ".join(runner.options.passes_off):
            log.info("model %r runs without optimizer passes that may change its answers: %s", name, passes)
        model = Model(runner, prepared.outline.traits)
        config.check(model.signature)
        if prepared.samples_file:
            replay(name, model, prepared.samples_file)
        else:
            warm_up(name, model)

        max_rows, verdict = _batching(config, prepared.outline.why_not_batchable)
        seconds = prepared.seconds + time.monotonic() - started
        log.info(
            "loaded model %r version %s on %s with %d thread(s) in %.1f s; %s",
            *(name, version, model.device, threads, seconds, verdict),
        )
        policy = Policy(
            max_rows=max_rows,
            instances=config.instances,
            cores=min(threads, self._cores.count) if model.device == "cpu" else 0,
            max_calls=settings.max_queued_calls,
            max_bytes=settings.max_queued_bytes,
        )
        batcher = Batcher(name, version, model, policy, self._cores)
        return Servable(name, version, {DEFAULT_SIGNATURE: batcher})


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
