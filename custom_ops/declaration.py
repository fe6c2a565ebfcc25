"""The one declaration of a custom op, from which its C++ struct, its checks and its types all follow."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphferry.errors import GraphferryError

DOMAIN = "graphferry"
DOMAIN_VERSION = 1
OPSET = 21  # of the standard bodies, and of everything else that we export

CPP_TYPES = {
    "bool": "bool", "int8": "int8_t", "uint8": "uint8_t", "int32": "int32_t", "int64": "int64_t",
    "uint64": "uint64_t", "float32": "float", "float64": "double", "string": "std::string",
}  # fmt: skip
PYTHON_DTYPES = (*CPP_TYPES, "int16", "uint16", "uint32", "float16")
ATTRIBUTE_TYPES = {
    "bool": "bool", "int": "int32_t", "float": "float", "str": "std::string",
    "Sequence[int]": "std::vector<int64_t>", "Sequence[float]": "std::vector<float>",
}  # fmt: skip
NAME = re.compile(r"[A-Za-z_]\w*")

Size = int | str | None  # a number, a symbol or unknown
Shape = tuple[Size, ...]
Attribute = bool | int | float | str | tuple[int, ...] | tuple[float, ...]

_TENSOR = re.compile(r"(host )?([\w|]+)\[(.*)\]")
_INPUT_AXIS, _OUTPUT_AXIS = re.compile(r"\w+"), re.compile(r"\w+( [-+*] \w+)*")


class Tensor(NamedTuple):
    """An input or an output, as "float32[images, boxes, 4]" declares it."""

    name: str
    dtypes: tuple[str, ...]
    axes: tuple[str, ...]
    on_host: bool

    def __str__(self) -> str:
        return f"{self.name} [{', '.join(self.axes)}]"

    def dtype_given(self, choice: str) -> str:
        """Return its dtype where the op's choice of dtypes falls on `choice`."""
        return choice if len(self.dtypes) > 1 else self.dtypes[0]


