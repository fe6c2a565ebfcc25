"""The plain recurrent layer, and SVDF. Each rule returns the next state after its results."""

from __future__ import annotations

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tflite.dialect import tflite
from graphferry.exporter.tflite.recurrence import (
    NATIVE_ACTIVATIONS,
    Grids,
    activated,
    both_ways,
    first_state,
    inputs_of_both_ways,
    known_size,
    on_grid,
    required,
    run_cell,
    swapped_unless,
)

_HYBRID = "asymmetric_quantize_inputs"


def _run(
    op: Emitter, x: Value, weights: Value, recurrent: Value, bias: Value, state: Value, activation: str
) -> tuple[Value, ...]:
    units = known_size(weights, 0)
    state = first_state(op, state, op.size(x, 1), units)
    if activation not in NATIVE_ACTIVATIONS:
        driven, feedback = x @ op.Transpose(weights) + bias, op.Transpose(recurrent)
        return run_cell(op, driven, [state], lambda row, h: [activated(op, row + h @ feedback, activation)])
    *parameters, state = (op.Unsqueeze(p, [0]) for p in (weights, recurrent, op.Pad(bias, [0, units]), state))
    activations = [NATIVE_ACTIVATIONS[activation]]
    y, last = op.several("RNN", 2, x, *parameters, None, state, hidden_size=units, activations=activations)
    return op.Squeeze(y, [1]), last[0]


@tflite.rule("RNN", ignores=_HYBRID, activation="fused_activation_function")
def rnn(
    op: Emitter,
    x: Value,
    weights: Value,
    recurrent: Value,
    bias: Value,
    state: Value,
    *,
    activation: str = "NONE",
) -> tuple[Value, Value]:
    state = first_state(op, state, op.size(x, 0), known_size(weights, 0))
    y = activated(op, x @ op.Transpose(weights) + bias + state @ op.Transpose(recurrent), activation)
    return y, y


@tflite.rule("UNIDIRECTIONAL_SEQUENCE_RNN", ignores=_HYBRID, activation="fused_activation_function")
def sequence_rnn(
    op: Emitter,
    x: Value,
    weights: Value,
    recurrent: Value,
    bias: Value,
    state: Value,
    *,
    activation: str = "NONE",
    time_major: bool = False,
) -> tuple[Value, Value]:
    y, last = _run(op, swapped_unless(op, time_major, x), weights, recurrent, bias, state, activation)
    return swapped_unless(op, time_major, y), last


@tflite.rule("BIDIRECTIONAL_SEQUENCE_RNN", ignores=_HYBRID, activation="fused_activation_function")
def bidirectional_rnn(
    op: Emitter,
    *operands: Value | None,
    activation: str = "NONE",
    time_major: bool = False,
    merge_outputs: bool = False,
) -> tuple[Value, ...]:
    """After the input come four operands for each direction, an auxiliary input, and its weights for each."""
    x, *layers = required(operands[:9])
    auxiliary, *more_weights = operands[9:]
    if auxiliary is not None and more_weights[0] is None and not time_major:
        raise Unsupported("has a second input without weights, which TFLite follows only with time_major")
    inputs = inputs_of_both_ways(op, x, auxiliary, more_weights[0] is not None, time_major)
    results = []
    for sequence, layer, more in zip(inputs, (layers[:4], layers[4:]), more_weights, strict=True):
        weights, recurrent, bias, state = layer
        weights = weights if more is None else op.Concat(weights, more, axis=1)
        results.append(_run(op, sequence, weights, recurrent, bias, state, activation))
    return both_ways(op, results[0], results[1], time_major, merge_outputs)


@tflite.rule("SVDF", ignores=_HYBRID, activation="fused_activation_function")
def svdf(
    op: Emitter,
    x: Value,
    by_feature: Value,
    by_time: Value,
    bias: Value | None,
    state: Value,
    *,
    rank: int,
    activation: str = "NONE",
    state_grids: Grids = (None,),
) -> tuple[Value, Value]:
    """Each filter remembers its last few results. A unit weighs those of `rank` filters."""
    filters, memory, batch = known_size(by_time, 0), known_size(by_time, 1), op.size(x, 0)
    remembered = op.reshape(first_state(op, state, batch, filters * memory), batch, filters, memory)
    newest = op.Unsqueeze(on_grid(op, x @ op.Transpose(by_feature), state_grids[0]), [2])
    remembered = op.Concat(op.Slice(remembered, [1], [memory], [2]), newest, axis=2)
    y = op.ReduceSum(op.reshape(remembered * by_time, batch, filters // rank, rank * memory), [2], keepdims=0)
    y = y if bias is None else y + bias
    # The integer kernel insists on RELU, and does not apply it.
    return y if state_grids[0] else activated(op, y, activation), op.reshape(
        remembered, batch, filters * memory
    )
