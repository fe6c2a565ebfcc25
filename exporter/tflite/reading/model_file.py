"""A file's subgraphs, tensors and operators as plain data, with every index in range."""

from __future__ import annotations

import math
import mmap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.tflite.reading import constants
from graphferry.exporter.tflite.reading.flatbuffer import Damaged, Decoder, Span, TooNew, schema
from graphferry.exporter.tflite.reading.flexbuffer import signature_definitions
from graphferry.ir.types import Array, Kind, Type
from graphferry.ir.weights import Weight, WeightFile
from graphferry.protos import tensorflow as messages

T = TypeVar("T")
Table = Mapping[str, Any]

MAX_RANK = 32
MAX_IMPLIED_BYTES = 1 << 29  # in all, of the tensors whose zeros the file leaves out
_SCHEMA_VERSION = 3
_OPAQUE = ("resource", "variant")
# Its kernel gives floats, whatever the file declares.
_GIVES_FLOATS = "TFLite_Detection_PostProcess"


@dataclass(frozen=True)
class Grid:
    """A quantized tensor means `scale * (level - zero_point)`. Both are scalars, or vectors along `axis`."""

    scale: Array
    zero_point: Array
    axis: int

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Grid) or (self.scale.ndim and self.axis != other.axis):
            return False
        return np.array_equal(self.scale, other.scale) and np.array_equal(self.zero_point, other.zero_point)


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    element: str  # its type as the file has it, such as "int4" or "resource"
    type: Type
    grid: Grid | None = None
    value: Weight | None = None  # of a constant, or the first one of a variable
    is_variable: bool = False  # it holds a recurrent operator's state

    @property
    def is_quantized(self) -> bool:
        """Kernels take wider integers for what they are, except in a bias."""
        return self.grid is not None and self.element not in ("int32", "int64")

    @property
    def is_constant(self) -> bool:
        return self.value is not None and not self.is_variable


@dataclass(frozen=True)
class Step:
    """One operator."""

    type: str  # a builtin's name, or a custom code
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: Mapping[str, Any]
    custom_options: bytes | None  # None for a builtin
    version: int


@dataclass(frozen=True)
class Subgraph:
    tensors: Sequence[Tensor]
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    steps: Sequence[Step]


@dataclass(frozen=True)
class Signature:
    subgraph: int
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]


