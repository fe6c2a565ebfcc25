"""What is captured, and that the parts together compute what the model does. The CPU runs them here."""

import numpy as np
import onnx
import pytest

from graphferry.runtime.cuda import graphs, placement
from graphferry.runtime.cuda.splitting import NotCapturable, Split
from support.cuda_parts import answers

X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2
FEEDS = {"x": X, "sizes": np.array([3, 2]), "flag": np.array(True)}


def model_of(body, inputs="float[N, 3] x", outputs="y", constants="", marked="", on_host="", ir_version=10):
    outputs = ", ".join(x if " " in x else f"float[] {x}" for x in outputs.split("; "))
    text = f'<ir_version: {ir_version}, opset_import: ["" : 21]> g ({inputs}) => ({outputs}) <{constants}>'
    model = graphs.read(onnx.parser.parse_model(f"{text} {{ {body} }}").SerializeToString())
    for node in model.graph:
        if node.outputs[0].name in marked.split():
            node.metadata_props["graphferry.capture"] = "1"
        if node.outputs[0].name in on_host.split():
            placement.keep_on_host(node)
    return model


def layout(model):
    """Return the values that each part computes, in brackets if it is captured."""
    parts = Split(model).parts(is_asked_for=True)
    values = dict(FEEDS)
    for part in parts:
        values |= answers(part.model, values)
    for name, expected in answers(model, FEEDS).items():
        np.testing.assert_array_equal(values[name], expected, strict=True)
    names = [" ".join(node.outputs[0].name for node in part.model.graph) for part in parts]
    return " | ".join(f"[{x}]" if part.is_captured else x for x, part in zip(names, parts, strict=True))


def case(body, **others):
    return {"body": body, **others}


BRANCH = "g () => (float[] z) { z = Neg(a) }"
CASES = {
    "sizes that only shape": ("[a s y]", case("a = Relu(x) s = Shape(a) y = Reshape(a, s)")),
    "a tensor made of sizes": ("[s a y]", case("s = Shape(x) a = ConstantOfShape(s) y = Add(a, x)")),
    "sizes as numbers": (
        "[a] | s f y",
        case("a = Relu(x) s = Size(a) f = Cast<to=1>(s) y = Div(a, f)"),
    ),
    "an input of sizes": (
        "[a] | y",
        case("a = Relu(x) y = Reshape(a, sizes)", inputs="float[N, 3] x, int64[2] sizes"),
    ),
    "sizes computed from an input": (
        "[s] | y",
        case("s = Abs(sizes) y = Reshape(x, s)", inputs="float[N, 3] x, int64[2] sizes"),
    ),
    "a shape that depends on data": (
        "[a b] | n f y",
        case("a = Relu(x) n = NonZero(a) f = Cast<to=1>(n) y = Neg(f) b = Abs(x)", outputs="y; b"),
    ),
    "control flow": (
        "[a] | y",
        case(
            f"a = Relu(x) y = If(flag) <then_branch = {BRANCH}, else_branch = {BRANCH}>",
            inputs="float[N, 3] x, bool flag",
        ),
    ),
    "random numbers": (
        "[a] | r y",
        case("r = RandomUniform<shape=[3], seed=1.0>() a = Relu(x) y = Add(a, r)"),
    ),
    "dropout that may train": (
        "[a] | y",
        case("a = Relu(x) y = Dropout<seed=1>(a, p, on)", constants="float p = {0.5}, bool on = {1}"),
    ),
    "a node on the host": ("[a] | b y", case("a = Relu(x) b = Neg(a) y = Abs(b)", on_host="b")),
    "a shared constant": (
        "[c a] | c b y",
        case("c = Neg(w) a = Add(x, c) b = Sinh(a) y = Add(b, c)", constants="float w = {2}"),
    ),
    "an input with a default": (
        "[a] | y",
        case("a = Relu(x) y = Add(a, w)", inputs="float[N, 3] x, float w", constants="float w = {2}"),
    ),
    "weights listed as inputs": (
        "[a] | y",
        case(
            "a = Add(x, w) y = Sinh(a)",
            inputs="float[N, 3] x, float w",
            constants="float w = {2}",
            ir_version=3,
        ),
    ),
    "outputs that are sizes or inputs": (
        "[y] | s",
        case("y = Relu(x) s = Shape(y)", outputs="y; int64[2] s; float[N, 3] x"),
    ),
    "a wrong declared shape": ("[a] | y", case("a = Relu(x) y = Sinh(a)", constants="float[1, 3] a")),
    "marks": (
        "a | [b] | c | [d] | y",
        case("a = Relu(x) b = Neg(a) c = Abs(b) d = Sub(c, b) y = Add(d, a)", marked="b d"),
    ),
    "a mark that cannot be followed": ("[a] | y", case("a = Relu(x) y = Sinh(a)", marked="a y")),
}


@pytest.mark.parametrize(("expected", "arguments"), CASES.values(), ids=CASES)
def test_parts(expected, arguments):
    assert layout(model_of(**arguments)) == expected


@pytest.mark.parametrize(
    ("reason", "arguments"),
    [
        ("NonZero 'n' is not among", case("n = NonZero(x) y = Cast<to=1>(n)")),
        (
            "'w' has a default",
            case(
                "s = Shape(w) y = Expand(x, s)", inputs="float[3] x, float[N] w", constants="float[1] w = {2}"
            ),
        ),
        ("strings", case("a = Relu(x) y = Cast<to=8>(a)", outputs="string[] y")),
        (
            "'s' would pass between its parts",
            case(
                "s = SequenceConstruct(x) a = Neg(x) t = SequenceInsert(s, a) "
                "y = ConcatFromSequence<axis=0>(t)",
                marked="a",
            ),
        ),
    ],
)
def test_refusals(reason, arguments):
    with pytest.raises(NotCapturable, match=reason):
        Split(model_of(**arguments)).parts(is_asked_for=True)


@pytest.mark.parametrize("seed", range(10))
def test_any_marks_leave_the_answers_as_they_were(seed):
    random = np.random.default_rng(seed)
    names, lines = ["x"], []
    for name in "abcdefgh":
        left, right = random.choice(names, 2)
        forms = [f"Sub({left}, {right})", f"Atan({left})", f"Reshape({left}, {name}s)"]
        form = random.choice(forms, p=[0.6, 0.2, 0.2])
        lines.append(f"{name}s = Shape({right}) " * ("Reshape" in form) + f"{name} = {form}")
        names.append(name)
    marked = " ".join(["first", *random.choice(names[1:], 4)]) if seed % 2 else ""
    body = f"first = Relu(x) {' '.join(lines)} y = Sum(first, {', '.join(names)})"
    assert "[first" in layout(model_of(body, marked=marked))
