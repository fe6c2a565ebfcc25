"""Custom ops that declare a row axis: the declarations are true, and the server batches on them alone."""

import dataclasses
import logging

import numpy as np
import onnx
import pytest

from graphferry import GraphferryError, custom_ops
from graphferry.custom_ops import CustomOp
from graphferry.custom_ops.catalog import OPS
from graphferry.exporter.composites.text import regex
from graphferry.protos import onnx_outline
from graphferry.runtime.errors import InputsRejected
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner
from graphferry.server import Client, Server, Settings
from graphferry.server.row_analysis import analyse, why_not_independent
from graphferry.server.row_analysis.custom import DETECTORS
from support.native_build import need
from support.op_suites import SUITES
from support.op_suites.suite import Case
from support.tf_examples import example
from support.tiny_tokenizers import write_tokenizer

DECLARED = [name for name, op in OPS.items() if op.row_axis]


@pytest.fixture(autouse=True)
def library():
    need(custom_ops.has_library(), "the native library")


def text_case(name, seed, tokenizer):
    rng = np.random.default_rng(seed)

    def some(*choices):
        return rng.choice(np.array(choices, object), 4)

    words, pattern = some("", "a", "aab", "éa a"), regex.compiled("a+")
    features = [{}, {"s": ["a"], "n": [3]}, {"s": ["b", "c"], "n": [4]}, {"x": [0.0, 2.0]}]
    records = [example(each).SerializeToString().decode() for each in features]
    return {
        "Detokenize": Case([rng.integers(0, 40, (4, 5))], {"tokenizer": tokenizer}),
        "FormatNumbers": Case([rng.normal(0, 99, 4)], {"precision": 2}),
        "HashStrings": Case([words, np.array([1, 2])], {"method": "siphash"}),
        "LimitPictures": Case([words], {"limit": 4}),
        "NormalizeStrings": Case([some("", "e\u0301", "\u0301", "\ufb01")], {}),
        "ParseNumbers": Case([some("1", "-2.5", "1e3"), np.array(0.0)], {}),
        "ReadFixedFeatures": Case(
            [some(*records), np.array(["s", "x", "n"], object)], {"kinds": (1, 2, 3), "sizes": (1, 2, 1)}
        ),
        "ReplaceMatches": Case([words, *pattern[:2]], {"rewrite": "<\\0>"}),
        "SplitCsv": Case([some("a,b", '"c,d",', ",")], {"columns": 2}),
        "TokenizeToLength": Case([words[:, None]], {"tokenizer": tokenizer, "length": 6, "max_length": 6}),
    }[name]


