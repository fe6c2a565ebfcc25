"""What the CUDA provider's kernels get wrong is written another way, which the CPU's kernels then check."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from graphferry import GraphferryError
from graphferry.runtime.cuda import gaps, graphs, placement
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner
from support.onnx_models import answers, floats, parsed

INF, NAN = np.inf, np.nan
LARGE = np.array([[-(2**63), 2**63 - 1, -1], [2**53 + 1, 0, -(2**32)]])
TINY, HUGE = np.finfo("f").smallest_subnormal, np.finfo("f").max
TIES = np.random.default_rng(0).choice(
    np.float32([-INF, -HUGE, -1, -TINY, -0.0, 0, TINY, 1, 1 + 2**-23, HUGE, INF]), (2, 700)
)


def empty(*shape, dtype="float32"):
    return np.zeros(shape, dtype)


def case(op_type, *operands, results=1, opset=21, **attributes):
    """An array is an input with unknown sizes. A list or a NumPy scalar is a constant."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    given = {name: x for name, x in zip(names, operands, strict=True) if name}
    feeds = {name: x for name, x in given.items() if isinstance(x, np.ndarray)}
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)
        for name, x in feeds.items()
    ]
    stored = [numpy_helper.from_array(np.array(x), name) for name, x in given.items() if name not in feeds]
    node = helper.make_node(op_type, names, [f"y{i}" for i in range(results)], **attributes)
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
    graph = helper.make_graph([node], "g", inputs, outputs, stored)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])
    return pytest.param(model.SerializeToString(), feeds, id=op_type)


