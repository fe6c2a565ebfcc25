import tensorflow as tf


def softmax(d):
    return tf.nn.softmax(d.floats(d.size(), 5))


def softmax_with_beta(d):
    return d.builtin("SOFTMAX", d.floats(d.size(), 2, 5), options="SoftmaxOptions", beta=d.float(0.2, 2))