def kernel(op, case):
    """Return a function from the op's inputs to its outputs."""
    helper = onnx.helper
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), None)
        for name, x in zip(op.inputs, case.inputs, strict=True)
    ]
    attributes = {**op.attributes, **case.attributes}
    node = helper.make_node(op.name, op.inputs, op.outputs, domain=op.domain, **attributes)
    graph = helper.make_graph([node], "g", inputs, [onnx.ValueInfoProto(name=name) for name in op.outputs])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(op.domain, 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
    runner = Runner(model, Options(libraries=custom_ops.with_our_library(), threads=1))
    return lambda arrays: runner.run(None, dict(zip(op.inputs, arrays, strict=True)))


def row(op, tensors, arrays, index):
    return [
        x.take([index], tensor.axes.index(op.row_axis)) if op.row_axis in tensor.axes else x
        for tensor, x in zip(tensors, arrays, strict=True)
    ]


def compare_with_lone_rows(op, tokenizer=""):
    """Return how many rows were compared. A batch that fails does no harm: its calls then run alone."""
    compared = 0
    for seed in range(40):
        case = SUITES[op.name].drawn(seed) if op.name in SUITES else text_case(op.name, seed, tokenizer)
        rows = op.sizes([x.shape for x in case.inputs])[op.row_axis]
        if rows < 2:
            continue
        run = kernel(op, case)
        try:
            together = run(case.inputs)
        except InputsRejected:
            continue
        for index in range(rows):
            alone = run(row(op, op.input_tensors, case.inputs, index))
            for own, share in zip(alone, row(op, op.output_tensors, together, index), strict=True):
                np.testing.assert_array_equal(own, share, strict=True)
        compared += rows
    return compared


@pytest.mark.parametrize("name", DECLARED)
def test_each_row_gets_what_it_would_get_alone(name, tmp_path):
    write_tokenizer(tmp_path)
    assert compare_with_lone_rows(OPS[name], (tmp_path / "tokenizer.json").read_text("utf-8")) >= 20


@pytest.mark.parametrize("name", DETECTORS)
def test_each_image_gets_the_boxes_that_it_would_get_alone(name):
    counts_seen = []
    for case in map(SUITES[name].drawn, range(40)):
        run = kernel(OPS[name], case)
        detections, _, counts = run(case.inputs)
        for index, share in enumerate(np.split(detections, np.cumsum(counts))[:-1]):
            alone, _, count = run([x[index : index + 1] for x in case.inputs])
            np.testing.assert_array_equal(alone, share, strict=True)
            assert count.tolist() == [len(share)]
        counts_seen += counts.tolist() if len(counts) > 1 else []
    assert 0 in counts_seen
    assert np.count_nonzero(counts_seen) >= 20


def test_the_comparison_finds_a_false_declaration():
    padded_to_the_longest_row = dataclasses.replace(OPS["ViterbiDecode"], row_axis="sequences")
    with pytest.raises(AssertionError, match="shapes"):
        compare_with_lone_rows(padded_to_the_longest_row)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ("[m]", "[m]", "must be an axis of an input"),
        ("[n, n]", "[n]", "`x` must have the row axis 'n' once"),
        ("[n]", "[found]", "`y` must have the row axis"),
        ("[n]", "[n, n + 1]", "`y` must have the row axis"),
    ],
)
def test_a_row_axis_that_the_shapes_contradict(x, y, message):
    with pytest.raises(GraphferryError, match=message):
        CustomOp("Op", {"x": f"float32{x}"}, {"y": f"float32{y}"}, row_axis="n")


def parse(body, functions=""):
    header = '<ir_version: 10, opset_import: ["": 21, "graphferry": 1, "com.example": 1]>'
    graph = f"g (float[N, 2, 2] x) => (float[N, 2, 2] y) <float[1, 2, 2] w = {{1, 0, 0, 1}}> {{ {body} }}"
    return onnx.parser.parse_model(f"{header} {graph} {functions}")


def mixing_body(domain, name):
    header = f'<domain: "{domain}", opset_import: ["": 21]>'
    return f"{header} {name} (x) => (y) {{ y = Softmax<axis = 0>(x) }}"


def verdict(model, **options):
    return why_not_independent(onnx_outline.Model.FromString(model.SerializeToString()), **options)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("y = graphferry.TriangularSolve(x, x)", None),
        ("v = graphferry.Inverse(w) y = MatMul(x, v)", None),
        ("y = graphferry.TriangularSolve(w, x)", "lines rows up with an axis that is not the rows'"),
        ("t = Transpose<perm = [1, 0, 2]>(x) y = graphferry.Inverse(t)", "works along the axis of the rows"),
        ("t = Flatten(x) y = graphferry.Inverse(t)", "cannot follow"),
        ("y = graphferry.GenerateProposals(x, x)", "is not known to keep rows apart"),
        ("y = com.example.Inverse(x)", "is not known to keep rows apart"),
    ],
)
def test_rows_must_lie_along_the_declared_axis(body, reason):
    found = verdict(parse(body))
    assert found is None if reason is None else reason in found


