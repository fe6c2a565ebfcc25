"""Gradients of LSTM, GRU and RNN.

The forward operator gives the hidden state of every step. So the gates and their slopes are found for all
steps at once, as are the weights' gradients, and the loop back through time holds only the recurrence.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from graphferry.ir import ops
from graphferry.ir.autodiff.registry import Step, filled_like, register_gradient
from graphferry.ir.building import builder, control_flow
from graphferry.ir.onnx.recurrent import Activation, Direction, directions
from graphferry.ir.variable import Variable

_X, _W, _R, _BIAS, _LENGTHS, _FIRST_H, _FIRST_C, _PEEPHOLES = range(8)
_SWAPPED = [1, 0, 2]  # the batch and the time, or the batch and the direction


@dataclass(frozen=True)
class _Pass:
    """One direction of a layer. Sequences are [time, batch, ...], in the order in which it met the steps."""

    step: Step
    activations: Sequence[Activation]
    from_input: Variable  # the input's share of the gates, with its bias
    recurrence: Variable  # [gates * units, units]
    recurrent_bias: Variable
    peepholes: Variable | None
    h_before: Variable  # the hidden state as each step found it
    first_c: Variable
    is_within: Variable | None  # [time, batch, 1]: whether the sequence has this step
    g_h: Variable  # what reaches each step's states from the operator's outputs
    g_c: Variable | None

    def from_state(self) -> Variable:
        return self.h_before @ ops.transpose(self.recurrence) + self.recurrent_bias


class _Gates(NamedTuple):
    """What comes back through time."""

    of_input: Variable  # the gradient of the input's share of the gates
    of_state: Variable  # that of the state's share
    recurrence: Variable
    first: Sequence[Variable]
    peepholes: Variable | None = None


@register_gradient("LSTM", "GRU", "RNN")
def _recurrent(s: Step) -> Variable:
    if not s.shared:
        time_first = _with_time_first(s) if s.attributes.get("layout") else s
        s.shared["passes"] = [
            _gradients(time_first, number, direction)
            for number, direction in enumerate(directions(s.op_type, s.attributes))
        ]
    parts: list[Variable] = [gradients[s.wrt] for gradients in s.shared["passes"]]
    result = sum(parts[1:], parts[0]) if s.wrt == _X else ops.concat(*(part[None] for part in parts), axis=0)
    has_batch = s.wrt in (_X, _FIRST_H, _FIRST_C)
    return ops.transpose(result, perm=_SWAPPED) if has_batch and s.attributes.get("layout") else result


def _with_time_first(s: Step) -> Step:
    def turned(x: Variable | None, perm: list[int]) -> Variable | None:
        return None if x is None else ops.transpose(x, perm=perm)

    inputs = [turned(x, _SWAPPED) if i in (_X, _FIRST_H, _FIRST_C) else x for i, x in enumerate(s.inputs)]
    g_y, *g_last = s.gradients
    return replace(
        s,
        inputs=inputs,
        outputs=[ops.transpose(s.y, perm=[1, 2, 0, 3])],
        gradients=[turned(g_y, [1, 2, 0, 3]), *(turned(g, _SWAPPED) for g in g_last)],
    )


def _gradients(s: Step, number: int, direction: Direction) -> dict[int, Variable]:
    """Return one direction's share of each input's gradient, by the input's position."""
    lengths = s.optional(_LENGTHS)
    steps = ops.shape(s.x)[0]
    times = ops.range(0, steps, 1)[:, None, None]
    ends = steps if lengths is None else ops.cast(lengths, to="int64")[:, None]
    is_within = None if lengths is None else times < ends

    def in_order(sequence: Variable) -> Variable:
        if not direction.is_reversed:
            return sequence
        if lengths is None:
            return sequence[::-1]
        return ops.reverse_sequence(sequence, ends[:, 0], batch_axis=1, time_axis=0)

    def own(position: int) -> Variable | None:
        given = s.optional(position)
        return None if given is None else given[number]

    def at_the_last_step(g: Variable) -> Variable:
        return ops.where(times == ends - 1, g[number], 0)

    x, h = _masked(in_order(s.x), is_within), in_order(s.y[:, number])
    w, r = s.input(_W)[number], s.input(_R)[number]
    bias = own(_BIAS)
    input_bias, recurrent_bias = [filled_like(r[:, 0], 0)] * 2 if bias is None else _split(bias, 2)
    zeros = ops.expand(builder.constant(0, h.dtype), ops.shape(h, start=1))
    first_h, first_c = (zeros if (given := own(i)) is None else given for i in (_FIRST_H, _FIRST_C))

    g_y, g_last_h, g_last_c = [*s.gradients, None, None][:3]
    g_h = filled_like(h, 0) if g_y is None else _masked(in_order(g_y[:, number]), is_within)
    one_pass = _Pass(
        s,
        direction.activations,
        x @ ops.transpose(w) + input_bias,
        r,
        recurrent_bias,
        own(_PEEPHOLES),
        _before(first_h, h),
        first_c,
        is_within,
        g_h if g_last_h is None else g_h + at_the_last_step(g_last_h),
        None if g_last_c is None else at_the_last_step(g_last_c),
    )
    gates = {"LSTM": _lstm, "GRU": _gru, "RNN": _rnn}[s.op_type](one_pass)
    gradients = {
        _X: in_order(gates.of_input @ w),
        _W: _products(gates.of_input, x),
        _R: gates.recurrence,
        _BIAS: ops.concat(_summed(gates.of_input), _summed(gates.of_state), axis=0),
        **dict(enumerate(gates.first, _FIRST_H)),
    }
    return gradients if gates.peepholes is None else gradients | {_PEEPHOLES: gates.peepholes}


