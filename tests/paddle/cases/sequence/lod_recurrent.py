import paddle
from translation import old_op


def _floats(slots):
    return dict.fromkeys(slots.split(), "float32")


def _activations(d, *names):
    return {name: d.pick("sigmoid", "tanh", "relu", "identity") for name in names}


def gru(d):
    d.keeps_extras = True
    rows = d.sequences()
    x, first = d.floats(rows, 6, low=-1, high=1), d.floats(rows.count, 2) if d.flag() else None
    weight, bias = d.weight(2, 6), d.weight(1, 6) if d.flag() else None
    options = _activations(d, "activation", "gate_activation") | {
        "is_reverse": d.each(False, True),
        "origin_mode": d.flag(),
    }
    if d.pir:
        return paddle._C_ops.gru(x, first, weight, bias, *options.values(), False)
    inputs = {"Input": x, "H0": first, "Weight": weight, "Bias": bias}
    outputs = _floats("Hidden BatchGate BatchResetHiddenPrev BatchHidden")
    return d.legacy_op("gru", inputs, outputs, **options)[0]


def fused_gru(d):
    rows = d.sequences()
    x, first = d.floats(rows, 3, low=-1, high=1), d.floats(rows.count, 2) if d.flag() else None
    projection, weight, bias = d.weight(3, 6), d.weight(2, 6), d.weight(1, 6) if d.flag() else None
    options = _activations(d, "activation", "gate_activation") | {
        "is_reverse": d.each(False, True),
        "use_seq": d.flag(),
    }
    if d.pir:
        return paddle._C_ops.fusion_gru(x, first, projection, weight, bias, *options.values(), False, False)
    inputs = {"X": x, "H0": first, "WeightX": projection, "WeightH": weight, "Bias": bias}
    return d.legacy_op(
        "fusion_gru", inputs, _floats("Hidden ReorderedH0 XX BatchedInput BatchedOut"), **options
    )[0]


def gru_step(d):
    rows = d.size()
    x, hidden, weight, bias = (
        d.floats(rows, 6),
        d.floats(rows, 2),
        d.weight(2, 6),
        d.weight(1, 6) if d.flag() else None,
    )
    options = {"activation": d.int(0, 3), "gate_activation": d.int(0, 3), "origin_mode": d.each(False, True)}
    if d.pir:
        return paddle._C_ops.gru_unit(x, hidden, weight, bias, *options.values())
    inputs = {"Input": x, "HiddenPrev": hidden, "Weight": weight, "Bias": bias}
    return d.legacy_op("gru_unit", inputs, _floats("Gate ResetHiddenPrev Hidden"), **options)


def _lstm_parts(d, width):
    rows, peepholes = d.sequences(), d.each(True, False)
    x = d.floats(rows, width, low=-1, high=1)
    first = [d.floats(rows.count, 2, low=-1, high=1) for _ in range(2)] if d.flag() else [None, None]
    activations = _activations(d, "gate_activation", "cell_activation", "candidate_activation")
    options = {"use_peepholes": peepholes, "is_reverse": d.flag()}
    return x, first, d.weight(2, 8), d.weight(1, 14 if peepholes else 8), options, activations


def lstm(d):
    x, first, weight, bias, options, activations = _lstm_parts(d, 8)
    if d.pir:
        return paddle._C_ops.lstm(x, *first, weight, bias, *options.values(), False, *activations.values())[
            :2
        ]
    inputs = {"Input": x, "H0": first[0], "C0": first[1], "Weight": weight, "Bias": bias}
    return d.legacy_op(
        "lstm", inputs, _floats("Hidden Cell BatchGate BatchCellPreAct"), **options, **activations
    )[:2]


def fused_lstm(d):
    x, first, weight, bias, options, activations = _lstm_parts(d, 3)
    inputs = {
        "X": x,
        "WeightX": d.weight(3, 8),
        "WeightH": weight,
        "Bias": bias,
        "H0": first[0],
        "C0": first[1],
    }
    outputs = _floats(
        "Hidden Cell XX BatchedInput BatchedHidden BatchedCell ReorderedH0 ReorderedC0 CheckedCell"
    )
    inputs = {slot: x for slot, x in inputs.items() if x is not None}
    return old_op(d, "fusion_lstm", inputs, outputs, **options, **activations)[:2]
