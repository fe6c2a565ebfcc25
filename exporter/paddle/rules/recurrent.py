"""Recurrent layers."""

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir

# ONNX's operator, and for each of its gates the position of that gate in Paddle's weights
_MODES = {
    "LSTM": ("LSTM", [0, 3, 1, 2]),
    "GRU": ("GRU", [1, 0, 2]),
    "RNN_TANH": ("RNN", [0]),
    "RNN_RELU": ("RNN", [0]),
}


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
    onnx_type, gates = _MODES[mode]
    rows = [gate * hidden_size + i for gate in gates for i in range(hidden_size)]
    attributes: dict[str, object] = {"direction": "bidirectional" if is_bidirec else "forward"}
    if mode == "GRU":
        attributes["linear_before_reset"] = 1
    elif mode == "RNN_RELU":
        attributes["activations"] = ["Relu"] * directions

    def stacked(first: int) -> Value:
        return op.Concat(*(op.Gather(weights[first + 2 * d], [rows]) for d in range(directions)), axis=0)

    last_states = []
    for cell in range(0, num_layers * directions, directions):
        biases = op.Concat(*(stacked(len(weights) // 2 + 2 * cell + i) for i in (0, 1)), axis=1)
        states = [op.Slice(state, [cell], [cell + directions]) for state in first_states]
        steps = None if lengths is None else op.cast(lengths, "int32")
        inputs = x, stacked(2 * cell), stacked(2 * cell + 1), biases, steps, *states
        y, *last = op.several(onnx_type, 1 + len(states), *inputs, hidden_size=hidden_size, **attributes)
        x = op.Reshape(op.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, directions * hidden_size])
        last_states.append(last)
    finals = [op.Concat(*layers, axis=0) for layers in zip(*last_states, strict=True)]
    if lengths is not None:  # An empty sequence keeps its first state, where ONNX gives zeros.
        finals = [
            op.Where(op.Unsqueeze(lengths > 0, [1]), *pair) for pair in zip(finals, first_states, strict=True)
        ]
    return x, None, finals
