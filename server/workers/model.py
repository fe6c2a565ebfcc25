"""A model in the runtime, with its signature and its failures as callers see them."""

import itertools
import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from time import monotonic_ns

from grpc import StatusCode

from graphferry.runtime import errors
from graphferry.runtime.conversion import require_library
from graphferry.runtime.optimizer.trial import checked
from graphferry.runtime.runner import Instance, Interrupt, Runner
from graphferry.server.core.batch import Counted, NotByRows, Shape
from graphferry.server.core.contents import BadContents, Raw, as_raw, from_raw, to_raw
from graphferry.server.core.datatypes import BF16, BYTES, Array, Datatype
from graphferry.server.core.status import StatusError, invalid
from graphferry.server.workers.recipe import LONGEST_WARM_UP_S, Recipe
from graphferry.server.workers.signatures import signature_of

log = logging.getLogger(__name__)

OutputParts = tuple[Sequence[int], Shape, Sequence[Raw]]  # an `Output` whose contents have yet to be joined


class Model:
    """Threads may share one. Its `recipe` opens it again, with no need to try the optimizer again."""

    def __init__(self, recipe: Recipe) -> None:
        runner = Runner(recipe.model_file, recipe.options)
        if not recipe.options.is_guarded:
            runner = checked(runner)
        self._narrow = self._wide = self._other = runner
        options = replace(runner.options, is_guarded=True, device=runner.device)
        other_threads = recipe.other_threads if runner.device == "cpu" else None
        self.recipe = replace(recipe, options=options, other_threads=other_threads)
        if runner.device == "cuda" and recipe.warm_up_seconds:  # A first run loads cuDNN, and builds plans.
            self.recipe = replace(self.recipe, warm_up_seconds=LONGEST_WARM_UP_S)
        self.signature = signature_of(runner.interface, recipe.traits)
        names = {value.name_in_file: value.name for value in runner.interface.outputs}
        self._counted_by = {names[boxes]: names[counts] for boxes, counts in recipe.traits.counted_by}

        inputs = self.signature.inputs | self.signature.defaults
        takes_strings = any(spec.datatype is BYTES for spec in inputs.values())
        returns_bfloat16 = any(spec.datatype is BF16 for spec in self.signature.outputs.values())
        if takes_strings and returns_bfloat16:
            require_library("it takes strings and returns bfloat16")

    def open_other_threads(self) -> None:
        recipe = self.recipe
        self._other = Runner(recipe.model_file, replace(recipe.options, threads=recipe.other_threads))

    def use_other_threads(self) -> None:
        """This is a step of its own, since the front first checks that the files were still the same."""
        if self.recipe.other_threads == 1:
            self._narrow = self._other
        else:
            self._wide = self._other

    def become(self, other: "Model") -> None:
        """Take over another opening of the same file, and free this one."""
        self._narrow, self._wide, self._other = other._narrow, other._wide, other._other
        self.recipe = other.recipe

    def instance(self, has_all_cores: bool = True) -> Instance:
        """Return what one thread runs the model with. `failure_status` explains its errors to a caller."""
        return (self._wide if has_all_cores else self._narrow).instance(strings_as_bytes=True)

    def feeds(self, inputs: Iterable[tuple[str, Shape, Raw]]) -> dict[str, Array]:
        """Check the inputs' contents, and return their arrays. Those of numbers are views."""
        feeds = {}
        for name, shape, raw in inputs:
            try:
                feeds[name] = from_raw(raw, self.signature.input(name).datatype, shape)
            except BadContents as problem:
                raise invalid(f"input {name!r} {problem}") from None
        return feeds

    def run(
        self,
        feeds: dict[str, Array],
        output_names: list[str],
        rows: Sequence[int],
        has_all_cores: bool,
        interrupt: Interrupt,
    ) -> tuple[list[OutputParts], int, int]:
        """Run calls with so many `rows` each, and return the outputs and when the run began and ended."""
        divides_boxes = self._counted_by and len(rows) > 1
        names = self._with_counts(output_names) if divides_boxes else output_names
        fed_ns = monotonic_ns()
        try:
            arrays = self.instance(has_all_cores).run(names, feeds, interrupt)
        except errors.RuntimeFailure as failure:
            raise failure_status(failure) from None
        ran_ns = monotonic_ns()
        if divides_boxes:
            by_name = dict(zip(names, arrays, strict=True))
            return [self._divided(name, by_name, rows) for name in output_names], fed_ns, ran_ns
        outputs = [
            _output(array, self.signature.outputs[name].datatype, rows)
            for name, array in zip(output_names, arrays, strict=True)
        ]
        return outputs, fed_ns, ran_ns

    def _with_counts(self, names: list[str]) -> list[str]:
        """Callers may ask for boxes alone."""
        return list(dict.fromkeys([*names, *filter(None, map(self._counted_by.get, names))]))

    def _divided(self, name: str, arrays: dict[str, Array], rows: Sequence[int]) -> OutputParts:
        array, datatype = arrays[name], self.signature.outputs[name].datatype
        if name not in self._counted_by:
            return _output(array, datatype, rows)
        counts = arrays[self._counted_by[name]]
        if counts.shape != (sum(rows),) or counts.min() < 0:
            raise NotByRows("its outputs do not have a count of boxes for each input row")
        boxes = [int(counts[start:end].sum()) for start, end in _bounds(rows)]
        shares, shape, parts = _output(array, datatype, boxes)
        return Counted(shares, boxes), shape, parts


def _output(array: Array, datatype: Datatype, rows: Sequence[int]) -> OutputParts:
    if len(rows) == 1:
        return (), array.shape, [as_raw(array, datatype)]
    if array.shape[:1] != (sum(rows),):
        raise NotByRows("its outputs do not have a row for each input row")
    if datatype is BYTES:
        parts = [to_raw(array[start:end], BYTES) for start, end in _bounds(rows)]
        return list(map(len, parts)), array.shape, parts
    row_bytes = array.nbytes // (len(array) or 1)
    return [count * row_bytes for count in rows], array.shape, [as_raw(array, datatype)]


def _bounds(rows: Sequence[int]) -> Iterable[tuple[int, int]]:
    return itertools.pairwise(itertools.accumulate(rows, initial=0))


def failure_status(failure: errors.RuntimeFailure) -> StatusError:
    """Return the status of a call whose run failed."""
    match failure:
        case errors.Interrupted():
            return StatusError(StatusCode.CANCELLED, str(failure))
        case errors.OutOfMemory():
            return StatusError(StatusCode.RESOURCE_EXHAUSTED, f"the model ran out of memory: {failure}")
        case errors.InputsRejected():
            return invalid(f"the model rejected these inputs: {failure}")
        case errors.NeedsLibrary():
            return invalid(str(failure))
    log.error("a model failed: %r", str(failure))
    return StatusError(StatusCode.INTERNAL, f"the model failed: {failure}")
