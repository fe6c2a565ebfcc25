"""With its probes, a model fails exactly where it did without, and before the operator is reached.

All of it runs on the CPU provider, whose answer for the original model is the reference.
"""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper, numpy_helper

from graphferry.runtime.cuda import graphs
from graphferry.runtime.cuda.checks import add_checks
from graphferry.runtime.errors import PROBE_SUFFIX, classify

OPTIONS = ort.SessionOptions()
OPTIONS.intra_op_num_threads, OPTIONS.log_severity_level = 1, 4


def outcome(model, feeds):
    """Return the results, or the error."""
    session = ort.InferenceSession(model, OPTIONS, ["CPUExecutionProvider"])
    try:
        return session.run(None, {x.name: feeds[x.name] for x in session.get_inputs()})
    except Exception as error:
        return error


def compare(original, feeds):
    """Return "fails", "passes", or "proven" if there is no probe, once it is clear that the probes agree."""
    expected = outcome(original.SerializeToString(), feeds)
    model = graphs.read(original.SerializeToString())
    input_checks = add_checks(model)
    actual = input_checks and outcome(graphs.serialized(input_checks), feeds)
    if not isinstance(actual, Exception):
        actual = outcome(graphs.serialized(model), feeds)
    story = f"{onnx.printer.to_text(original)}\n{feeds}\n{expected}\n{actual}"
    if not isinstance(expected, Exception):
        np.testing.assert_equal(actual, expected, story)
        has_probe = input_checks or any(PROBE_SUFFIX in node.name for node in model.graph.all_nodes())
        return "passes" if has_probe else "proven"
    assert type(actual) is type(expected) and repr(classify(actual)) == repr(classify(expected)), story
    assert PROBE_SUFFIX in str(actual), story
    return "fails"


