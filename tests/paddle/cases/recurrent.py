import paddle


def rnn(d):
    kind, options = d.each(
        ("LSTM", {}),
        ("GRU", {}),
        ("SimpleRNN", {}),
        ("SimpleRNN", {"activation": "relu"}),
        ("LSTM", {"dropout": 0.5}),
    )
    layers, directions, batch = d.int(1, 2), d.int(1, 2), d.size(2, 3)
    network = getattr(paddle.nn, kind)(2, 3, layers, ["forward", "bidirect"][directions - 1], **options)
    network.eval()
    first = [d.floats(layers * directions, batch, 3, low=-1, high=1) for _ in range(1 + (kind == "LSTM"))]
    lengths = d.ints(batch, low=0, high=3, dtype="int32") if d.flag() else None
    y, last = network(d.floats(batch, d.size(3, 4), 2), tuple(first) if kind == "LSTM" else first[0], lengths)
    return y, *(last if kind == "LSTM" else [last])


rnn.draws = 5
