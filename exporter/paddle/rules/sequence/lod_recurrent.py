"""Paddle 1's recurrent layers, which run over LoD tensors. Their input is already projected."""

from collections.abc import Callable, Sequence

from graphferry.exporter.composites.tensor.layout import moved
from graphferry.exporter.composites.tensor.recurrence import Cell, all_states
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.sequences import sequences_in

_ACTIVATIONS = ("identity", "sigmoid", "tanh", "relu")  # `gru_unit` gives the position
_SCHEDULING = "is_test use_seq"


def _activation(op: Emitter, name: str | int) -> Callable[[Value], Value]:
    name = dict(enumerate(_ACTIVATIONS)).get(name, "") if isinstance(name, int) else name or "identity"
    if name not in _ACTIVATIONS:
        raise Unsupported(f"has the activation {name!r}")
    return lambda x: x if name == "identity" else op.several(name.capitalize(), 1, x)[0]


def _parts(op: Emitter, x: Value, count: int) -> list[Value]:
    return op.several("Split", count, x, axis=-1, num_outputs=count)


def _first_states(
    op: Emitter, x: Value, lod: Value | None, *states: tuple[Value | None, Value]
) -> list[Value]:
    """Each state comes with the matrix that it is multiplied by. One that is not given starts as zeros."""
    count, zero = sequences_in(op, x, lod).count, op.constant(0, x.dtype)
    return [
        op.Expand(zero, op.ints(count, op.size(matrix, 0))) if state is None else state
        for state, matrix in states
    ]


def _run(
    op: Emitter, x: Value, lod: Value | None, first_states: Sequence[Value], cell: Cell, *, is_reverse: bool
) -> list[Value]:
    """Return each state after each row."""
    sequences = sequences_in(op, x, lod)
    in_order = sequences.reversed if is_reverse else lambda rows: rows
    steps = moved(op, sequences.padded(in_order(x), op.Max(sequences.longest, 1)), 1, 0)
    histories = all_states(op, steps, first_states, cell)
    return [in_order(sequences.unpadded(moved(op, history, 0, 1))) for history in histories]


@pir.rule("gru_unit")
@legacy.rule("gru_unit", "Input, HiddenPrev, Weight, Bias -> Gate, ResetHiddenPrev, Hidden")
def gru_step(
    op: Emitter,
    x: Value,
    hidden: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    activation: str | int = "tanh",
    gate_activation: str | int = "sigmoid",
    origin_mode: bool = False,
) -> tuple[Value, Value, Value]:
    """Whatever its shape says, `weight` is the two gates' matrix, followed in memory by the candidate's."""
    size = op.size(weight, 0)
    blocks = op.Reshape(weight, op.ints(-1, size))
    gate_weight = op.Reshape(op.Slice(blocks, [0], op.ints(size * 2)), op.ints(size, -1))
    candidate_weight = op.Slice(blocks, op.ints(size * 2), [2**62])
    for_gates, for_candidate = op.several(
        "Split", 2, x if bias is None else x + bias, op.ints(size * 2, size), axis=1
    )
    gates = _activation(op, gate_activation)(for_gates + hidden @ gate_weight)
    update, reset = _parts(op, gates, 2)
    candidate = _activation(op, activation)(for_candidate + (reset * hidden) @ candidate_weight)
    start, target = (candidate, hidden) if origin_mode else (hidden, candidate)
    return op.Concat(gates, candidate, axis=1), reset * hidden, start + update * (target - start)


@pir.rule("gru", ignores=_SCHEDULING)
@legacy.rule(
    "gru", "Input, H0, Weight, Bias, Input.lod -> BatchGate, BatchResetHiddenPrev, BatchHidden, Hidden"
)
def gru(
    op: Emitter,
    x: Value,
    first: Value | None,
    weight: Value,
    bias: Value | None,
    lod: Value | None,
    *,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    is_reverse: bool = False,
    origin_mode: bool = False,
) -> tuple[None, None, None, Value]:
    def cell(step: Value, hidden: Value) -> Sequence[Value]:
        return gru_step(
            op,
            step,
            hidden,
            weight,
            activation=activation,
            gate_activation=gate_activation,
            origin_mode=origin_mode,
        )[2:]

    x = x if bias is None else x + bias
    (hidden,) = _run(op, x, lod, _first_states(op, x, lod, (first, weight)), cell, is_reverse=is_reverse)
    return None, None, None, hidden


@pir.rule("fusion_gru", ignores=f"{_SCHEDULING} force_fp32_output")
@legacy.rule(
    "fusion_gru",
    "X, H0, WeightX, WeightH, Bias, X.lod -> ReorderedH0, XX, BatchedInput, BatchedOut, Hidden",
    ignores=_SCHEDULING,
)
def projected_gru(
    op: Emitter,
    x: Value,
    first: Value | None,
    projection: Value,
    weight: Value,
    bias: Value | None,
    lod: Value | None,
    *,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    is_reverse: bool = False,
    origin_mode: bool = False,
) -> tuple[Value | None, ...]:
    if origin_mode:  # Only oneDNN's kernel heeds it.
        raise Unsupported(
            "has origin_mode=True, on which Paddle's kernels disagree", "Export the unfused model"
        )
    activations = {"activation": activation, "gate_activation": gate_activation}
    return None, *gru(
        op, x @ projection, first, weight, bias, lod, is_reverse=is_reverse, origin_mode=False, **activations
    )