AFTER_A_SELECTION = """g (float[N, 2, 3] all, bool[N] k) => (y) <float[2] a = {1, 2}, float[2] b = {3, 5}> {
    x = Compress<axis = 0>(all, k)  y = BatchNormalization(x, a, b, b, a)
}"""
PADDLES_TOP_K = """g (float[N] x) => (y, z) <double top = {inf}, double most = {1.7976931348623157e308}> {
    k = Shape(x)  wide = Cast<to = 11>(x)  finite = Min(wide, most)  is_nan = IsNaN(x)
    keys = Where(is_nan, top, finite)  y, z = TopK(keys, k)
}"""
KERNEL = list(np.arange(36, dtype="f").reshape(2, 2, 3, 3))
EMPTY_REDUCTIONS = [
    *(
        case(f"Reduce{name}", empty(2, 0, 1), [1], keepdims=0)
        for name in "L1 L2 Max Mean Min Prod Sum SumSquare".split()
    ),
    case("ReduceSum", empty(2, 0, dtype="int32"), keepdims=0),
    case("ReduceSum", empty(1, 0), np.array([-1]), keepdims=0),
    case("ReduceMax", empty(1, 0), axes=[1], keepdims=0, opset=17),
    case("ReduceSum", empty(1, 0), axes=[1], keepdims=0, opset=9),
]
# The stand-in shows what is wrong with these, were they left alone.
FAILING = [
    *EMPTY_REDUCTIONS,
    case("Compress", empty(0, 3), empty(0, dtype=bool), axis=0),
    case("Compress", floats(2, 3), empty(0, dtype=bool)),
    case("Sum", empty(0), empty(0), empty(0)),
    case("MaxPool", empty(0, 1, 2), results=2, kernel_shape=[2]),
]
SUBSTITUTED = [
    case("Greater", np.uint8([0, 255]), np.uint8([1, 0])),
    case("Max", np.int8([-128, 127]), np.int8([1, 0])),
    case("ArgMin", np.int32([[2**31 - 1, 2**31 - 2, 2**31 - 2]] * 2), axis=0),
    case("ReduceMin", np.array([[True, False], [True, True]]), [1], keepdims=0),
    case("Clip", np.int32([-(2**31), 3, 2**31 - 1]), np.int32(-1), np.int32(5)),
    case("GatherND", np.int32([[1, 2], [3, 4]]), [[1, 0]]),
    case("Tile", np.array([True, False]), [2]),
    case("Pad", np.int32([[2**31 - 1]]), [1, 2], np.int32(-7), [1]),
    case("Pad", LARGE, [1, 0, -1, 1], np.int64(-(2**62) - 1)),
    case("Pad", LARGE, [0, 1, 0, 1], mode="reflect"),
    case(
        "ConvTranspose", floats(1, 2, 3, 4), KERNEL, strides=[2, 3], pads=[2, 0, 1, 1], output_padding=[1, 2]
    ),
    case("ConvTranspose", floats(1, 2, 3, 4), KERNEL, strides=[2, 1], auto_pad="SAME_UPPER"),
    case(
        "ConvTranspose", floats(1, 2, 3, 4), KERNEL, strides=[2, 2], auto_pad="SAME_LOWER", dilations=[2, 1]
    ),
]
REWRITTEN = [
    *FAILING,
    *SUBSTITUTED,
    case("ReduceMax", np.float32([[-INF, -INF], [-HUGE, -INF], [HUGE, 1]]), [1]),
    case("ArgMax", TIES.reshape(2, 70, 10), axis=1),
    case("ArgMin", TIES.reshape(70, 2, 10), keepdims=0),
    case("TopK", TIES, [700], results=2),
    case("TopK", TIES.T, [300], results=2, axis=0, largest=0, opset=11),
    case("TopK", np.float32([1, NAN, INF, NAN]), [3], results=2),
    case("TopK", np.int32([2**31 - 1, -(2**31), 0, 2**31 - 1, -(2**31)] * 80), [400], results=2),
    case("TopK", np.uint8([3, 0, 3, 0]), [3], results=2, largest=0),
    pytest.param(parsed(PADDLES_TOP_K).SerializeToString(), {"x": np.float32([1, INF, NAN, INF, NAN, -INF])}),
    case("MaxPool", floats(2, 2, 5), results=2, kernel_shape=[2]),
    case("Compress", floats(2, 3), np.array([True, False, True, True]), axis=-1),
    case("Compress", floats(2, 3), np.array([False, True, True]), opset=11),
    case("ScatterElements", floats(2, 3), np.array([[2, -1, 0], [1, 1, 1]]), floats(2, 3) + 1, axis=1),
    case("ScatterElements", floats(3), [0, 0], floats(2)),
    case("ScatterElements", floats(2, 3), empty(0, 2, dtype="int32"), empty(0, 2)),
    case("AveragePool", floats(1, 1, 3), kernel_shape=[2], strides=[2], ceil_mode=1, count_include_pad=1),
    case("Clip", floats(3), np.array(2, "f"), np.float32(1)),
    case("Sign", np.float32([NAN, -2, 0])),
    pytest.param(
        parsed(AFTER_A_SELECTION).SerializeToString(),
        {"all": floats(2, 2, 3), "k": np.array([False, True])},
        id="BatchNormalization",
    ),
]
ON_HOST = [
    case("Add", floats(*[2, 1] * 4, 2), floats(*[1, 2] * 4, 1)),
    case("BatchNormalization", floats(3, 1), *[[np.float32(1)]] * 4, results=3, training_mode=1),
    case("InstanceNormalization", floats(1, 1, 2, 2, 2, 2), *[[np.float32(1)]] * 2),
    case("DequantizeLinear", np.int8([[1, 2, 3]]), floats(1, 2), block_size=2),
    case("Shrink", empty(0)),
    case("Gelu", np.array(1, "f")),
    case("LRN", floats(1, 20, 1, 1), size=17),
    case("Pow", np.array([5]), np.array([3])),
    case("ReduceL1", np.float32([-1]), noop_with_empty_axes=1),
    case("ReduceLogSumExp", empty(2, 0), [1]),
    case("ReduceSum", floats(1, 2), empty(0, dtype="int64"), keepdims=0, noop_with_empty_axes=1),
    case("Resize", floats(1, 2, 2, 3), None, list(np.float32([1, 2, 2, 1])), mode="linear"),
    case("Resize", np.uint8([[[[0, 200]]]]), None, None, [1, 1, 1, 4], mode="linear"),
    case("ScatterND", np.array([1, 2]), np.array([[0], [0]]), np.array([3, 4]), reduction="add"),
    case("ScatterElements", floats(3), np.array([0, 0]), floats(2), opset=13),
    case("TopK", LARGE, [2], results=2),
    case("AveragePool", floats(1, 1, 3), kernel_shape=[2], pads=[1, 1], ceil_mode=1, count_include_pad=1),
]


def on_the_gpu(source, feeds):
    return Runner(source, Options(device="cuda", threads=1)).run(None, feeds)


@pytest.mark.parametrize(("source", "feeds"), REWRITTEN)
def test_a_rewritten_node_gives_the_same_answers(source, feeds):
    model = graphs.read(source)
    node = model.graph[-1]
    gaps.rewrite(model)
    assert node.graph is None
    for actual, expected in zip(
        answers(graphs.serialized(model), feeds), answers(source, feeds), strict=True
    ):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_the_keys_that_top_k_ranks_are_finite_and_distinct():
    model = graphs.read(case("TopK", TIES, [1], results=2).values[0])
    gaps.rewrite(model)
    model.graph.outputs[:] = [next(node.inputs[0] for node in model.graph if node.op_type == "TopK")]
    (keys,) = answers(graphs.serialized(model), {"x0": TIES})
    assert np.isfinite(keys).all()
    assert all(len(set(row)) == len(row) for row in keys)


