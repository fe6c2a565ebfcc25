"""Most cases run both with TensorFlow 2's functions and with TensorFlow 1's Switch and Merge."""

import tensorflow as tf

v1 = tf.compat.v1


def _in_either_version(d):
    if d.number // 2 % 2:
        v1.disable_control_flow_v2()
    d.form = d.pick("graph", "graph", "text")


def passing_on(d):
    x, words = d.floats(d.size(), 2), d.strings(6, choices=["a", "é", "", b"\xff\0"])
    return tf.stop_gradient(x), tf.identity_n([x, words]), tf.abs(tf.debugging.check_numerics(x, ""))


def branches(d):
    _in_either_version(d)
    x, n = d.floats(d.size(), 2), d.ints(low=0, high=2, dtype="int32")

    def inner():
        return tf.cond(n > 1, lambda: x[:1] * 2, lambda: tf.constant([[7.0, 8.0]]))

    first, second = tf.cond(n > 0, lambda: (inner(), n), lambda: (x, n + 5))
    return first, tf.cond(n > 0, lambda: first + 1, lambda: first * tf.cast(second, "float32"))


def switch_case(d):
    _in_either_version(d)
    x = d.floats(d.size())
    ways = [lambda: x + 1, lambda: x * 2, lambda: tf.concat([x, x], 0)]
    return [tf.switch_case(d.ints(low=-1, high=3, dtype="int32"), ways) for _ in range(3)]


def gradient_of_a_branch(d):
    v1.disable_control_flow_v2()
    x = d.floats(d.size(), 2)
    y = tf.cond(d.bools(), lambda: tf.sin(x) * x, lambda: tf.exp(x))
    return x - tf.gradients(tf.reduce_sum(y * y), x)[0]


def conditions_that_are_not_flags(d):
    x = d.floats(2)
    then, otherwise = (tf.function(f).get_concrete_function(tf.TensorSpec([2])) for f in (tf.sin, tf.cos))
    conditions = d.ints(low=0, high=1), d.strings(choices=["", "no"]), d.bools(d.size(0, 1)), d.floats()
    return [
        tf.raw_ops.StatelessIf(cond=c, input=[x], Tout=[x.dtype], then_branch=then, else_branch=otherwise)
        for c in conditions
    ]


def loops(d):
    _in_either_version(d)
    x, n = d.floats(d.size(), 2), d.ints(low=0, high=3, dtype="int32")

    def body(i, a, b, same):
        _, inner = tf.while_loop(lambda j, _: j < i, lambda j, s: (j + 1, s + same), (0, a))
        return i + 1, tf.cond(i % 2 > 0, lambda: b - inner, lambda: b), a, same  # a and b change places

    return tf.while_loop(lambda i, *_: i < n, body, (0, x, x * 2, x + 1))


def loop_in_a_branch(d):
    _in_either_version(d)
    x, n = d.floats(1, 2), d.ints(low=0, high=3, dtype="int32")

    def grow():
        shapes = tf.TensorShape([]), tf.TensorShape([None, 2])
        return tf.while_loop(lambda i, _: i < n, lambda i, a: (i + 1, tf.concat([a, x], 0)), (0, x), shapes)[
            1
        ]

    return tf.cond(tf.logical_or(d.bools(), n > 1), grow, lambda: -x)


def complex_state(d):
    _in_either_version(d)
    z = d.complex(d.size())
    return tf.while_loop(
        lambda i, _: i < 2, lambda i, a: (i + 1, a * z + tf.constant(1 + 2j, "complex64")), (0, z)
    )


def scan_and_map(d):
    _in_either_version(d)
    x = d.floats(d.size(), d.size(), 2)
    mapped = tf.map_fn(lambda row: (row[:1], row > 0), x, fn_output_signature=("float32", "bool"))
    return tf.scan(lambda a, b: a * 0.5 + b, x, reverse=d.flag()), tf.foldl(tf.add, x), mapped


def tensor_arrays(d):
    _in_either_version(d)
    x = d.floats(3, d.size())
    grown = tf.TensorArray("float32", 0, dynamic_size=True, clear_after_read=False).scatter([2, 0, 1], x)
    grown = grown.write(3, x[0] * 2)
    sparse = tf.TensorArray("float32", 3, element_shape=[2]).write(
        d.ints(low=0, high=2, dtype="int32"), d.floats(2)
    )
    pieces = tf.TensorArray("float32", 2, infer_shape=False, clear_after_read=False).split(x, [1, 2])
    return grown.stack(), grown.gather([3, 0]), grown.size(), sparse.stack(), pieces.concat(), pieces.read(1)


for _case in (branches, switch_case, loops, loop_in_a_branch, complex_state, scan_and_map, tensor_arrays):
    _case.draws = 4


def tensor_lists(d):
    raw, dtype = tf.raw_ops, d.each("float32", "int64")
    x, of = tf.cast(d.floats(3, 2), dtype), {"element_dtype": dtype}
    pushed = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, **of)
    for row in (x[0], x[1], x[2]):
        pushed = raw.TensorListPushBack(input_handle=pushed, tensor=row)
    popped, last = raw.TensorListPopBack(input_handle=pushed, element_shape=-1, **of)
    rows = raw.TensorListFromTensor(tensor=x, element_shape=[2])
    lists = [
        popped,
        raw.TensorListResize(input_handle=rows, size=d.ints(low=0, high=5, dtype="int32")),
        raw.TensorListScatter(tensor=x, indices=[4, 0, 2], element_shape=[2]),
        raw.TensorListScatterV2(tensor=x, indices=[1, 0, 3], element_shape=[2], num_elements=d.pick(-1, 5)),
        raw.TensorListScatterIntoExistingList(input_handle=popped, tensor=x[1:], indices=[2, 0]),
        raw.TensorListSetItem(input_handle=rows, index=4, item=last, resize_if_index_out_of_bounds=True),
    ]
    pieces = raw.TensorListSplit(tensor=x, element_shape=[-1, 2], lengths=tf.constant([2, 0, 1], "int64"))
    return (
        last,
        [raw.TensorListStack(input_handle=items, element_shape=[2], **of) for items in lists],
        raw.TensorListLength(input_handle=lists[1]),
        raw.TensorListConcat(input_handle=pieces, **of),
    )


def loop_over_constants(d):
    """tf.norm works its permutations out with map_fn."""
    _in_either_version(d)
    return tf.norm(d.floats(d.size(), 3, 2), 2, axis=(1, -1), keepdims=d.flag())


loop_over_constants.draws = 4


def map_over_ragged_rows(d):
    rows = tf.RaggedTensor.from_row_lengths(d.floats(5, 2), d.fed([2, 0, 3]), validate=False)
    doubled = tf.map_fn(
        lambda row: tf.concat([row, -row], 0),
        rows,
        fn_output_signature=tf.RaggedTensorSpec([None, 2], "float32", 0),
    )
    return doubled, tf.map_fn(tf.reduce_sum, rows, fn_output_signature="float32")


def batched_function(d):
    scale = d.weight(2)
    return tf.nondifferentiable_batch_function(1, 8, 0)(lambda x: tf.sin(x) * scale)(d.floats(d.size(), 2))
