"""The proof that rows are independent, against onnxruntime running the rows together and alone."""

import contextlib
import itertools
import random
from collections import Counter

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper, numpy_helper

from graphferry.protos import onnx_outline
from graphferry.server.row_analysis import branches, facts, loops, movement, why_not_independent
from graphferry.server.row_analysis.node import RULES, Node

SIDE = 3  # of every axis and of the batch, so that mixing axes up still runs
OPSET = 21


def why_not_batchable(model):
    return why_not_independent(onnx_outline.Model.FromString(model.SerializeToString()))


def open_model(model):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    with contextlib.suppress(Exception):  # many random graphs are not valid
        return ort.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )


def attempt(session, x):
    with contextlib.suppress(Exception):
        return session.run(None, {"x": x})[0]


def mixes_rows(model, x):
    """A batch that fails does no harm, since the server then runs its calls alone."""
    session = open_model(model)
    for cuts in ([1, 2], [2], [1]):
        if (together := attempt(session, x)) is None or not together.size:
            continue
        for rows, share in zip(np.split(x, cuts), np.split(together, cuts), strict=True):
            alone = attempt(session, rows)
            if alone is None or alone.shape != share.shape or not np.allclose(alone, share, 1e-3, 1e-4, True):
                return True
    return False


class RandomGraph:
    """Grows by one random step at a time. Each step's method returns the name of a new float tensor."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.x = self.numbers.normal(size=[SIDE] * self.random.randint(2, 4)).astype(np.float32)
        self.dims = ["N", *(self.random.choice([SIDE, None]) for _ in self.x.shape[1:])]
        self.nodes, self.shapes = [], {"x": self.x.shape}
        self.serial = itertools.count()

    def model(self, output):
        inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.dims)]
        graph = helper.make_graph(self.nodes, "random", inputs, [onnx.ValueInfoProto(name=output)])
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)

    def op(self, op_type, *inputs, outputs=1, **attributes):
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        results = [f"v{next(self.serial)}" for _ in range(outputs)]
        self.nodes.append(helper.make_node(op_type, names, results, **attributes))
        return self.random.choice(results)

    def constant(self, value):
        array = np.asarray(value)
        return self.op(
            "Constant", value=numpy_helper.from_array(array.astype("f") if array.dtype == float else array)
        )

    def pick(self, *options):
        return self.random.choice(options)

    def axis(self, x, extra=0):
        rank = max(1, len(self.shapes[x]) + extra)
        return self.random.randrange(-rank, rank)

    def weights(self, *shape):
        return self.constant(self.numbers.normal(size=shape))

    def other(self):
        sizes = [self.pick(1, SIDE, SIDE) for _ in range(self.random.randint(0, 4))]
        return self.pick(*self.shapes) if self.random.random() < 0.6 else self.weights(*sizes)

    def size(self):
        """Return a vector of one size, read from a shape in one of the ways that exporters do."""
        x = self.pick(*self.shapes)
        shape, axis = self.op("Shape", x), self.pick(0, 0, self.axis(x) % max(1, len(self.shapes[x])))
        size = self.pick(
            lambda: self.op("Unsqueeze", self.op("Gather", shape, axis), [0]),
            lambda: self.op("Slice", shape, [axis], [axis + 1]),
            lambda: self.op(
                "Cast", self.op("Cast", self.op("Shape", x, start=axis, end=axis + 1), to=6), to=7
            ),
        )()
        if self.random.random() < 0.2:
            size = self.op(self.pick("Mul", "Mul", "Div", "Add", "Sub"), size, self.pick(size, [1], [SIDE]))
        return size

    def sizes(self, count, *numbers):
        parts = [
            self.size() if self.random.random() < 0.4 else [self.pick(*numbers)] for _ in range(max(1, count))
        ]
        return self.op("Concat", *parts, axis=0)

    def ids(self, x):
        return self.op("Cast", self.op("Greater", x, 0.0), to=7)

    def matrix(self, x):
        return self.op("ReduceSum", self.op("Reshape", x, [0, 0, -1]), [2], keepdims=0)

    def step_pointwise(self, x):
        return self.pick(
            lambda: self.op(self.pick("Tanh", "Relu", "Identity", "Dropout"), x),
            lambda: self.op(self.pick("Add", "Sub", "Mul", "Max", "PRelu"), x, self.other()),
            lambda: self.op("Where", self.op("Less", self.other(), 0.0), x, self.other()),
            lambda: self.op("Clip", x, self.op("ReduceMean", self.other(), keepdims=0)),
            lambda: self.op("Mul", x, self.op("CastLike", self.size(), x)),
            lambda: self.op("Add", x, self.op("Cast", self.size(), to=1)),
            lambda: self.op(
                "DequantizeLinear", self.op("Cast", self.ids(x), to=2), [1.0, 2, 3], axis=self.axis(x)
            ),
        )()

    def step_along_an_axis(self, x):
        axis, keep = self.axis(x), self.pick(0, 1)
        return self.pick(
            lambda: self.op(self.pick("ReduceMean", "ReduceSum", "ReduceL2"), x, [axis], keepdims=keep),
            lambda: self.op("ReduceMean", x, keepdims=keep, noop_with_empty_axes=self.pick(0, 1)),
            lambda: self.op("Cast", self.op("ArgMax", x, axis=axis, keepdims=keep), to=1),
            lambda: self.op(self.pick("Softmax", "LogSoftmax", "LpNormalization"), x, axis=axis),
            lambda: self.op("CumSum", x, axis),
            lambda: self.op("Trilu", x),
            lambda: self.op("LayerNormalization", x, self.weights(*self.shapes[x][axis:]), axis=axis),
            lambda: self.op("Cast", self.op("TopK", x, [self.pick(1, SIDE)], axis=axis, outputs=2), to=1),
        )()

    def step_product(self, x):
        pair = self.random.sample([x, self.other()], 2)
        terms = ["".join(self.random.sample("abcd", min(4, len(self.shapes[x])))) for _ in range(3)]
        return self.pick(
            lambda: self.op("MatMul", *pair),
            lambda: self.op(
                "Gemm",
                *map(self.matrix, pair),
                self.weights(self.pick(1, SIDE), 1),
                transA=self.pick(0, 1),
                transB=self.pick(0, 1),
            ),
            lambda: self.op(
                "Einsum",
                x,
                x,
                equation=f"{terms[0]},{terms[1]}->{''.join(sorted({*terms[0]} & {*terms[2]}))}",
            ),
            lambda: self.op(
                "GRU",
                x,
                self.weights(1, 9, 3),
                self.weights(1, 9, 3),
                "",
                "",
                self.pick("", self.weights(1, 3, 3)),
                hidden_size=3,
                outputs=2,
            ),
        )()

    def step_reshape(self, x):
        return self.pick(
            lambda: self.op("Reshape", x, self.sizes(self.random.randint(1, 4), -1, 0, 1, SIDE, SIDE)),
            lambda: self.op("Reshape", x, self.op("Concat", self.size(), [-1], axis=0)),
            lambda: self.op("Reshape", x, self.op("Shape", self.pick(*self.shapes))),
            lambda: self.op("Flatten", x, axis=self.axis(x)),
            lambda: self.op("Unsqueeze", x, [self.axis(x, 1)]),
            lambda: self.op("Squeeze", x, self.pick("", [self.axis(x)])),
        )()

    def step_transpose(self, x):
        rank = len(self.shapes[x])
        return self.op("Transpose", x, perm=self.random.sample(range(rank), rank) or None)

    def step_move(self, x):
        axis, rank = self.axis(x), len(self.shapes[x])
        end = self.pick([2], [SIDE], [2**62], [-1], [-(2**62)], self.size())
        return self.pick(
            lambda: self.op("Concat", x, self.pick(x, self.other()), axis=axis),
            lambda: self.op("Split", x, axis=axis, num_outputs=SIDE, outputs=SIDE),
            lambda: self.op(
                "Slice",
                self.pick(x, self.other()),
                [self.pick(0, 0, 1, -1)],
                end,
                [axis],
                [self.pick(1, 1, -1, 2)],
            ),
            lambda: self.op("Gather", x, self.pick(0, [2, 0, 1], self.ids(self.other())), axis=axis),
            lambda: self.op("Gather", self.other(), self.ids(x)),
            lambda: self.op("GatherElements", self.pick(x, self.other()), self.ids(x), axis=axis),
            lambda: self.op("Pad", x, [self.pick(0, 0, 0, 1, -1) for _ in range(2 * rank)]),
            lambda: self.op("Tile", self.pick(x, self.other()), self.sizes(rank, 1, 1, 1, 2)),
            lambda: self.op("Expand", self.other(), self.sizes(rank, 1, SIDE)),
            lambda: self.op("ConstantOfShape", self.sizes(rank, 1, SIDE)),
            lambda: self.op(
                "Add", x, self.op("Cast", self.op("Range", 0, self.op("Squeeze", self.size()), 1), to=1)
            ),
        )()

    def step_image(self, x):
        rank = len(self.shapes[x])
        window, channel = [2] * max(1, rank - 2), lambda: self.op("Abs", self.weights(SIDE))
        scales = [self.pick(1.0, 1.0, 1.0, 2.0, 0.7) for _ in range(rank)]
        return self.pick(
            lambda: self.op(
                self.pick("Conv", "ConvTranspose"), x, self.pick(x, self.weights(SIDE, SIDE, *window))
            ),
            lambda: self.op("AveragePool", x, kernel_shape=window, pads=[self.pick(0, 1)] * 2 * len(window)),
            lambda: self.op(
                "Cast", self.op("MaxPool", x, kernel_shape=window, outputs=self.pick(1, 2)), to=1
            ),
            lambda: self.op("GlobalAveragePool", x),
            lambda: self.op("InstanceNormalization", x, channel(), channel()),
            lambda: self.op(
                "BatchNormalization",
                x,
                *(channel() for _ in range(4)),
                **self.pick({}, {"training_mode": 1, "outputs": 3}),
            ),
            lambda: self.op("Resize", x, "", scales, mode=self.pick("nearest", "linear")),
            lambda: self.op("Resize", x, "", "", self.sizes(rank, 2, SIDE)),
        )()

    def step_loop(self, x):
        """A loop over the rows of `x`, or one that misses being so in one respect."""
        twist = self.pick(*[None] * 6, "count", "axis", "index", "whole", "number", "stop", "state", "shape")
        count = (
            self.op("Squeeze", self.size()) if twist == "count" else self.op("Gather", self.op("Shape", x), 0)
        )
        other, go, outer = self.other(), self.constant(True), self.nodes
        self.nodes = []
        i, goes_on, total = (f"v{next(self.serial)}" for _ in range(3))
        index = self.op("Mul", i, 0) if twist == "index" else i
        row = self.op("Gather", x, index, axis=self.axis(x) if twist == "axis" else 0)
        result = self.op("Softmax", self.op("Reshape", row, [-1]))  # which mixes all that it is given
        if twist in ("whole", "number", "state"):
            extra = self.op("Cast", {"whole": other, "number": i, "state": total}[twist], to=1)
            result = self.op("Add", result, self.op("ReduceSum", extra, keepdims=0))
        if twist == "shape":  # as many elements in each step, but lying or standing
            lies = self.op("Greater", self.op("ReduceSum", row, keepdims=0), 0.0)
            result = self.op("Reshape", result, self.op("Where", lies, [1, -1], [-1, 1]))
        again = self.op("Identity", self.pick(go, goes_on, *[self.constant(False)] * 9 * (twist == "stop")))
        carried = [self.op("ReduceSum", row, keepdims=0)] if twist == "state" else []

        value, types = helper.make_tensor_value_info, onnx.TensorProto
        inputs = [value(i, types.INT64, []), value(goes_on, types.BOOL, [])]
        inputs += [value(total, types.FLOAT, []) for _ in carried]
        outputs = [value(again, types.BOOL, []), *(value(name, types.FLOAT, []) for name in carried)]
        outputs.append(value(result, types.FLOAT, [None] * (2 if twist == "shape" else 1)))
        body = helper.make_graph(self.nodes, "body", inputs, outputs)
        self.nodes = outer
        self.op("Loop", count, self.pick("", go), *[0.0] * len(carried), body=body, outputs=1 + len(carried))
        return self.nodes[-1].output[-1]

    def step_branch(self, x):
        """A branch on a size or on the data, whose sides may treat the rows differently."""
        condition = self.pick(
            lambda: self.op("Equal", self.size(), [self.pick(0, 0, 1, SIDE)]),
            lambda: self.op("Greater", self.op("ReduceSum", self.other(), keepdims=0), 0.0),
        )()
        outer, sides = self.nodes, {}
        for side in ("then_branch", "else_branch"):
            self.nodes = []
            result = self.pick(
                lambda: self.op(self.pick("Neg", "Tanh", "Transpose"), x),
                lambda: self.op("Softmax", x, axis=self.axis(x)),
                lambda: self.op("Identity", self.other()),
            )()
            outputs = [helper.make_tensor_value_info(result, onnx.TensorProto.FLOAT, None)]
            sides[side] = helper.make_graph(self.nodes, side, [], outputs)
        self.nodes = outer
        return self.op("If", condition, **sides)

    def claims(self, steps):
        """Yield each graph on the way that the analysis calls independent."""
        methods = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        for _ in range(steps):
            length = len(self.nodes)
            name = self.pick(*methods)(self.pick(*self.shapes, [*self.shapes][-1]))
            if (result := self.try_out(name)) is None:
                del self.nodes[length:]
                continue
            self.shapes[name], length = result.shape, len(self.nodes)
            for axis in range(result.ndim):  # any axis may be the one that the analysis takes for the rows
                front = self.op("Transpose", name, perm=[axis, *(a for a in range(result.ndim) if a != axis)])
                if why_not_batchable(model := self.model(front)) is None:
                    yield model
                del self.nodes[length:]

    def try_out(self, name):
        """Return the new tensor, if the analysis has followed the graph so far and the graph runs."""
        model = self.model(name)
        if not (why_not_batchable(model) or "the first axis").startswith("the first axis"):
            return None
        result = attempt(open_model(model), self.x)
        return result if result is not None and 0 < result.size < 2000 and result.ndim < 6 else None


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