@pytest.mark.on_gpu
def test_the_provider_runs_what_it_would_refuse(gpu):
    for source, feeds, *_ in (each.values for each in FAILING):
        assert [y.shape for y in on_the_gpu(source, feeds)] == [y.shape for y in answers(source, feeds)]
    assert gpu.counts().misuses == 0


@pytest.mark.on_gpu
def test_what_only_the_host_gets_right_runs_there(gpu):
    for source, feeds in (each.values for each in ON_HOST):
        for actual, expected in zip(on_the_gpu(source, feeds), answers(source, feeds), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-6, strict=True)
    assert gpu.counts().launches == 0


@pytest.mark.on_gpu
def test_a_resize_that_turns_out_to_have_its_channels_last_is_refused():
    source = parsed("""g (float[A, B, C, D] x, int64[4] sizes) => (y) {
        y = Resize<mode = "linear">(x, , , sizes)
    }""").SerializeToString()
    x = floats(1, 2, 2, 3)
    assert on_the_gpu(source, {"x": x, "sizes": np.array([1, 2, 4, 6])})[0].shape == (1, 2, 4, 6)
    with pytest.raises(GraphferryError, match="only channels first"):
        on_the_gpu(source, {"x": x, "sizes": np.array([1, 4, 4, 3])})


def test_an_ordinary_network_stays_as_it_is():
    source = parsed("""g (float[N, 3, H, W] x, float[3] w, int64[N, 1] i) => (y, z) {
        a = BatchNormalization(x, w, w, w, w)
        low = Constant<value_float = 0.0>()  high = Constant<value = float {6}>()  b = Clip(a, , high)
        scales = Constant<value = float[4] {1, 1, 2, 2}>()  c = Resize<mode = "linear">(b, , scales)
        d = MaxPool<kernel_shape = [2, 2], ceil_mode = 1>(c)
        axes = Constant<value = int64[1] {1}>()  e = ReduceMean<keepdims = 0>(d, axes)
        y = ArgMax<axis = -1>(e)  f = Cast<to = 1>(i)  z = ScatterElements<axis = 1>(f, i, f)
    }""")
    model = graphs.read(source.SerializeToString())
    nodes = list(model.graph)
    gaps.keep_misfits_on_host(model)
    gaps.rewrite(model)
    assert list(model.graph) == nodes
    assert not any(map(placement.is_on_host, nodes))


SIZES = """g (float[N, W, 2] x) => (y, z, picked) <float[9] steps = {0, 1, 2, 3, 4, 5, 6, 7, 8}> {
    width = Shape<start = 1, end = 2>(x)  count = Size(x)  divisor = Cast<to = 1>(count)  y = Div(x, divisor)
    ints = Cast<to = 7>(x)  start = Shape<end = 2>(x)  z = Mul(ints, start)
    scale = Cast<to = 1>(width)  places = Div(steps, scale)  sources = Cast<to = 7>(places)
    picked = Gather<axis = 1>(x, sources)
}"""


def test_a_size_keeps_its_value_on_the_way_to_the_gpu():
    source, feeds = parsed(SIZES).SerializeToString(), {"x": floats(3, 5, 2) * 9}
    model = graphs.read(source)
    divisor, scale, places, sources = (model.graph[i] for i in (2, 7, 8, 9))
    for node in (divisor, scale, places, sources):
        placement.keep_on_host(node)
    gaps.pass_sizes_as_arguments(model, settled=[places])
    assert [placement.is_on_host(node) for node in (scale, places, sources)] == [True, True, False]
    assert [node.op_type for node in model.graph].count("Pad") == 3
    np.testing.assert_equal(answers(graphs.serialized(model), feeds), answers(source, feeds))


@pytest.mark.on_gpu
def test_only_inputs_and_outputs_are_copied(gpu):
    sizes = parsed(SIZES).SerializeToString(), {"x": floats(3, 5, 2)}
    for source, feeds in [sizes, *(each.values for each in (*SUBSTITUTED, *EMPTY_REDUCTIONS[:8]))]:
        runner = Runner(source, Options(device="cuda", threads=1))
        before = gpu.counts()
        results = runner.run(None, feeds)
        counts = gpu.counts() - before
        assert counts.upload_bytes == sum(x.nbytes for x in feeds.values())
        assert counts.download_bytes == sum(y.nbytes for y in results)