class ModelFile:
    def __init__(self, path: Path) -> None:
        self._file = WeightFile(path)
        self._implied_bytes = 0
        with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            self._decoder = Decoder(data)
            model = self._decoder.root("Model")
            if model["version"] != _SCHEMA_VERSION:
                raise TooNew(f"has version {model['version']} of the schema, and we know {_SCHEMA_VERSION}")
            if not model["subgraphs"]:
                raise Damaged("it holds no graph")
            self._buffers, self._codes = model["buffers"] or [], model["operator_codes"] or []
            # Before TensorFlow 2.10, no tensor said whether an empty shape is a scalar's or an unknown one.
            self._states_ranks = any(t["has_rank"] for g in model["subgraphs"] for t in g["tensors"] or ())
            self._subgraphs = [self._subgraph(graph) for graph in model["subgraphs"]]
            self.signatures = {
                signature["signature_key"] or "serving_default": self._signature(signature)
                for signature in model["signature_defs"] or ()
            } or self._signatures_in_metadata(model["metadata"] or ())

    def subgraph(self, index: int) -> Subgraph:
        return _at(self._subgraphs, index, "subgraph")

    def _signature(self, signature: Table) -> Signature:
        tensors = self.subgraph(signature["subgraph_index"]).tensors

        def by_key(entries: Sequence[Table] | None) -> dict[str, Tensor]:
            pairs = [(e["name"], _at(tensors, e["tensor_index"], "tensor")) for e in entries or ()]
            named = {key or tensor.name: tensor for key, tensor in pairs}
            return {key: named[key] for key in sorted(named)}

        return Signature(
            signature["subgraph_index"], by_key(signature["inputs"]), by_key(signature["outputs"])
        )

    def _signatures_in_metadata(self, metadata: Sequence[Table]) -> dict[str, Signature]:
        """Before the schema had signatures, TensorFlow's own were added to a file for TensorFlow Serving."""
        entry = next((entry for entry in metadata if entry["name"] == "signature_defs_metadata"), None)
        span = entry and _at(self._buffers, entry["buffer"], "buffer")["data"]
        if not span:
            return {}
        graph = self._subgraphs[0]
        ends = {tensor.name: tensor for tensor in (*graph.inputs, *graph.outputs)}

        def by_key(described: Mapping[str, messages.TensorInfo]) -> dict[str, Tensor]:
            names = {key: described[key].name for key in sorted(described)}
            names = {key: name if name in ends else name.partition(":")[0] for key, name in names.items()}
            if unknown := [name for name in names.values() if name not in ends]:
                raise Damaged(f"a signature names {unknown[0]!r:.80}, which is no input or output")
            return {key: ends[name] for key, name in names.items()}

        definitions = signature_definitions(self._decoder.bytes_at(*span))
        return {key: Signature(0, by_key(d.inputs), by_key(d.outputs)) for key, d in definitions.items()}

    def _subgraph(self, graph: Table) -> Subgraph:
        operators = graph["operators"] or ()
        fed, written = set(graph["inputs"] or ()), {i for each in operators for i in each["outputs"] or ()}
        floats = {i for each in operators if self._type(each) == _GIVES_FLOATS for i in each["outputs"] or ()}
        tensors = [
            self._tensor(
                {**table, "type": "FLOAT32", "shape": None} if index in floats else table,
                table["name"] or f"tensor_{index}",
                is_fed=index in fed,
                is_written=index in written,
            )
            for index, table in enumerate(graph["tensors"] or ())
        ]
        steps = []
        for operator in operators:
            step = self._step(operator, tensors)
            if step.type == "DENSIFY":
                dense = _densified(step)
                tensors[operator["outputs"][0]] = dense
            else:
                steps.append(step)
        inputs, outputs = (
            [_at(tensors, i, "tensor") for i in graph[end] or ()] for end in ("inputs", "outputs")
        )
        return Subgraph(tensors, inputs, outputs, steps)

    def _type(self, operator: Table) -> str:
        """Early files have only the deprecated code, and in later ones it stops at 127."""
        code = _at(self._codes, operator["opcode_index"], "operator code")
        builtins = schema()["enums"]["BuiltinOperator"]
        name = max(code["builtin_code"], code["deprecated_builtin_code"], key=builtins.index)
        return str((name == "CUSTOM" and code["custom_code"]) or name)

    def _step(self, operator: Table, tensors: Sequence[Tensor]) -> Step:
        op_type, code = self._type(operator), self._codes[operator["opcode_index"]]
        options = operator["builtin_options"] or operator["builtin_options2"] or {}
        is_custom = "CUSTOM" in (code["builtin_code"], code["deprecated_builtin_code"])
        custom = self._span(
            operator["custom_options"],
            operator["large_custom_options_offset"],
            operator["large_custom_options_size"],
        )
        return Step(
            op_type,
            [None if i == -1 else _at(tensors, i, "tensor") for i in operator["inputs"] or ()],
            [_at(tensors, i, "tensor") for i in operator["outputs"] or ()],
            {name: self._bytes(value) for name, value in options.items() if value is not None},
            self._bytes(custom) if is_custom else None,
            code["version"],
        )

    def _bytes(self, value: Any) -> Any:
        return self._decoder.bytes_at(*value) if isinstance(value, Span) else value

    def _span(self, inside: Span | None, offset: int, size: int) -> Span:
        """A FlatBuffer ends at 2 GB, so bytes may lie after it. The offset 1 is a placeholder."""
        return self._decoder.span(offset, size) if offset > 1 else inside or Span(0, 0)

    def _tensor(self, table: Table, name: str, *, is_fed: bool, is_written: bool) -> Tensor:
        element, sizes = table["type"].lower(), tuple(table["shape"] or ())
        if table["external_buffer"]:
            raise TooNew(f"keeps the weight {name!r} in another file", "Convert it with its weights inside")
        if element in _OPAQUE:
            return Tensor(name, element, Type(kind=Kind.OPAQUE))
        if len(sizes) > MAX_RANK or math.prod(filter(None, map(abs, sizes))) >= 1 << 56:
            raise Damaged(f"{name!r} has the shape {list(sizes)!s:.80}")

        value: Weight | None = None
        if table["is_variable"] and not is_fed:
            value = np.zeros(self._implied(name, element, sizes), constants.dtype_of(element))
        elif not is_fed and not is_written:
            value = self._value(table, name, element, sizes)
        if value is None or table["is_variable"]:
            declared = table["shape_signature"] or sizes
            has_rank = declared or table["has_rank"] or (is_fed and not self._states_ranks)
            shape = tuple(None if size < 0 else size for size in declared) if has_rank else None
        else:
            shape = sizes
        grid = _grid(table["quantization"], name, sizes) if "int" in element else None
        if value is None and element in constants.PACKED and (is_fed or grid is None):
            raise TooNew(
                f"has {name!r} in {element}, which ONNX's operators do not take", "Convert it to int8"
            )
        value_type = Type(constants.dtype_of(element), shape)
        return Tensor(name, element, value_type, grid, value, table["is_variable"] and not is_fed)

    def _value(self, table: Table, name: str, element: str, sizes: tuple[int, ...]) -> Weight | None:
        buffer = _at(self._buffers, table["buffer"], "buffer") if table["buffer"] else None
        span = self._span(buffer["data"], buffer["offset"], buffer["size"]) if buffer else Span(0, 0)
        stored = constants.Stored(self._file, span, name, element)
        if sparsity := table["sparsity"]:
            levels = [self._level(level) for level in sparsity["dim_metadata"] or ()]
            order, blocked = sparsity["traversal_order"] or [], sparsity["block_map"] or []
            return constants.sparse(stored, self._implied(name, element, sizes), order, blocked, levels)
        return constants.dense(stored, sizes) if span.size or 0 in sizes else None

    def _level(self, level: Table) -> constants.Level:
        if level["format"] == "DENSE":
            return int(level["dense_size"])
        segments, indices = ((level[key] or {}).get("values") for key in ("array_segments", "array_indices"))
        return np.array([*self._bytes(segments or ())], "int64"), np.array(
            [*self._bytes(indices or ())], "int64"
        )

    def _implied(self, name: str, element: str, sizes: tuple[int, ...]) -> tuple[int, ...]:
        if min(sizes, default=0) < 0 or element == "string":
            raise Damaged(f"{name!r} cannot be {element}{list(sizes)}")
        self._implied_bytes += math.prod(sizes) * max(constants.dtype_of(element).itemsize, 4)
        if self._implied_bytes > MAX_IMPLIED_BYTES:
            raise GraphferryError(
                f"its sparse weights and state take over {MAX_IMPLIED_BYTES:,} bytes, the limit"
            )
        return sizes


