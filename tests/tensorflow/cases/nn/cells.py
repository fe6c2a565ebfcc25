import tensorflow as tf

raw = tf.raw_ops


def gru(d):
    rows, weights = (
        d.size(),
        {"w_ru": d.weight(5, 6), "w_c": d.weight(5, 3), "b_ru": d.weight(6), "b_c": d.weight(3)},
    )
    return list(raw.GRUBlockCell(x=d.floats(rows, 2), h_prev=d.floats(rows, 3), **weights))


def _lstm(d, rows):
    inputs = {
        "cs_prev": d.floats(rows, 3),
        "h_prev": d.floats(rows, 3),
        "w": d.weight(5, 12),
        "b": d.weight(12),
    }
    peepholes = {name: d.weight(3) for name in ("wci", "wcf", "wco")}
    return inputs | peepholes | {"cell_clip": d.pick(-1, 0, 0.5, 3), "use_peephole": d.each(True, False)}


def lstm(d):
    rows = d.size()
    return list(raw.LSTMBlockCell(x=d.floats(rows, 2), forget_bias=d.float(0, 1), **_lstm(d, rows)))


def lstm_over_time(d):
    """Past the length, TensorFlow sets the cell and h only."""
    rows, length = d.size(1, 2), d.int(0, 3)
    inputs = _lstm(d, rows) | {"x": d.floats(d.size(3, 4), rows, 2), "seq_len_max": d.fed(length)}
    both = raw.BlockLSTM(forget_bias=d.float(0, 1), **inputs), raw.BlockLSTMV2(**inputs)
    return [y if i in (1, 6) else y[:length] for results in both for i, y in enumerate(results)]
