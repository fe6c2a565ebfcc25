"""The runs that a model makes before it takes calls."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from grpc import StatusCode

from graphferry.errors import GraphferryError
from graphferry.runtime.errors import RuntimeFailure, is_from_a_pretend_driver
from graphferry.runtime.runner import interrupt_after
from graphferry.samples import file as samples
from graphferry.samples.compare import difference
from graphferry.samples.generate import concrete_shape, generate_input
from graphferry.samples.pictures import made_up_picture
from graphferry.server.core.batch import Shape
from graphferry.server.core.datatypes import BF16, BY_NUMPY_NAME, Array
from graphferry.server.core.signature import TensorSpec
from graphferry.server.core.status import StatusError
from graphferry.server.workers.model import Model, failure_status

log = logging.getLogger(__name__)

Feeds = Mapping[str, Array]

_WARM_UP_SIZE = 32  # small, but enough for the strides of most networks
_WARM_UP_MAX_ELEMENTS = 1 << 24
_SAMPLE_TIMEOUT_S = 120


def warm_up(model: Model) -> None:
    """Raise if the model is not fit to be served."""
    recipe = model.recipe
    if recipe.samples_file:
        _replay(recipe.name, model, recipe.samples_file)
    elif recipe.warm_up_seconds:
        _run_made_up_inputs(recipe.subject, model)


def made_up_inputs(model: Model, shapes: Mapping[str, Shape]) -> Feeds | None:
    feeds = {}
    for spec in model.signature.inputs.values():
        shape = concrete_shape(shapes[spec.name], rows=1, size=_WARM_UP_SIZE)
        if math.prod(shape) > _WARM_UP_MAX_ELEMENTS:
            log.info("%s is not warmed up: input %r would be too large", model.recipe.subject, spec.name)
            return None
        feeds[spec.name] = generate_input(spec.datatype.dtype, shape)
        if spec.is_picture:
            feeds[spec.name].fill(made_up_picture())
    return feeds


def sample_inputs(model: Model) -> Feeds | None:
    """Return the first sample in which no input is empty, without the inputs that have defaults."""
    file, specs = model.recipe.samples_file, model.signature.inputs
    for run in samples.read(file).runs if file else ():
        if all(array.size for array in run.inputs.values()):
            return {name: _feed(specs[name], array) for name, array in run.inputs.items() if name in specs}
    return None


def _run_made_up_inputs(subject: str, model: Model) -> None:
    """Run made-up inputs, so that no caller waits for what the runtime sets up on first use."""
    feeds = made_up_inputs(model, {name: x.advertised_shape for name, x in model.signature.inputs.items()})
    if feeds is None:
        return
    try:
        _run(model, feeds, list(model.signature.outputs), model.recipe.warm_up_seconds)
    except StatusError as refusal:
        # Any other status may be the made-up inputs' fault.
        libraries = model.recipe.options.libraries
        if refusal.code is StatusCode.INTERNAL and not is_from_a_pretend_driver(refusal, libraries):
            raise
        # A further signature often takes tf.Examples, which these never are.
        level = logging.INFO if model.recipe.signature_name is None else logging.DEBUG
        log.log(level, "%s is only partly warmed up, with inputs of ones: %s", subject, refusal)


def _replay(name: str, model: Model, file: Path) -> None:
    """Refuse a model that does not give the answers in a file of samples."""
    stored, signature = samples.read(file), model.signature
    for number, run in enumerate(stored.runs):
        try:
            feeds = {key: _feed(signature.input(key), array) for key, array in run.inputs.items()}
            signature.require_inputs(feeds)
            answers = _run(
                model, feeds, [signature.output(key).name for key in run.outputs], _SAMPLE_TIMEOUT_S
            )
            problem = difference(run.outputs, answers, stored.rtol, stored.atol)
        except StatusError as refusal:
            is_late = refusal.code is StatusCode.CANCELLED
            problem = f"it took more than {_SAMPLE_TIMEOUT_S} s" if is_late else str(refusal)
        if problem:
            raise GraphferryError(f"run {number} of {samples.FILE_NAME}: {problem}")
    log.info("model %r gives the answers of %d run(s) in %s", name, len(stored.runs), samples.FILE_NAME)


def _feed(spec: TensorSpec, array: Array) -> Array:
    if spec.datatype is BF16 and array.dtype == np.float32:
        array = array.astype(BF16.dtype)
    datatype = BY_NUMPY_NAME.get(array.dtype.name)
    spec.check(datatype.name if datatype else array.dtype.name, array.shape)
    return array.astype(spec.datatype.dtype, order="C", copy=False)


def _run(model: Model, feeds: Feeds, names: list[str], timeout_s: float) -> dict[str, Array]:
    try:
        with interrupt_after(timeout_s) as interrupt:
            return dict(zip(names, model.instance().run(names, dict(feeds), interrupt), strict=True))
    except RuntimeFailure as failure:
        raise failure_status(failure) from None
