"""What a config.pbtxt changes of a model's signature: its shapes, and the labels of its classes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from graphferry.errors import GraphferryError
from graphferry.protos.inference import ModelConfig, ModelInput, ModelOutput
from graphferry.server.core.reshaper import Reshape, Reshaper
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.signature import (
    ANY_SIZE,
    MAX_CLASSES,
    MAX_RANK,
    Labels,
    Signature,
    TensorSpec,
    agree,
)
from graphferry.server.core.status import quote
from graphferry.server.repository.side_files import SideFiles

Tensor = ModelInput | ModelOutput

_LINE_END = re.compile(rb"\r\n?|\n")


def check_reshapes(config: ModelConfig) -> None:
    for side, tensors in (("input", config.input), ("output", config.output)):
        times_listed = Counter(tensor.name for tensor in tensors)
        for tensor in tensors:
            if not tensor.HasField("reshape"):
                continue
            if times_listed[tensor.name] > 1:
                raise GraphferryError(f"{side} {quote(tensor.name)} is listed more than once")
            what = f"the `dims` and `reshape` of {side} {quote(tensor.name)}"
            for sizes in (tensor.dims, tensor.reshape.shape):
                if len(sizes) >= MAX_RANK or any(size < 1 and size != ANY_SIZE for size in sizes):
                    raise GraphferryError(f"{what} must each be under {MAX_RANK} sizes, of -1 or at least 1")
            if _fixed_parts(tensor.dims) != _fixed_parts(tensor.reshape.shape):
                raise GraphferryError(
                    f"{what} must have as many elements, and as many before and after each -1"
                )


def has_batch_axis(config: ModelConfig, model: Signature) -> bool:
    """Whether the tensors have a first axis that `dims` leave out. Triton also infers it if need be."""
    if config.HasField("max_batch_size"):
        return config.max_batch_size > 0
    described = [(_in_the_model(x), model.input(x.name).shape) for x in config.input if x.dims]
    described += [(_in_the_model(y), model.output(y.name).shape) for y in config.output if y.dims]
    if not described:
        return model.has_rows
    return all(shape and len(shape) == 1 + len(dims) for dims, shape in described)


def presented(model: Scheduler, config: ModelConfig, files: SideFiles) -> Scheduler:
    """Return the scheduler itself if the config changes nothing."""
    signature = model.signature
    _check_names("input", config.input, signature.inputs | signature.defaults)
    _check_names("output", config.output, signature.outputs)
    has_rows = has_batch_axis(config, signature)
    inputs = _reshapes("input", config.input, signature.inputs | signature.defaults, has_rows)
    outputs = _reshapes("output", config.output, signature.outputs, has_rows)

    shown_outputs = _reshaped(signature.outputs, outputs)
    read_labels = cache(partial(labels_in, files))
    for tensor in config.output:
        if tensor.label_filename:
            labels = read_labels(tensor.label_filename)
            shown_outputs[tensor.name] = replace(shown_outputs[tensor.name], labels=labels)
    shown = Signature(
        _reshaped(signature.inputs, inputs), shown_outputs, _reshaped(signature.defaults, inputs)
    )
    if shown.has_rows != has_rows:
        shown = replace(shown, stated_rows=has_rows)
    return model if shown == signature else Reshaper(model, shown, inputs, outputs)


def _check_names(side: str, tensors: Iterable[Tensor], specs: Mapping[str, TensorSpec]) -> None:
    """The model has them all, but callers do not see those that carry a sequence's state."""
    for tensor in tensors:
        if tensor.name not in specs:
            raise GraphferryError(f"config.pbtxt lists the {side} {tensor.name!r}, which the server keeps")


def _fixed_parts(sizes: Sequence[int]) -> list[int]:
    """Return the number of elements between each variable axis and the next."""
    parts = [1]
    for size in sizes:
        if size == ANY_SIZE:
            parts.append(1)
        else:
            parts[-1] *= size
    return parts


def _in_the_model(tensor: Tensor) -> Sequence[int]:
    return tensor.reshape.shape if tensor.HasField("reshape") else tensor.dims


def _reshapes(
    side: str, tensors: Iterable[Tensor], specs: Mapping[str, TensorSpec], has_rows: bool
) -> dict[str, Reshape]:
    reshapes = {}
    for tensor in tensors:
        shape = specs[tensor.name].shape
        if tensor.HasField("reshape"):
            rows = (ANY_SIZE,) * has_rows
            reshape = Reshape((*rows, *tensor.dims), (*rows, *tensor.reshape.shape))
            if shape is not None and not agree(shape, reshape.inside):
                said = f"{list(reshape.inside)}{', with the batch axis' if has_rows else ''}"
                raise GraphferryError(
                    f"config.pbtxt reshapes {side} {tensor.name!r} to {said}, but the model has {list(shape)}"
                )
            reshapes[tensor.name] = reshape
        elif shape == () and set(tensor.dims) == {1} and len(tensor.dims) < MAX_RANK:  # Triton has no scalars
            reshapes[tensor.name] = Reshape((1,) * (has_rows + len(tensor.dims)), ())
    return reshapes


def _reshaped(specs: Mapping[str, TensorSpec], reshapes: Mapping[str, Reshape]) -> dict[str, TensorSpec]:
    shown = dict(specs)
    for name, spec in specs.items():
        if reshape := reshapes.get(name):
            shape = reshape.outside if spec.shape is None else reshape.outwards(spec.shape)
            # Its axes have moved, so the model's own plan compares their sizes.
            shown[name] = replace(spec, shape=shape, may_be_scalar=not reshape.inside, shared_sizes=())
    return shown


def labels_in(files: SideFiles, path: str) -> Labels:
    """A line is a label, in whatever encoding. A file that is of no use fails only the calls that need it."""
    try:
        contents = files.read(path)
    except GraphferryError as error:
        return Labels(problem=str(error))
    if b"\0" in contents:
        return Labels(problem=f"{quote(path)} is UTF-16, or not text; save it as UTF-8")
    lines = _LINE_END.split(contents.removeprefix(b"\xef\xbb\xbf"), MAX_CLASSES)
    return Labels(lines[:MAX_CLASSES])
