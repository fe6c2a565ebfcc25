"""A model that runs in the front itself, with no cap on its memory and nothing to contain a crash."""

import sys
from collections.abc import Callable
from dataclasses import replace

from grpc import StatusCode

from graphferry.runtime.cuda import memory
from graphferry.runtime.runner import Interrupt, interrupt_after
from graphferry.server.core.batch import Batch
from graphferry.server.core.signature import Signature
from graphferry.server.core.status import StatusError, overdue
from graphferry.server.workers.card_warmup import warm_up_card
from graphferry.server.workers.recipe import Recipe
from graphferry.server.workers.tuning import Opening
from graphferry.server.workers.warmup import warm_up


class LocalModel:
    """A `Backend`."""

    is_suspect = False
    most_calls = sys.maxsize
    batch_sizes: tuple[int, ...] = ()

    def __init__(self, recipe: Recipe, check: Callable[[Signature], None], run_seconds: float) -> None:
        opening = Opening(recipe)
        self.signature = opening.model.signature
        self._run_seconds = run_seconds
        check(self.signature)
        warm_up(opening.model)
        if opening.recipe.is_undecided:
            opening.tune()
        self._model, self.recipe = opening.model, opening.recipe
        if self.recipe.options.device == "cuda":
            warm_up_card(self._model)
            self.recipe = replace(self._model.recipe, tuning=None)
        self.batch_sizes = self.recipe.batch_sizes

    def run(self, batch: Batch) -> None:
        if not self._run_seconds:
            self._run(batch, Interrupt())
            return
        try:
            with interrupt_after(self._run_seconds) as interrupt:
                self._run(batch, interrupt)
        except StatusError as failure:
            if failure.code is StatusCode.CANCELLED and not batch.is_abandoned:
                raise overdue(self._run_seconds) from None
            raise

    def close(self) -> None:
        del self._model
        if self.recipe.options.device == "cuda":
            memory.measure(self.recipe.options.cuda.card)  # for the metric

    def _run(self, batch: Batch, interrupt: Interrupt) -> None:
        batch.when_abandoned(interrupt.set)
        # Joining also copies a lone view into a message, which may start at any address.
        inputs = [(name, shape, b"".join(parts)) for name, shape, parts in batch.inputs()]
        feeds = self._model.feeds(inputs)
        names = batch.plan.output_names
        outputs, *times = self._model.run(feeds, names, batch.run_rows, batch.has_all_cores, interrupt)
        batch.finish([(shares, shape, b"".join(parts)) for shares, shape, parts in outputs], *times)
