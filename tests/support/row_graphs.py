"""Random graphs over a batch of rows, and whether onnxruntime mixes the rows up."""

import contextlib
import itertools
import random

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

from graphferry.protos import onnx_outline
from graphferry.server.row_analysis import analyse

SIDE = 3  # of every axis and of the batch, so that mixing axes up still runs
OPSET = 21
OPSETS = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", 4)]
FLOAT, INT64, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL
CALLS = [(0, 1), (1, 2), (2, 3), (0, 2), (1, 3)]  # the rows of each call that the batch could hold


def verdict(model):
    return analyse(onnx_outline.Model.FromString(model.SerializeToString()))


def why_not_batchable(model):
    return verdict(model).why_not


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
        return session.run(None, {"x": x})


def mixes_rows(model, x):
    """A batch that fails, or cannot be divided, does no harm, since the server then runs its calls alone."""
    session = open_model(model)
    if (together := attempt(session, x)) is None:
        return False
    outputs = dict(zip((value.name for value in model.graph.output), together, strict=True))
    counted_by = verdict(model).counted_by if len(outputs) > 1 else {}
    starts = dict.fromkeys(outputs, range(SIDE + 1))  # of each row's share
    for name, counts in counted_by.items():
        starts[name] = np.cumsum([0, *outputs[counts].flat])
        if outputs[counts].shape != (SIDE,) or outputs[counts].min() < 0:
            return False
    if not all(y.size or name in counted_by for name, y in outputs.items()):
        return False
    for first, end in CALLS:
        if (alone := attempt(session, x[first:end])) is None:
            return True
        for own, (name, y) in zip(alone, outputs.items(), strict=True):
            share = y[starts[name][first] : starts[name][end] if end < SIDE else None]
            if own.shape != share.shape or not np.allclose(own, share, 1e-3, 1e-4, True):
                return True
    return False


def _reads(node):
    nested = (step for attribute in node.attribute if attribute.HasField("g") for step in attribute.g.node)
    return {*node.input, *(name for step in nested for name in _reads(step))}


