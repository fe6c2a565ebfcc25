"""Recurrent layers, and Bidirectional. LSTM and its like are an RNN around the cell in their config."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphferry.exporter.composites.tensor.layout import moved
from graphferry.exporter.composites.tensor.slicing import flip
from graphferry.exporter.keras import cells
from graphferry.exporter.keras.calling import flattened
from graphferry.exporter.keras.dialect import Layer, keras, keras_version
from graphferry.exporter.keras.masks import sequence_layers_pass_masks, with_mask
from graphferry.exporter.keras.recurrence import (
    Steps,
    is_native,
    run_in_a_loop,
    run_natively,
)
from graphferry.exporter.keras.serialized import Config
from graphferry.exporter.keras.traits import state_shape
from graphferry.exporter.lowering import Emitter, Unsupported, Value

_OF_THE_CELL = (
    f"{cells.UNUSED} activation recurrent_activation use_bias reset_after "
    "filters kernel_size strides padding dilation_rate data_format"
)
_UNUSED = f"{_OF_THE_CELL} stateful unroll use_cudnn input_dim input_length"
_AS_CUDNN = {"activation": "tanh", "recurrent_activation": "sigmoid", "has_cudnn_layout": True}


def _cell(class_name: str, **fixed: Any) -> Callable[[Config], dict[str, Config]]:
    def children(config: Config) -> dict[str, Config]:
        kept = {key: config[key] for key in (*_OF_THE_CELL.split(), "dtype", "trainable") if key in config}
        return {"cell": {"class_name": class_name, "config": kept | fixed}}

    return children


@keras.layer("RNN", children=lambda config: {"cell": config["cell"]}, ignores=f"{_UNUSED} cell")
@keras.layer("SimpleRNN", children=_cell("SimpleRNNCell"), ignores=_UNUSED)
@keras.layer("GRU", children=_cell("GRUCell"), ignores=_UNUSED)
@keras.layer("LSTM", children=_cell("LSTMCell"), ignores=_UNUSED)
@keras.layer("CuDNNGRU", children=_cell("GRUCell", **_AS_CUDNN, reset_after=True), ignores=_UNUSED)
@keras.layer("CuDNNLSTM", children=_cell("LSTMCell", **_AS_CUDNN), ignores=_UNUSED)
@keras.layer("ConvLSTM1D ConvLSTM2D ConvLSTM3D", children=_cell("ConvLSTMCell"), ignores=_UNUSED)
def recurrent(
    op: Emitter,
    inputs: Any,
    initial_state: Any = None,
    mask: Any = None,
    training: bool | None = None,
    *,
    children: Mapping[str, Layer],
    mask_to_pass: Any,
    carried: Sequence[Value] = (),
    constants: Any = None,
    num_constants: int = 0,
    return_sequences: bool = False,
    return_state: bool = False,
    go_backwards: bool = False,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
) -> list[Value]:
    cell, is_keras_2 = _in_the_usual_layout(op, children["cell"]), keras_version(op) < (3, 0)
    stack, sizes = cells.cells_in(cell), cells.state_sizes(cell)
    if training and any(each.config.get("dropout") or each.config.get("recurrent_dropout") for each in stack):
        raise Unsupported("is called with training=True, so its dropout is random", "Call it without that")
    x, given, constants = _apart(op, inputs, initial_state, constants, num_constants)
    states = _first_states(op, given, carried)
    if states and len(states) != len(sizes):
        raise Unsupported(f"is given {len(states)} first states, and has {len(sizes)}")

    def in_order(sequence: Value) -> Value:
        by_step = sequence if time_major else moved(op, sequence, 1, 0)
        return flip(op, by_step, op.ints(0)) if go_backwards else by_step

    flags = _first_mask(mask_to_pass if is_keras_2 else mask)
    if flags is not None and flags.rank == 3 and flags.shape[2] == 1:
        flags = op.Squeeze(flags, [2])
    zeros_if_masked = zero_output_for_mask and not (is_keras_2 and cell.type == "ConvLSTMCell")
    by_step = None if flags is None else in_order(op.cast(flags, "bool"))
    first_output = None if flags is None else _first_output(op, stack, states)
    steps = Steps(in_order(x), by_step, zeros_if_masked, return_sequences, first_output)
    if is_native(op, steps, stack):
        y, lasts = run_natively(op, steps, stack, states)
    else:
        zeros = [op.constant(np.zeros(state_shape(size), x.dtype)) for size in sizes]
        step = functools.partial(cells.step_of, op, cell, constants=constants)
        y, lasts = run_in_a_loop(op, steps, step, states or zeros)
    if return_sequences:
        y = _with_passed_mask(op, y if time_major else moved(op, y, 0, 1), mask_to_pass)
    return [*(lasts if carried else ()), y, *(lasts if return_state else ())]


def _tensors(nest: Any) -> list[Value]:
    return [x for x in flattened(nest) if x is not None]


def _first_mask(masks: Any) -> Value | None:
    while isinstance(masks, list | tuple):
        masks = masks[0]
    return masks if isinstance(masks, Value) else None


def _with_passed_mask(op: Emitter, y: Value, mask: Any) -> Value:
    return with_mask(y, _first_mask(mask) if sequence_layers_pass_masks(keras_version(op)) else None)


def _apart(
    op: Emitter, inputs: Any, initial_state: Any, constants: Any, num_constants: int
) -> tuple[Value, list[Value], list[Value] | None]:
    """Return the sequence, the first states and the constants, which Keras 2 joins in one list."""
    x, *rest = inputs if isinstance(inputs, list) and keras_version(op) < (3, 0) else [inputs]
    if not isinstance(x, Value):
        raise Unsupported("takes several sequences at once, or a ragged one", "Give it one padded tensor")
    if rest:
        count = len(rest) - num_constants
        initial_state, constants = rest[:count], rest[count:]
    return x, _tensors(initial_state), _tensors(constants) or None


def _first_states(op: Emitter, given: Sequence[Value], carried: Sequence[Value]) -> Sequence[Value]:
    """A stateful layer of Keras 2 takes the given states only while its own are all zeros."""
    if not (given and carried) or keras_version(op) >= (3, 0):
        return given or carried
    has_begun = op.Max(*(op.ReduceMax(op.Abs(state), keepdims=0) for state in carried)) > 0
    return [op.Where(has_begun, own, first) for own, first in zip(carried, given, strict=True)]


def _first_output(op: Emitter, stack: Sequence[Layer], states: Sequence[Value]) -> Value | None:
    """Up to Keras 2.2.4, but not in tf.keras of that number, a masked step gives the first state."""
    if not re.fullmatch(r"2\.([01]\..*|2\.[0-4])", op.source["keras_version"]):
        return None
    if len(stack) > 1:
        raise Unsupported(
            "has a mask and stacked cells, and is from Keras 2.2.4 or older", "Save it with a newer one"
        )
    return states[0] if states else None


def _in_the_usual_layout(op: Emitter, cell: Layer) -> Layer:
    """cuDNN keeps each gate's matrix as [units, inputs] in the other's shape, and always has two biases."""
    config = dict(cell.config)
    if not config.pop("has_cudnn_layout", False):
        return cell
    units = config["units"]

    def turned(matrix: Value) -> Value:
        by_gate = op.Transpose(op.reshape(matrix, op.size(matrix, 0), -1, units), perm=[1, 0, 2])
        read_anew = op.reshape(by_gate, -1, units, op.size(matrix, 0))
        return op.reshape(op.Transpose(read_anew, perm=[2, 0, 1]), op.Shape(matrix))

    biases = op.Reshape(cell.weights["bias"], [2, -1])
    weights = {name: turned(cell.weights[name]) for name in ("kernel", "recurrent_kernel")}
    return Layer(
        cell.type, config, weights | {"bias": biases if cell.type == "GRUCell" else biases[0] + biases[1]}
    )


def _directions(config: Config) -> dict[str, Config]:
    forward = config["layer"]
    turned = {**forward["config"], "go_backwards": not forward["config"].get("go_backwards")}
    return {
        "forward_layer": forward,
        "backward_layer": config.get("backward_layer") or {**forward, "config": turned},
    }


_MERGES: dict[str | None, Callable[[Emitter, Value, Value], list[Value]]] = {
    "ave": lambda op, a, b: [(a + b) / 2],
    "concat": lambda op, a, b: [op.Concat(a, b, axis=-1)],
    "mul": lambda op, a, b: [a * b],
    "sum": lambda op, a, b: [a + b],
    None: lambda op, a, b: [a, b],
}


@keras.layer("Bidirectional", children=_directions, ignores="layer backward_layer")
def bidirectional(
    op: Emitter,
    inputs: Any,
    initial_state: Any = None,
    mask: Any = None,
    training: bool | None = None,
    *,
    children: Mapping[str, Layer],
    mask_to_pass: Any,
    merge_mode: str | None = "concat",
    carried: Sequence[Value] = (),
    constants: Any = None,
    num_constants: int = 0,
) -> list[Value]:
    if merge_mode not in _MERGES:
        raise Unsupported(f"has merge_mode={merge_mode!r:.60}")
    version, config = keras_version(op), children["forward_layer"].config
    x, given, constants = _apart(op, inputs, initial_state, constants, num_constants)
    common = {
        "mask": mask_to_pass if version < (3, 0) else mask,
        "training": training,
        "constants": constants,
    }
    ys: list[Value] = []
    lasts: list[Value] = []
    following: list[Value] = []
    for layer, firsts, own in zip(children.values(), _halves(given), _halves(carried), strict=True):
        # The Keras that stood beside TensorFlow's until 2.3 has neither `time_major` nor these zeros.
        if version >= (2, 4) or "time_major" in config:
            layer = replace(
                layer, config={**layer.config, "zero_output_for_mask": config.get("return_sequences")}
            )
        results = _tensors(layer(op, x, initial_state=firsts or None, carried=own, **common))
        following += results[: len(own)]
        ys.append(with_mask(results[len(own)], None))
        lasts += results[len(own) + 1 :]
    if not config.get("return_sequences"):
        return [*following, *_MERGES[merge_mode](op, *ys), *lasts]
    merged = _MERGES[merge_mode](op, ys[0], flip(op, ys[1], op.ints(0 if config.get("time_major") else 1)))
    return [*following, *(_with_passed_mask(op, y, mask_to_pass) for y in merged), *lasts]


def _halves(states: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Value]]:
    return states[: len(states) // 2], states[len(states) // 2 :]
