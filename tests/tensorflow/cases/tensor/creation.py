import tensorflow as tf

raw = tf.raw_ops


def filled(d):
    x = d.ints(d.size(0, 3), 2, dtype=d.each("float32", "int64", "bool", "uint8"))
    shape, word = tf.shape(x, d.pick(tf.int32, tf.int64)), d.strings(choices=["a", "bc"])
    fills = [raw.Fill(dims=shape, value=value) for value in (d.floats(), True, word, d.complex())]
    empty = raw.Empty(shape=tf.shape(x), dtype=x.dtype, init=True)
    return (
        fills,
        raw.Fill(dims=tf.zeros([0], tf.int32), value=7),
        raw.ZerosLike(x=x),
        raw.OnesLike(x=x),
        raw.ZerosLike(x=word),
        empty,
    )


def ranges(d):
    dtype, sign = d.each("float32", "int32", "float64", "int64"), d.pick(1, -1)
    step = d.pick(0.1, 0.3, 2) if "float" in dtype else d.int(1, 3)
    bounds = [d.fed(sign * value, dtype) for value in (d.int(-3, 1), d.int(1, 6), step)]
    count = d.fed(d.pick(1, 2, 7), "int32")
    return (
        tf.range(*bounds),
        tf.range(0, 1, 0.125),
        raw.LinSpace(start=d.floats(), stop=d.floats(), num=count),
    )
