import numpy as np
import tensorflow as tf


def _flat_images(d, *sizes):
    """Each image has one whole number everywhere."""
    return d.tensor(
        lambda s: np.ones(s) * d.random.integers(0, 256, (s[0], 1, 1, 1)), *sizes, dtype="float32"
    )


def float16_arithmetic(d):
    d.tolerance = 0
    h = tf.cast(d.floats(40) * d.fed([1, 300] * 20, "float32"), tf.float16)
    return (
        tf.floor(h),
        (h * h + h) * 0.3,
        h // 0.3,
        tf.math.squared_difference(h, 1.3),
        tf.nn.leaky_relu(h),
        tf.cast(tf.abs(h) % 200, tf.uint8),
    )


def whole_means(d):
    x = _flat_images(d, 12, d.size(7, 8), d.size(7, 8), 1)
    box = tf.nn.conv2d(x, tf.ones([3, 3, 1, 1]), 3, "VALID") / 9
    pooled = tf.nn.avg_pool(x, [3, 2], [2, 3], "SAME")
    return [tf.cast(y, tf.uint8) for y in (box, pooled, tf.reduce_mean(x, [1, 2]))]


def long_sums(d):
    x = tf.tile(tf.abs(d.floats(d.size(2, 3), 2)), [500, 500])
    return tf.reduce_sum(x), tf.norm(x), tf.math.reduce_variance(x), tf.nn.l2_loss(x)
