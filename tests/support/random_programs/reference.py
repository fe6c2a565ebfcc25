"""The operators in NumPy. They tell the generator each result's shape, and whether rounding can change it.

Images have their channels first or last, as `first` says. A filter is [outputs, inputs, height, width].
"""

import math
import operator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

NUDGE = 4e-6  # about 30 roundings to float32

# These mean the same to NumPy and to both frameworks.
PYTHON_OPERATORS = {
    name: getattr(operator, name)
    for name in "add sub mul truediv floordiv mod pow neg lt le gt ge getitem".split()
}


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _erf(x):
    return np.array([math.erf(item) for item in x.ravel().tolist()], x.dtype).reshape(x.shape)


def _log_softmax(x, axis):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _layer_norm(x, gain, bias, epsilon):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + epsilon) * gain + bias


def _matmul(a, b, transpose_a, transpose_b):
    return (a.swapaxes(-1, -2) if transpose_a else a) @ (b.swapaxes(-1, -2) if transpose_b else b)


def _gather(x, indices, axis):
    if (indices < 0).any():
        raise IndexError("the frameworks take no negative index")
    return np.take(x, indices, axis)


def _top_k(x, k):
    order = np.argsort(-x, -1, kind="stable")[..., :k]
    return np.take_along_axis(x, order, -1)


def _with_row(x, index, row):
    y = x.copy()
    y[index] = row
    return y


def _pad(x, widths, mode, value):
    if mode == "constant":
        return np.pad(x, widths, constant_values=value)
    if any(max(pair) >= max(size, 1) for pair, size in zip(widths, x.shape, strict=True)):
        raise ValueError("nothing to reflect")
    return np.pad(x, widths, mode)


def _on_images(function):
    def in_either_layout(x, first, *arguments):
        if first:
            return function(x, *arguments)
        return function(x.transpose(0, 3, 1, 2), *arguments).transpose(0, 2, 3, 1)

    return in_either_layout