@pytest.mark.parametrize(
    ("outputs", "body", "reason"),
    [
        ("d, n", "", None),
        ("s, wide", "s = Gather<axis = 1>(d, one) wide = Cast<to = 7>(n)", None),
        ("d", "", "no output says which rows the boxes of output 'd' belong to"),
        ("d, m", "m = Neg(n)", "no output says"),
        ("d, m", "e, j, m = graphferry.MatrixNms(x, x)", "no output says"),
        ("d, i, n", "", "output 'i' holds values that depend on the other rows"),
        ("g, n", "g = Gather(w, i)", "computes with values that depend on the other rows"),
        ("s, n", "s = Slice(d, zero, one)", "works along the axis of the rows"),
        ("s, n", "s = Concat<axis = 0>(d, w)", "works along the axis of the rows"),
        ("s, n", "k = Size(d) c = Cast<to = 1>(k) s = Add(d, c)", "keep each row's boxes apart"),
        ("s, n", "t = Flatten(x) s = Add(d, t)", "lines boxes up"),
        ("s, n", "e, j, m = graphferry.MatrixNms(x, x) s = Add(d, e)", "lines boxes up"),
        ("e, m", "e, j, m = graphferry.MatrixNms(w, x)", "does not take one image for each row"),
    ],
)
def test_boxes_need_their_own_count_and_may_not_meet_other_rows(outputs, body, reason):
    header = '<ir_version: 10, opset_import: ["": 21, "graphferry": 1]>'
    stored = "<float[1, 2, 4] w = {0, 0, 1, 1, 0, 0, 2, 2}, int64[1] zero = {0}, int64[1] one = {1}>"
    graph = (
        f"g (float[N, 2, 4] x) => ({outputs}) {stored} {{ d, i, n = graphferry.MulticlassNms(x, x) {body} }}"
    )
    model = onnx.parser.parse_model(f"{header} {graph}")
    found = analyse(onnx_outline.Model.FromString(model.SerializeToString()))
    if reason:
        assert reason in found.why_not
    else:
        assert found.counted_by == dict([outputs.split(", ")])


def test_an_input_without_the_axis_must_be_shared(monkeypatch):
    scale = CustomOp(
        "Scale",
        {"x": "float32[n, a, b]", "by": "float32[c, a, b]"},
        {"y": "float32[n, a, b]"},
        domain="com.example",
        row_axis="n",
    )
    monkeypatch.setitem(OPS, "Scale", scale)
    assert verdict(parse("y = com.example.Scale(x, w)")) is None
    assert "applies one row's values to the others" in verdict(parse("y = com.example.Scale(x, x)"))


def test_a_declaration_does_not_vouch_for_a_body_in_the_file(monkeypatch):
    monkeypatch.setitem(OPS, "Own", dataclasses.replace(OPS["Inverse"], name="Own", domain="com.example"))
    theirs = parse("y = com.example.Own(x)", mixing_body("com.example", "Own"))
    assert "has no kernel here" in verdict(theirs)
    assert verdict(theirs, has_user_library=True) is None

    monkeypatch.setattr("graphferry.server.row_analysis.custom.has_library", lambda: False)
    assert "has no kernel here" in verdict(
        parse("y = graphferry.Inverse(x)", mixing_body("graphferry", "Inverse"))
    )


def test_the_server_batches_the_op_and_runs_its_kernel_whatever_the_file_says(tmp_path, caplog):
    onnx.save(parse("y = graphferry.Inverse(x)", mixing_body("graphferry", "Inverse")), tmp_path / "m.onnx")
    caplog.set_level(logging.INFO)
    x = np.array([[[2, 0], [0, 4]], [[1, 2], [3, 4]]], np.float32)
    with (
        Server(Settings(tmp_path / "m.onnx", grpc_port=0, http_port=0)) as server,
        Client(server.grpc_address) as client,
    ):
        np.testing.assert_allclose(client.infer("m", {"x": x})["y"], np.linalg.inv(x), 1e-5)
    assert "the graph keeps rows independent" in caplog.text
