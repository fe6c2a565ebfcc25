"""Spellings of each pattern, which must all be replaced, and near misses, of which none may be."""

import math

import tensorflow as tf

raw, v1 = tf.raw_ops, tf.compat.v1
_ROOT = math.sqrt(0.5)


def _in_a_branch(d, compute, x):
    return tf.cond(d.fed(True, "bool"), lambda: compute(x), lambda: x)


def _in_a_loop(d, compute, x):
    unknown_sizes = [tf.TensorShape([]), tf.TensorShape([None] * x.shape.rank)]
    rounds = d.fed(2, "int32")
    return tf.while_loop(lambda i, _: i < rounds, lambda i, y: (i + 1, compute(y)), [0, x], unknown_sizes)[1]


def _with_bound_number(d, compute, number):
    d.bind["number:0"] = number
    return compute(v1.placeholder("float32", [], "number"))


def gelu_spellings(d):
    x = d.floats(d.size(), 3)
    tail = tf.math.erfc(-x * _ROOT)
    return d.each(
        lambda: tail * (x * 0.5),
        lambda: 0.5 * tf.identity(x) * tf.math.erfc(tf.identity(tf.sqrt(0.5) * -x)),
        lambda: (0.5 * x * tail, tail),
        lambda: _in_a_branch(d, tf.nn.gelu, x),
        lambda: _in_a_loop(d, tf.nn.gelu, x),
        lambda: _with_bound_number(d, lambda half: half * x * tail, 0.5),
    )()


gelu_spellings.draws = 6


def gelu_near_misses(d):
    x = d.floats(d.size(), 3)
    tail = tf.math.erfc(-x * _ROOT)
    return d.each(
        lambda: 0.51 * x * tail,
        lambda: 0.5 * x * tf.math.erfc(-x * 0.707),
        lambda: 0.5 * x * tf.math.erfc(x * _ROOT),
        lambda: 0.5 * tf.abs(x) * tail,
        lambda: tf.constant([[[0.5]]]) * x * tail,
        lambda: d.fed(0.25, "float32") * x * tail,
        lambda: tf.cast(tf.nn.gelu(tf.cast(tf.abs(x) + 4, "bfloat16")), "float32"),
    )()


gelu_near_misses.draws = 7


def _uniform(x):
    return raw.RandomUniform(shape=tf.shape(x), dtype=tf.float32)


def dropout_spellings(d):
    x = d.floats(d.size(), 3)

    def dropout(x, keep_prob=1.0):
        return x * tf.floor(keep_prob + _uniform(x))

    def chosen_keep_prob():
        return tf.cond(tf.logical_not(tf.constant(True)), lambda: tf.reduce_max(x), lambda: 1.0)

    return d.each(
        lambda: x * tf.floor(raw.Add(x=_uniform(x), y=1.0)),
        lambda: x * tf.floor(1.0 + (_uniform(x) * (tf.constant(1.0) - 0.0) + 0.0)),
        lambda: _with_bound_number(d, lambda rate: dropout(x, 1 - rate), 0),
        lambda: _with_bound_number(d, lambda keep_prob: v1.nn.dropout(x, keep_prob=keep_prob), 1),
        lambda: dropout(x, chosen_keep_prob()),
        lambda: _in_a_branch(d, dropout, x),
        lambda: _in_a_loop(d, dropout, x),
    )()


dropout_spellings.draws = 7


def dropout_near_misses(d):
    """Each mask's mean is a multiple of a quarter, to within far less than an eighth."""
    drawn = raw.RandomUniform(shape=d.fed([200, 200]), dtype=tf.float32)
    mask = d.each(
        lambda: tf.floor(0.75 + drawn),
        lambda: tf.floor(1.0 + drawn * 2.0),
        lambda: tf.floor(1.0 + (drawn + 0.5)),
        lambda: tf.floor(tf.constant([[[1.0]]]) + drawn),
        lambda: tf.floor(d.fed(0.5, "float32") + drawn),
        lambda: tf.floor(1.0 + tf.random.normal([200, 200])),
        lambda: drawn >= 0.25,
        lambda: raw.GreaterEqual(x=0.0, y=drawn),
    )()
    return tf.round(tf.reduce_mean(tf.cast(mask, "float32")) * 4), tf.shape(mask)