def _rnn(p: _Pass) -> _Gates:
    _, slope = _with_slope(p.activations[0], p.from_input + p.from_state())

    def back(t: Variable, g_h: Variable) -> list[Variable]:
        g_gate = (g_h + p.g_h[t]) * slope[t]
        return [g_gate @ p.recurrence, g_gate]

    first, (g_gates,) = _back_through_time(p, 1, back, [slope])
    return _Gates(g_gates, g_gates, _products(g_gates, p.h_before), first)


def _gru(p: _Pass) -> _Gates:
    gate, candidate = p.activations
    x_z, x_r, x_new = _split(p.from_input, 3)
    h_z, h_r, h_new = _split(p.from_state(), 3)
    z, z_slope = _with_slope(gate, x_z + h_z)
    r, r_slope = _with_slope(gate, x_r + h_r)

    def by_h(recurrent_share: Variable) -> tuple[Variable, Variable]:
        """Return the slopes of the next state by the sums of the update gate and of the candidate."""
        new, new_slope = _with_slope(candidate, x_new + recurrent_share)
        return (p.h_before - new) * z_slope, (1 - z) * new_slope

    if p.step.attributes.get("linear_before_reset"):
        by_z, by_new = by_h(r * h_new)
        by_r = by_new * h_new * r_slope
        by_state = _joined(by_z, by_r, by_new * r)

        def back(t: Variable, g_h: Variable) -> list[Variable]:
            g_h = g_h + p.g_h[t]
            return [g_h * z[t] + (_joined(g_h, g_h, g_h) * by_state[t]) @ p.recurrence, g_h]

        first, (g_hs,) = _back_through_time(p, 1, back, [z])
        g_thrice = _joined(g_hs, g_hs, g_hs)
        of_state = g_thrice * by_state
        return _Gates(
            g_thrice * _joined(by_z, by_r, by_new), of_state, _products(of_state, p.h_before), first
        )

    r_z, r_r, r_new = _split(p.recurrence, 3, axis=0)
    r_gates = ops.concat(r_z, r_r, axis=0)
    reset = r * p.h_before
    by_z, by_new = by_h(reset @ ops.transpose(r_new) + _split(p.recurrent_bias, 3)[2])
    reset_by_r = p.h_before * r_slope

    def back_through_reset(t: Variable, g_h: Variable) -> list[Variable]:
        g_h = g_h + p.g_h[t]
        g_new = g_h * by_new[t]
        g_reset = g_new @ r_new
        g_gates = _joined(g_h * by_z[t], g_reset * reset_by_r[t])
        return [g_h * z[t] + g_reset * r[t] + g_gates @ r_gates, g_gates, g_new]

    first, (g_gates, g_new) = _back_through_time(p, 1, back_through_reset, [_joined(z, r), z])
    g_all = _joined(g_gates, g_new)
    recurrence = ops.concat(_products(g_gates, p.h_before), _products(g_new, reset), axis=0)
    return _Gates(g_all, g_all, recurrence, first)