class RandomGraph:
    """Grows by one random step at a time. Each step's method returns the name of a new float tensor."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.x = self.numbers.normal(size=[SIDE] * self.random.randint(2, 4)).astype(np.float32)
        # Each row starts with two numbers of boxes. Both add up to SIDE, and some row has none.
        self.x.reshape(SIDE, -1)[:, :2] = np.transpose([self.numbers.permutation(SIDE) for _ in "ab"]) + 0.5
        self.dims = ["N", *(self.random.choice([SIDE, None]) for _ in self.x.shape[1:])]
        self.nodes, self.shapes, self.counts = [], {"x": self.x.shape}, []
        self.serial = itertools.count()

    def model(self, output):
        """Return the nodes that an output needs. The counts that they give are outputs too."""
        needed, nodes, outputs = {output}, [], [output]
        for node, names, reads in reversed(self.nodes):
            if not needed.isdisjoint(names):
                needed |= reads
                nodes.append(node)
                outputs += [name for name in names if name in self.counts]
        inputs = [helper.make_tensor_value_info("x", FLOAT, self.dims)]
        graph = helper.make_graph(
            nodes[::-1], "random", inputs, [onnx.ValueInfoProto(name=y) for y in outputs]
        )
        return helper.make_model(graph, opset_imports=OPSETS, ir_version=10)

    def subgraph(self, build, *inputs):
        """`inputs` are types. `build` gets their names, and returns each output's name with its type."""
        outer, self.nodes = self.nodes, []
        names = [f"v{next(self.serial)}" for _ in inputs]
        outputs = [helper.make_tensor_value_info(*output) for output in build(*names)]
        values = [
            helper.make_tensor_value_info(name, *kind) for name, kind in zip(names, inputs, strict=True)
        ]
        graph = helper.make_graph([node for node, _, _ in self.nodes], "body", values, outputs)
        self.nodes = outer
        return graph

    def results(self):
        """Return all of the last node's."""
        return self.nodes[-1][1]

    def op(self, op_type, *inputs, outputs=1, **attributes):
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        results = [f"v{next(self.serial)}" for _ in range(outputs)]
        node = helper.make_node(op_type, names, results, **attributes)
        self.nodes.append((node, results, _reads(node)))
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
        if self.random.random() < 0.2:
            number = [self.pick(-1, 0, 1, 2)]
            comparison = self.pick("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
            size = self.pick(
                lambda: self.op(self.pick("Max", "Min"), *self.random.sample([size, number], 2)),
                lambda: self.op(
                    "Where", self.op(comparison, size, number), *self.random.sample([size, [1]], 2)
                ),
                lambda: self.op("ReduceProd", self.op("Concat", size, self.size(), axis=0)),
                lambda: self.op("Unsqueeze", self.op("Size", x), [0]),
                lambda: self.op("ScatterElements", [1], [0], self.op("Abs", number)),
            )()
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
                "LabelEncoder", self.ids(x), domain="ai.onnx.ml", keys_int64s=[1], values_floats=[7.0]
            ),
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

    def bytes(self, x):
        return self.op("Cast", self.op("Abs", self.op("Clip", x, -9.0, 9.0)), to=onnx.TensorProto.UINT8)

    def step_integers(self, x):
        pair = map(self.bytes, self.random.sample([x, self.other()], 2))
        zero = self.pick(np.uint8(1), np.uint8([0, 1, 2]))
        scaled, kernel = [0.5, np.uint8(0)], self.weights(SIDE, SIDE, *[2] * max(1, len(self.shapes[x]) - 2))
        result = self.pick(
            lambda: self.op("MatMulInteger", *pair, np.uint8(1), zero),
            lambda: self.op(
                "QLinearConv", self.bytes(x), *scaled, self.bytes(self.pick(x, kernel)), *scaled * 2
            ),
        )()
        return self.op("Cast", result, to=1)

    def step_size(self, x):
        """A size goes where a wrong one shows."""
        return self.pick(
            lambda: self.op("Add", x, self.op("Cast", self.size(), to=1)),
            lambda: self.op("Expand", self.op("Unsqueeze", x, [-1]), self.size()),
            lambda: self.op("Slice", x, [0], self.size(), [self.axis(x)]),
            lambda: self.op(
                "Reshape",
                self.op("Reshape", x, self.op("Unsqueeze", self.op("Size", x), [0])),
                self.op("Shape", x),
            ),
            lambda: self.op("Add", x, self.op("Expand", 1.0, self.sizes(len(self.shapes[x]), 1, SIDE))),
        )()

    def step_index(self, x):
        axis, other = self.axis(x), self.pick(x, self.other())
        lengths = self.op(
            "ReduceMax", self.op("Add", self.ids(self.matrix(other)), 1), [self.pick(0, 1)], keepdims=0
        )
        time_axis = self.pick(0, 1)
        return self.pick(
            lambda: self.op("ScatterElements", self.pick(x, self.other()), self.ids(other), other, axis=axis),
            lambda: self.op(
                "GatherND",
                self.pick(x, x, self.other()),
                self.op("Unsqueeze", self.ids(other), [-1]),
                batch_dims=self.pick(0, 1, 1, 2),
            ),
            lambda: self.op("OneHot", self.ids(x), SIDE, [0.0, 1.0], axis=axis),
            lambda: self.op("ReverseSequence", x, lengths, time_axis=time_axis, batch_axis=1 - time_axis),
        )()

    def step_own_rows(self, x):
        """Pick from each row by its number, as RT-DETR does, or miss that in one respect."""
        twist = self.pick(*[None] * 4, "start", "order", "axis", "value", "flat")
        rows = self.op("Gather", self.op("Shape", "x"), 0)
        numbers = self.op("Range", *((rows, 0, -1) if twist == "start" else (0, rows, 1)))
        numbers = self.op("Tile", self.op("Unsqueeze", numbers, [1]), [1, SIDE])
        if twist == "flat":
            numbers = self.op("Reshape", self.op("Transpose", numbers), [-1, SIDE])
        if twist == "value":
            return self.op("Cast", self.op("Cast", numbers, to=6), to=1)
        columns = [self.op("Unsqueeze", part, [2]) for part in (numbers, self.ids(self.matrix("x")))]
        if twist == "axis":
            columns = [self.op("Tile", part, [1, 1, 2]) for part in columns]
        places = self.op(
            "Concat", *columns[:: -1 if twist == "order" else 1], axis=1 if twist == "axis" else 2
        )
        return self.op("GatherND", self.pick(x, x, self.other()), places)

    def step_check(self, x):
        """Fail unless every row passes, as exports do, or miss that in one respect."""
        twist = self.pick(*[None] * 3, "signed", "choice", "remainder", "value")
        first = self.op("Gather", self.op("Flatten", "x"), 0, axis=1)  # 0.5, 1.5 and 2.5
        limit = {None: 9.0, "choice": 2.0}.get(twist, 1.0)
        flags = self.op("Cast", self.op("Reshape", self.op("Greater", first, limit), [-1]), to=6)
        if twist == "signed":  # whose sum is 0
            flags = self.op("Sub", self.op("Cast", first, to=6), np.int32(1))
        faults = self.op("Cast", self.op("ReduceSum", self.op("Cast", flags, to=11), keepdims=0), to=7)
        faults = self.op("Mod", faults, 2 if twist == "remainder" else 2**32)
        if twist == "value":
            return self.op("Add", x, self.op("Cast", faults, to=1))
        choices = [self.op("Unsqueeze", y, [0]) for y in (x, self.op("Neg", x))]
        return self.op("Gather", self.op("Concat", *choices[: 2 if twist == "choice" else 1], axis=0), faults)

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
            self.op("Gather", self.size(), 0)
            if twist == "count"
            else self.op("Gather", self.op("Shape", x), 0)
        )
        other, go = self.other(), self.constant(True)

        def body(i, goes_on, total=None):
            index = self.op("Mul", i, 0) if twist == "index" else i
            row = self.op("Gather", x, index, axis=self.axis(x) if twist == "axis" else 0)
            result = self.op("Softmax", self.op("Reshape", row, [-1]))  # which mixes all that it is given
            if twist in ("whole", "number", "state"):
                extra = self.op("Cast", {"whole": other, "number": i, "state": total}[twist], to=1)
                result = self.op("Add", result, self.op("ReduceSum", extra, keepdims=0))
            if twist == "shape":  # as many elements in each step, but lying or standing
                lies = self.op("Greater", self.op("ReduceSum", row, keepdims=0), 0.0)
                result = self.op("Reshape", result, self.op("Where", lies, [1, -1], [-1, 1]))
            stops = [self.constant(False)] * 9 * (twist == "stop")
            yield self.op("Identity", self.pick(go, goes_on, *stops)), BOOL, []
            if total:
                yield self.op("ReduceSum", row, keepdims=0), FLOAT, []
            yield result, FLOAT, [None] * (2 if twist == "shape" else 1)

        state = [0.0] * (twist == "state")
        graph = self.subgraph(body, (INT64, []), (BOOL, []), *[(FLOAT, [])] * len(state))
        self.op("Loop", count, self.pick("", go), *state, body=graph, outputs=1 + len(state))
        return self.results()[-1]

    def step_boxes(self, _):
        """A loop that lists each row's boxes and counts them, or one that misses that in one respect."""
        twist = self.pick(*[None] * 6, "count", "start", "order", "seen", "none", "stride", "width")
        table = self.op("Flatten", "x")

        def body(i, goes_on, so_far):
            row = self.op("Gather", table, i)
            count, other = (
                self.op("Cast", self.op("Gather", row, k), to=7) for k in self.pick((0, 1), (1, 0))
            )
            found = self.op("Tile", self.op("Unsqueeze", self.op("Slice", row, [0], [SIDE]), [0]), [SIDE, 1])
            if twist == "seen":
                found = self.op("Add", found, self.op("ReduceSum", so_far, keepdims=0))
            if twist == "width":
                found = self.op("Slice", found, [0], [1], [1])
            found = self.op("Concat", found, np.zeros((1, 1 if twist == "width" else SIDE)), axis=0)
            piece = self.op("Gather", found, self.op("Range", 0, count, 2 if twist == "stride" else 1))
            parts = [piece, so_far] if twist == "order" else [so_far, piece]
            yield self.op("Identity", goes_on), BOOL, []
            yield self.op("Identity", self.op("Concat", *parts, axis=0)), FLOAT, [None, SIDE]
            yield self.op("Cast", other if twist == "count" else count, to=6), onnx.TensorProto.INT32, []

        start = np.zeros((int(twist == "start"), SIDE))
        graph = self.subgraph(body, (INT64, []), (BOOL, []), (FLOAT, [None, SIDE]))
        self.op("Loop", self.op("Gather", self.op("Shape", "x"), 0), True, start, body=graph, outputs=2)
        boxes, counts = self.results()
        self.counts.append(counts)
        if twist == "none":  # which fails where there is no box
            return self.op("Reshape", boxes, [0, -1])
        return self.op("Add", boxes, self.other()) if self.pick(0, 1) else boxes

    def step_recurrence(self, x):
        """A loop over time, whose length or whose later steps may depend on the other rows."""
        twist = self.pick(*[None] * 4, "count", "stop", "turn", "turn")
        count = self.op("Gather", self.size(), 0) if twist == "count" else self.pick(2, SIDE)
        other, axis = self.other(), self.axis(x)

        def body(i, goes_on, state):
            result = self.pick(
                lambda: self.op("Softmax", state, axis=axis),
                lambda: self.op("Add", state, self.op("Cast", i, to=1)),
                lambda: self.op("Mul", state, other),
                lambda: self.op("Concat", state, x, axis=axis),
            )()
            if twist == "stop":
                goes_on = self.op("Less", self.op("Gather", self.op("Flatten", "x"), 0, axis=1), 2.0)
            yield self.op("Identity", goes_on), BOOL, []
            yield self.op("Transpose" if twist == "turn" else "Identity", result), FLOAT, None
            yield self.op("Tanh", self.pick(x, state)), FLOAT, None

        graph = self.subgraph(body, (INT64, []), (BOOL, []), (FLOAT, None))
        return self.op("Loop", count, True, self.pick(x, x, self.other()), body=graph, outputs=2)

    def step_branch(self, x):
        """A branch on a size or on the data, whose sides may treat the rows differently."""
        condition = self.pick(
            lambda: self.op("Equal", self.size(), [self.pick(0, 0, 1, SIDE)]),
            lambda: self.op("Greater", self.op("ReduceSum", self.other(), keepdims=0), 0.0),
        )()

        def side():
            result = self.pick(
                lambda: self.op(self.pick("Neg", "Tanh", "Transpose"), x),
                lambda: self.op("Softmax", x, axis=self.axis(x)),
                lambda: self.op("Identity", self.other()),
            )()
            yield result, FLOAT, None

        return self.op("If", condition, then_branch=self.subgraph(side), else_branch=self.subgraph(side))

    def claims(self, steps, favourite=None):
        """Yield each graph on the way that the analysis calls independent. Half the steps are `favourite`."""
        methods = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        methods += [getattr(self, f"step_{favourite}")] * len(methods) if favourite else []
        for _ in range(steps):
            length = len(self.nodes)
            name = self.pick(*methods)(self.pick(*self.shapes, [*self.shapes][-1]))
            why_not = why_not_batchable(model := self.model(name))
            if not (why_not or "the first axis").startswith("the first axis") or not self.runs(model, name):
                del self.nodes[length:]
            elif why_not is None:
                yield model
            else:
                yield from self.with_another_axis_first(name)

    def runs(self, model, name):
        result = (attempt(open_model(model), self.x) or [np.empty(0)])[0]
        if result.dtype == np.float32 and 0 < result.size < 2000 and result.ndim < 6:
            self.shapes[name] = result.shape
        return name in self.shapes

    def with_another_axis_first(self, name):
        rank = len(self.shapes[name])
        for axis in range(1, rank):
            model = self.model(
                self.op("Transpose", name, perm=[axis, *(a for a in range(rank) if a != axis)])
            )
            del self.nodes[-1]
            if why_not_batchable(model) is None:
                yield model
                return