def _densified(step: Step) -> Tensor:
    """A sparse weight is already read as a whole one, so its readers take it as a constant."""
    x = step.inputs[0] if len(step.inputs) == len(step.outputs) == 1 else None
    if x is None or not x.is_constant:
        raise Damaged("a DENSIFY does not take one constant")
    return replace(x, name=step.outputs[0].name, grid=step.outputs[0].grid or x.grid)


def _grid(table: Table | None, name: str, sizes: Sequence[int]) -> Grid | None:
    if table and table["details_type"] != "NONE":
        raise TooNew(f"has {table['details_type']} in {name!r}", "Quantize it by tensor or by channel")
    if not table or not any(table["scale"] or ()):
        return None
    scale, zero_point = np.array(table["scale"], "float32"), np.array(table["zero_point"] or [0], "int64")
    axis = table["quantized_dimension"] if len(sizes) > 1 else 0  # An early bias has its kernel's axis.
    fits = scale.size == 1 or (0 <= axis < len(sizes) and scale.size == sizes[axis])
    if not fits or zero_point.size not in (1, scale.size) or not np.all(np.isfinite(scale) & (scale >= 0)):
        raise Damaged(f"the scales and zero points of {name!r} do not fit it")
    if scale.size == 1:
        return Grid(scale.reshape(()), zero_point.reshape(()), 0)
    return Grid(scale, np.broadcast_to(zero_point, scale.shape).copy(), axis)


def _at(items: Sequence[T], index: int, kind: str) -> T:
    if not 0 <= index < len(items):
        raise Damaged(f"it names {kind} {index}, and has {len(items)}")
    return items[index]