@dataclass(frozen=True)
class CustomOp:
    """An op whose kernel is native, or a Python function.

    `inputs` and `outputs` map names to types such as "float32[images, boxes, 4]". Axes of one name must
    agree. An output's axis may be a formula, "height * width + 1", of sizes and attributes; any other
    name in it is a size that the kernel finds out. "float32|float64" allows either, the same wherever it
    appears, and an input that starts with "host " stays in the CPU's memory when the kernel is CUDA's.

    `attributes` maps names to defaults, whose types are the attributes': bool, int, float, str, or a tuple
    of ints or of floats. The empty tuple is one of ints.

    `body(op, *inputs, **attributes)` computes the outputs in standard ONNX with the `Body` `op`. Where
    the shapes or attributes allow no such form, it returns a phrase that says why.

    `python(*inputs, **attributes)` is a kernel in Python. It gets arrays, with strings as `bytes`, and
    returns an array or a tuple of them. An exception fails the call that it was raised in.
    `prepare(**attributes)` runs before it, as a model is loaded, and an exception there fails the load.

    Each native library needs a `domain` of its own.

    `row_axis` names an axis, such as "images", along which the op treats each entry on its own. It promises
    that an entry's outputs, and their other sizes, are the same whatever other entries there are. The server
    may then batch calls to a model that has the op.
    """

    name: str
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    body: Callable[..., Any] | None = None
    domain: str = DOMAIN
    row_axis: str | None = None
    python: Callable[..., Any] | None = None
    prepare: Callable[..., object] | None = None

    def __post_init__(self) -> None:
        names = [*self.inputs, *self.outputs, *self.attributes, *self.input_sizes, *self.found_sizes]
        for name in (self.name, *names):
            self._require(NAME.fullmatch(name), f"{name!r} is not an identifier")
            self._require(names.count(name) <= 1, f"{name!r} names two things")
        self._require(re.fullmatch(r"[\w.]+", self.domain), f"{self.domain!r} cannot name a domain")
        self._require(self.python is None or callable(self.python), "`python` must be a function")
        self._require(self.prepare is None or self.python, "`prepare` is only for a kernel in Python")
        self._require(self.inputs and self.outputs, "it needs an input and an output")
        self._require(not self.input_tensors[0].on_host, "the first input must be where the kernel runs")
        for name in self.attributes:
            self._require(
                self.attribute_type(name) in ATTRIBUTE_TYPES,
                f"`{name}` must default to a bool, int, float or str, or a tuple of ints or of floats",
            )
        self._require("string" not in self.dtype_choices, "string cannot be one of a choice of dtypes")
        for tensor in self.input_tensors + self.output_tensors:
            is_shared = len(tensor.dtypes) == 1 or tensor.dtypes == self.dtype_choices
            self._require(is_shared, f"`{tensor.name}` must offer the dtypes that an input offers first")
        if self.row_axis is not None:
            self._check_row_axis(self.row_axis)

    @functools.cached_property
    def input_tensors(self) -> list[Tensor]:
        return [self._parse(name, text, _INPUT_AXIS) for name, text in self.inputs.items()]

    @functools.cached_property
    def output_tensors(self) -> list[Tensor]:
        return [self._parse(name, text, _OUTPUT_AXIS) for name, text in self.outputs.items()]

    @property
    def dtype_choices(self) -> tuple[str, ...]:
        return next((tensor.dtypes for tensor in self.input_tensors if len(tensor.dtypes) > 1), ())

    @property
    def input_sizes(self) -> list[str]:
        return _names_in(self.input_tensors)

    @functools.cached_property
    def found_sizes(self) -> list[str]:
        given = {*self.input_sizes, *self.attributes}
        return [name for name in _names_in(self.output_tensors) if name not in given]

    @property
    def layout(self) -> str:
        return ", ".join(map(str, self.input_tensors))

    @property
    def has_strings(self) -> bool:
        """onnxruntime keeps strings on the CPU, so such an op has no CUDA kernel."""
        return any("string" in tensor.dtypes for tensor in self.input_tensors + self.output_tensors)

    def attribute_type(self, name: str) -> str:
        """Return the attribute's type, as an annotation spells it."""
        default = self.attributes[name]
        if isinstance(default, tuple):
            return f"Sequence[{' | '.join({type(item).__name__ for item in default}) or 'int'}]"
        return type(default).__name__

    def sizes(self, shapes: Sequence[Shape]) -> dict[str, Size]:
        """Return the most that the inputs' shapes say of each named size."""
        sizes: dict[str, Size] = {}
        for tensor, shape in zip(self.input_tensors, shapes, strict=True):
            agree = len(tensor.axes) == len(shape)
            for axis, given in zip(tensor.axes, shape, strict=False):
                known = int(axis) if axis.isdigit() else sizes.get(axis)
                if isinstance(known, int):
                    agree &= not isinstance(given, int) or given == known
                elif known is None or isinstance(given, int):
                    sizes[axis] = given
            if not agree:
                got = ", ".join(f"{name} {list(s)}" for name, s in zip(self.inputs, shapes, strict=True))
                raise GraphferryError(f"{self.name}: expected {self.layout}; got {got}")
        return sizes

    def output_shapes(self, shapes: Sequence[Shape], attributes: Mapping[str, Any]) -> list[Shape]:
        sizes = {**self.sizes(shapes), **attributes}
        return [tuple(_evaluate(axis, sizes) for axis in tensor.axes) for tensor in self.output_tensors]

    def _check_row_axis(self, axis: str) -> None:
        self._require(axis in self.input_sizes, f"the row axis {axis!r} must be an axis of an input")
        for tensor in self.input_tensors + self.output_tensors:
            uses = [each for each in tensor.axes if axis in NAME.findall(each)]
            is_shared_input = not uses and tensor.name in self.inputs
            problem = f"`{tensor.name}` must have the row axis {axis!r} once, and in no formula"
            self._require(uses == [axis] or is_shared_input, problem)

    def _parse(self, name: str, text: str, axis_pattern: re.Pattern[str]) -> Tensor:
        match = _TENSOR.fullmatch(text)
        if not match:
            raise self._error(f"`{name}` needs a type such as 'float32[rows, 4]', not {text!r}")
        axes = tuple(axis.strip() for axis in match[3].split(",")) if match[3] else ()
        tensor = Tensor(name, tuple(match[2].split("|")), axes, bool(match[1]))
        allowed = PYTHON_DTYPES if self.python else CPP_TYPES
        for dtype in tensor.dtypes:
            self._require(dtype in allowed, f"`{name}` may be {', '.join(allowed)}, not {dtype}")
        for axis in axes:
            self._require(axis_pattern.fullmatch(axis), f"`{name}` cannot have the axis {axis!r}")
        return tensor

    def _require(self, condition: object, problem: str) -> None:
        if not condition:
            raise self._error(problem)

    def _error(self, problem: str) -> GraphferryError:
        return GraphferryError(f"cannot declare {self.name}: {problem}")


def _names_in(tensors: Sequence[Tensor]) -> list[str]:
    return list(dict.fromkeys(name for t in tensors for axis in t.axes for name in NAME.findall(axis)))


def _evaluate(formula: str, sizes: Mapping[str, Size]) -> Size:
    if formula in sizes:
        return sizes[formula]
    total = 0
    for term in formula.replace(" - ", " + -1 * ").split(" + "):
        product = 1
        for factor in term.split(" * "):
            value = sizes.get(factor) if NAME.fullmatch(factor) else int(factor)
            if not isinstance(value, int):
                return None
            product *= value
        total += product
    return total
