"""Recurrent cells. Each takes one step's input and its states, and returns its output and its next states."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from graphferry.exporter.composites.tensor.layout import with_size
from graphferry.exporter.composites.tensor.slicing import split_evenly
from graphferry.exporter.keras import windows
from graphferry.exporter.keras.activations import activate
from graphferry.exporter.keras.cells import UNUSED, Stepped, state_sizes, step_of
from graphferry.exporter.keras.dialect import Layer, keras
from graphferry.exporter.keras.serialized import Config, numbered
from graphferry.exporter.lowering import Emitter, Value

_WEIGHTS = "kernel recurrent_kernel bias:use_bias"


def _one_state(config: Config) -> list[int]:
    return [config["units"]]


def _projected(x: Value, kernel: Value, bias: Value | None) -> Value:
    return x @ kernel if bias is None else x @ kernel + bias


@keras.layer("SimpleRNNCell", weights=_WEIGHTS, state_size=_one_state, ignores=UNUSED)
def simple_cell(
    op: Emitter,
    x: Value,
    states: list[Value],
    *,
    kernel: Value,
    recurrent_kernel: Value,
    bias: Value | None,
    activation: Any,
) -> Stepped:
    h = activate(op, _projected(x, kernel, bias) + states[0] @ recurrent_kernel, activation)
    return h, [h]


@keras.layer(
    "LSTMCell",
    weights=_WEIGHTS,
    state_size=lambda config: _one_state(config) * 2,
    ignores=UNUSED,
)
def lstm_cell(
    op: Emitter,
    x: Value,
    states: list[Value],
    *,
    kernel: Value,
    recurrent_kernel: Value,
    bias: Value | None,
    activation: Any,
    recurrent_activation: Any,
) -> Stepped:
    h, c = states
    sums = split_evenly(op, _projected(x, kernel, bias) + h @ recurrent_kernel, 1, 4)
    return _lstm_step(op, sums, c, activation, recurrent_activation)


def _lstm_step(
    op: Emitter, sums: Sequence[Value], c: Value, activation: Any, gate_activation: Any
) -> Stepped:
    admit, forget, show = (activate(op, sums[gate], gate_activation) for gate in (0, 1, 3))
    c = forget * c + admit * activate(op, sums[2], activation)
    h = show * activate(op, c, activation)
    return h, [h, c]


def _two_images(config: Config) -> list[tuple[None, ...]]:
    return [(None,) * (len(config["kernel_size"]) + 1)] * 2


@keras.layer(
    "ConvLSTMCell", weights=_WEIGHTS, state_size=_two_images, ignores=f"{UNUSED} filters kernel_size"
)
def conv_lstm_cell(
    op: Emitter,
    x: Value,
    states: list[Value],
    *,
    kernel: Value,
    recurrent_kernel: Value,
    bias: Value | None,
    strides: Any,
    padding: str,
    dilation_rate: Any,
    data_format: str | None,
    activation: Any,
    recurrent_activation: Any,
) -> Stepped:
    def convolved(image: Value, *arguments: Any) -> Value:
        return windows.in_channels_first(
            op, image, data_format, lambda x: windows.convolve(op, x, *arguments)
        )

    h, c = states
    axis = x.rank - 1 if windows.is_channels_last(data_format) else 1
    of_x = convolved(x, kernel, bias, strides, padding, dilation_rate)
    h = op.Expand(h, with_size(op, of_x, axis, op.size(recurrent_kernel, -2)))  # A first state is one zero.
    sums = of_x + convolved(h, recurrent_kernel, None, 1, "same")
    return _lstm_step(op, split_evenly(op, sums, axis, 4), c, activation, recurrent_activation)


@keras.layer("GRUCell", weights=_WEIGHTS, state_size=_one_state, ignores=UNUSED)
def gru_cell(
    op: Emitter,
    x: Value,
    states: list[Value],
    *,
    kernel: Value,
    recurrent_kernel: Value,
    bias: Value | None,
    activation: Any,
    recurrent_activation: Any,
    reset_after: bool = False,
) -> Stepped:
    (h,) = states
    input_bias, state_bias = (bias[0], bias[1]) if reset_after and bias is not None else (bias, None)
    x_keep, x_reset, x_new = split_evenly(op, _projected(x, kernel, input_bias), 1, 3)
    h_keep, h_reset, h_new = split_evenly(op, _projected(h, recurrent_kernel, state_bias), 1, 3)
    keep = activate(op, x_keep + h_keep, recurrent_activation)
    reset = activate(op, x_reset + h_reset, recurrent_activation)
    recalled = reset * h_new if reset_after else (reset * h) @ split_evenly(op, recurrent_kernel, 1, 3)[2]
    h = keep * h + (1 - keep) * activate(op, x_new + recalled, activation)
    return h, [h]


def _stack(config: Config) -> dict[str, Config]:
    return numbered("cells", config["cells"])


@keras.layer("StackedRNNCells", children=_stack, ignores="cells")
def stacked_cells(
    op: Emitter, x: Value, states: list[Value], *, children: Mapping[str, Layer], constants: Any = None
) -> Stepped:
    following: list[Value] = []
    for cell in children.values():
        own = states[len(following) :][: len(state_sizes(cell))]
        x, new = step_of(op, cell, x, own, constants)
        following += new
    return x, following
