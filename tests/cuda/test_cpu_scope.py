"""`ir.device_scope("cpu")`, judged by the kernels that the provider launches, and by the values."""

import numpy as np
import pytest

import graphferry
from graphferry import ir
from graphferry.ir import nn, ops
from support.programs import floats, run

X = floats(2, 4, 3, 3)


def on_cpu(function, x):
    with ir.device_scope("cpu"):
        return function(x)


def convolve(x):
    return nn.conv2d(x, 4, 1, bias=False)


def launches(gpu, build):
    with ir.Program() as program:
        y = build(ir.data("x", ("batch", 4, 3, 3)))
    before = gpu.counts()
    (result,) = graphferry.Session(program, device="cuda").run({"x": X}, [y])
    return (gpu.counts() - before).launches, result, program.prune([y])


def in_half(x):
    return ops.tanh(x.astype("float16")).astype("float32")


def looping(x):
    return ir.while_loop(lambda i, _: i < 2, lambda i, v: (i + 1, ops.hard_swish(convolve(v))), [0, x])[1]


@pytest.mark.on_gpu
def test_nothing_of_a_scope_is_launched(gpu):
    count, result, program = launches(gpu, lambda x: on_cpu(lambda y: in_half(looping(y)), x))
    assert count == 0
    np.testing.assert_allclose(result, run(program, {"x": X})[0], atol=1e-3)


@pytest.mark.on_gpu
def test_onnxruntime_does_not_fuse_an_operator_out_of_its_scope(gpu):
    bias = floats(4, 1, 1)
    count, result, _ = launches(gpu, lambda x: on_cpu(lambda y: y + bias, convolve(x)))
    assert count == 1
    # The convolution never ran, and left zeros.
    np.testing.assert_array_equal(result, np.broadcast_to(bias, X.shape))


@pytest.mark.on_gpu
def test_an_inner_scope_takes_operators_back_to_the_gpu_even_in_a_loop(gpu):
    def step(i, x):
        i, x = i + 1, ops.cos(x)
        with ir.device_scope("cuda:1"):
            return i, ops.sin(x)

    count, _, _ = launches(
        gpu, lambda x: on_cpu(lambda y: ir.while_loop(lambda i, _: i < 3, step, [0, y])[1], x)
    )
    assert count == 3
