import numpy as np
import tensorflow as tf
from flatbuffers import flexbuffers


def nested(d):
    x, count, weight = d.floats(d.size(), 3), d.ints(low=0, high=5, dtype="int32"), d.weight(3, 3)

    def turn(i, y, grown):
        y = tf.cond(tf.reduce_sum(y) > 0, lambda: tf.sin(y @ weight), lambda: y + 1)
        return i + 1, y, tf.concat([grown, y], 0)

    shapes = [tf.TensorShape([]), x.shape, tf.TensorShape([None, 3])]
    return tf.while_loop(lambda i, *_: i < count, turn, [0, x, x], shapes)


def loop_over_a_list(d):
    x, weight = d.floats(4, 2, 3), d.weight(3, 3)
    return tf.scan(lambda h, row: tf.tanh(h @ weight + row), x)


def composite_and_case(d):
    def doubled(x):
        return [d.builtin("ADD", x, x, options="AddOptions")]

    bodies = doubled, lambda x: [d.builtin("NEG", x)], lambda x: [d.builtin("ABS", x)]
    branches = [d.file.subgraph(["float32"], body) for body in bodies]
    x = d.floats(2, 3)
    fields = {"options": "StableHLOCompositeOptions", "name": "doubled", "decomposition_subgraph_index": 1}
    results = [
        d.builtin("STABLEHLO_COMPOSITE", x, composite_attributes=list(flexbuffers.Dumps({})), **fields)
    ]
    for index in (0, 1, 2, -1):
        fields = {"options": "StablehloCaseOptions", "branch_subgraph_indices": branches}
        results.append(d.builtin("STABLEHLO_CASE", d.fed(index, "int32"), x, out="float32", **fields))
    return results


def _counter(d):
    root = tf.Module()
    root.total = tf.Variable(d.weight(3))

    def add(x0):
        def turn(i):
            root.total.assign_add(x0)
            return [i + 1]

        before = root.total.read_value()
        tf.while_loop(lambda i: i < 2, turn, [0])
        return {"before": before, "after": root.total * 2}

    return d.saved(root, serving_default=add, peek=lambda x0: {"y": root.total - x0})


def variable(d):
    """This signature only reads what the other one changes."""
    d.floats(3)
    d.options = {"signature": "peek"}
    return lambda: _counter(d)


def variable_that_changes(d):
    d.floats(3)
    d.has_state, d.may_refuse = True, "--stateful"
    return lambda: _counter(d)


def signatures(d):
    d.floats(d.size(), 3), d.floats(3)
    d.options = {"signature": d.each("serving_default", "other")}
    weight = d.weight(3, 3)
    return lambda: d.saved(
        tf.Module(),
        serving_default=lambda x0, x1: {"b": x0 @ weight, "a": x0 - x1},
        other=lambda x0, x1: {"c": tf.nn.relu(x0 @ weight) * x1},
    )


def tables(d):
    d.strings(d.size(), 2, choices=["cat", "dog", "émeu", ""]), d.ints(low=0, high=2)

    def converted():
        words, numbers = np.array(["dog", "émeu", "x"], object), np.array([5, 0, 1], "int64")
        root = tf.Module()
        root.ids = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(words, numbers), -1)
        root.words = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(numbers, words), "?")
        return d.saved(
            root,
            serving_default=lambda x0, x1: {
                "ids": root.ids.lookup(x0),
                "size": root.ids.size(),
                "word": root.words.lookup(x1),
                "same": tf.gather(words, x1) == x0,
            },
        )

    return converted


loop_over_a_list.draws = composite_and_case.draws = variable.draws = variable_that_changes.draws = 1
