"""A small graph under construction, which chance bends away from the pattern that was asked for.

A family writes a pattern with `g.Add(x, y)` or `x + y`, in opset 21. The sketch adds the twists that apply to
every pattern. Each graph has only a few kinds of twist, so that most of a long pattern survives.
"""

import functools
from dataclasses import dataclass, field
from random import Random

import numpy as np

from graphferry.ir.onnx.inference import infer
from graphferry.ir.onnx.schemas import schema_of
from graphferry.ir.types import Type

END = np.iinfo(np.int64).max

_TWISTS = (
    "swapped operands",
    "no-op between",
    "second reader",
    "also an output",
    "constant is fed",
    "constant is computed",
    "constant node",
    "more axes",
    "other number",
    "same input",
    "computed input",
)
_SWAPPABLE = ("Add", "Sub", "Mul", "Div", "Sum", "Max", "Min")


@dataclass
class Node:
    op_type: str
    inputs: list[str]  # "" for one that is left out
    outputs: list[str]
    attributes: dict = field(default_factory=dict)


def _operator(op_type, reflected=False):
    def apply(x, other):
        return x.sketch.apply(op_type, *((other, x) if reflected else (x, other)))

    return apply


@dataclass(eq=False)
class Tensor:
    """A value, with the type that it has on the sketch's feeds."""

    sketch: "Sketch"
    name: str
    type: Type

    __array_ufunc__ = None
    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __matmul__, __rmatmul__ = _operator("MatMul"), _operator("MatMul", reflected=True)

    @property
    def dtype(self):
        return self.type.dtype

    @property
    def shape(self):
        if self.type.shape is None or not all(isinstance(size, int) for size in self.type.shape):
            raise ValueError(f"the shape of {self.name} is not known")
        return list(self.type.shape)

    @property
    def rank(self):
        return len(self.shape)


