"""Small files on which what reads a graph before onnxruntime could spend all memory, or fail unclearly."""

import numpy as np
import onnx
import pytest

from graphferry import GraphferryError
from graphferry.protos import onnx_outline
from graphferry.runtime.optimizer.graph import nodes_of
from graphferry.runtime.optimizer.ranks import fill_in_ranks
from graphferry.runtime.runner import Runner
from graphferry.server.repository.outline import read_outline
from support.onnx_models import parsed

NUMBERS = "Constant<value_ints = [2, 3]>()"


def chained(first, step, count):
    """Return a file in which `step` is applied `count` times to its own result, `$`."""
    steps = " ".join(f"v{n + 1} = {step.replace('$', f'v{n}')}" for n in range(count))
    graph = f"g (float[N, S] x) => (float[N, S] y) {{ v0 = {first} {steps} y = Relu(x) }}"
    return parsed(graph).SerializeToString()


@pytest.mark.parametrize(
    ("first", "step", "reason"),
    [
        ("Shape(x)", "Concat<axis = 0>($, $)", "Concat 'v10' computes with the number of rows"),
        ("Shape<start = 1>(x)", "Mul($, $)", "Mul 'v9' multiplies more sizes than the analysis follows"),
        ("Constant<value = int64[1, 1] {0}>()", "Gather($, $)", "Gather 'v6' has more than 64 axes"),
        (NUMBERS, "Concat<axis = 0>($, $)", None),
    ],
)
def test_what_doubles_at_each_node_is_cut_off(first, step, reason):
    assert read_outline(chained(first, step, 60)).why_not_batchable == reason


def test_a_size_that_is_squared_again_and_again():
    steps = " ".join(f"s{n} = Shape(v{n}) v{n + 1} = Tile(v{n}, s{n})" for n in range(60))
    model = parsed(f"g (float[N] x) => (y) {{ v0 = {NUMBERS} {steps} y = Relu(x) }}")
    assert "multiplies more sizes" in read_outline(model.SerializeToString()).why_not_batchable


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        ("{ s = Shape(x) n = Constant<value_ints = [1, 9]>() a, b = Split(s, n) }", "Split 'a' has another"),
        ("<int64[2] w = {1, 2, 3}> { y = Relu(x) }", "a stored tensor has another number of elements"),
    ],
)
def test_elements_that_do_not_fit_their_shape(graph, reason):
    model = parsed(f"g (float[N, 2] x) => (y) {graph}")
    assert read_outline(model.SerializeToString()).why_not_batchable.startswith(reason)


def test_the_search_leaves_an_impossible_rank_unknown():
    nodes = nodes_of(onnx_outline.Model.FromString(chained("Relu(x)", "Gather($, $)", 60)))
    fill_in_ranks(nodes)
    assert [node.output.rank for node in nodes[:8]] == [2, 3, 5, 9, 17, 33, None, None]


def test_the_search_follows_a_constant_through_any_number_of_casts():
    data = chained("Constant<value = float[2] {1.5, -2.5}>()", "Cast<to = 7>($)", 1500)
    *_, last, _ = nodes_of(
        onnx_outline.Model.FromString(onnx.shape_inference.infer_shapes(data).SerializeToString())
    )
    np.testing.assert_array_equal(last.output.array, np.int64([1, -2]), strict=True)


def test_a_constant_whose_attribute_has_another_type_than_its_name_says():
    """onnxruntime goes by the type. So this is a vector that lines up with the rows, and no scalar."""
    model = parsed("g (float[N] x) => (float[N] y) { c = Constant<value = [1.0, 2.0]>() y = Add(x, c) }")
    data = model.SerializeToString()
    assert read_outline(data).why_not_batchable.startswith("Constant 'c' holds a value of a type")

    model = parsed("g (float[N] x) => (float y) { c = Constant<value = [1.0, 2.0]>() y = MatMul(x, c) }")
    assert Runner(model.SerializeToString()).run(None, {"x": np.float32([3, 4])}) == [11]


def test_a_node_that_trips_a_matcher_gets_onnxruntimes_refusal():
    model = parsed("g (float[N, 1, 4] x) => (y) { y = MaxPool<kernel_shape = 3>(x) }")
    with pytest.raises(GraphferryError, match="Mismatched attribute type"):
        Runner(model.SerializeToString())


@pytest.mark.parametrize("first", ["Add", "Max"])
def test_a_norm_whose_bias_has_an_empty_name_causes_no_crash(first):
    graph = """g (float[2, 1, 2] a, float[2, 1, 2] b) => (float[2, 1, 2] y) <float[2] gain = {2, 3}> {
        s = FIRST(a, b)
        y = LayerNormalization<epsilon = 0.0>(s, gain, "")
    }"""
    x = np.float32([[[1, 2]], [[5, 3]]])
    (y,) = Runner(parsed(graph.replace("FIRST", first)).SerializeToString()).run(None, {"a": x, "b": x})
    np.testing.assert_allclose(y, [[[-2, 3]], [[2, -3]]], rtol=1e-6)
