"""The proof that rows are independent, against onnxruntime running the rows together and alone."""

import os
from collections import Counter

import numpy as np
import onnx
import pytest

from graphferry.protos import onnx_outline
from graphferry.server.row_analysis import (
    boxes,
    branches,
    facts,
    indexing,
    loops,
    marks,
    movement,
    recurrence,
    sizes,
    why_not_independent,
)
from graphferry.server.row_analysis.node import RULES, Node
from support.row_graphs import OPSET, RandomGraph, attempt, mixes_rows, open_model, why_not_batchable


def wrong_claims(seeds, seen, favourite=None):
    for seed in seeds:
        graph = RandomGraph(seed)
        for model in graph.claims(16, favourite):
            seen.update({node.op_type for node in model.graph.node} | {"claims"})
            seen["boxes"] += len(model.graph.output) > 1
            if mixes_rows(model, graph.x):
                yield f"seed {seed}: {onnx.printer.to_text(model)}"


SEEDS = range(int(os.environ.get("ROW_GRAPHS", "300")))


@pytest.mark.slow
def test_no_random_graph_is_wrongly_called_independent():
    seen = Counter()
    assert next(wrong_claims(SEEDS, seen), None) is None
    assert seen["claims"] > 1000
    assert min(seen["If"], seen["Loop"], seen["boxes"], seen["LabelEncoder"]) > 20
    unreached = {rule.__name__ for rule in RULES.values()} - {
        RULES[op].__name__ for op in seen if op in RULES
    }
    assert unreached == {"move_pixels", "grid_sample"}  # these need particular shapes: see below


def any_sizes(result):
    return tuple(facts.Size.unknown() for _ in result.type.tensor_type.shape.dim)


def keeps_faults(node, mark, keeps=marks._keeps):
    return keeps(node, mark) or (node.type == "Mod" and mark is facts.Mark.FAULTS)


def last_count(body, *_):
    return body.uncast(body.graph.output[-1].name)


# Each with the kind of step that is quickest to show it.
FAULTS = {
    "any axis may be worked along": (None, facts.Fact, "axis", lambda self, axis: axis % self.rank),
    "rows broadcast with anything": (None, facts, "common", lambda s: max(s, key=lambda x: x.counts_rows)),
    "every reshape is safe": ("reshape", movement, "_reshaped", movement._with_elements),
    "the number of rows is a constant": ("pointwise", Node, "data", Node.moved),
    "every other input is a weight": ("image", Node, "shared", Node.data),
    "a loop's step may read anything": ("loop", loops, "_check_reads", lambda *_: None),
    "a branch goes the first way": ("branch", branches, "either", lambda a, b: a),
    "every loop runs to its end": ("loop", loops, "_always_goes_on", lambda *_: True),
    "steps' results all have one shape": ("loop", loops, "_shape_of_a_step", any_sizes),
    "a batch has one row": ("size", sizes, "_bounds", lambda size: (size.factor, size.factor)),
    "indices always fit": ("index", indexing, "_require_same_rows", lambda *_: None),
    "a mark means nothing": ("own_rows", facts.Fact, "is_of_whole_batch", False),
    "a check may choose": ("check", marks, "_is_a_check", lambda node: node.mark(1) is facts.Mark.FAULTS),
    "any remainder of a sum will do": ("check", marks, "_keeps", keeps_faults),
    "a difference is a flag": ("check", marks, "_MAKE_FLAGS", {"Sub"}),
    "any count is the boxes'": ("boxes", loops, "_count_appended", last_count),
    "every call has a box": ("boxes", boxes, "check_takes", lambda *_: None),
    "boxes line up with rows": ("boxes", facts.Size, "counts_boxes", False),
    "a state stays as it starts": ("recurrence", recurrence, "_widened", lambda start, *_: start),
    "every condition is shared": ("recurrence", facts.Fact, "is_shared", True),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_search_finds_a_planted_fault(monkeypatch, fault):
    favourite, *change = FAULTS[fault]
    monkeypatch.setattr(*change)
    assert next(wrong_claims(range(300), Counter(), favourite), None)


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
    "a class token for each row": parse(
        f"{ints('keep', -1, -1, -1)} {ints('one', 1)} {ints('none', -1)} rows = Shape<end = 1>(x)"
        " wanted = Concat<axis = 0>(rows, keep) kept = Equal(wanted, none) sizes = Where(kept, one, wanted)"
        " token = Constant<value = float[1, 1, 2, 2] {1, 2, 3, 4}>() tokens = Expand(token, sizes)"
        " y = Concat<axis = 1>(tokens, x)"
    ),
    "pads that are computed for some axes": parse(
        f"{ints('none', *[0] * 8)} {ints('places', 3, -1)} size = Shape<start = 2>(x) odd = Neg(size)"
        " wanted = Abs(odd) pads = ScatterElements(none, places, wanted) y = Pad(x, pads)"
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
    "Pad 'y' works along": parse(
        f"{ints('none', *[0] * 8)} {ints('places', -8)} size = Shape<start = 3>(x)"
        " pads = ScatterElements(none, places, size) y = Pad(x, pads)"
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
        (parse("s = Shape(x) y = Add(s)"), "Add 'y' computes with the number of rows"),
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


@pytest.mark.parametrize(
    ("body", "is_batched"), [("y = ai.onnx.ml.LabelEncoder(x)", True), ("y = Softmax<axis = 0>(x)", False)]
)
def test_a_table_that_is_stored_as_a_function_must_be_only_a_lookup(body, is_batched):
    header = '<ir_version: 10, opset_import: ["": 21, "graphferry.tables": 1]>'
    function = f'<domain: "graphferry.tables", opset_import: ["": 21]> LabelEncoder (x) => (y) {{ {body} }}'
    graph = "g (float[N] x) => (y) { y = graphferry.tables.LabelEncoder(x) }"
    assert (why_not_batchable(onnx.parser.parse_model(f"{header} {graph} {function}")) is None) == is_batched


def test_loops_inside_loops_are_followed_only_so_deep():
    body = "y9 = Relu(s8)"
    for depth in range(8, -1, -1):
        inputs, state = f"int64 i{depth}, bool go{depth}, s{depth}", f"s{depth - 1}" if depth else "x"
        body = f"y{depth} = Loop(, , {state})<body = b ({inputs}) => (go{depth}, y{depth + 1}) {{ {body} }}>"
    assert why_not_batchable(parse(f"{body} y = Relu(y0)")).endswith("is inside 3 other loops")
