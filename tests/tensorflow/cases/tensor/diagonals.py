import tensorflow as tf

ops = tf.raw_ops


def _any(d, *shape):
    return d.each(d.floats, d.complex, d.ints, d.bools)(*shape)


def whole_tensors(d):
    rows = d.size(1, 3)
    draw = d.each(d.floats, d.complex, d.ints)
    return (
        ops.Diag(diagonal=draw(rows, 2)),
        ops.DiagPart(input=draw(rows, 2, rows, 2)),
        ops.DiagPart(input=draw(2, 2)),
    )


def main_diagonal(d):
    x = _any(d, d.size(0, 2), d.size(0, 4), 3)
    diagonal = ops.MatrixDiagPart(input=x[:, ::-1])
    return diagonal, ops.MatrixDiag(diagonal=diagonal), ops.MatrixSetDiag(input=x, diagonal=diagonal)


def bands(d):
    x, results = _any(d, d.size(1, 2), d.size(3, 5), 4), []
    padding = x[0, 0, 0]
    for version in ("V2", "V3", "V3"):
        low = d.int(-2, 3)
        k = d.pick(low, [low], [low, d.int(low, 3)], [low, 3])
        align = {"align": f"{d.pick('LEFT', 'RIGHT')}_{d.pick('LEFT', 'RIGHT')}"} if version == "V3" else {}
        part, make, put = (getattr(ops, f"Matrix{name}{version}") for name in ("DiagPart", "Diag", "SetDiag"))
        band = part(input=x, k=k, padding_value=padding, **align)
        rows, columns = d.pick((-1, -1), (tf.shape(x)[1], 4), (tf.shape(x)[1], -1), (-1, 4))
        made = make(diagonal=band, k=k, num_rows=rows, num_cols=columns, padding_value=padding, **align)
        # With a rank beside unknown sizes, TensorFlow's own inference fails.
        rankless = tf.compat.v1.placeholder_with_default(band[..., ::-1], None)
        results += [band, made, put(input=x, diagonal=rankless, k=k, **align)]
    return results


def band_part(d):
    x = _any(d, 2, d.size(2, 4), 3)
    bounds = [(d.int(-1, 2), d.int(-1, 3)), (-1, 0), (d.fed(d.int(-1, 2)), d.fed(d.int(-1, 3)))]
    return [ops.MatrixBandPart(input=x, num_lower=below, num_upper=above) for below, above in bounds]


bands.draws = 4
