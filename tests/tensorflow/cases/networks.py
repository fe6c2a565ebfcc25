"""Whole networks, for tests/exporter/test_trainable.py."""

import tensorflow as tf

v1 = tf.compat.v1


def convolutional(d):
    """A SavedModel, then a frozen graph. Only the names that end in `learnt` are for training to change."""
    is_frozen = d.number % 2
    d.form = "graph" if is_frozen else "saved_model"

    def stored(name, *shape, low=-1, high=1):
        value = tf.get_static_value(d.weight(*shape, low=low, high=high))
        return tf.constant(value, name=name) if is_frozen else v1.Variable(value, name=name)

    def norm(name):
        variance = stored(f"{name}/variance", 4, low=0.5, high=2)
        scale = stored(f"{name}/scale_learnt", 4, low=0.5, high=1.5)
        return stored(f"{name}/mean", 4), variance, stored(f"{name}/shift_learnt", 4), scale

    x = (d.floats(d.size(2, 3), 6, 6, 3, low=0, high=1) - [0.48, 0.45, 0.4]) * [4.4, 4.5, 4.6]
    x = tf.nn.conv2d(x, stored("kernel_learnt", 3, 3, 3, 4, low=-0.4, high=0.4), 2, "SAME")
    mean, variance, shift, scale = norm("fused")
    x = tf.nn.elu(v1.nn.fused_batch_norm(x, scale, shift, mean, variance, is_training=False)[0])
    x = tf.nn.depthwise_conv2d(x, stored("depthwise_learnt", 2, 2, 4, 1), [1, 1, 1, 1], "SAME")
    x = tf.tanh(tf.nn.batch_normalization(x, *norm("in_pieces"), 1e-3) * 0.5)
    x = tf.reduce_mean(tf.nn.avg_pool2d(x, 2, 2, "SAME"), [1, 2], name="features")
    return x @ stored("dense_learnt", 4, 1) + stored("bias_learnt", 1)