def _windows(x, kernel, stride, padding, dilation=1, fill=0):
    """Return [batch, channels, height, width, *kernel]. `padding` is "SAME", "VALID" or a width."""
    spans = [(size - 1) * dilation + 1 for size in kernel]
    widths = [(0, 0), (0, 0)]
    for size, span in zip(x.shape[2:], spans, strict=True):
        if padding == "SAME":
            total = max((size - 1) // stride * stride + span - size, 0)
        else:
            total = 0 if padding == "VALID" else 2 * padding
        widths.append((total // 2, total - total // 2))
    windows = sliding_window_view(np.pad(x, widths, constant_values=fill), spans, (2, 3))
    return windows[:, :, ::stride, ::stride, ::dilation, ::dilation]


def _conv(x, weight, stride, padding, dilation, depthwise):
    windows = _windows(x, weight.shape[2:], stride, padding, dilation)
    if depthwise:
        repeated = windows.repeat(len(weight) // x.shape[1], 1)
        return np.einsum("nchwij,cij->nchw", repeated, weight[:, 0])
    return np.tensordot(windows, weight, ([1, 4, 5], [1, 2, 3])).transpose(0, 3, 1, 2)


def _conv_transpose(x, weight, stride):
    batch, channels, height, width = x.shape
    spread = np.zeros((batch, channels, (height - 1) * stride + 1, (width - 1) * stride + 1), x.dtype)
    spread[:, :, ::stride, ::stride] = x
    return _conv(spread, weight[:, :, ::-1, ::-1], 1, weight.shape[2] - 1, 1, False)


def _avg_pool(x, size, stride, padding):
    total, count = (_windows(y, (size, size), stride, padding).sum((4, 5)) for y in (x, np.ones_like(x)))
    return total / count


def _batch_norm(x, *statistics):
    gain, bias, mean, variance = (vector[:, None, None] for vector in statistics)
    return (x - mean) / np.sqrt(variance + 1e-3) * gain + bias


def _nearest(x, times):
    return x.repeat(times, 2).repeat(times, 3)


def _bilinear(x, sizes):
    for axis, new in zip((2, 3), sizes, strict=True):
        old = x.shape[axis]
        places = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
        weights = np.maximum(1 - abs(places[:, None] - np.arange(old)), 0).astype(x.dtype)
        x = (x.swapaxes(axis, -1) @ weights.T).swapaxes(axis, -1)
    return x


def _loop(count, states, body, test, _reshaped):
    for i in np.arange(count, dtype=count.dtype):
        if test and not test(*states)[0]:
            break
        states = body(np.array(i), *states)
    return states


def _scan(count, state, body):
    rows = []
    for i in np.arange(count, dtype=count.dtype):
        state, row = body(np.array(i), state)
        rows.append(row)
    return state, np.stack(rows)


def _reduction(function):
    return lambda x, axes, keep: function(x, tuple(axes), keepdims=keep).astype(x.dtype)


def _from_python(names):
    return {name: PYTHON_OPERATORS[name] for name in names.split()}


_EXACT = _from_python("floordiv mod neg lt le gt ge getitem") | {
    "constant": lambda array: array,
    "identity": lambda x: x,
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "sign": np.sign,
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "clip": np.clip,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "equal": np.equal,
    "not_equal": np.not_equal,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_not": np.logical_not,
    "where": np.where,
    "cast": lambda x, dtype: x.astype(dtype),
    "max": _reduction(np.max),
    "min": _reduction(np.min),
    "any": _reduction(np.any),
    "all": _reduction(np.all),
    "argmax": np.argmax,
    "argmin": np.argmin,
    "top_k": _top_k,
    "size": lambda x, axis, dtype: np.array(x.shape[axis], dtype),
    "shape": lambda x, dtype: np.array(x.shape, dtype),
    "range": lambda start, stop, step, dtype: np.arange(start, stop, step, dtype),
    "fill": np.full,
    "zeros_like": np.zeros_like,
    "ones_like": np.ones_like,
    "one_hot": lambda x, depth: np.eye(depth, dtype="float32")[x],
    "transpose": np.transpose,
    "reshape": np.reshape,
    "expand_dims": np.expand_dims,
    "squeeze": np.squeeze,
    "concat": np.concatenate,
    "stack": np.stack,
    "split": np.split,
    "unstack": lambda x, _count, axis: list(np.moveaxis(x, axis, 0)),
    "tile": np.tile,
    "broadcast_to": np.broadcast_to,
    "flip": np.flip,
    "roll": np.roll,
    "tril": np.tril,
    "pad": _pad,
    "gather": _gather,
    "with_row": _with_row,
    "take_along": lambda x, indices: np.take_along_axis(x, indices, -1),
    "select": lambda x, mask: x[mask],
    "nearest": _on_images(_nearest),
    "max_pool": _on_images(lambda x, size, *rest: _windows(x, (size, size), *rest, fill=-np.inf).max((4, 5))),
    "cond": lambda flag, then, otherwise: then() if flag else otherwise(),
    "switch": lambda index, ways: ways[index if 0 <= index < len(ways) else -1](),
    "call": lambda function, x: function(x),
    "loop": _loop,
    "scan": _scan,
}
# These round in proportion to each result.
_ARITHMETIC = _from_python("add sub mul truediv pow") | {
    "square": np.square,
    "squared_difference": lambda a, b: np.square(a - b),
    "reciprocal": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "exp": np.exp,
    "leaky_relu": lambda x, slope: np.where(x < 0, x * slope, x),
    "prod": _reduction(np.prod),
}
# These round in proportion to their operands.
_SUMS = {
    "sum": _reduction(np.sum),
    "mean": _reduction(np.mean),
    "cumsum": lambda x, axis: np.cumsum(x, axis, x.dtype),
    "matmul": _matmul,
    "einsum": np.einsum,
    "dense": lambda x, weight, bias: x @ weight + bias,
    "conv": _on_images(_conv),
    "conv_transpose": _on_images(_conv_transpose),
    "bias_add": _on_images(lambda x, bias: x + bias[:, None, None]),
    "avg_pool": _on_images(_avg_pool),
    "bilinear": _on_images(_bilinear),
}
# These are approximated, to within a few roundings of 1.
_CURVES = {
    "sigmoid": _sigmoid,
    "tanh": np.tanh,
    "erf": _erf,
    "log": np.log,
    "sin": np.sin,
    "elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "softplus": lambda x: np.logaddexp(x, 0),
    "silu": lambda x: x * _sigmoid(x),
    "gelu": lambda x: x * (1 + _erf(x * math.sqrt(0.5))) / 2,
    "softmax": lambda x, axis: np.exp(_log_softmax(x, axis)),
    "log_softmax": _log_softmax,
    "layer_norm": _layer_norm,
    "batch_norm": _on_images(_batch_norm),
}
OPERATORS = _EXACT | _ARITHMETIC | _SUMS | _CURVES

# NumPy 1 widens an array of rank 0 that meets a Python number. The frameworks do not.
_KEEP_DTYPE = {*_ARITHMETIC, *_CURVES, "floordiv", "mod", "relu", "relu6", "clip"}
# On short numbers these give the same in any order, so their results may meet in a tie.
_EXACT_ON_SHORT_NUMBERS = {"add", "sub", "mul", "square", "sum", "cumsum", "matmul", "dense", "conv"}
_NOISE = np.random.default_rng(0).uniform(0.3, 1, 2**17) * np.random.default_rng(1).choice([-1, 1], 2**17)


def _is_short(x):
    return bool((x * 4096 % 1 == 0).all() and (abs(x) < 256).all())


def applier(nudge):
    """Return an `apply` that moves each rounded result by about `nudge`, some up and some down."""

    def apply(step, *arguments):
        result = OPERATORS[step.operator](*arguments)
        if isinstance(result, list | tuple):
            return [np.asarray(item) for item in result]
        y = np.asarray(result)
        if step.operator in _KEEP_DTYPE:
            y = y.astype(next(x.dtype for x in arguments if isinstance(x, np.ndarray)))
        if not nudge or y.dtype.kind != "f" or step.operator in _EXACT or not y.size:
            return y
        operands = [np.asarray(x) for x in arguments if isinstance(x, np.ndarray | float)]
        if step.operator in _EXACT_ON_SHORT_NUMBERS and all(map(_is_short, [y, *operands])):
            return y
        error = np.where(np.isfinite(y), abs(y), 0)
        if step.operator in _SUMS:
            error = error + abs(operands[0]).max(initial=0) / 2
        elif step.operator in _CURVES:
            error = error + 0.5
        start = int(step.results[0].name[1:]) * 97 % 2**16
        return np.asarray(y + nudge * error * _NOISE[start : start + y.size].reshape(y.shape), y.dtype)

    return apply