class Draw:
    """Operands for one operator. Each method returns them, which of them is checked, and the attributes."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.dtype = self.pick("int32", "int64")
        self.shape = [self.size() for _ in range(self.pick(1, 2, 3))]
        self.axis = int(self.random.integers(-len(self.shape), len(self.shape)))

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def size(self):
        return self.pick(0, 1, 2, 2, 3, 3, 4, 5)

    def floats(self, *shape):
        return self.random.random(shape, np.float32)

    def around(self, low, high, shape, dtype="int64"):
        """Return numbers from `low` to `high`, except perhaps for one that is just outside."""
        numbers = np.array(self.random.integers(low, np.maximum(low, high) + 1, shape), dtype)
        if numbers.size and self.pick(True, False):
            at = self.random.integers(numbers.size)
            numbers.flat[at] = np.broadcast_to(self.pick(low - 1, high + 1), shape).flat[at]
        return numbers

    def positions(self, shape):
        size = self.shape[self.axis]
        return self.around(-size, size - 1, shape, self.dtype)

    def gather(self):
        indices = self.positions([self.size() for _ in range(self.pick(0, 1, 2))])
        return [self.floats(*self.shape), indices], 1, {"axis": self.axis}

    def gather_elements(self):
        shape = list(self.shape)
        shape[self.axis] = self.size()
        return [self.floats(*self.shape), self.positions(shape)], 1, {"axis": self.axis}

    def scatter_elements(self):
        (data, indices), _, attributes = self.gather_elements()
        return [data, indices, self.floats(*indices.shape)], 1, attributes

    def gather_nd(self, batch_dims=None):
        first = self.pick(0, len(self.shape) - 1) if batch_dims is None else batch_dims
        self.shape[:first] = [max(size, 1) for size in self.shape[:first]]
        sizes = np.array(self.shape[first : self.random.integers(first, len(self.shape)) + 1])
        indices = self.around(-sizes, sizes - 1, [*self.shape[:first], self.size(), len(sizes)])
        return [self.floats(*self.shape), indices], 1, {"batch_dims": first}

    def scatter_nd(self):
        (data, indices), _, _ = self.gather_nd(batch_dims=0)
        return [data, indices, self.floats(len(indices), *data.shape[indices.shape[1] :])], 1, {}

    def tensor_scatter(self):
        starts = self.around(0, 3, [2])
        mode = self.pick("linear", "circular")
        return [self.floats(2, 1, 5, 3), self.floats(2, 1, 2, 3), starts], 2, {"mode": mode}

    def roi_align(self):
        pictures, boxes = self.size(), self.size()
        return (
            [self.floats(pictures, 2, 3, 3), self.floats(boxes, 4), self.around(0, pictures - 1, [boxes])],
            2,
            {},
        )

    def reverse_sequence(self):
        x, time = self.floats(self.size(), self.size(), 2), self.pick(0, 1)
        lengths = self.around(0, x.shape[time], [x.shape[1 - time]])
        return [x, lengths], 1, {"time_axis": time, "batch_axis": 1 - time}

    def recurrent(self, gates):
        steps, rows = self.size() + 1, self.size() + 1
        weights, lengths = self.floats(1, gates * 2, 2), self.around(0, steps, [rows], "int32")
        return [self.floats(steps, rows, 2), weights, weights, None, lengths], 4, {"hidden_size": 2}

    def division(self):
        divisor = self.around(1, 3, self.shape[self.axis :], self.dtype)
        return [self.around(-9, 9, self.shape, self.dtype), divisor], 1, {}

    def rotary(self):
        table = self.floats(6, 2)
        return [self.floats(2, 3, 4, 4), table, table, self.around(0, 5, [2, 4])], 3, {}

    def microsoft_rotary(self):
        (x, table, _, positions), _, _ = self.rotary()
        return [x, self.pick(positions, self.around(0, 2, [1])), table, table], 1, {"domain": "com.microsoft"}

    def embedding(self):
        ids, segments = self.around(0, 4, [2, 3], "int32"), self.pick(np.ones((2, 3), "int32"), None)
        tables = [self.floats(5, 4), self.floats(3, 4), None if segments is None else self.floats(2, 4)]
        return [ids, segments, *tables, self.floats(4), self.floats(4)], 0, {"domain": "com.microsoft"}


OPERATORS = [
    ("Gather", (7, 10, 11, 21), Draw.gather),
    ("GatherElements", (11, 21), Draw.gather_elements),
    ("Scatter", (9, 10), Draw.scatter_elements),
    ("ScatterElements", (11, 21), Draw.scatter_elements),
    ("GatherND", (12, 21), Draw.gather_nd),
    ("ScatterND", (11, 21), Draw.scatter_nd),
    ("TensorScatter", (24,), Draw.tensor_scatter),
    ("RoiAlign", (10, 21), Draw.roi_align),
    ("ReverseSequence", (10, 21), Draw.reverse_sequence),
    ("RNN", (9, 21), lambda draw: draw.recurrent(1)),
    ("GRU", (9, 21), lambda draw: draw.recurrent(3)),
    ("LSTM", (9, 21), lambda draw: draw.recurrent(4)),
    ("Div", (7, 21), Draw.division),
    ("Mod", (10, 21), Draw.division),
    ("RotaryEmbedding", (23,), Draw.rotary),
    ("RotaryEmbedding", (17,), Draw.microsoft_rotary),
    ("EmbedLayerNormalization", (12,), Draw.embedding),
]


def declared(name, array, shape):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def model_around(draw, op_type, opset, operands, checked, attributes):
    """The checked operand is an input, a constant or computed. The node may be in a branch or a loop."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    feeds = {name: x for name, x in zip(names, operands, strict=True) if name}
    nodes, constants, source = [], [], draw.pick("input", "input", "constant", "computed")
    if source == "constant" and (op_type not in ("Div", "Mod") or operands[1].all()):  # or it does not load
        constants.append(numpy_helper.from_array(feeds.pop(names[checked]), names[checked]))
    if source == "computed":  # by an operator that is not cheap
        dtype = helper.np_dtype_to_tensor_dtype(operands[checked].dtype)
        nodes += [
            helper.make_node("Cast", [names[checked]], ["real"], to=onnx.TensorProto.FLOAT),
            helper.make_node("LeakyRelu", ["real"], ["same"], alpha=1.0),
            helper.make_node("Cast", ["same"], ["computed"], to=dtype),
        ]
        names[checked] = "computed"
    inputs = [declared(name, x, draw.pick(x.shape, ["n"] * x.ndim, None)) for name, x in feeds.items()]
    if op_type == "EmbedLayerNormalization":  # whose inference needs the tables' width
        inputs = [
            declared(name, x, [None, *x.shape[1:]] if x.ndim > 1 else x.shape) for name, x in feeds.items()
        ]
    outputs = ["y", "mask"] if op_type == "EmbedLayerNormalization" else ["y"]
    node = helper.make_node(op_type, names, outputs, draw.pick("", "the/node"), **attributes)
    result, place = onnx.ValueInfoProto(name="y"), draw.pick("graph", "graph", "branch", "loop")
    if place == "branch":
        branch = helper.make_graph([node], "branch", [], [result])
        node = helper.make_node("If", ["go"], ["z"], then_branch=branch, else_branch=branch)
    if place == "loop" and opset >= 11:
        state = [declared("i", np.int64(), []), declared("on", np.True_, [])]
        stop = helper.make_node("Not", ["on"], ["off"])
        body = helper.make_graph([node, stop], "body", state, [declared("off", np.True_, []), result])
        node = helper.make_node("Loop", ["", "go"], ["z"], body=body)
    feeds["go"] = np.array(True)
    inputs.append(declared("go", np.True_, []))
    graph = helper.make_graph(
        [*nodes, node], "g", inputs, [onnx.ValueInfoProto(name=node.output[0])], constants
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(8, 40), marks=pytest.mark.slow)])
@pytest.mark.parametrize(("op_type", "opsets", "operands"), OPERATORS, ids=[row[0] for row in OPERATORS])
def test_a_probe_fails_as_its_operator_does(op_type, opsets, operands, seeds):
    seen = set()
    for seed in seeds:
        draw = Draw([seed, len(op_type)])
        seen.add(compare(*model_around(draw, op_type, draw.pick(*opsets), *operands(draw))))
    assert seen >= {"fails", "passes"}


