import paddle
from translation import old_op

from support.draws import legacy_only, pir_only


@pir_only
def linear(d):
    x = d.floats(*[d.size(), 2, 3][d.int(0, 2) :])
    return [paddle._C_ops.linear_v2(x, d.weight(3, 3), d.weight(3), flipped) for flipped in (False, True)]


def fully_connected(d):
    rows, padded, activation = d.int(1, 2), d.flag(), d.pick("", "relu")
    x, weight = d.floats(d.size(), 2, 3), d.weight((6 if rows == 1 else 3) + 4 * padded, 2 + 4 * padded)
    bias = d.weight(2) if activation or d.flag() else None
    if d.pir:
        return paddle._C_ops.fc(x, weight, bias, rows, activation, padded)
    attributes = {"in_num_col_dims": rows, "activation_type": activation, "padding_weights": padded}
    return d.legacy_op(
        "fc",
        {"Input": x, "W": weight, "Bias": [] if bias is None else bias},
        {"Out": "float32"},
        **attributes,
    )


def repeated_fully_connected(d):
    inputs = {
        "X": d.floats(d.size(), 3),
        "W": [d.weight(3, 4), d.weight(4, 2)],
        "Bias": [d.weight(4), d.weight(2)],
    }
    return old_op(d, "fusion_repeated_fc_relu", inputs, {"ReluOut": "float32", "Out": "float32"})[1]


def pairwise_interactions(d):
    outputs = dict.fromkeys(["SquaredX", "SquaredY", "SquaredXY", "Out"], "float32")
    inputs = {"X": d.floats(d.size(), 3), "Y": d.weight(3, 2)}
    return old_op(d, "fusion_squared_mat_sub", inputs, outputs, scalar=d.float(0, 2))[3]


@legacy_only
def channel_products(d):
    images, rows = d.size(), d.size()
    return d.legacy_op(
        "fsp", {"X": d.floats(images, 2, rows, 2), "Y": d.floats(images, 3, rows, 2)}, {"Out": "float32"}
    )
