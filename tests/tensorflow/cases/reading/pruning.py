"""Graphs that pruning can get wrong. test_pruning.py also looks at what is left of them."""

import tensorflow as tf

v1 = tf.compat.v1


def cut_at_one_port(d):
    first, second = tf.split(d.floats(4, 2), 2, name="split")
    return first * 2, d.cut(second) + first


def cut_at_a_constant_that_decides_a_branch(d):
    v1.disable_control_flow_v2()
    x, limit = d.floats(2), tf.constant(False, name="flag")
    d.fed(True, "bool")
    d.inputs[-1] = limit
    return tf.cond(limit, lambda: x + 1, lambda: x - 1)


def cut_with_no_recorded_shape(d):
    features = tf.nn.relu(
        tf.nn.conv2d(v1.placeholder("float32", [1, 5, 5, 2], "image"), d.weight(2, 2, 2, 3), 1, "VALID")
    )
    return tf.nn.softmax(tf.nn.max_pool2d(d.cut(features), 2, 2, "SAME")[..., 1:])


def cut_at_a_queue(d):
    d.form = "checkpoint"
    queue = tf.queue.FIFOQueue(4, ["int32", "float32"], [[], [2]])
    v1.summary.scalar("size", queue.size())
    return d.cut(queue.dequeue_many(3, name="batch")[1]) * v1.get_variable("scale", [2])


def batch_norm_under_a_flag(d):
    d.form = "checkpoint"
    if d.number % 2:
        v1.disable_control_flow_v2()
    x, is_training = d.floats(d.size(), 2, 2, 3), v1.placeholder("bool", [], "is_training")
    d.bind = {"is_training:0": False}
    scale, shift, mean, variance = (
        v1.get_variable(
            name, [3], initializer=v1.random_uniform_initializer(1, 2), use_resource=not d.number % 2
        )
        for name in ("scale", "shift", "mean", "variance")
    )

    def training():
        y, batch_mean, batch_variance = v1.nn.fused_batch_norm(x, scale, shift)
        updates = [
            v1.assign_sub(v, (v - new) * 0.1) for v, new in ((mean, batch_mean), (variance, batch_variance))
        ]
        with tf.control_dependencies(updates):
            return tf.identity(y)

    return tf.cond(
        is_training,
        training,
        lambda: v1.nn.fused_batch_norm(x, scale, shift, mean, variance, is_training=False)[0],
    )


def batch_statistics_after_a_convolution(d):
    y = tf.nn.conv2d(d.floats(d.size(2, 3), 3, 3, 2), d.weight(2, 2, 2, 3), 1, "SAME")
    moving = {"mean": d.weight(3), "variance": d.weight(3, low=1, high=2)}
    return tf.raw_ops.FusedBatchNormV3(
        x=y, scale=d.weight(3), offset=d.weight(3), is_training=True, **moving
    )[0]


def convolution_with_two_readers(d):
    y = tf.nn.conv2d(d.floats(d.size(), 3, 3, 2), d.weight(2, 2, 2, 3), 1, "SAME")
    statistics = d.weight(3), d.weight(3, low=1, high=2)
    return v1.nn.fused_batch_norm(y, d.weight(3), d.weight(3), *statistics, is_training=False)[0] + y


def checked_numerics(d):
    return tf.abs(tf.debugging.check_numerics(d.floats(d.size()), "not finite"))


def assertion_on_another_placeholder(d):
    if d.number % 2:
        v1.disable_control_flow_v2()
    other = v1.placeholder("float32", [], "other")
    d.bind = {"other:0": 1.0}
    with tf.control_dependencies([tf.debugging.Assert(other > 0, [other])]):
        return d.floats(d.size()) * 2


def branch_that_returns_a_constant(d):
    v1.disable_control_flow_v2()
    x = d.floats(2)
    return [
        tf.cond(d.fed(flag, "bool"), lambda: tf.constant([3.0, 4.0]), lambda: -x) for flag in (True, False)
    ]


def function_and_table(d):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1.5, 2.5]), -1.0)
    return tf.function(lambda words: table.lookup(words) * 2)(d.strings(d.size(), 2, choices="abc"))


def dropout_that_keeps_all(d):
    d.bind = {"keep_prob:0": 1.0}
    return v1.nn.dropout(d.floats(d.size(), 3), keep_prob=v1.placeholder("float32", [], "keep_prob"))


def placeholder_with_default(d):
    return d.floats(2) * v1.placeholder_with_default([2.0, 3.0], [2], "scale")


def python_on_the_training_side(d):
    d.form = "checkpoint"
    y = d.floats(d.size(), 2) * v1.get_variable("scale", [2])
    loss = tf.reduce_sum(y * v1.py_func(lambda: 1.0, [], "float32", name="weighting"), name="loss")
    v1.train.MomentumOptimizer(0.1, 0.9).minimize(loss, name="train")
    return y


def counter(d):
    d.form, d.may_refuse = "checkpoint", "earlier calls"
    x, calls = d.floats(2), v1.get_variable("calls", [], use_resource=bool(d.number % 2))
    before = calls.read_value() + 0
    with tf.control_dependencies([before]), tf.control_dependencies([v1.assign_add(calls, 1.0)]):
        return x + before


def placeholder_of_unknown_rank(d):
    d.floats(d.size(), 4, 4, 2)
    x = d.inputs[-1] = v1.placeholder("float32", None, "image")
    y = tf.nn.bias_add(tf.nn.conv2d((x - 1) / 2, d.weight(3, 3, 2, 3), 2, "SAME"), d.weight(3))
    return tf.nn.softmax(tf.reduce_mean(tf.nn.max_pool2d(y, 2, 1, "SAME"), [1, 2])), tf.nn.avg_pool2d(
        x, 2, 2, "VALID"
    )
