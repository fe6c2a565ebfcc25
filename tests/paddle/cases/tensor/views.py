"""Paddle runs most views only in eager mode. There, a view of 0, 1, 2... says which elements to expect."""

import numpy as np
import paddle
from translation import gpu_op

from support.draws import legacy_only, pir_only


def _elements(x, view):
    with paddle.base.dygraph.guard():
        positions = view(paddle.arange(np.prod(x.shape), dtype="float32").reshape(x.shape)).numpy()
    picked = x.flatten().gather(paddle.assign(positions.astype("int64").ravel()))
    return picked.reshape(positions.shape)


def as_strided(d):
    x, dims, strides, offset = d.floats(4, 6), [d.int(1, 3), 3], [d.int(0, 6), d.int(1, 3)], 4 * d.int(0, 4)
    expected = _elements(x, lambda y: y.as_strided(dims, strides, offset))
    if not d.pir:
        return gpu_op(
            d, "as_strided", {"input": x}, {"out": expected}, dims=dims, stride=strides, offset=offset
        )
    d.reference = [expected]
    return paddle._C_ops.as_strided(x, dims, strides, offset)


def select(d):
    x, index, axis = d.floats(3, 4, 3), d.int(0, 2), d.int(0, 2)
    expected = _elements(x, lambda y: paddle._C_ops.index_select_strided(y, index, axis))
    if not d.pir:
        return gpu_op(d, "index_select_strided", {"x": x}, {"out": expected}, index=index, axis=axis)
    d.reference = [expected]
    return paddle._C_ops.index_select_strided(x, index, axis)


@legacy_only
def windows(d):
    x, axis, size, step = d.floats(4, 5, 3), d.int(-3, 2), d.int(1, 3), d.int(1, 3)
    expected = _elements(x, lambda y: y.unfold(axis, size, step))
    return gpu_op(d, "tensor_unfold", {"input": x}, {"out": expected}, axis=axis, size=size, step=step)


@pir_only
def view_slice(d):
    return paddle._C_ops.view_slice(d.floats(6), d.int(0, 2), d.int(3, 6))
