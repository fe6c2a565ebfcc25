import tensorflow as tf

raw = tf.raw_ops


def _range(d, *shape):
    return d.floats(*shape, low=-4, high=0.5), d.floats(*shape, low=0.6, high=4)


def fake_quantize(d):
    x, options = d.floats(d.size(4, 6), 8), {"num_bits": d.pick(8, 8, 3, 16), "narrow_range": d.flag()}
    (low, high), (lows, highs), used = _range(d), _range(d, 8), tf.cast(d.bools(8), tf.float32)
    d.tolerance = 1e-6
    return (
        raw.FakeQuantWithMinMaxArgs(inputs=x, min=d.int(-4, 0), max=d.int(1, 6), **options),
        raw.FakeQuantWithMinMaxVars(inputs=x, min=low, max=high, **options),
        raw.FakeQuantWithMinMaxVarsPerChannel(inputs=x, min=lows * used, max=highs * used, **options),
    )


def round_trip(d):
    x, axis, bits = d.floats(d.size(2, 4), 3, 3), d.each(-1, 1, -1, 2), d.pick(8, 4)
    low, high = _range(d, *[3] * (axis != -1))
    basic = {"input": x, "signed_input": d.pick(True, True, False), "range_given": d.flag()}
    full = {
        **basic,
        "input_min": low,
        "input_max": high,
        "num_bits": bits,
        "narrow_range": d.flag(),
        "axis": axis,
    }
    newer = full | {"range_given": full["range_given"] and axis == -1}  # which take only scalar ranges
    return (
        raw.QuantizeAndDequantizeV2(**newer, round_mode="HALF_UP"),
        raw.QuantizeAndDequantizeV3(**full),
        raw.QuantizeAndDequantizeV4(**newer),
    )


def quantize(d):
    x, dtype, results = d.floats(d.size(2, 4), 3, 3), d.each(tf.quint8, tf.qint8, tf.qint16, tf.quint16), []
    for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
        axis = -1 if mode == "MIN_FIRST" else d.pick(-1, 1, 2)
        options = {"mode": mode, "narrow_range": d.flag(), "axis": axis}
        rounding = (
            d.pick("HALF_TO_EVEN", "HALF_AWAY_FROM_ZERO") if mode == "SCALED" else "HALF_AWAY_FROM_ZERO"
        )
        low, high = _range(d, *[3] * (axis != -1))
        levels, low, high = raw.QuantizeV2(
            input=x, min_range=low, max_range=high, T=dtype, round_mode=rounding, **options
        )
        restored = raw.Dequantize(input=levels, min_range=low, max_range=high, **options)
        results += [tf.bitcast(levels, dtype.name[1:]), low, high, restored]
    return results


def uniform(d):
    x, axis = d.floats(d.size(), 3, 3), d.each(-1, 1)
    shape = [3] * (axis != -1)
    options = {"quantization_axis": axis, "quantization_min_val": -127, "quantization_max_val": 127}
    options |= {"scales": d.floats(*shape, low=0.02, high=0.1), "zero_points": d.ints(*shape, dtype="int32")}
    return raw.UniformDequantize(
        input=raw.UniformQuantize(input=x, Tout=tf.qint8, **options), Tout=tf.float32, **options
    )
