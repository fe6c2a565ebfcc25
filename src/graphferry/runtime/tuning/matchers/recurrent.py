"""Run an LSTM or a GRU as one product for all its inputs, and a kernel for its steps."""

from typing import Any

import numpy as np
from google.protobuf.unknown_fields import UnknownFieldSet
from numpy.typing import NDArray

from graphferry.runtime.tuning.editor import Editor
from graphferry.runtime.tuning.graph import TUNED, Node, Value
from graphferry.runtime.tuning.matcher import matcher
from graphferry.runtime.tuning.panels import as_panels

_GATES = {"LSTM": 4, "GRU": 3}
_ACTIVATIONS = {"LSTM": [b"Sigmoid", b"Tanh", b"Tanh"], "GRU": [b"Sigmoid", b"Tanh"]}
_IS_REVERSED = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_MOST_WEIGHTS = 3 << 16  # of a step. More leave the cache, and want all the rows of a batch in one product.


@matcher(*_GATES, given=_GATES)
def recurrent(edit: Editor, layer: Node) -> None:
    directions = _IS_REVERSED.get(layer.attribute("direction", "forward"), [])
    weights = _weights(layer, len(directions)) if _has_plain_cells(layer, len(directions)) else None
    if weights is None:
        return
    results = []
    for number, is_reversed in enumerate(directions):
        firsts = [_first_state(edit, layer.input(position), number, len(directions)) for position in (5, 6)]
        own = [each[number] for each in weights]
        results.append(_one_direction(edit, layer, *own, firsts=firsts, is_reversed=is_reversed))
    for old, parts, axis in zip(layer.outputs, zip(*results, strict=True), (1, 0, 0), strict=False):
        if old.readers or old.is_output:
            edit.replace(old, parts[0] if len(parts) == 1 else edit.add("Concat", parts, axis=axis))


def _has_plain_cells(layer: Node, directions: int) -> bool:
    # The outline of ONNX's schema has no field for lists of strings.
    named: list[Any] = [UnknownFieldSet(each) for each in layer.proto.attribute if each.name == "activations"]
    defaults = _ACTIVATIONS[layer.op_type] * directions
    if any([field.data for field in names] != defaults for names in named) or "clip" in layer.attributes:
        return False
    if layer.attribute("layout") or layer.attribute("input_forget") or layer.input(7).name:
        return False
    return layer.op_type == "LSTM" or bool(layer.attribute("linear_before_reset"))


def _weights(layer: Node, directions: int) -> list[NDArray[Any]] | None:
    """Return W and R as [directions, gates, units, depth], and B as [directions, 2, gates, units]."""
    gates, units = _GATES[layer.op_type], layer.attribute("hidden_size", 0)
    if not directions or units <= 0 or gates * units**2 > _MOST_WEIGHTS:
        return None
    of_x, of_h, bias = (layer.input(position).array for position in (1, 2, 3))
    if not layer.input(3).name:
        bias = np.zeros((directions, 2 * gates * units), np.float32)
    if of_x is None or of_h is None or bias is None or of_x.dtype != np.float32 or not of_x.size:
        return None
    columns = (directions, gates * units)
    if (of_x.shape[:-1], of_h.shape, bias.shape) != (
        columns,
        (*columns, units),
        (directions, 2 * columns[1]),
    ):
        return None
    by_gate = (directions, gates, units, -1)
    return [of_x.reshape(by_gate), of_h.reshape(by_gate), bias.reshape(directions, 2, gates, units)]


def _first_state(edit: Editor, state: Value, number: int, directions: int) -> Value | None:
    if not state.name:
        return None
    return state if directions == 1 else edit.add("Gather", [state, edit.constant([number], np.int64)])


def _one_direction(
    edit: Editor,
    layer: Node,
    of_x: NDArray[Any],
    of_h: NDArray[Any],
    biases: NDArray[Any],
    *,
    firsts: list[Value | None],
    is_reversed: bool,
) -> list[Value]:
    gates, units, depth = of_x.shape
    block, unused = edit.block, edit.constant([])
    bias, before_reset = biases.sum(axis=0), np.zeros(units, np.float32)
    if layer.op_type == "GRU":
        bias[-1], before_reset = biases[:, -1]
    matrix = _in_blocks(of_x, block).transpose(1, 0, 2, 3).reshape(depth, -1)
    packed = [as_panels(matrix, block), _in_blocks(bias[..., None], block).ravel()]
    settings = {"block": block, "columns": matrix.shape[1], "has_sum": False, "activation": "Identity"}
    sums = edit.add(TUNED + "Linear", [layer.input(0), *map(edit.constant, packed), unused], **settings)

    lengths = layer.input(4)
    inputs = [
        sums,
        edit.constant(_in_blocks(of_h, block)),
        edit.constant(np.pad(before_reset, (0, -units % block))),
        lengths if lengths.name else edit.constant([], np.int32),
        *(first or unused for first in firsts),
    ]
    return edit.add_with_outputs(
        TUNED + "Recurrent",
        inputs,
        3,
        block=block,
        gates=gates,
        units=units,
        is_reversed=is_reversed,
        has_lengths=bool(lengths.name),
        has_first_h=firsts[0] is not None,
        has_first_c=firsts[1] is not None,
    )


def _in_blocks(weights: NDArray[Any], block: int) -> NDArray[Any]:
    """Turn [gates, units, depth] into [blocks of units, depth, gates, block]."""
    gates, units, depth = weights.shape
    padded = np.pad(weights, [(0, 0), (0, -units % block), (0, 0)])
    return padded.reshape(gates, -1, block, depth).transpose(1, 3, 0, 2)
