"""Where the real provider puts nodes."""

import itertools
import random

import numpy as np
import onnx
import pytest

from graphferry.runtime.cuda import placement, provider
from graphferry.runtime.cuda.placement.minimum_cut import source_side
from graphferry.runtime.cuda.preparing import prepare
from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner
from support.onnx_models import parsed

ON_CUDA = Options(device="cuda")


def model_of(text, in_cpu_scope=(), opset=21):
    """Each node is named by its first result."""
    model = parsed(text, opset)
    graphs = [model.graph]
    for graph in graphs:
        for node in graph.node:
            node.name = node.output[0]
            graphs += [attribute.g for attribute in node.attribute if attribute.HasField("g")]
            if node.name in in_cpu_scope:
                node.metadata_props.add(key="graphferry.device", value="cpu")
    return model.SerializeToString()


def on_the_gpu(model):
    annotated = placement.annotated(prepare(model, ON_CUDA).model)
    session = provider.open_annotated(annotated, ON_CUDA, {"session.record_ep_graph_assignment_info": "1"})
    parts = [part for part in session.get_provider_graph_assignment_info() if part.ep_name == provider.CUDA]
    return {node.name for part in parts for node in part.get_nodes()}


@pytest.mark.on_gpu
def test_strings_stay_on_the_host_while_a_loop_over_them_computes_on_the_gpu():
    model = model_of("""
        g (string[N] words, float[2, 2] x) => (int64 count, string last, float[2, 2] y) <string none = {""}> {
            count = Size(words)
            last, y = Loop(count, , none, x) <body = b (int64 i, bool go, string seen, float[2, 2] a)
                => (bool more, string word, float[2, 2] square) {
                more = Identity(go)
                word = Gather(words, i)
                square = MatMul(a, a)
            }>
        }""")
    assert on_the_gpu(model) == {"square"}
    feeds = {"words": np.array(["a", "b"], object), "x": np.ones((2, 2), "float32")}
    count, last, _ = Runner(model, ON_CUDA).run(None, feeds)
    assert (count, last) == (2, "b")


@pytest.mark.on_gpu
def test_strings_that_onnx_cannot_infer_stay_on_the_host():
    model = model_of("""
        g (string[N] text) => (int64 count) {
            words = com.microsoft.Tokenizer
                <mark = 0, mincharnum = 1, pad_value = "", separators = [" "]> (text)
            count = Size(words)
        }""")
    assert Runner(model, ON_CUDA).run(None, {"text": np.array(["a b c"], object)}) == [3]


@pytest.mark.on_gpu
@pytest.mark.parametrize("opset", [11, 21])
def test_a_node_on_the_host_may_read_the_shape_of_a_tensor_on_the_gpu(opset, gpu):
    text = """
        g (float[N, 3] x, string[M] words) => (string[N, 3] y) {
            r = Softmax(x)
            shape = Shape(r)
            y = Reshape(words, shape)
        }"""
    runner = Runner(model_of(text, opset=opset), ON_CUDA)
    before = gpu.counts()
    (y,) = runner.run(None, {"x": np.ones((1, 3), "float32"), "words": np.array(list("abc"), object)})
    assert y.tolist() == [list("abc")]
    assert (gpu.counts() - before).downloads == 0


@pytest.mark.on_gpu
@pytest.mark.parametrize("dtype", ["float", "float16"])
def test_a_cpu_scope_holds_inside_a_branch_on_the_gpu(dtype):
    text = f"""
        g (bool c, {dtype}[N, 2, 2] x) => ({dtype}[N, 2, 2] y) {{
            y = If(c) <
                then_branch = t () => ({dtype}[N, 2, 2] kept) {{ kept = Softsign(x) }},
                else_branch = e () => ({dtype}[N, 2, 2] free) {{ free = Softsign(x) }}>
        }}"""
    model = model_of(text, in_cpu_scope=["kept"])
    assert on_the_gpu(model) == {"y", "free"}
    x = np.full((1, 2, 2), 3, "float32" if dtype == "float" else dtype)
    (y,) = Runner(model, ON_CUDA).run(None, {"c": np.array(True), "x": x})
    np.testing.assert_array_equal(y, np.full_like(x, 0.75), strict=True)


@pytest.mark.on_gpu
def test_a_size_is_computed_from_an_input_without_a_copy_from_the_gpu(gpu):
    model = model_of("""
        g (float[N, 8] x, int32[2] parts) => (float[N, K] best, int64[N, K] places) {
            wide = Cast <to = 7> (parts)
            k = ReduceSum(wide)
            best, places = TopK(x, k)
        }""")
    runner = Runner(model, ON_CUDA)
    before = gpu.counts()
    best, places = runner.run(None, {"x": np.ones((5, 8), "float32"), "parts": np.int32([1, 2])})
    assert best.shape == (5, 3)
    assert (gpu.counts() - before).download_bytes == best.nbytes + places.nbytes


@pytest.mark.on_gpu
def test_light_nodes_stay_on_the_gpu_where_nothing_is_copied():
    model = model_of("g (float[N] x, int64[N] i) => (float[N] y, int64[N] j) { y = Neg(x) j = Add(i, i) }")
    assert on_the_gpu(model) == {"y", "j"}


@pytest.mark.on_gpu
def test_pictures_stay_on_the_gpu_when_they_are_scaled_by_a_size():
    model = model_of("""
        g (float[N, 3, H, W] x) => (float[N, 3, H, W] y) {
            size = Size(x)
            count = Cast <to = 1> (size)
            share = Div(x, count)
            y = Sqrt(share)
        }""")
    assert on_the_gpu(model) >= {"share", "y"}


