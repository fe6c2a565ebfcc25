import paddle
from paddle import nn
from translation import old_op


def rnn(d):
    kind, options = d.each(
        ("LSTM", {}),
        ("GRU", {}),
        ("SimpleRNN", {}),
        ("SimpleRNN", {"activation": "relu"}),
        ("LSTM", {"dropout": 0.5}),
    )
    layers, directions, batch = d.int(1, 2), d.int(1, 2), d.size(2, 3)
    dtype = "float64" if d.number % 8 >= 5 else "float32"
    paddle.set_default_dtype(dtype)
    network = getattr(nn, kind)(2, 3, layers, ["forward", "bidirect"][directions - 1], **options)
    paddle.set_default_dtype("float32")
    network.eval()
    shape = layers * directions, batch, 3
    first = [d.floats(*shape, low=-1, high=1, dtype=dtype) for _ in range(1 + (kind == "LSTM"))]
    lengths = d.ints(batch, low=0, high=3, dtype="int32") if d.flag() else None
    x = d.floats(batch, d.size(3, 4), 2, dtype=dtype)
    y, last = network(x, tuple(first) if kind == "LSTM" else first[0], lengths)
    return y, *(last if kind == "LSTM" else [last])


rnn.draws = 8


def cells_in_a_loop(d):
    """Layers that the `rnn` operator cannot express become a loop over tensor arrays."""
    batch = d.size()
    network = d.each(
        lambda: nn.RNN(nn.GRUCell(2, 3), is_reverse=True),
        lambda: nn.BiRNN(nn.LSTMCell(2, 3), nn.LSTMCell(2, 3)),
        lambda: nn.LSTM(2, 3, proj_size=2) if d.pir else nn.RNN(nn.SimpleRNNCell(2, 3)),
    )()
    return paddle.utils.flatten(network(d.floats(batch, d.size(3, 4), 2), None, d.ints(batch, low=1, high=3)))


def beam_decoder(d):
    decoder = nn.BeamSearchDecoder(nn.GRUCell(3, 3), 0, 1, 2, nn.Embedding(5, 3), nn.Linear(3, 5))
    words, _, lengths = nn.dynamic_decode(
        decoder,
        d.floats(d.size(), 3),
        d.int(2, 4),
        impute_finished=d.flag(),
        is_test=True,
        return_length=True,
    )
    return words, lengths


def cudnn_lstm(d):
    layers, directions, batch = d.int(1, 2), d.int(1, 2), d.size(2, 3)
    network = nn.LSTM(2, 3, layers, ["forward", "bidirect"][directions - 1], time_major=True)
    network.eval()
    x, first = d.floats(3, batch, 2), [d.floats(layers * directions, batch, 3) for _ in range(2)]
    d.reference = paddle.utils.flatten(network(x, tuple(first)))
    weights = network._all_weights
    packed = {"W": paddle.concat([weight.flatten() for weight in weights])}
    inputs = {"Input": x, "InitH": first[0], "InitC": first[1]} | d.each(packed, {"WeightList": weights})
    outputs = dict.fromkeys(["Out", "LastH", "LastC"], "float32") | dict.fromkeys(
        ["Reserve", "StateOut"], "uint8"
    )
    sizes = {"input_size": 2, "hidden_size": 3, "num_layers": layers, "is_bidirec": directions == 2}
    return old_op(d, "cudnn_lstm", inputs, outputs, is_test=True, **sizes)[:3]
