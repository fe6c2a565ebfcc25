"""Random programs of many operators. See tests/support/random_programs/."""

import tensorflow as tf

from support.random_programs import generator
from support.random_programs.reference import PYTHON_OPERATORS

v1 = tf.compat.v1


def _on_images(function):
    """TensorFlow's CPU kernels need the channels last."""

    def in_either_layout(x, first, *arguments):
        if not first:
            return function(x, *arguments)
        return tf.transpose(function(tf.transpose(x, [0, 2, 3, 1]), *arguments), [0, 3, 1, 2])

    return in_either_layout


def _filter(weight):
    """Lay a weight out as TensorFlow does, in the file if it is a constant."""
    array = tf.get_static_value(weight)
    return tf.transpose(weight, [2, 3, 1, 0]) if array is None else tf.constant(array.transpose(2, 3, 1, 0))


def _conv(x, weight, stride, padding, dilation, depthwise):
    if isinstance(padding, int):
        padding = [[0, 0], [padding] * 2, [padding] * 2, [0, 0]]
    if not depthwise:
        return tf.nn.conv2d(x, _filter(weight), stride, padding, dilations=dilation)
    weight = tf.reshape(_filter(weight), [*weight.shape[2:], tf.shape(x)[3], -1])
    return tf.nn.depthwise_conv2d(x, weight, [1, stride, stride, 1], padding, dilations=[dilation] * 2)


def _conv_transpose(x, weight, stride):
    shape = tf.shape(x)
    plane = [(shape[axis] - 1) * stride + weight.shape[2] for axis in (1, 2)]
    flipped = tf.transpose(weight, [2, 3, 0, 1])
    return tf.nn.conv2d_transpose(x, flipped, [shape[0], *plane, weight.shape[0]], stride, "VALID")


def _batch_norm(x, *statistics):
    return v1.nn.fused_batch_norm(x, *statistics, epsilon=1e-3, is_training=False)[0]


def _layer_norm(x, gain, bias, epsilon):
    """Keras 2 takes the rows as the channels of a batch norm, unless epsilon is too small for that."""
    if epsilon < 1e-4 or x.dtype != "float32":
        return tf.nn.batch_normalization(x, *tf.nn.moments(x, [-1], keepdims=True), bias, gain, epsilon)
    shape = tf.shape(x)
    count = tf.reduce_prod(shape[:-1])
    rows = tf.reshape(x, [1, count, shape[-1], 1])
    ones, zeros = tf.fill([count], 1.0), tf.fill([count], 0.0)
    normalized = v1.nn.fused_batch_norm(rows, ones, zeros, epsilon=epsilon, data_format="NCHW")[0]
    return tf.reshape(normalized, shape) * gain + bias


def _bilinear(x, sizes):
    return tf.image.resize(x, [size if isinstance(size, int) else tf.cast(size, "int32") for size in sizes])


def _getitem(x, items):
    """A slice's bounds must all have one dtype."""

    def narrowed(item):
        if isinstance(item, slice):
            return slice(narrowed(item.start), narrowed(item.stop), item.step)
        return tf.cast(item, "int32") if tf.is_tensor(item) else item

    return x[tuple(map(narrowed, items)) if isinstance(items, tuple) else items]


def _unknown_sizes(x):
    return tf.TensorShape([None] * x.shape.rank)


def _loop(count, states, body, test, reshaped):
    def goes_on(i, *states):
        return tf.logical_and(i < count, test(*states)[0]) if test else i < count

    def step(i, *states):
        results = body(i, *states)
        if not reshaped:
            for result, state in zip(results, states, strict=True):
                result.set_shape(state.shape)
        return [i + 1, *results]

    starts = [tf.zeros([], count.dtype), *states]
    return tf.while_loop(goes_on, step, starts, list(map(_unknown_sizes, starts)) if reshaped else None)[1:]


def _scan(count, start, body):
    with tf.name_scope("probe"):  # Only a first round tells the rows' dtype.
        dtype = body(tf.zeros([], count.dtype), start)[1].dtype

    def step(i, state, rows):
        state, row = body(i, state)
        state.set_shape(start.shape)
        return i + 1, state, rows.write(tf.cast(i, "int32"), row)

    starts = tf.zeros([], count.dtype), start, tf.TensorArray(dtype, tf.cast(count, "int32"))
    _, state, rows = tf.while_loop(lambda i, *_: i < count, step, starts)
    return state, rows.stack()


def _named(module, names, prefix=""):
    return {name: getattr(module, prefix + name) for name in names.split()}


_OPERATORS = {
    **PYTHON_OPERATORS,
    **_named(tf, "constant identity where cast zeros_like ones_like one_hot transpose reshape expand_dims"),
    **_named(tf, "squeeze concat stack split unstack tile broadcast_to roll einsum matmul"),
    **_named(
        tf.math, "abs floor ceil sign maximum minimum equal not_equal logical_and logical_or logical_not"
    ),
    **_named(tf.math, "square squared_difference reciprocal sqrt rsqrt exp sigmoid tanh erf log sin"),
    **_named(tf.math, "argmax argmin cumsum"),
    **_named(tf.math, "sum mean max min prod any all", prefix="reduce_"),
    **_named(tf.nn, "relu relu6 leaky_relu elu softplus silu gelu softmax log_softmax"),
    "getitem": _getitem,
    "clip": tf.clip_by_value,
    "top_k": lambda x, k: tf.math.top_k(x, k).values,
    "size": lambda x, axis, dtype: tf.shape(x, dtype)[axis],
    "shape": tf.shape,
    "range": lambda start, stop, step, dtype: tf.range(start, stop, step, dtype),
    "fill": lambda shape, value, dtype: tf.fill(shape, tf.constant(value, dtype)),
    "flip": lambda x, axis: tf.reverse(x, [axis]),
    "tril": lambda x: tf.linalg.band_part(x, -1, 0),
    "pad": tf.pad,
    "gather": lambda x, indices, axis: tf.gather(x, indices, axis=axis),
    "with_row": lambda x, index, row: tf.tensor_scatter_nd_update(x, [[index]], [row]),
    "take_along": lambda x, indices: tf.gather(x, indices, batch_dims=x.shape.rank - 1),
    "select": tf.boolean_mask,
    "dense": lambda x, weight, bias: tf.nn.bias_add(tf.tensordot(x, weight, 1), bias),
    "layer_norm": _layer_norm,
    "conv": _on_images(_conv),
    "conv_transpose": _on_images(_conv_transpose),
    "bias_add": lambda x, first, bias: tf.nn.bias_add(x, bias, "NCHW" if first else "NHWC"),
    "batch_norm": _on_images(_batch_norm),
    "max_pool": _on_images(tf.nn.max_pool2d),
    "avg_pool": _on_images(tf.nn.avg_pool2d),
    "nearest": _on_images(lambda x, times: tf.image.resize(x, tf.shape(x)[1:3] * times, "nearest")),
    "bilinear": _on_images(_bilinear),
    "cond": tf.cond,
    "switch": lambda index, ways: tf.switch_case(tf.cast(index, "int32"), ways),
    "call": lambda function, x: tf.function(function, autograph=False)(x),
    "loop": _loop,
    "scan": _scan,
}


def program(d):
    block, inputs = generator.generate(d, channels_first=False)
    if d.pick(False, False, True):
        v1.disable_control_flow_v2()
    d.form = d.pick(*["graph"] * 9, "saved_model")
    weight = tf.constant if d.form == "graph" else lambda array: tf.Variable(array).read_value()
    return generator.build(block, _OPERATORS, generator.declare(d, block, inputs, weight))


program.draws = 10
