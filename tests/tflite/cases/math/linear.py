import tensorflow as tf


def fully_connected(d):
    def dense(x, weight, bias, **fields):
        return d.builtin("FULLY_CONNECTED", x, weight, bias, options="FullyConnectedOptions", **fields)

    rows, steps = d.floats(d.size(), 6), d.floats(d.size(), d.size(), 6)
    return [
        dense(rows, d.weight(4, 6), d.weight(4), fused_activation_function="RELU"),
        dense(rows, d.floats(d.size(), 6), None, keep_num_dims=True),
        dense(steps, d.weight(4, 6), d.weight(4)),
        dense(steps, d.weight(4, 6), d.weight(4), keep_num_dims=True),
        dense(steps, d.weight(4, 3), None),
        dense(d.floats(d.size(), 2, 2, 3), d.weight(2, 12), d.floats(2)),
        dense(d.floats(6), d.weight(4, 6), d.weight(1, 4), keep_num_dims=d.flag()),
    ]


def batch_matmul(d):
    results = []
    for adj_x, adj_y in ((False, False), (False, True), (True, False), (True, True)):
        rows, batch = d.size(), d.pick((), (1,), (2,), (3, 1, 1))
        x = d.floats(d.size(), 2, *((4, rows) if adj_x else (rows, 4)))
        y = d.pick(d.floats, d.weight)(*batch, *((3, 4) if adj_y else (4, 3)))
        results.append(
            d.builtin("BATCH_MATMUL", x, y, options="BatchMatMulOptions", adj_x=adj_x, adj_y=adj_y)
        )
    return results


def fourier_transform(d):
    x, results = d.floats(d.size(), 3, 6), []
    for lengths in ([2, 4], [4, 8], [1, 8], d.fed([2, 8], "int32")):
        z = d.builtin("RFFT2D", x, lengths, out="complex64")
        results += [d.builtin(name, z, out="float32") for name in ("REAL", "IMAG", "COMPLEX_ABS", "CAST")]
    return results


def converted_products(d):
    x, sound = d.floats(d.size(), 3, 4), d.floats(d.size(), 24)
    return [
        tf.nn.relu(tf.einsum("bij,jk->bik", x, d.weight(4, 5)) + d.weight(5)),
        tf.matmul(x, x, transpose_b=True),
        tf.abs(tf.signal.stft(sound, 6, 3, 8)),
    ]
