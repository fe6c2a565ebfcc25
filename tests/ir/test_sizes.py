"""Whatever inference claims of a value must hold when onnxruntime computes it, on random graphs."""

import contextlib
import math
import random
from typing import NamedTuple

import numpy as np
import onnxruntime
import pytest
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as native

from graphferry import GraphferryError
from graphferry.ir.onnx import sizes
from graphferry.ir.onnx.inference import infer
from graphferry.ir.onnx.schemas import IR_VERSION, schema_of
from graphferry.ir.onnx.sizes.elements import ELEMENTS
from graphferry.ir.onnx.sizes.shapes import SHAPES
from graphferry.ir.types import Type

# Each graph runs once for each of these meanings of its symbols.
RUNS = [
    dict(zip("nmk", numbers, strict=True))
    for numbers in [
        (2, 3, 4),
        (3, 3, 2),
        (1, 3, 2),
        (2, 1, 1),
        (1, 1, 1),
        (0, 2, 3),
        (2, 0, 1),
        (1, 0, 0),
        (0, 0, 2),
    ]
]
GRAPHS = 50
HIGHEST = 2**63 - 1
LARGEST = 2000  # elements of a tensor that is used again
REFUSALS = (native.Fail, native.InvalidArgument, native.RuntimeException)


class DeadEnd(Exception):
    """The drawn operator gives nothing to build on."""


class Value(NamedTuple):
    type: Type
    arrays: list  # one for each run; None where onnxruntime refuses an operator on the way

    @property
    def shapes(self):
        return [array.shape for array in self.arrays if array is not None]

    @property
    def rank(self):
        return len(self.shapes[0])


def constant(value, dtype="int64"):
    array = np.array(value, dtype)
    return Value(Type.of(array), [array] * len(RUNS))


def open_session(op_type, operands, attributes):
    """onnxruntime is told no shapes, so it cannot share a mistake with ONNX's inference."""
    node = schema_of(op_type).node([x is not None for x in operands], attributes, 1)
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.type.dtype), None)
        for name, x in zip(node.input, operands, strict=True)
        if x is not None
    ]
    graph = helper.make_graph([node], op_type, inputs, [helper.make_empty_tensor_value_info("o0")])
    model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", 21)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def can_run(op_type, inputs, attributes):
    """Leave out the inputs that ONNX gives no meaning but onnxruntime takes, and those that crash it."""
    if any(array is None for array in inputs):
        return False
    if op_type == "Concat":  # It skips empty parts that do not fit.
        return len({tuple(np.delete(x.shape, attributes["axis"])) for x in inputs}) == 1
    if (
        op_type == "Reshape"
    ):  # Any size fits a -1 beside a 0. With one empty axis, its choice is still checked.
        return -1 not in inputs[1] or inputs[0].shape.count(0) <= 1
    if op_type == "Slice" and len(inputs) == 5:  # Going backwards, it takes the highest end for the lowest.
        return inputs[2][0] < HIGHEST or inputs[4][0] > 0
    return op_type != "Unique" or inputs[0].size > 0


def agrees(claimed, actual, symbols):
    """Since a symbol has one meaning in a run, two sizes that share it are checked to be equal."""
    meant = [symbols[size] if isinstance(size, str) else size for size in claimed]
    return len(meant) == len(actual) and all(a is None or a == b for a, b in zip(meant, actual, strict=True))


def holds(claim, array, symbols):
    elements = sizes.sizes_in(claim)
    return (
        claim.dtype == array.dtype
        and (claim.shape is None or agrees(claim.shape, array.shape, symbols))
        and (elements is None or agrees(elements, array.ravel().tolist(), symbols))
    )


