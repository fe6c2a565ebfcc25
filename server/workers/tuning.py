"""Opening a graph with our own kernels in it, and the decision to do so, which is made once for a version."""

import logging
from dataclasses import replace
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.runtime.errors import RuntimeFailure, is_out_of_memory
from graphferry.runtime.optimizer.trial import Feeds
from graphferry.runtime.options import has_nvidia_driver
from graphferry.runtime.tuning import tuner
from graphferry.runtime.tuning.rewriting import MODEL_FILE, as_rewritten
from graphferry.runtime.tuning.verdicts import Verdict, digest
from graphferry.samples import file as samples
from graphferry.scratch import scratch_folder
from graphferry.server.workers.model import Model
from graphferry.server.workers.recipe import Recipe
from graphferry.server.workers.warmup import warm_up

log = logging.getLogger(__name__)


class Opening:
    """A `model`, and the `recipe` that opens it again with the same kernels."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self._has_asked_the_cache = False
        if recipe.is_undecided:
            assert recipe.tuning
            facts = recipe.samples_file and digest(recipe.samples_file)
            self._tuner = tuner.Tuner(recipe.model_file, recipe.options, recipe.tuning.shelf, facts)
            if recipe.options.device == "cpu" or (
                recipe.options.device == "auto" and not has_nvidia_driver()
            ):
                self._ask_the_cache(recipe.tuning.folder)
        self.model = self._open()

    def tune(self) -> None:
        """Decide, for a plain model that has been warmed up."""
        assert self.recipe.tuning
        folder = self.recipe.tuning.folder
        try:
            if self.recipe.options.device != "cpu" or not self._tuner.has_work:
                self.recipe = replace(self.recipe, tuning=None)
                return
            verdict = self._decide(folder)
        except Exception as error:
            verdict = tuner.failed(error)
        self._follow(verdict, "")

    def _decide(self, folder: Path) -> Verdict:
        model = self.model
        recalled = None if self._has_asked_the_cache else self._tuner.recall(folder)
        verdict = recalled or self._tuner.decide(model.instance().runner, folder, self._sample())
        if verdict.is_tuned:
            candidate = self._open_tuned(folder)
            try:
                warm_up(candidate)
                model = candidate
            except GraphferryError as refusal:  # The samples' tolerances are the user's own.
                verdict = Verdict(False, f"with ours, {refusal}", is_lasting=not is_out_of_memory(refusal))
        if not recalled:
            self._tuner.remember(verdict, folder)
        self.model = model
        return verdict

    def _ask_the_cache(self, folder: Path) -> None:
        self._has_asked_the_cache = True
        if verdict := self._tuner.recall(folder):
            if verdict.is_tuned:
                options = replace(
                    self.recipe.options, device="cpu", passes_off=verdict.passes_off, is_guarded=True
                )
                self.recipe = replace(self.recipe, options=options)
            self._follow(verdict, ", as the cache has it")

    def _follow(self, verdict: Verdict, source: str) -> None:
        assert self.recipe.tuning
        log.info("%s %s%s", self.recipe, verdict, source)
        tuning = replace(self.recipe.tuning, is_done=True) if verdict.is_tuned else None
        self.recipe = replace(self.recipe, tuning=tuning)

    def _open(self) -> Model:
        if self.recipe.tuning and self.recipe.tuning.is_done:
            try:
                return self._open_tuned_again(self.recipe.tuning.folder)
            except Exception as error:
                if is_out_of_memory(error):
                    raise  # and it is tried with more
                log.warning("%s is opened with onnxruntime's kernels this time: %s", self.recipe, error)
        model = Model(self.recipe)
        self.recipe = model.recipe
        return model

    def _open_tuned_again(self, folder: Path) -> Model:
        try:
            return self._open_tuned(folder)
        except RuntimeFailure as error:  # Systems clean `TMPDIR` now and then.
            if is_out_of_memory(error):
                raise
        with scratch_folder() as scratch:
            tuner.tune_again(self.recipe.model_file, self.recipe.options, scratch)
            return self._open_tuned(scratch)

    def _open_tuned(self, folder: Path) -> Model:
        recipe = self.recipe
        return Model(replace(recipe, model_file=folder / MODEL_FILE, options=as_rewritten(recipe.options)))

    def _sample(self) -> Feeds | None:
        runs = samples.read(self.recipe.samples_file).runs if self.recipe.samples_file else ()
        return runs[0].inputs if runs else None
