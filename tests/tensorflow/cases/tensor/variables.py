"""Variables and tables, from each form of saved model."""

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1


def _variable(d, name, *shape, **options):
    return v1.get_variable(
        name, shape, initializer=v1.random_uniform_initializer(-1, 1), use_resource=d.flag(), **options
    )


def trained(d):
    d.form = d.each("checkpoint", "saved_model")
    x, label = d.floats(d.size(), 3), v1.placeholder("float32", [None, 2], "label")
    kernel = _variable(d, "kernel", 3, 2, partitioner=v1.fixed_size_partitioner(2, axis=d.int(0, 1)))
    y = tf.matmul(x, tf.convert_to_tensor(kernel)) + _variable(d, "bias", 2)
    v1.train.AdamOptimizer().minimize(tf.reduce_mean(tf.square(y - label)), v1.train.create_global_step())
    return y, tf.Variable([["a", "é"], ["", "long" * 40]]), tf.Variable(True), tf.Variable(np.float16(1.5))


def read_in_a_loop(d):
    d.form = d.each("saved_model", "checkpoint")
    if d.number % 2:
        v1.disable_control_flow_v2()
    step = v1.get_variable("step", [2], use_resource=not d.number % 2)
    return tf.while_loop(lambda i, _: i < 3, lambda i, a: (i + 1, a * step), (0, d.floats(d.size(), 2)))


def written_then_read(d):
    """The answer does not depend on earlier calls, since the variable is set first."""
    d.form = "checkpoint"
    x, scratch = d.floats(4, 2), v1.get_variable("scratch", [4, 2], use_resource=bool(d.number % 2))
    rows, points = d.fed([3, 0]), d.fed([[0, 1], [2, 0]])
    by_rows = ["update", "add", "sub", "mul", "div", "min", "max"]
    changes = [lambda: scratch.assign(x), lambda: scratch.assign_add(x), lambda: scratch.assign_sub(x * 3)]
    changes += [
        lambda how=how: getattr(scratch, f"scatter_{how}")(tf.IndexedSlices(x[:2] + 5, rows))
        for how in by_rows
    ]
    changes += [
        lambda how=how: getattr(scratch, f"scatter_nd_{how}")(points, x[0])
        for how in ("update", "add", "sub", "min", "max")
    ]
    changes += [lambda: scratch[1:3, 0].assign(x[1])]
    results = []
    for change in changes:
        with tf.control_dependencies(results[-1:]), tf.control_dependencies([change()]):
            results.append(scratch.read_value() + 0)
    if d.number % 2:
        with tf.control_dependencies(results):
            results.append(tf.raw_ops.VariableShape(input=scratch.handle))
    return results


def vocabulary(d):
    d.form = d.each("saved_model", "graph")
    file = tf.constant(d.file("words.txt", "one,1.5\r\ntwo words,2\ndréi,-3\n".encode()))
    v1.add_to_collection(v1.GraphKeys.ASSET_FILEPATHS, file)
    words = d.strings(d.size(), 3, choices=["one", "two words", "dréi", "four"])
    by_column = tf.lookup.TextFileInitializer(file, tf.string, 0, tf.float32, 1, delimiter=",")
    by_line = tf.lookup.TextFileInitializer(
        file, tf.int64, -1, tf.string, -2, vocab_size=2, value_index_offset=1
    )
    return (
        tf.lookup.StaticHashTable(by_column, 0.0).lookup(words),
        tf.lookup.StaticHashTable(by_line, "?").lookup(d.ints(4, low=0, high=3)),
    )


def temporary_and_initialized(d):
    d.form = "checkpoint"
    x, stored = d.floats(2), v1.get_variable("stored", [2], use_resource=bool(d.number % 2))
    total = v1.assign(tf.raw_ops.TemporaryVariable(shape=[2], dtype="float32", var_name="total"), x)
    with tf.control_dependencies([v1.assign_add(total, stored)]):
        total = tf.raw_ops.DestroyTemporaryVariable(ref=total, var_name="total")
    return total, v1.is_variable_initialized(stored)