@pir.rule("lstm", ignores=_SCHEDULING)
@legacy.rule("lstm", "Input, H0, C0, Weight, Bias, Input.lod -> Hidden, Cell, BatchGate, BatchCellPreAct")
def lstm(
    op: Emitter,
    x: Value,
    first_hidden: Value | None,
    first_memory: Value | None,
    weight: Value,
    bias: Value,
    lod: Value | None,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
) -> tuple[Value, ...]:
    activations = gate_activation, cell_activation, candidate_activation
    x, step = _lstm_parts(op, x, bias, activations, use_peepholes=use_peepholes)

    def cell(row: Value, hidden: Value, memory: Value) -> Sequence[Value]:
        return step(row + hidden @ weight, memory)

    first = _first_states(op, x, lod, (first_hidden, weight), (first_memory, weight))
    return tuple(_run(op, x, lod, first, cell, is_reverse=is_reverse))


@legacy.rule("lstmp", "Input, H0, C0, Weight, ProjWeight, Bias, Input.lod -> Projection, Cell")
def lstm_with_projection(
    op: Emitter,
    x: Value,
    first_hidden: Value | None,
    first_memory: Value | None,
    weight: Value,
    projection: Value,
    bias: Value,
    lod: Value | None,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
    proj_activation: str = "tanh",
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
) -> tuple[Value, ...]:
    activations = gate_activation, cell_activation, candidate_activation
    x, step = _lstm_parts(op, x, bias, activations, use_peepholes=use_peepholes, limit=cell_clip)
    # Unless the projection's activation is the identity, Paddle applies the cell's in its place.
    activate = _activation(op, "identity" if proj_activation == "identity" else cell_activation)

    def cell(row: Value, hidden: Value, memory: Value) -> Sequence[Value]:
        hidden, memory = step(row + hidden @ weight, memory)
        return [_clipped(op, activate(hidden @ projection), proj_clip), memory]

    first = _first_states(op, x, lod, (first_hidden, weight), (first_memory, projection))
    return tuple(_run(op, x, lod, first, cell, is_reverse=is_reverse))


def _lstm_parts(
    op: Emitter, x: Value, bias: Value, activations: Sequence[str], *, use_peepholes: bool, limit: float = 0
) -> tuple[Value, Cell]:
    """Return the biased input, and a step from the gates' inputs. `bias` ends with any peepholes."""
    biases = _parts(op, bias, 7 if use_peepholes else 4)
    for_gates, for_memory, for_candidate = (_activation(op, name) for name in activations)

    def gate(x: Value, memory: Value, peephole: int) -> Value:
        return for_gates(x + memory * biases[peephole] if use_peepholes else x)

    def step(gates: Value, memory: Value) -> list[Value]:
        candidate, enter, stay, leave = _parts(op, gates, 4)
        memory = for_candidate(candidate) * gate(enter, memory, 4) + memory * gate(stay, memory, 5)
        memory = _clipped(op, memory, limit)
        return [gate(leave, memory, 6) * for_memory(memory), memory]

    return x + op.Concat(*biases[:4], axis=-1), step


def _clipped(op: Emitter, x: Value, limit: float) -> Value:
    return op.Clip(x, -limit, limit) if limit > 0 else x


@legacy.rule("lstm_unit", "X, C_prev -> H, C")
def lstm_step(op: Emitter, gates: Value, memory: Value, *, forget_bias: float = 0.0) -> tuple[Value, Value]:
    enter, stay, leave, candidate = _parts(op, gates, 4)
    memory = op.Sigmoid(stay + forget_bias) * memory + op.Sigmoid(enter) * op.Tanh(candidate)
    return op.Sigmoid(leave) * op.Tanh(memory), memory


@pir.rule("fusion_lstm", ignores=f"{_SCHEDULING} force_fp32_output")
@legacy.rule(
    "fusion_lstm",
    "X, WeightX, WeightH, Bias, H0, C0, X.lod -> Hidden, Cell, XX, BatchedInput, BatchedHidden, BatchedCell, "
    "ReorderedH0, ReorderedC0, CheckedCell",
    ignores=_SCHEDULING,
)
def projected_lstm(
    op: Emitter,
    x: Value,
    projection: Value,
    weight: Value,
    bias: Value,
    first_hidden: Value | None,
    first_memory: Value | None,
    lod: Value | None,
    *,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
) -> tuple[Value, ...]:
    return lstm(
        op, x @ projection, first_hidden, first_memory, weight, bias, lod,
        use_peepholes=use_peepholes, is_reverse=is_reverse, gate_activation=gate_activation,
        cell_activation=cell_activation, candidate_activation=candidate_activation,
    )  # fmt: skip
