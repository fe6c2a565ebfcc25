"""The runs that a model makes on a GPU, each time that it is opened there."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.runtime import errors
from graphferry.runtime.cuda import convolutions
from graphferry.runtime.options import Search
from graphferry.runtime.runner import Interrupt, interrupt_after
from graphferry.server.core.batch import Shape
from graphferry.server.core.datatypes import BYTES
from graphferry.server.core.signature import ANY_SIZE
from graphferry.server.workers.model import Model
from graphferry.server.workers.recipe import Recipe
from graphferry.server.workers.warmup import Feeds, made_up_inputs, sample_inputs, warm_up

log = logging.getLogger(__name__)

_MOST_BYTES = 512 << 20  # of one size's inputs, which is twice what a batch may hold
_MEASURED_ROWS = 16
_RUNS = 2  # of each size: the first builds the plans, and the second is captured


def warm_up_card(model: Model) -> None:
    """The model's recipe gets what is decided here, so that a restart does not decide again."""
    is_new = model.recipe.options.cuda.convolution_search is None
    if is_new and (sample := sample_inputs(model)):  # The file may be gone by the next opening.
        model.recipe = replace(model.recipe, sample=sample)
    recipe = model.recipe
    example = recipe.warm_up_seconds and (recipe.sample or made_up_inputs(model, _shapes(model)))
    if not example:
        model.recipe = recipe.with_batch_sizes(())
        return
    if not is_new:
        _run_each_size(model, example)
        return

    model.recipe = _with_search(recipe, "HEURISTIC").with_batch_sizes(_possible_sizes(model, example))
    # A pipeline's loop takes one picture at a time, whatever the batch's size.
    is_pipeline = any(spec.datatype is BYTES for spec in model.signature.inputs.values())
    has_plans = convolutions.has_convolutions(recipe.model_file, in_loops=not is_pipeline)
    if has_plans:
        _choose_search(model, example)
    if has_plans or _captures_graphs(model):
        _run_each_size(model, example)
    if not has_plans and not _captures_graphs(model):  # Capturing may have failed only now.
        model.recipe = model.recipe.with_batch_sizes(())
    if sizes := model.recipe.batch_sizes:
        log.info("%s pads its batches to %s rows", recipe.subject, ", ".join(map(str, sizes)))


def _shapes(model: Model) -> dict[str, Shape]:
    """Return the inputs' shapes, with those sizes after the first that only config.pbtxt states."""
    shapes = {}
    for name, spec in model.signature.inputs.items():
        shape, stated = list(spec.advertised_shape), model.recipe.stated_shapes.get(name, ())
        for axis, size in zip(range(len(shape) - 1, 0, -1), reversed(stated), strict=False):
            if shape[axis] == ANY_SIZE:
                shape[axis] = size
        shapes[name] = tuple(shape)
    return shapes


def _possible_sizes(model: Model, example: Feeds) -> tuple[int, ...]:
    if not all(x.ndim and _shapes(model)[name][:1] == (ANY_SIZE,) for name, x in example.items()):
        return ()
    row_bytes = sum(x[:1].nbytes for x in example.values())
    return tuple(size for size in model.recipe.batch_sizes if size * row_bytes <= _MOST_BYTES)


def _captures_graphs(model: Model) -> bool:
    return model.instance().runner.captures_graphs


def _choose_search(model: Model, example: Feeds) -> None:
    recipe = model.recipe
    shapes = _shapes(model).values()
    has_free_sizes = any(ANY_SIZE in shape[1:] for shape in shapes)
    has_free_rows = not recipe.batch_sizes and any(ANY_SIZE in shape[:1] for shape in shapes)
    if has_free_sizes and not recipe.sample:  # Made-up sizes say nothing of the callers'.
        return
    feeds = _resized(example, max((size for size in recipe.batch_sizes if size <= _MEASURED_ROWS), default=0))
    seconds = recipe.warm_up_seconds
    try:
        other = Model(_with_search(recipe, "EXHAUSTIVE"))
        with interrupt_after(seconds) as interrupt:
            runs = [partial(_run, each, feeds, interrupt) for each in (model, other)]
            heuristic, exhaustive = convolutions.timings(runs)
        pays = convolutions.exhaustive_pays(
            heuristic,
            exhaustive,
            shapes_vary=has_free_sizes or has_free_rows,
            most_plans_s=seconds / 2 / (len(recipe.batch_sizes) or 1),
        )
        if pays and recipe.samples_file:
            warm_up(other)
    except (GraphferryError, MemoryError) as failure:
        log.info("%s keeps cuDNN's HEURISTIC search, unmeasured: %s", recipe.subject, failure)
        return
    if pays:
        model.become(other)
    search = model.recipe.options.cuda.convolution_search
    log.info(
        "%s has cuDNN's %s search: HEURISTIC %s, EXHAUSTIVE %s", recipe.subject, search, heuristic, exhaustive
    )


def _with_search(recipe: Recipe, search: Search) -> Recipe:
    cuda = replace(recipe.options.cuda, convolution_search=search)
    return replace(recipe, options=replace(recipe.options, cuda=cuda))


def _run_each_size(model: Model, example: Feeds) -> None:
    """The largest goes first, so that the others reuse its memory. A size that cannot run is dropped."""
    recipe = model.recipe
    failed = set()
    with interrupt_after(recipe.warm_up_seconds) as interrupt:
        for size in reversed(recipe.batch_sizes or [0]):
            try:
                feeds = _resized(example, size)
                for _ in range(_RUNS):
                    _run(model, feeds, interrupt)
            except errors.Interrupted:
                log.info("%s is only partly warmed up on its GPU, for lack of time", recipe.subject)
                break
            except (errors.RuntimeFailure, MemoryError) as failure:
                is_pretence = errors.is_from_a_pretend_driver(failure, recipe.options.libraries)
                if isinstance(failure, errors.InputsRejected) or is_pretence:
                    continue  # The size is not at fault.
                what = f"a batch of {size} rows" if size else "its warm-up"
                log.warning("%s cannot run %s: %s", recipe.subject, what, failure)
                failed.add(size)
    model.recipe = recipe.with_batch_sizes(tuple(size for size in recipe.batch_sizes if size not in failed))


def _resized(example: Feeds, rows: int) -> Feeds:
    """Repeat the first row. 0 leaves the example as it is."""
    return {name: np.repeat(x[:1], rows, axis=0) for name, x in example.items()} if rows else example


def _run(model: Model, feeds: Feeds, interrupt: Interrupt) -> None:
    model.instance().run(list(model.signature.outputs), dict(feeds), interrupt)
