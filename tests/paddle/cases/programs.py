"""Random programs of many operators. See tests/support/random_programs/."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle.tensor.manipulation import tensor_array_to_tensor

from support.random_programs import generator
from support.random_programs.reference import PYTHON_OPERATORS


def _weight(array):
    initializer = paddle.nn.initializer.Assign(array)
    return paddle.create_parameter(array.shape, array.dtype.name, default_initializer=initializer)


def _constant(array):
    if array.size == 1:
        return paddle.full(array.shape, array.item(), array.dtype.name)
    return paddle.assign(array)


def _as(x, dtype):
    return x if paddle.base.data_feeder.convert_dtype(x.dtype) == dtype else x.astype(dtype)


def _sizes(sizes):
    """Paddle 2 takes only int32 tensors in a list of sizes."""
    if not isinstance(sizes, list):
        return _as(sizes, "int32")
    return [size if isinstance(size, int) else _as(size, "int32") for size in sizes]


def _layout(first):
    return "NCHW" if first else "NHWC"


def _conv(x, first, weight, stride, padding, dilation, depthwise):
    groups = x.shape[1 if first else 3] if depthwise else 1
    return F.conv2d(x, weight, None, stride, padding, dilation, groups, _layout(first))


def _conv_transpose(x, first, weight, stride):
    return F.conv2d_transpose(x, weight.transpose([1, 0, 2, 3]), stride=stride, data_format=_layout(first))


def _batch_norm(x, first, gain, bias, mean, variance):
    return F.batch_norm(x, mean, variance, gain, bias, epsilon=1e-3, data_format=_layout(first))


def _pool(function):
    return lambda x, first, *window: function(x, *window, data_format=_layout(first))


def _pad(x, widths, mode, value):
    if mode == "constant":
        return F.pad(x, np.ravel(widths).tolist(), value=float(value))
    first = widths[1] == (0, 0)
    height, width = widths[2:] if first else widths[1:3]
    return F.pad(x, [*width, *height], mode, data_format=_layout(first))


def _gather(x, indices, axis):
    if len(indices.shape) > 1:
        return F.embedding(indices, x)
    return paddle.gather(x, indices, axis)


def _reduction(function):
    return lambda x, axes, keep: function(x, axes, keepdim=keep)


def _sum(x, axes, keep):
    return _as(paddle.sum(x, axes, keepdim=keep), paddle.base.data_feeder.convert_dtype(x.dtype))


def _fresh(values):
    """Paddle's loops write their states in place, so each must be a variable of its own."""
    return [paddle.assign(x) for x in values]


def _loop(count, states, body, test, _reshaped):
    def goes_on(i, *states):
        return paddle.logical_and(i < count, test(*states)[0]) if test else i < count

    starts = [paddle.zeros([], count.dtype), *_fresh(states)]
    return paddle.static.nn.while_loop(goes_on, lambda i, *xs: [i + 1, *body(i, *xs)], starts)[1:]


def _scan(count, start, body):
    first = paddle.zeros([], count.dtype)
    rows = paddle.tensor.create_array(body(first, start)[1].dtype)  # Only a first round tells the dtype.

    def step(i, state):
        state, row = body(i, state)
        paddle.tensor.array_write(row, _as(i, "int64").reshape([1]), rows)
        return i + 1, state

    state = paddle.static.nn.while_loop(lambda i, _: i < count, step, _fresh([first, start]))[1]
    return state, tensor_array_to_tensor(rows, axis=0, use_stack=True)[0]


def _named(module, names):
    return {name: getattr(module, name) for name in names.split()}


_OPERATORS = {
    **PYTHON_OPERATORS,
    **_named(
        paddle, "abs floor ceil sign clip maximum minimum equal not_equal logical_and logical_or logical_not"
    ),
    **_named(
        paddle, "where cast argmax argmin zeros_like ones_like transpose squeeze concat stack split tile"
    ),
    **_named(paddle, "flip roll tril square reciprocal sqrt rsqrt exp cumsum matmul einsum tanh erf log sin"),
    **_named(F, "relu relu6 leaky_relu sigmoid elu softplus silu gelu softmax log_softmax one_hot"),
    **{name: _reduction(function) for name, function in _named(paddle, "mean max min prod any all").items()},
    "sum": _sum,
    "constant": _constant,
    "identity": paddle.assign,
    "squared_difference": lambda a, b: (a - b) ** 2,
    "top_k": lambda x, k: paddle.topk(x, k)[0],
    "size": lambda x, axis, dtype: _as(paddle.shape(x)[axis], dtype),
    "shape": lambda x, dtype: _as(paddle.shape(x), dtype),
    "range": paddle.arange,
    "fill": lambda shape, value, dtype: paddle.full(_sizes(shape), value, dtype),
    "reshape": lambda x, shape: paddle.reshape(x, _sizes(shape)),
    "broadcast_to": lambda x, shape: paddle.expand(x, _sizes(shape)),
    "expand_dims": paddle.unsqueeze,
    "unstack": lambda x, count, axis: paddle.unstack(x, axis, count),
    "pad": _pad,
    "gather": _gather,
    "with_row": lambda x, index, row: paddle.static.setitem(paddle.assign(x), index, row),
    "take_along": lambda x, indices: paddle.take_along_axis(x, indices, -1, broadcast=False),
    "select": lambda x, mask: paddle.gather_nd(x, paddle.nonzero(mask)),
    "dense": F.linear,
    "layer_norm": lambda x, gain, bias, epsilon: F.layer_norm(x, gain.shape, gain, bias, epsilon),
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "bias_add": lambda x, first, bias: x + (bias.reshape([1, -1, 1, 1]) if first else bias),
    "batch_norm": _batch_norm,
    "max_pool": _pool(F.max_pool2d),
    "avg_pool": _pool(F.avg_pool2d),
    "nearest": lambda x, first, times: F.interpolate(x, scale_factor=times, data_format=_layout(first)),
    "bilinear": lambda x, first, sizes: F.interpolate(
        x, _sizes(sizes), None, "bilinear", data_format=_layout(first)
    ),
    "cond": paddle.static.nn.cond,
    "switch": paddle.static.nn.switch_case,
    "call": lambda function, x: function(x),
    "loop": _loop,
    "scan": _scan,
}


def program(d):
    block, inputs = generator.generate(d, channels_first=True)
    return generator.build(block, _OPERATORS, generator.declare(d, block, inputs, _weight))


program.draws = 10
