"""Recurrent layers."""

from collections.abc import Sequence

from graphferry.exporter.composites.tensor.recurrence import Cell, all_states
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir

# ONNX's operator, and for each of its gates the position of that gate in Paddle's weights
_MODES = {
    "LSTM": ("LSTM", [0, 3, 1, 2]),
    "GRU": ("GRU", [1, 0, 2]),
    "RNN_TANH": ("RNN", [0]),
    "RNN_RELU": ("RNN", [0]),
}

Weights = Sequence[Value]  # of one direction: the input's matrix, the state's, and their two biases


@pir.rule("rnn", ignores="input_size seed")
@legacy.rule("rnn", "Input, PreState, WeightList, SequenceLength -> Out, _, State", ignores="input_size seed")
def rnn(
    op: Emitter,
    x: Value,
    first_states: list[Value],
    weights: list[Value],
    lengths: Value | None = None,
    *,
    mode: str,
    hidden_size: int,
    num_layers: int = 1,
    is_bidirec: bool = False,
    dropout_prob: float = 0.0,
    is_test: bool = False,
) -> tuple[Value, None, list[Value]]:
    """`x` is time-major. The weights are every cell's two matrices, then every cell's two biases."""
    directions = 1 + is_bidirec
    if mode not in _MODES or len(weights) != 4 * directions * num_layers:
        raise Unsupported(f"has mode={mode!r} and {len(weights)} weights")
    if dropout_prob and not is_test:
        raise Unsupported("is in training mode", "Prune the program first")
    half = len(weights) // 2
    cells = [[*weights[i : i + 2], *weights[half + i : half + i + 2]] for i in range(0, half, 2)]
    layer = _stepwise_layer if x.dtype == "float64" else _fused_layer  # onnxruntime's kernels lack float64
    last_states = []
    for cell in range(0, len(cells), directions):
        states = [op.Slice(state, [cell], [cell + directions]) for state in first_states]
        x, *last = layer(op, x, cells[cell : cell + directions], states, lengths, mode, hidden_size)
        last_states.append(last)
    finals = [op.Concat(*layers, axis=0) for layers in zip(*last_states, strict=True)]
    if lengths is not None:  # An empty sequence keeps its first state, where ONNX gives zeros.
        finals = [
            op.Where(op.Unsqueeze(lengths > 0, [1]), *pair) for pair in zip(finals, first_states, strict=True)
        ]
    return x, None, finals


def _fused_layer(
    op: Emitter,
    x: Value,
    cells: Sequence[Weights],
    states: list[Value],
    lengths: Value | None,
    mode: str,
    size: int,
) -> list[Value]:
    onnx_type, gates = _MODES[mode]
    rows = [gate * size + i for gate in gates for i in range(size)]
    attributes: dict[str, object] = {"direction": "bidirectional" if len(cells) == 2 else "forward"}
    if mode == "GRU":
        attributes["linear_before_reset"] = 1
    elif mode == "RNN_RELU":
        attributes["activations"] = ["Relu"] * len(cells)
    for_input, for_state, *biases = (
        op.Concat(*(op.Gather(weight, [rows]) for weight in alike), axis=0)
        for alike in zip(*cells, strict=True)
    )
    steps = None if lengths is None else op.cast(lengths, "int32")
    inputs = x, for_input, for_state, op.Concat(*biases, axis=1), steps, *states
    y, *last = op.several(onnx_type, 1 + len(states), *inputs, hidden_size=size, **attributes)
    return [op.Reshape(op.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, len(cells) * size]), *last]


def _stepwise_layer(
    op: Emitter,
    x: Value,
    cells: Sequence[Weights],
    states: list[Value],
    lengths: Value | None,
    mode: str,
    size: int,
) -> list[Value]:
    steps, batch = op.size(x, 0), op.size(x, 1)
    lengths = op.Expand(steps, op.ints(batch)) if lengths is None else op.ints(lengths)
    is_inside = op.Unsqueeze(op.Range(0, steps, 1), [1, 2]) < op.Unsqueeze(lengths, [1])
    at_end = op.Expand(op.Unsqueeze(lengths - 1, [0, 2]), op.ints(1, batch, size))
    outputs, finals = [], []
    for direction, (for_input, for_state, input_bias, state_bias) in enumerate(cells):
        projected = (op.ReverseSequence(x, lengths) if direction else x) @ op.Transpose(
            for_input
        ) + input_bias
        first = [op.Gather(state, direction) for state in states]
        histories = all_states(op, projected, first, _cell(op, mode, op.Transpose(for_state), state_bias))
        y = histories[0]
        outputs.append(op.Where(is_inside, op.ReverseSequence(y, lengths) if direction else y, 0))
        finals.append([op.GatherElements(history, at_end) for history in histories])
    return [op.Concat(*outputs, axis=2), *(op.Concat(*ends, axis=0) for ends in zip(*finals, strict=True))]


def _cell(op: Emitter, mode: str, weight: Value, bias: Value) -> Cell:
    def gates(x: Value) -> list[Value]:
        count = len(_MODES[mode][1])
        return op.several("Split", count, x, axis=1, num_outputs=count)

    def simple(x: Value, hidden: Value) -> list[Value]:
        return [(op.Relu if mode == "RNN_RELU" else op.Tanh)(x + hidden @ weight + bias)]

    def lstm(x: Value, hidden: Value, memory: Value) -> list[Value]:
        enter, stay, candidate, leave = gates(x + hidden @ weight + bias)
        memory = op.Sigmoid(stay) * memory + op.Sigmoid(enter) * op.Tanh(candidate)
        return [op.Sigmoid(leave) * op.Tanh(memory), memory]

    def gru(x: Value, hidden: Value) -> list[Value]:
        new, old = gates(x), gates(hidden @ weight + bias)
        candidate = op.Tanh(new[2] + op.Sigmoid(new[0] + old[0]) * old[2])
        return [candidate + op.Sigmoid(new[1] + old[1]) * (hidden - candidate)]

    return lstm if mode == "LSTM" else gru if mode == "GRU" else simple


@pir.rule("cudnn_lstm", ignores="input_size seed")
@legacy.rule(
    "cudnn_lstm",
    "Input, InitH, InitC, W, WeightList, SequenceLength -> Out, LastH, LastC",
    ignores="Cache input_size max_len seed",
)
def cudnn_lstm(
    op: Emitter,
    x: Value,
    hidden: Value,
    memory: Value,
    packed: Value | None,
    weights: list[Value] | None,
    lengths: Value | None,
    *,
    hidden_size: int,
    num_layers: int = 1,
    is_bidirec: bool = False,
    dropout_prob: float = 0.0,
    is_test: bool = False,
) -> tuple[Value, ...]:
    """The weights are those of `rnn`, as a list or back to back in one vector."""
    if not weights and packed is not None:
        directions, rows = 1 + is_bidirec, 4 * hidden_size
        widths = [op.size(x, 2)] * directions + [directions * hidden_size] * directions * (num_layers - 1)
        shapes = [op.ints(rows, columns) for width in widths for columns in (width, hidden_size)]
        shapes += [op.ints(rows)] * len(shapes)
        parts = op.several(
            "Split", len(shapes), op.Reshape(packed, [-1]), op.ints(*map(op.ReduceProd, shapes))
        )
        weights = list(map(op.Reshape, parts, shapes))
    y, _, last = rnn(
        op, x, [hidden, memory], weights or [], lengths, mode="LSTM", hidden_size=hidden_size,
        num_layers=num_layers, is_bidirec=is_bidirec, dropout_prob=dropout_prob, is_test=is_test,
    )  # fmt: skip
    return y, *last
