"""What every user of onnxruntime gets from `Runner`: conversions, and errors sorted by cause."""

import ml_dtypes
import numpy as np
import pytest

from graphferry import custom_ops
from graphferry.runtime import errors
from graphferry.runtime.runner import Interrupt, Runner
from support.native_build import need
from support.serving import COUNTER, FOREVER, write_model

JOIN = """join (string[N] a, string[N] b) => (string[N] y, string[N] same) {
    y = StringConcat(a, b)
    same = Identity(a)
}"""


@pytest.fixture
def runner(tmp_path):
    return lambda graph: Runner(write_model(tmp_path / "model.onnx", graph))


def strings(*items):
    return np.array(items, object)


def test_strings_go_in_as_either_kind_and_come_out_as_asked(runner):
    join, feeds = runner(JOIN), {"a": strings("é", b"x\0"), "b": strings(b"!", "?")}
    assert join.run(["y"], feeds)[0].tolist() == ["é!", "x\0?"]
    assert join.instance(strings_as_bytes=True).run(["y"], feeds)[0].tolist() == [b"\xc3\xa9!", b"x\0?"]


def test_only_a_tensor_that_is_not_text_comes_out_as_bytes(runner):
    need(custom_ops.has_library(), "the native library")
    y, same = runner(JOIN).run(None, {"a": strings("a", "b"), "b": strings(b"\xff", b"")})
    assert (y.tolist(), same.tolist()) == ([b"a\xff", b"b"], ["a", "b"])


@pytest.mark.parametrize("shape", [(2, 3), (0, 3), ()])
def test_bfloat16_goes_in_and_out_in_any_memory_order(runner, shape):
    x = np.arange(np.prod(shape, dtype=int)).astype(ml_dtypes.bfloat16).reshape(shape).T
    same = runner(
        "same (bfloat16[] x) => (bfloat16[] y, float[] wide) { y = Identity(x) wide = Cast<to = 1>(x) }"
    )
    (y,), (wide,) = same.run(["y"], {"x": x}), same.run(["wide"], {"x": x})
    assert (y.dtype, y.shape) == (x.dtype, x.shape)
    assert y.tolist() == wide.tolist() == x.tolist()


def test_failures_say_whose_fault_they_are(runner):
    with pytest.raises(errors.RuntimeFailure, match=r"(?i)protobuf"):
        Runner(b"not a model")
    lookup = runner("lookup (int64[N] ids) => (float[N] y) <float[3] t = {5, 6, 7}> { y = Gather(t, ids) }")
    with pytest.raises(errors.InputsRejected, match="out of data bounds"):
        lookup.run(None, {"ids": np.array([3])})
    fill = runner("fill (int64[1] size) => (float[N] y) { y = ConstantOfShape(size) }")
    with pytest.raises(errors.OutOfMemory):
        fill.run(None, {"size": np.array([2**55])})
    interrupt = Interrupt()
    interrupt.set()
    with pytest.raises(errors.Interrupted):
        runner(COUNTER).instance().run(["total"], {"steps": np.array(FOREVER)}, interrupt)
