"""The proof that rows are independent, against onnxruntime running the rows together and alone."""

from collections import Counter

import numpy as np
import onnx
import pytest

from graphferry.protos import onnx_outline
from graphferry.server.row_analysis import branches, facts, loops, movement, why_not_independent
from graphferry.server.row_analysis.node import RULES, Node
from support.row_graphs import OPSET, RandomGraph, attempt, mixes_rows, open_model, why_not_batchable


def wrong_claims(seeds, seen):
    for seed in seeds:
        graph = RandomGraph(seed)
        for model in graph.claims(steps=16):
            seen.update({node.op_type for node in model.graph.node} | {"claims"})
            if mixes_rows(model, graph.x):
                yield f"seed {seed}: {onnx.printer.to_text(model)}"


SEEDS = range(300)


def test_no_random_graph_is_wrongly_called_independent():
    seen = Counter()
    assert next(wrong_claims(SEEDS, seen), None) is None
    assert seen["claims"] > 1000
    assert seen["If"] > 20
    unreached = {rule.__name__ for rule in RULES.values()} - {
        RULES[op].__name__ for op in seen if op in RULES
    }
    assert unreached == {"move_pixels", "grid_sample"}  # these need particular shapes: see below


FAULTS = {
    "any axis may be worked along": (facts.Fact, "axis", lambda self, axis: axis % self.rank),
    "rows broadcast with anything": (facts, "common", lambda sizes: max(sizes, key=lambda s: s.counts_rows)),
    "every reshape is safe": (movement, "_reshaped", movement._with_elements),
    "the number of rows is a constant": (Node, "data", Node.moved),
    "every other input is a weight": (Node, "shared", Node.data),
    "a loop's step may read anything": (loops, "_check_reads", lambda *_: None),
    "a branch goes the first way": (branches, "_either", lambda a, b: a),
    "every loop runs to its end": (loops, "_always_goes_on", lambda *_: True),
    "steps' results all have one shape": (
        loops,
        "_shape_of_a_step",
        lambda result: tuple(facts.Size.unknown() for _ in result.type.tensor_type.shape.dim),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_search_finds_a_planted_fault(monkeypatch, fault):
    monkeypatch.setattr(*FAULTS[fault])
    assert next(wrong_claims(SEEDS, Counter()), None)


def parse(body, opset=OPSET, shape="N, 4, 2, 2"):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>'
    return onnx.parser.parse_model(f"{header} g (float[{shape}] x) => (y) {{ {body} }}")


def ints(name, *values):
    return f"{name} = Constant<value_ints = {list(values)}>()"


ATTENTION = f"""
    {ints("zero", 0)} {ints("one", 1)}
    {ints("heads", -1, 2, 2)}
    shape = Shape(x)  narrow = Cast<to = 6>(shape)
    batch = Slice(narrow, zero, one)  wide = Cast<to = 7>(batch)
    target = Concat<axis = 0>(wide, heads)  split = Reshape(x, target)
    q = Transpose<perm = [0, 2, 1, 3]>(split)  k = Transpose<perm = [0, 2, 3, 1]>(split)
    scores = MatMul(q, k)  weights = Softmax(scores)  mixed = MatMul(weights, q)
    back = Transpose<perm = [0, 2, 1, 3]>(mixed)  y = Reshape(back, shape)
"""
INDEPENDENT = {
    "attention": parse(ATTENTION, shape="N, S, 2, 2"),
    "rows merged and parted": parse(
        f"{ints('a', -1, 2)} {ints('b', -1, 16)} t = Reshape(x, a) u = Softmax(t) y = Reshape(u, b)"
    ),
    "pixel shuffle": parse("y = DepthToSpace<blocksize = 2>(x)"),
    "grid sample": parse("y = GridSample(x, x)"),
    "old attributes": parse(
        "t = ReduceMean<axes = [-1]>(x) u = Unsqueeze<axes = [1]>(t) y = Softmax<axis = 2>(u)", 11
    ),
}


@pytest.mark.parametrize("name", INDEPENDENT)
def test_graphs_that_are_batched(name):
    x = np.random.default_rng(0).normal(size=(3, 4, 2, 2)).astype(np.float32)
    assert why_not_batchable(INDEPENDENT[name]) is None
    assert attempt(open_model(INDEPENDENT[name]), x) is not None
    assert not mixes_rows(INDEPENDENT[name], x)


DEPENDENT = {
    "ReduceMean 'm' works along the axis of the rows": parse(
        f"{ints('a', 0)} m = ReduceMean(x, a) y = Sub(x, m)"
    ),
    "Softmax 'u' works along": parse(
        "t = Transpose<perm = [1, 0, 2, 3]>(x) u = Softmax<axis = 0>(t)"
        " y = Transpose<perm = [1, 0, 2, 3]>(u)",
        11,
    ),
    "DynamicQuantizeLinear 'y' is not known": parse("y, s, z = DynamicQuantizeLinear(x)"),
    "Resize 'y' gives the next row a weight of 0": parse(
        's = Constant<value_floats = [1.0, 2.0]>() t = Flatten(x) y = Resize<mode = "linear">(t, , s)'
    ),
}


@pytest.mark.parametrize("reason", DEPENDENT)
def test_graphs_that_mix_rows_and_why(reason):
    x = np.random.default_rng(0).normal(size=(3, 4, 2, 2)).astype(np.float32)
    x[2, 0, 0, 0] = np.inf if "Resize" in reason else 9
    assert why_not_batchable(DEPENDENT[reason]).startswith(reason)
    assert mixes_rows(DEPENDENT[reason], x)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (parse("y = com.microsoft.Gelu(x)"), "Gelu 'y' is not known"),
        (parse("y = RandomNormalLike(x)"), "RandomNormalLike 'y' is not known"),
        (parse("y = Relu(x)", shape="1, 2"), "input 'x' has no first axis of variable size"),
        (parse("y = Relu(x)", opset=99), "the analysis knows only opsets"),
        (parse("y = Transpose(x)"), "the first axis of output 'y'"),
        (parse("y = Softmax<axis = 9>(x)"), "Softmax 'y' has inputs or attributes"),
    ],
)
def test_what_cannot_be_proved_is_not_batched(model, reason):
    assert why_not_batchable(model).startswith(reason)


def test_an_input_that_callers_may_give_is_no_constant():
    graph = "g (float[N, 2] x, int64[1] axes) => (y) <int64[1] axes = {1}> { y = ReduceSum(x, axes) }"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')
    outline = onnx_outline.Model.FromString(model.SerializeToString())
    assert why_not_independent(outline) is None
    assert "only known when it runs" in why_not_independent(outline, given={"axes"})