@pytest.mark.on_gpu
def test_an_operator_without_a_cuda_kernel_runs_on_the_host():
    model = model_of("g (float[2, 2] x) => (float y) { y = Det(x) }")
    assert Runner(model, ON_CUDA).run(None, {"x": np.float32([[2, 0], [0, 3]])}) == [6]


@pytest.mark.on_gpu
def test_the_signature_is_the_one_that_the_cpu_gives():
    model = parsed("g (float[N, 4] x) => (float[?, ?] y, float[N, 4] x) { y = NonZero(x) }")
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.INT64
    contents = model.SerializeToString()
    assert Runner(contents, ON_CUDA).interface == Runner(contents).interface


@pytest.mark.on_gpu
@pytest.mark.parametrize(
    "model",
    [
        b"no model",
        model_of("g (float[1] x) => (float[1] y) { y = local.Unknown(x) }"),
        model_of("g (float[1] x) => (float[1] y) { z = Neg(y) y = Neg(z) }"),
        model_of("g (float[1] x, int32[1] i) => (float[1] y) { y = Add(x, i) }"),
    ],
    ids=["bytes", "operator", "cycle", "dtypes"],
)
def test_a_bad_file_is_refused_as_on_the_cpu(model):
    with pytest.raises(RuntimeFailure) as on_cpu:
        Runner(model)
    with pytest.raises(RuntimeFailure) as on_cuda:
        Runner(model, ON_CUDA)
    assert str(on_cuda.value) == str(on_cpu.value)


@pytest.mark.parametrize("seed", range(40))
def test_a_cut_is_the_cheapest_with_the_fewest_vertices(seed):
    draw = random.Random(seed)
    edges = [(*draw.sample(range(7), 2), draw.randint(1, 3)) for _ in range(14)]

    def cost(side):
        return sum(weight for start, end, weight in edges if start in side and end not in side), len(side)

    sides = [{0, *chosen} for count in range(6) for chosen in itertools.combinations(range(2, 7), count)]
    assert source_side(edges, 0, 1) == min(sides, key=cost)


@pytest.mark.on_gpu
def test_the_host_waits_for_what_a_branch_or_a_loop_reads_from_the_gpu(gpu):
    text = """
        g (float[N, 2, 2] x, bool c) => (float[N, 2, 2] y, float[N, 2, 2] z) <int64 steps = {2}> {
            moved = Concat <axis = 0> (x)
            y = If(c) <
                then_branch = t () => (float[N, 2, 2] negated) { negated = Neg(moved) },
                else_branch = e () => (float[N, 2, 2] same) { same = Abs(moved) }>
            again = Concat <axis = 0> (y)
            z = Loop(steps, , again) <body = b (int64 i, bool go, float[N, 2, 2] state)
                => (bool more, float[N, 2, 2] doubled) {
                more = Identity(go)
                doubled = Add(state, state)
            }>
        }"""
    model = model_of(text, in_cpu_scope=["negated", "doubled"])
    x = np.float32([[[1, 2], [3, 4]]])
    Runner(model, ON_CUDA).run(None, {"x": x, "c": np.array(True)})
    assert gpu.counts().misuses == 0


@pytest.mark.on_gpu
@pytest.mark.parametrize("maker", ["Cast <to = 16> (x)", "com.microsoft.FastGelu(x)"])
def test_the_host_waits_for_a_tensor_that_no_operator_of_its_own_can_copy(maker, gpu):
    text = f"""
        g (float[N, 2, 2] x, bool c) => (float[N, 2, 2] y) {{
            odd = {maker}
            y = If(c) <
                then_branch = t () => (float[N, 2, 2] wide) {{ wide = Cast <to = 1> (odd) }},
                else_branch = e () => (float[N, 2, 2] same) {{ same = Abs(x) }}>
        }}"""
    feeds = {"x": np.ones((1, 2, 2), "float32"), "c": np.array(True)}
    Runner(model_of(text, in_cpu_scope=["wide"]), ON_CUDA).run(None, feeds)
    assert gpu.counts().misuses == 0


@pytest.mark.on_gpu
def test_a_sequence_is_not_divided_between_the_sides(gpu):
    text = """
        g (float[N, 2, 2] x, bool c) => (float[N, 2, 2] y) <int64 first = {0}> {
            moved = Concat <axis = 0> (x)
            list = SequenceConstruct(moved)
            y = If(c) <
                then_branch = t () => (float[N, 2, 2] item) { item = SequenceAt(list, first) },
                else_branch = e () => (float[N, 2, 2] same) { same = Abs(moved) }>
        }"""
    x = np.float32([[[1, 2], [3, 4]]])
    Runner(model_of(text, in_cpu_scope=["item"]), ON_CUDA).run(None, {"x": x, "c": np.array(True)})
    assert gpu.counts().misuses == 0


@pytest.mark.on_gpu
@pytest.mark.parametrize("divisor", ["three", "folded"])
def test_the_host_and_the_gpu_may_share_a_constant_across_a_branch(divisor):
    text = f"""
        g (int64[N] a, int64[N] b, bool c) => (int64[N] product, int64[N] y) <int64 three = {{3}}> {{
            folded = Abs(three)
            product = Mul(a, {divisor})
            y = If(c) <
                then_branch = t () => (int64[N] rest) {{ rest = Mod(b, {divisor}) }},
                else_branch = e () => (int64[N] negated) {{ negated = Neg(b) }}>
        }}"""
    runner = Runner(model_of(text, in_cpu_scope=["rest"]), ON_CUDA)
    (y,) = runner.run(["y"], {"a": np.arange(2), "b": np.array([7, 8]), "c": np.array(True)})
    assert y.tolist() == [1, 2]