SOURCES = [
    "i = ArgMax<axis=1, keepdims=0>(x)",
    "i = ArgMin<keepdims=0>(x)",
    "top, i = TopK(x, one)",
    "i = NonZero(x)",
    "i = Identity(ids)",
    "i = Range(zero, columns, step)",
    "i = Mod(ids, columns)",
]
STEPS = [
    *(f"{{y}} = {op}({{x}}, {{c}})" for op in ("Add", "Sub", "Mul", "Min", "Max")),
    *(f"{{y}} = {op}({{x}}, {{p}})" for op in ("Div", "Mod", "Mod<fmod=1>")),
    *(f"{{y}}_ = {op}({{x}}, {{c}}) {{y}} = Where({{y}}_, {{c}}, {{x}})" for op in ("Less", "Greater")),
    *(f"{{y}}_ = {op}({{x}}, {{c}}) {{y}} = Where({{y}}_, {{x}}, {{p}})" for op in ("Less", "Greater")),
    "{y} = Clip({x}, {c}, {p})",
    "{y}_ = Cast<to=6>({x}) {y} = Cast<to=7>({y}_)",
    "{y} = Concat<axis=0>({x}, {x})",
]


@pytest.mark.parametrize("seeds", [range(50), pytest.param(range(50, 300), marks=pytest.mark.slow)])
def test_no_proof_spares_an_index_that_is_out_of_range(seeds):
    seen = set()
    for seed in seeds:
        draw = Draw(seed)
        lines, last = [draw.pick(*SOURCES)], "i"
        for n in range(draw.pick(0, 1, 2, 3)):
            c, p = draw.pick(-5, -1, 0, 1, 2, 4), draw.pick(1, 2, 3, 4, 5)
            lines += [f"c{n} = Constant<value_int={c}>() p{n} = Constant<value_int={p}>()"]
            lines += [draw.pick(*STEPS).format(x=last, y=f"v{n}", c=f"c{n}", p=f"p{n}")]
            last = f"v{n}"
        model = onnx.parser.parse_model(f"""
            <ir_version: 10, opset_import: ["" : 21]>
            g (float[{draw.pick("3, 4", "n, n")}] x, int64[12] ids) => (float[?, ?] y)
            <int64 zero = {{0}}, int64 step = {{1}}, int64[1] one = {{1}}> {{
                shape = Shape(x)  columns = Gather(shape, step)  {" ".join(lines)}
                y = Gather<axis={draw.pick(0, 1)}>(x, {last})
            }}""")
        model.graph.output[0].ClearField("type")
        seen.add(compare(model, {"x": draw.floats(3, 4), "ids": np.arange(-6, 6)}))
    assert seen == {"fails", "passes", "proven"}
