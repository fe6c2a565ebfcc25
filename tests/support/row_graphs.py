"""Random graphs over a batch of rows, and whether onnxruntime mixes the rows up."""

import contextlib
import itertools
import random

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

from graphferry.protos import onnx_outline
from graphferry.server.row_analysis import why_not_independent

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