dropout_near_misses.draws = 8


def _in_blocks(x, convolve, block=(2, 3), paddings=((1, 0), (0, 1)), crops=((0, 0), (0, 1))):
    batched = raw.SpaceToBatchND(input=x, block_shape=block, paddings=paddings)
    return raw.BatchToSpaceND(input=convolve(batched), block_shape=block, crops=crops)


def dilation_spellings(d):
    x, weight, pixel = d.floats(d.size(1, 2), 7, 11, 2), d.weight(2, 2, 2, 2), d.weight(1, 1, 2, 2)

    def plain(x):
        return tf.nn.conv2d(x, weight, 1, "VALID")

    def atrous(x):
        return tf.nn.atrous_conv2d(x, weight, 2, "SAME")

    def squares():
        batched = raw.SpaceToBatch(input=x, paddings=[[1, 0], [0, 1]], block_size=2)
        return raw.BatchToSpace(input=plain(batched), crops=[[0, 1], [0, 0]], block_size=2)

    def with_another_reader():
        convolved = plain(raw.SpaceToBatchND(input=x, block_shape=[2, 3], paddings=[[1, 0], [0, 1]]))
        return convolved, raw.BatchToSpaceND(input=convolved, block_shape=[2, 3], crops=[[0, 0], [0, 0]])

    def swapped(x):
        return tf.transpose(x, [0, 2, 1, 3])

    return d.each(
        squares,
        with_another_reader,
        lambda: _in_blocks(x, plain, paddings=d.fed([[1, 0], [0, 1]]), crops=d.fed([[2, 1], [0, 3]])),
        lambda: _in_blocks(x, plain, block=tf.constant([1, 2]) + 1),
        lambda: _in_blocks(x, plain, block=[2], paddings=[[1, 0]], crops=[[0, 1]]),
        lambda: _in_blocks(x, lambda x: swapped(plain(swapped(x)))),
        lambda: _in_blocks(x, lambda x: tf.nn.conv2d(x, pixel, 1, "SAME")),
        lambda: _in_blocks(x, lambda x: tf.nn.conv2d(x, weight, 1, [[0, 0]] * 4)),
        lambda: tf.nn.convolution(x[..., None], d.weight(2, 2, 1, 1, 2), padding="SAME", dilations=[2, 3, 1]),
        lambda: _in_a_branch(d, atrous, x),
        lambda: _in_a_loop(d, atrous, x),
    )()


dilation_spellings.draws = 11


def dilation_near_misses(d):
    x, weight = d.floats(d.size(1, 2), 7, 11, 2), d.weight(2, 2, 2, 2)

    def plain(x):
        return tf.nn.conv2d(x, weight, 1, "VALID")

    def exchanged(x, order):
        return tf.transpose(tf.nn.conv2d(tf.transpose(x, order), d.weight(1, 2, 4, 4), 1, "VALID"), order)

    return d.each(
        lambda: _in_blocks(x, lambda x: tf.nn.conv2d(x, weight, 1, "SAME")),
        lambda: _in_blocks(x, lambda x: tf.nn.conv2d(x, weight, 1, [[0, 0], [1, 0], [0, 0], [0, 0]])),
        lambda: _in_blocks(x, lambda x: tf.nn.conv2d(x, weight, [1, 2], "VALID")),
        lambda: _in_blocks(x, lambda x: plain(x + 1)),
        lambda: _in_blocks(x, lambda x: plain(tf.transpose(x, [0, 2, 1, 3]))),
        lambda: _in_blocks(x, lambda x: exchanged(x, [0, 1, 3, 2])),  # a block on the channels
        lambda: _in_blocks(
            x, lambda x: tf.transpose(plain(tf.transpose(x, [1, 0, 2, 3])), [1, 0, 2, 3]), [1, 1]
        ),
        lambda: _in_blocks(x, plain, block=d.fed([2, 3])),
        lambda: _in_blocks(
            x,
            lambda x: raw.Conv2D(
                input=x, filter=weight, strides=[1] * 4, padding="VALID", dilations=[1, 2, 1, 1]
            ),
        ),
    )()


dilation_near_misses.draws = 9
