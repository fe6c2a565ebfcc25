"""Opening a graph with our own kernels in it, and the decision to do so, which is made once for a version."""

import logging
from dataclasses import replace
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.runtime.errors import is_out_of_memory
from graphferry.runtime.optimizer.trial import Feeds
from graphferry.runtime.tuning import tuner
from graphferry.runtime.tuning.rewriting import DATA_FILE, MODEL_FILE, as_rewritten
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
        model = None
        if recipe.tuning and recipe.tuning.is_done:
            model = self._reopened(recipe.tuning.folder)
        elif recipe.tuning:
            facts = recipe.samples_file and digest(recipe.samples_file)
            self._tuner = tuner.Tuner(recipe.model_file, recipe.options, recipe.tuning.shelf, facts)
            model = self._from_the_cache(recipe.tuning.folder)
        if model is None:
            model = Model(self.recipe)
            self.recipe = model.recipe
        self.model: Model = model

    def tune(self) -> None:
        """Decide, for a plain model that has been warmed up."""
        assert self.recipe.tuning
        folder = self.recipe.tuning.folder
        try:
            if not self._tuner.has_work:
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

    def _from_the_cache(self, folder: Path) -> Model | None:
        """A tuned model from there takes the plain one's place, which is then never opened."""
        self._has_asked_the_cache = True
        verdict, model = self._tuner.recall(folder), None
        if verdict is None:
            return None
        if verdict.is_tuned:
            try:
                model = self._open_tuned(folder)
            except (GraphferryError, MemoryError) as error:
                self._follow(tuner.failed(error), "")
                return None
            options = replace(self.recipe.options, passes_off=verdict.passes_off, is_guarded=True)
            self.recipe = replace(self.recipe, options=options)
        self._follow(verdict, ", as the cache has it")
        return model

    def _follow(self, verdict: Verdict, source: str) -> None:
        log.info("%s %s%s", self.recipe, verdict, source)
        if verdict.is_tuned and (tuning := self.recipe.tuning):
            size = (tuning.folder / DATA_FILE).stat().st_size
            self.recipe = replace(self.recipe, tuning=replace(tuning, is_done=True), mapped_bytes=size)
        else:
            self.recipe = replace(self.recipe, tuning=None)

    def _reopened(self, folder: Path) -> Model | None:
        try:
            if (folder / MODEL_FILE).exists() and (folder / DATA_FILE).exists():
                return self._open_tuned(folder)
            with scratch_folder() as scratch:  # Systems clean `TMPDIR` now and then.
                tuner.tune_again(self.recipe.model_file, self.recipe.options, scratch)
                return self._open_tuned(scratch)
        except Exception as error:
            log.warning("%s is opened with onnxruntime's kernels this time: %s", self.recipe, error)
            return None

    def _open_tuned(self, folder: Path) -> Model:
        recipe = self.recipe
        return Model(replace(recipe, model_file=folder / MODEL_FILE, options=as_rewritten(recipe.options)))

    def _sample(self) -> Feeds | None:
        runs = samples.read(self.recipe.samples_file).runs if self.recipe.samples_file else ()
        return runs[0].inputs if runs else None