class RandomGraph:
    """Adds operators one by one, and checks each. Its methods in capitals each draw one."""

    def __init__(self, seed, sessions):
        self.random = random.Random(seed)
        self.sessions = sessions
        self.values = []
        for _ in range(4):
            self.add_input()

    def add_input(self):
        shape = [self.pick("n", "n", "m", "m", "k", 1, 2, 3) for _ in range(self.pick(1, 1, 2, 2, 3))]
        arrays = [np.zeros([run.get(size, size) for size in shape], "float32") for run in RUNS]
        declared = tuple(None if self.chance(0.1) else size for size in shape)
        self.values.append(Value(Type(np.dtype("float32"), None if self.chance(0.15) else declared), arrays))

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, share=0.5):
        return self.random.random() < share

    def op(self, op_type, *operands, **attributes):
        attributes = schema_of(op_type).typed_attributes(attributes)
        arrays = self.run(op_type, operands, attributes)
        types = [x and x.type for x in operands]
        described = f"{op_type}{attributes} of {[t and (str(t), sizes.sizes_in(t)) for t in types]}"
        try:
            (claim,) = infer(op_type, types, attributes, 1)
        except GraphferryError:
            # onnxruntime lets some misfits of empty tensors pass.
            assert not any(a is not None and a.size for a in arrays), f"{described} is refused, but runs"
            raise DeadEnd from None
        for array, symbols in zip(arrays, RUNS, strict=True):
            assert array is None or holds(claim, array, symbols), (
                f"{described} is not {claim} {claim.sizes}: with {symbols} it is {array!r} {array.shape}"
            )
        result = Value(claim, arrays)
        ranks = {len(shape) for shape in result.shapes}
        if len(ranks) != 1 or max(ranks) > 5 or max(map(math.prod, result.shapes)) > LARGEST:
            raise DeadEnd
        self.values.append(result)
        return result

    def run(self, op_type, operands, attributes):
        key = op_type, repr(attributes), *(x and x.type.dtype.name for x in operands)
        if key not in self.sessions:
            self.sessions[key] = open_session(op_type, operands, attributes)
        arrays = []
        for run in range(len(RUNS)):
            feeds = {f"i{i}": x.arrays[run] for i, x in enumerate(operands) if x is not None}
            inputs = list(feeds.values())
            try:
                arrays.append(
                    self.sessions[key].run(None, feeds)[0] if can_run(op_type, inputs, attributes) else None
                )
            except REFUSALS:
                arrays.append(None)
        return arrays

    # Operands

    def earlier(self, dtype, condition=lambda x: True):
        candidates = [x for x in self.values if x.type.dtype == dtype and condition(x)]
        return self.pick(*candidates) if candidates else None

    def tensor(self):
        return self.earlier("float32", lambda x: x.rank > 0)

    def axis(self, x):
        return self.random.randrange(-x.rank, x.rank)

    def hidden(self, x):
        """The same value, as an input of which inference knows only the shape."""
        return Value(x.type.without_value(), x.arrays) if self.chance(0.15) else x

    def size(self, *numbers):
        """A vector of one element: one of `numbers`, the size of an axis, or an earlier result."""
        if self.chance(0.4):
            return self.hidden(constant([self.pick(*numbers)]))

        def is_one_small_number(x):
            return all(a is None or (a.shape == (1,) and 0 <= a[0] <= 6) for a in x.arrays)

        if self.chance(0.3) and (computed := self.earlier("int64", is_one_small_number)):
            return computed
        x = self.earlier("float32", lambda x: x.rank > 0 and max(map(max, x.shapes)) <= 6)
        return self.op("Gather", self.op("Shape", x), constant([self.axis(x)]))

    def vector(self, length, *numbers):
        return self.op("Concat", *(self.size(*numbers) for _ in range(length)), axis=0)

    def integers(self, length=None):
        return self.vector(length or self.pick(1, 2, 3), -2, -1, 0, 0, 1, 1, 2, 5)

    def flags(self, length):
        return self.op(self.pick("Equal", "Less", "Greater"), self.integers(length), self.integers(length))

    def tensor_or_integers(self):
        return self.tensor() if self.chance() else self.integers()

    # Operators on vectors of sizes

    def Shape(self):
        self.op("Shape", self.tensor(), start=self.pick(None, 1, -1, -5), end=self.pick(None, 1, -1, 5))

    def Size(self):
        self.op("Size", self.tensor())

    def Cast(self):
        x = self.vector(2, -1, 0, 1, 2**31, 2**32)
        self.op("Cast", self.op("Cast", x, to=self.pick("int32", "bool", "float32")), to="int64")

    def Identity(self):
        self.op("Identity", self.tensor_or_integers())

    def Arithmetic(self):
        x = self.integers(6)
        y = self.pick(x, self.integers(1), self.integers(6), self.integers(6))
        for op_type in ("Add", "Sub", "Mul", "Max", "Min", "Equal", "Less", "Greater"):
            self.op(op_type, x, y)

    def Extreme(self):
        self.op(self.pick("Max", "Min"), *(self.integers(2) for _ in range(self.pick(1, 2, 3))))

    def Division(self):
        divisor = constant(self.pick(-2, 1, 1, 2, 3))
        op_type, attributes = self.pick(("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1}))
        self.op(op_type, self.vector(3, -5, -1, 0, 5), divisor, **attributes)

    def Logic(self):
        self.op(self.pick("And", "Or"), self.flags(2), self.flags(self.pick(1, 2)))

    def Where(self):
        x = self.integers(3)
        self.op("Where", self.flags(self.pick(1, 3)), x, self.pick(x, self.integers(self.pick(1, 3))))

    def ReduceProd(self):
        axes = self.pick(None, constant([]), constant([0]))
        keepdims, noop = self.pick(0, 1), self.pick(0, 0, 1)
        self.op("ReduceProd", self.integers(), axes, keepdims=keepdims, noop_with_empty_axes=noop)

    def Gather(self):
        indices = self.pick(constant(self.pick(0, -1, 2)), constant([[1], [0]]), self.vector(2, 0, -1, 1))
        self.op("Gather", self.tensor_or_integers(), indices)

    def Pairs(self):
        """Paddings are joined, cut and added as matrices."""
        first, second = (self.op("Reshape", self.integers(4), constant([2, 2])) for _ in range(2))
        self.op("Concat", first, second, axis=self.axis(first))
        self.op("Gather", first, constant(1), axis=self.axis(first))
        self.op("Slice", first, constant([0]), constant([1]), constant([self.axis(first)]))
        self.op("Add", first, self.integers(2))
        self.op("ReduceProd", first, constant([self.axis(first)]))

    # Operators on tensors

    def Broadcast(self):
        self.op("Add", self.tensor(), self.tensor())

    def Expand(self):
        x = self.tensor()
        self.op("Expand", x, self.vector(self.pick(1, x.rank, x.rank + 1), 0, 1, 1, 2))

    def ConstantOfShape(self):
        self.op("ConstantOfShape", self.vector(self.pick(1, 2, 3), 0, 1, 2))

    def Range(self):
        start, step = self.pick((0, 1), (0, 1), (1, 1), (0, 2))
        self.op("Range", constant(start), self.op("Squeeze", self.size(-1, 0, 3)), constant(step))

    def Reshape(self):
        x = self.tensor()
        own = self.op("Shape", x)
        parts = [self.op("Gather", own, constant([axis])) for axis in range(x.rank)]
        parts += [self.size(0, 1, 1, 2) for _ in range(self.pick(0, 0, 1))]
        if self.chance():
            self.random.shuffle(parts)
        for number in (0, -1):
            if self.chance():
                parts[self.random.randrange(len(parts))] = self.hidden(constant([number]))
        if len(parts) > 1 and self.chance(0.3):
            parts[-2:] = [constant([-1])]
        self.op("Reshape", x, self.op("Concat", *parts, axis=0), allowzero=self.pick(0, 1))

    def Squeeze(self):
        x = self.tensor_or_integers()
        axes = self.hidden(constant([self.random.randint(0, x.rank)]))
        self.op("Squeeze", self.op("Unsqueeze", x, axes), self.pick(None, axes))

    def Transpose(self):
        x = self.tensor()
        self.op("Transpose", x, perm=self.pick(None, self.random.sample(range(x.rank), x.rank)))

    def Concat(self):
        x = self.tensor()
        self.op("Concat", x, self.earlier("float32", lambda y: y.rank == x.rank), axis=self.axis(x))

    def Tile(self):
        x = self.tensor()
        self.op("Tile", x, self.vector(x.rank, 0, 1, 1, 2))

    def Split(self):
        x = self.tensor()
        self.op("Split", x, self.size(1, 2, 3), axis=self.axis(x))

    def Slice(self):
        x = self.tensor_or_integers()
        starts, ends = self.size(0, 0, 1, -1, -9), self.size(0, 1, 2, -1, HIGHEST)
        axes = self.pick(None, self.hidden(constant([self.axis(x)])))
        self.op("Slice", x, starts, ends, axes, self.pick(None, self.size(1, 1, 2, -1)))

    def Reverse(self):
        x = self.tensor_or_integers()
        starts, ends = constant([self.pick(-1, -1, -2)]), constant([self.pick(-(2**63), -(2**63), 0)])
        self.op("Slice", x, starts, ends, constant([self.axis(x)]), constant([self.pick(-1, -1, -2)]))

    def Pad(self):
        x = self.tensor()
        if self.chance():
            self.op("Pad", x, self.vector(2, 0, 1), None, self.hidden(constant([self.axis(x)])))
        else:
            self.op("Pad", x, self.vector(2 * x.rank, 0, 0, 0, 1))

    def Resize(self):
        x = self.tensor()
        axes = self.pick(None, None, [self.random.randrange(x.rank)])
        policy = self.pick(None, "stretch", "not_larger")
        wanted = self.vector(len(axes) if axes else x.rank, 1, 2, 3)
        if wanted.type.element_count is None:  # ONNX's inference refuses that.
            raise DeadEnd
        self.op("Resize", x, None, None, wanted, axes=axes, keep_aspect_ratio_policy=policy)

    def Reduce(self):
        x = self.op("Squeeze", self.tensor())  # of unknown rank, unless its sizes are known
        self.op(self.pick("ReduceMean", "ReduceSum"), x, keepdims=self.pick(0, 0, 1))

    def Unique(self):
        x = self.tensor()
        self.op("Unique", x, axis=self.pick(None, self.axis(x)))

    def Compress(self):
        x = self.tensor()
        self.op("Compress", x, self.flags(2), axis=self.pick(None, self.axis(x)))


STEPS = [step for name, step in vars(RandomGraph).items() if name[0].isupper()]


def check_graph(seed, sessions):
    graph = RandomGraph(seed, sessions)
    for step in graph.random.sample(STEPS, len(STEPS)):
        with contextlib.suppress(DeadEnd):
            step(graph)


def test_every_claim_holds_and_every_function_makes_one(monkeypatch):
    tables = {"shape": SHAPES, "elements": ELEMENTS}
    silent = {(kind, op_type) for kind, table in tables.items() for op_type in table}

    def watched(kind, function):
        def watch(call):
            claim = function(call)
            if claim is not None and (kind == "shape" or any(size is not None for size in claim)):
                silent.discard((kind, call.op_type))
            return claim

        return watch

    for kind, table in tables.items():
        for op_type, function in table.items():
            monkeypatch.setitem(table, op_type, watched(kind, function))
    sessions = {}
    for seed in range(GRAPHS):
        check_graph(seed, sessions)
    assert not silent


@pytest.mark.parametrize(
    ("shape", "allowzero", "expected"),
    [(("k", "m"), 0, (None, "m")), (("n", "m"), 0, ("n", "m")), (("k", "m"), 1, ("n", "m"))],
)
def test_a_size_that_may_be_0_and_copy_another_is_unknown(shape, allowzero, expected):
    target = Type(np.dtype("int64"), (2,), sizes=("n", "m"))
    (result,) = infer("Reshape", [Type(np.dtype("float32"), shape), target], {"allowzero": allowzero}, 1)
    assert result.shape == expected
