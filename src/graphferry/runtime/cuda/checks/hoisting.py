"""The probes that need only the inputs, as a model without weights that runs before the GPU is touched."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx_ir as ir

from graphferry.runtime.cuda.checks.builder import Builder
from graphferry.runtime.cuda.checks.sizes import RESHAPES, Sizes
from graphferry.runtime.cuda.graphs import operand

# These cost about one pass over their elements, and give the same on both devices.
_CHEAP = RESHAPES | frozenset(
    """Abs Add And ArgMax ArgMin Cast Ceil Clip Compress Concat ConstantOfShape CumSum Div Equal Expand Floor
    Gather GatherElements GatherND Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Max Min Mod Mul Neg
    NonZero Not Or Pad Range ReduceMax ReduceMin ReduceProd ReduceSum Relu Round ScatterElements ScatterND
    Shape Sign Size Slice Split Sub Tile TopK Transpose Unique Where Xor""".split()
)
_DTYPES = {ir.DataType[name] for name in "BOOL UINT8 INT32 INT64 FLOAT DOUBLE".split()}
_LARGEST_CONSTANT = 1 << 16  # elements
_PICTURE_RANK = 4  # Such an input is too large to go through twice.


def is_cheap(node: ir.Node) -> bool:
    return (
        node.op_type in _CHEAP and not node.domain and all(x.dtype in _DTYPES for x in node.outputs if x.name)
    )


class InputChecks:
    def __init__(self, model: ir.Model, sizes: Sizes, numbers: Iterator[int]) -> None:
        self._model, self._sizes = model, sizes
        self._op = Builder(sizes, numbers)
        self._copies: dict[ir.Value, ir.Value] = {}
        self._result: ir.Value | None = None
        tensors = (x for x in model.graph.inputs if isinstance(x.type, ir.TensorType))
        self._inputs = inputs = [x for x in tensors if not x.is_initializer()]
        axes = [(x, axis) for x in inputs for axis in range(sizes.rank(x) or 0)]
        self._axes = {size: (x, axis) for x, axis in axes if isinstance(size := sizes.of(x, axis), str)}
        self._computable = {x for x in inputs if x.dtype in _DTYPES and (sizes.rank(x) or 0) < _PICTURE_RANK}
        for node in filter(is_cheap, model.graph):
            self._consider(node)

    def can_compute(self, probe: Sequence[ir.Node]) -> bool:
        for node in probe:
            self._consider(node)
        return probe[-1].outputs[0] in self._computable

    def add(self, probe: Sequence[ir.Node]) -> None:
        """Probes run in the model's order, since a check may be there to forestall a vaguer error."""
        kernel = probe[-1]
        for x in kernel.inputs:
            self._copy_with_sources(x)
        copies = {x: self._copies[x] for x in kernel.inputs if x is not None}
        if self._result is not None:
            copies[operand(kernel, 0)] = self._op.after(self._result, copies[operand(kernel, 0)])
        self._op.repeat(kernel, copies)
        self._result = copies[kernel.outputs[0]]

    def finish(self) -> ir.Model | None:
        if self._result is None:
            return None
        inputs = [self._copies[x] for x in self._inputs if x in self._copies]
        graph = ir.Graph(inputs, [self._result], nodes=self._op.nodes, name="input checks")
        graph.opset_imports.update(self._model.opset_imports)
        return ir.Model(graph, ir_version=self._model.ir_version)

    def _consider(self, node: ir.Node) -> None:
        measures_an_input = node.op_type in ("Shape", "Size") and node.inputs[0] in self._inputs
        if measures_an_input or all(self._is_computable(x) for x in node.inputs if x is not None):
            self._computable.update(node.outputs)

    def _is_computable(self, x: ir.Value) -> bool:
        return x in self._computable or self._is_small_constant(x) or self._holds_input_sizes(x)

    def _is_small_constant(self, x: ir.Value) -> bool:
        tensor = self._sizes.constant(x)
        return tensor is not None and tensor.size <= _LARGEST_CONSTANT

    def _holds_input_sizes(self, x: ir.Value) -> bool:
        """Whether `x` is part of a shape, of any tensor, whose sizes are fixed or are those of inputs."""
        held = self._sizes.held.get(x)
        if held is None or self._sizes.rank(x) not in (0, 1):
            return False
        return all(isinstance(size, int) or size in self._axes for size in held)

    def _copy_with_sources(self, x: ir.Value | None) -> None:
        pending = [x] if x is not None else []
        while pending:
            if missing := [source for source in self._sources(pending[-1]) if source not in self._copies]:
                pending += missing
            elif (value := pending.pop()) not in self._copies:
                self._copy(value)

    def _sources(self, x: ir.Value) -> list[ir.Value]:
        if self._holds_input_sizes(x):
            return [self._axes[size][0] for size in self._sizes.held[x] if isinstance(size, str)]
        node = x.producer()
        return [value for value in node.inputs if value is not None] if node else []

    def _copy(self, x: ir.Value) -> None:
        op, copies, node = self._op, self._copies, x.producer()
        if (tensor := self._sizes.constant(x)) is not None:
            copies[x] = op.constant(np.array(tensor.numpy()))
        elif node is None:
            copies[x] = ir.Value(name=x.name, type=x.type, shape=x.shape)
        elif self._holds_input_sizes(x):
            copies[x] = self._read_from_inputs(x)
        else:
            op.repeat(node, copies)

    def _read_from_inputs(self, x: ir.Value) -> ir.Value:
        op = self._op
        parts: list[ir.Value | int] = [op.constant(np.zeros(0, np.int64))]
        for size in self._sizes.held[x]:
            if isinstance(size, int):
                parts.append(size)
            elif size is not None:
                source, axis = self._axes[size]
                parts.append(op("Gather", op("Shape", self._copies[source]), axis))
        vector = op.joined(*parts)
        if self._sizes.rank(x) == 0:
            vector = op("Squeeze", vector)
        return op("Cast", vector, to=x.dtype or ir.DataType.INT64)