class Sketch:
    def __init__(self, seed, *, plain=False):
        """A `plain` sketch has no twists: it is float32, of opset 21, and its sizes are fixed."""
        self.random = Random(seed)
        self.numbers = np.random.default_rng(self.random.getrandbits(64))
        self.nodes, self.outputs = [], []
        self.feeds, self.declared, self.weights, self.types = {}, {}, {}, {}
        self.step = 0.0  # of the last quantization: rounding may move a result by one of these
        self.follows_onnx = True  # False where onnxruntime's kernel does not, and so an export must differ
        self.dtype = self.usually("float32", "float64", "float64", "float16")
        self.opset = self.pick(21, 21, 21, 21, 21, 9, 12, 13, 17, 18, 23)
        self._twists = set(self.shuffled(_TWISTS)[: self.pick(0, 1, 1, 2, 3)])
        self.sizes_are = self.pick("fixed", "fixed", "fixed", "batched", "named", "unnamed", "any")
        self._common_size = self.usually(None, 2, 3, 4)  # With equal sizes, a wrong axis still fits.
        self._inputs = []
        if plain:
            self.dtype, self.opset, self._twists, self.sizes_are = "float32", 21, set(), "fixed"

    # Chance

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def usually(self, usual, *others):
        return usual if self.chance(0.75) else self.pick(*others)

    def rarely(self, usual, *others):
        """Like `usually`, for one of the many choices in a long pattern."""
        return usual if self.chance(0.93) else self.pick(*others)

    def between(self, low, high):
        return self.random.randint(low, high)

    def shuffled(self, items):
        return self.random.sample(list(items), len(items))

    def _twist(self, twist):
        return twist in self._twists and self.chance(0.25)

    # Sizes and arrays

    def size(self):
        return self._common_size or self.rarely(self.pick(1, 2, 3, 4, 5), 0, 1)

    def sizes(self, rank):
        return [self.size() for _ in range(rank)]

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def near(self, usual, full):
        """Return the `usual` shape, or another that broadcasts against `full`, and may widen it."""
        if self.chance(0.7):
            return list(usual)
        shape = [self.pick(1, size, 3 if size == 1 else size) for size in full]
        return self.pick([], [1], list(full), shape, shape[1:], shape[-1:], [1, *shape], [2, *shape])

    def array(self, shape, dtype=None, *, positive=False):
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "b":
            return np.asarray(self.numbers.random(shape) < 0.5)
        if dtype.kind == "f":
            values = self.numbers.uniform(0.5, 2, shape) if positive else self.numbers.normal(size=shape)
        elif dtype.itemsize == 1:
            values = self.numbers.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape)
        else:
            values = self.numbers.integers(1 if positive or dtype.kind == "u" else -6, 7, shape)
        return np.asarray(values, dtype)

    # Inputs and constants

    def input(self, shape, dtype=None, *, positive=False):
        """Return a tensor of random numbers that is not a constant."""
        array = self.array(shape, dtype, positive=positive)
        twins = [x for x in self._inputs if (x.type.shape, x.dtype) == (array.shape, array.dtype)]
        if twins and not positive and self._twist("same input"):
            return self.pick(*twins)
        x = self.fed(array, sized=True)
        if array.dtype.kind == "f" and ("computed input" in self._twists or self.chance(0.3)):
            x = self._computed(x, positive)
        self._inputs.append(x)
        return x

    def _computed(self, x, positive):
        """Passes treat a node's result otherwise than an input of the graph, and some absorb the node."""
        how = self.pick("Cast", "Mul", "Transpose", "Abs") if "computed input" in self._twists else "Abs"
        if how == "Cast":
            dtype = self.pick("float16", "float32", "float64", "int32")
            return self._plain(
                "Cast", self.fed((self.feeds[x.name] * 2).astype(dtype), sized=True), to=x.dtype
            )
        if how == "Mul":
            return self._plain("Mul", x, self._weight(np.asarray(0.75, x.dtype)))
        if how == "Transpose" and x.rank > 1:
            order = self.shuffled(range(x.rank))
            source = self.fed(self.feeds[x.name].transpose(np.argsort(order)).copy(), sized=True)
            return self._plain("Transpose", source, perm=order)
        return self._plain("Abs" if positive else "Neg", x)

    def fed(self, value, dtype=None, *, sized=False):
        """Return an input with this value. With `sized`, the graph may leave its sizes open."""
        array = np.asarray(value, dtype)
        x = self._tensor("x", Type(array.dtype, array.shape) if sized else Type.of(array))
        self.feeds[x.name] = array
        self.declared[x.name] = self._declared(x.name, array.shape) if sized else list(array.shape)
        return x

    def _declared(self, name, shape):
        if self.sizes_are == "batched":
            return [f"n{size}" for size in shape[:1]] + list(shape[1:])
        if self.sizes_are == "named":
            return [self.usually(f"n{size}", size, f"{name}_{axis}") for axis, size in enumerate(shape)]
        if self.sizes_are == "unnamed":
            return [self.pick(None, size) for size in shape]
        if self.sizes_are == "any":
            return self.usually([None] * len(shape), None)
        return list(shape)

    def weight(self, shape, dtype=None, *, positive=False):
        return self.constant(self.array(shape, dtype, positive=positive))

    def constant(self, value, dtype=None):
        array = np.asarray(value, dtype)
        if self._twist("constant is fed"):
            return self.fed(array)
        if self._twist("constant is computed"):
            flat = self._weight(array.reshape(-1))
            return self._plain("Reshape", flat, self._weight(np.array(array.shape, "int64")))
        if self._twist("constant node"):
            x = self._tensor("c", Type.of(array))
            self.nodes.append(Node("Constant", [], [x.name], {"value": array}))
            return x
        return self._weight(array)

    def _weight(self, array):
        x = self._tensor("w", Type.of(array))
        self.weights[x.name] = array
        return x

    def number(self, value, dtype=None):
        """Return a constant that a pass looks for, or one that is nearly it."""
        if self._twist("other number"):
            value *= self.pick(-1, 2, 1.01, 1 + 1e-6, 1 + 1e-9)
        shape = self.pick([1], [1], [1, 1], [1] * 5) if self._twist("more axes") else []
        with np.errstate(over="ignore"):
            return self.constant(np.full(shape, value).astype(dtype or self.dtype))

    def _tensor(self, prefix, tensor_type):
        name = f"{prefix}{len(self.types)}"
        self.types[name] = tensor_type
        return Tensor(self, name, tensor_type)

    # Operators

    def __getattr__(self, op_type):
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return functools.partial(self.apply, op_type)

    def apply(self, op_type, *operands, **attributes):
        return self.several(op_type, 1, *operands, **attributes)[0]

    def several(self, op_type, count, *operands, **attributes):
        dtypes = [x.dtype if isinstance(x, Tensor) else None for x in operands]
        typed = schema_of(op_type).with_arrays(operands, dtypes)
        inputs = [self._operand(op_type, x) for x in typed]
        if op_type in _SWAPPABLE and self._twist("swapped operands") and self._may_swap(op_type, inputs):
            inputs.reverse()
        return [self._passed_on(y) for y in self._add(op_type, count, inputs, attributes)]

    def _operand(self, op_type, x):
        if x is None or isinstance(x, Tensor):
            return x
        is_number = x.ndim == 0 and x.dtype.kind == "f" and op_type in (*_SWAPPABLE, "Pow")
        return self.number(float(x), x.dtype) if is_number else self.constant(x)

    @staticmethod
    def _may_swap(op_type, inputs):
        return op_type != "Div" or inputs[0].dtype.kind == "f"  # Division by an integer 0 ends the process.

    def _add(self, op_type, count, inputs, attributes):
        given = {name: value for name, value in attributes.items() if value is not None}
        typed = schema_of(op_type).typed_attributes(given)
        types = infer(op_type, [x and x.type for x in inputs], typed, count)
        results = [self._tensor("t", result) for result in types]
        self.nodes.append(
            Node(op_type, [x.name if x else "" for x in inputs], [y.name for y in results], typed)
        )
        return results

    def _plain(self, op_type, *inputs, **attributes):
        """Add an operator with no twist."""
        return self._add(op_type, 1, inputs, attributes)[0]

    def unchecked(self, op_type, inputs, result, **attributes):
        """Add an operator of another domain, such as `ai.onnx.ml:LabelEncoder`."""
        y = self._tensor("t", result)
        self.nodes.append(Node(op_type, [x.name for x in inputs], [y.name], attributes))
        return self._passed_on(y)

    def _passed_on(self, y):
        if self._twist("also an output"):
            self.outputs.append(y.name)
        if self._twist("second reader"):
            self.outputs.append(self._read(y).name)
        return self._unchanged(y) if self._twist("no-op between") else y

    def _read(self, y):
        return self._plain("Neg", y) if y.dtype.kind == "f" else self._plain("Flatten", y, axis=0)

    def _unchanged(self, y):
        """Return `y` through nodes that an early pass removes, which brings their neighbours together."""
        ways = [
            lambda: self._plain("Identity", y),
            lambda: self._plain("Cast", y, to=y.dtype),
            lambda: self._plain("Expand", y, self._weight(np.ones(min(y.rank, 1), "int64"))),
        ]
        if y.dtype.kind == "f":
            ways += [
                lambda: self._plain("Dropout", y),
                lambda: self._plain(self.pick("Mul", "Div"), y, self._weight(np.ones((), y.dtype))),
                lambda: self._plain(self.pick("Add", "Sub"), y, self._weight(np.zeros((), y.dtype))),
                lambda: self._plain("Cast", self._plain("Cast", y, to="float64"), to=y.dtype),
            ]
        if y.rank:
            order = list(range(y.rank))[::-1]
            ways += [
                lambda: self._plain("Slice", y, self._weight(np.array([0])), self._weight(np.array([END]))),
                lambda: self._plain("Transpose", self._plain("Transpose", y, perm=order), perm=order),
            ]
        return self.pick(*ways)()

    # The end

    def finish(self, results):
        """Make these the outputs, and drop what they do not need."""
        for y in results if isinstance(results, list) else [results]:
            self.outputs.append(self.pick(lambda y: y, self._read)(y).name)
        computed = {name for node in self.nodes for name in node.outputs}
        self.outputs = [name for name in dict.fromkeys(self.outputs) if name in computed]
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(node.inputs)
                kept.append(node)
        self.nodes = kept[::-1]
        self.feeds = {name: array for name, array in self.feeds.items() if name in needed}
        self.weights = {name: array for name, array in self.weights.items() if name in needed}