def _lstm(p: _Pass) -> _Gates:
    gate, candidate, output = p.activations
    is_coupled = p.step.attributes.get("input_forget")
    sum_i, sum_o, sum_f, sum_new = _split(p.from_input + p.from_state(), 4)
    new, new_slope = _with_slope(candidate, sum_new)
    peep_i, peep_o, peep_f = [None] * 3 if p.peepholes is None else _split(p.peepholes, 3)

    def opened(total: Variable, peephole: Variable | None, c: Variable) -> tuple[Variable, Variable]:
        return _with_slope(gate, total if peephole is None else total + peephole * c)

    def next_cell(t: Variable, c: Variable) -> list[Variable]:
        i = opened(sum_i[t], peep_i, c)[0]
        f = 1 - i if is_coupled else opened(sum_f[t], peep_f, c)[0]
        return [f * c + i * new[t]] * 2

    _, (c,) = _through_time(ops.shape(new)[0], [p.first_c], next_cell, [new])
    c = _masked(c, p.is_within)
    c_before = _before(p.first_c, c)
    (i, i_slope), (o, o_slope) = opened(sum_i, peep_i, c_before), opened(sum_o, peep_o, c)
    squashed, squashed_slope = _with_slope(output, c)
    if is_coupled:
        f, c_by_i, c_by_f = 1 - i, (new - c_before) * i_slope, filled_like(i, 0)
    else:
        f, f_slope = opened(sum_f, peep_f, c_before)
        c_by_i, c_by_f = new * i_slope, c_before * f_slope
    h_by_o, h_by_c, c_by_c = squashed * o_slope, o * squashed_slope, f
    if peep_i is not None and peep_o is not None and peep_f is not None:
        h_by_c = h_by_c + h_by_o * peep_o
        c_by_c = f + c_by_i * peep_i + c_by_f * peep_f
    by_gates = _joined(c_by_i, h_by_o, c_by_f, i * new_slope)

    def back(t: Variable, g_h: Variable, g_c: Variable) -> list[Variable]:
        g_h = g_h + p.g_h[t]
        g_c = (g_c if p.g_c is None else g_c + p.g_c[t]) + g_h * h_by_c[t]
        g_gates = _joined(g_c, g_h, g_c, g_c) * by_gates[t]
        return [g_gates @ p.recurrence, g_c * c_by_c[t], g_gates]

    first, (g_gates,) = _back_through_time(p, 2, back, [by_gates])
    g_i, g_o, g_f, _ = _split(g_gates, 4)
    peepholes = None if p.peepholes is None else _summed(_joined(g_i * c_before, g_o * c, g_f * c_before))
    return _Gates(g_gates, g_gates, _products(g_gates, p.h_before), first, peepholes)


def _through_time(
    steps: Variable, first: Sequence[Variable], step: Callable[..., list[Variable]], like: Sequence[Variable]
) -> tuple[list[Variable], list[Variable]]:
    """Return the last state, and the stacked rows in the shapes of `like`, which hold with no steps too."""
    last, rows = control_flow.for_steps(steps, first, step)
    return last, [
        ops.reshape(stacked, ops.shape(x), allowzero=1) for stacked, x in zip(rows, like, strict=True)
    ]


def _back_through_time(
    p: _Pass, state_count: int, step: Callable[..., list[Variable]], like: Sequence[Variable]
) -> tuple[list[Variable], list[Variable]]:
    steps = ops.shape(p.h_before)[0]
    latest = steps - 1
    zeros = [filled_like(p.first_c, 0)] * state_count
    first, rows = _through_time(steps, zeros, lambda done, *state: step(latest - done, *state), like)
    return first, [stacked[::-1] for stacked in rows]


def _with_slope(activation: Activation, x: Variable) -> tuple[Variable, Variable]:
    y = activation(builder.single, x)
    alpha, beta = (activation.parameters.get(key, 0.0) for key in ("alpha", "beta"))

    def one_where(condition: Variable) -> Variable:
        return ops.cast(condition, to=x.dtype)

    slopes: dict[str, Callable[[], Variable]] = {
        "Affine": lambda: filled_like(x, alpha),
        "Elu": lambda: ops.where(x > 0, 1, y + alpha),
        "HardSigmoid": lambda: one_where((y > 0) & (y < 1)) * alpha,
        "LeakyRelu": lambda: one_where(x > 0) * (1 - alpha) + alpha,
        "Relu": lambda: one_where(x > 0),
        "ScaledTanh": lambda: (1 - ops.tanh(x * beta) ** 2) * (alpha * beta),
        "Sigmoid": lambda: y * (1 - y),
        "Softplus": lambda: ops.sigmoid(x),
        "Softsign": lambda: (1 - ops.abs(y)) ** 2,
        "Tanh": lambda: 1 - y * y,
        "ThresholdedRelu": lambda: one_where(y != 0),
    }
    slope = slopes[activation.name]()
    return y, slope if activation.clip is None else slope * one_where(ops.abs(x) <= activation.clip)


def _masked(sequence: Variable, is_within: Variable | None) -> Variable:
    """Padding may hold anything, NaN too, so multiplying by zero would not do."""
    return sequence if is_within is None else ops.where(is_within, sequence, 0)


def _before(first: Variable, states: Variable) -> Variable:
    earlier = ops.concat(first[None], states, axis=0)[:-1]
    return ops.reshape(earlier, ops.shape(states), allowzero=1)


def _products(g: Variable, x: Variable) -> Variable:
    """Return the outer products of their last axes, summed over the steps and the batch."""
    return ops.transpose(ops.flatten(g, axis=2)) @ ops.flatten(x, axis=2)


def _summed(sequence: Variable) -> Variable:
    return ops.reduce_sum(sequence, [0, 1], keepdims=0)


def _split(x: Variable, count: int, axis: int = -1) -> list[Variable]:
    return list(ops.split(x, axis=axis, num_outputs=count))


def _joined(*parts: Variable) -> Variable:
    return ops.concat(*parts, axis=-1)
