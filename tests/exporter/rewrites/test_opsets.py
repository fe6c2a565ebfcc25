"""Another opset gives the same results, or is refused by operator."""

import functools

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.exporter.rewrites.opsets.conversion import OPSETS, change_opset
from graphferry.ir import ops
from support.rewriting import rewritten


def integers(s, *values):
    return s.input(len(values), unknown=(), values=np.array(values, "int64"))


def image(s):
    return s.input(2, 3, 4, 5, unknown=(0, 3))


CASES = {
    "activations": lambda s: [f(image(s)) for f in (ops.hard_swish, ops.mish, ops.gelu)],
    "gelu by tanh": lambda s: ops.gelu(image(s), approximate="tanh"),
    "layer norm": lambda s: [
        ops.layer_normalization(image(s), s.normal(4, 5), s.normal(4, 5), axis=axis) for axis in (2, -2)
    ],
    "batch norm": lambda s: ops.batch_normalization(image(s), *[s.weight(np.float32([1, 2, 3]))] * 4),
    "cast like": lambda s: ops.cast_like(image(s), integers(s, 1)),
    "shape": lambda s: [
        ops.shape(image(s), start=-2),
        ops.shape(image(s), end=1),
        ops.shape(image(s), start=-9),
    ],
    "reshape": lambda s: [
        ops.reshape(s.input(2, 6), integers(s, 3, -1, 2), allowzero=1),
        ops.reshape(s.input(0, 6), integers(s, 3, 2, 0), allowzero=1),
        ops.reshape(s.input(0, 6), integers(s, -1, 2), allowzero=1),
        ops.reshape(s.input(0, 6), [6, 0], allowzero=1),
    ],
    "triangles": lambda s: [ops.trilu(image(s), 1), ops.trilu(image(s) > 0, upper=0)],
    "split": lambda s: [part for axis in (2, 3) for part in ops.split(image(s), axis=axis, num_outputs=2)],
    "pad": lambda s: [
        ops.pad(image(s), pads, 1.0, [-1, 1]) for pads in ([1, 0, 2, 3], integers(s, 1, 0, 2, 3))
    ],
    "resize": lambda s: [
        ops.resize(image(s), None, [2.0, 1.5], axes=[3, 2], mode="linear"),
        ops.resize(image(s), None, None, integers(s, 7, 3), axes=[2, 3]),
    ],
    "reductions": lambda s: [
        ops.reduce_mean(image(s), [1, -1], keepdims=0),
        ops.reduce_l2(image(s)),
        ops.reduce_max(image(s), [], noop_with_empty_axes=1),
        ops.reduce_min(image(s) > -1, [3]),
    ],
    "counting": lambda s: [
        ops.scatter_elements(
            integers(s, 5, 6, 7), integers(s, *places), integers(s, *updates), reduction="add"
        )
        for places, updates in [((2, 0, -1, 2), (1, 2, -4, 8)), ((), ())]
    ],
    "pooling": lambda s: ops.average_pool(
        image(s), kernel_shape=[2, 2], dilations=[1, 1], ceil_mode=1, strides=[2, 2]
    ),
}
FIRST_OPSETS = {  # of what an earlier opset cannot say
    "GridSample": (16, lambda s: ops.grid_sample(image(s), s.input(2, 3, 3, 2), mode="cubic")),
    "RoiAlign": (16, lambda s: ops.roi_align(image(s), s.weight(np.float32([[0, 1, 3, 3]])), [1])),
    "DFT": (17, lambda s: ops.dft(s.input(2, 4, 3, 2), None, s.pick(None, 1))),
    "ReduceMean": (18, lambda s: ops.reduce_mean(image(s), integers(s, 1))),
    "ScatterND": (18, lambda s: ops.scatter_nd(s.input(3), [[1], [1]], s.input(2), reduction="max")),
    "Pad": (19, lambda s: ops.pad(s.input(3), [1, 1], mode="wrap")),
    "AveragePool": (19, lambda s: ops.average_pool(image(s), kernel_shape=[2, 2], dilations=[2, 1])),
    "Add": (14, lambda s: s.input(2, values=np.int8([1, 2])) + 1),
}


def at_opset(build, opset):
    return rewritten(build, opset, functools.partial(change_opset, opset=opset))


@pytest.mark.parametrize("opset", [13, 14, 17, 18, 20, OPSETS[-1]])
@pytest.mark.parametrize("name", CASES)
def test_the_results_are_the_same(name, opset):
    assert at_opset(CASES[name], opset)


def test_the_older_roi_align_is_one_mode_of_the_newer():
    def build(s):
        region = s.weight(np.float32([[0, 1, 3, 3]]))
        return ops.roi_align(image(s), region, [1], coordinate_transformation_mode="output_half_pixel")

    assert at_opset(build, 13) == {"RoiAlign": 1}


@pytest.mark.parametrize("op_type", FIRST_OPSETS)
def test_what_an_opset_lacks_is_refused_by_name(op_type):
    first, build = FIRST_OPSETS[op_type]
    assert at_opset(build, first)[op_type] == 1
    with pytest.raises(GraphferryError, match=rf"(?s)opset {first - 1} cannot express.* {op_type}"):
        at_opset(build, first - 1)


@pytest.mark.parametrize("opset", [13, 21])
def test_a_sum_of_int32_wraps_around_at_any_opset(opset, tmp_path):
    x = np.array([[2**31 - 1, 5], [-(2**31), -5], [-3, 1]], "int32")
    with ir.Program() as program:
        y = ops.reduce_sum(ir.data("x", x.shape, x.dtype), [1], keepdims=0)
    graphferry.export(program, tmp_path, outputs=[y], opset=opset)
    (got,) = graphferry.Session(tmp_path).run({"x": x})
    np.testing.assert_array_equal(got, x.sum(1, "int32"), strict=True)
