"""What is sure about a model's shapes and constants before it runs."""

import numpy as np
import onnx_ir as ir

from graphferry.runtime.cuda.graphs import infer, operand

Size = int | str | None  # Two sizes of one name are equal. None is unknown.
RESHAPES = frozenset({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
INDEX_TYPES = (ir.DataType.INT32, ir.DataType.INT64)


class Sizes:
    def __init__(self, model: ir.Model) -> None:
        self._defaults = set(model.graph.inputs) if model.ir_version > 3 else set()  # A run may replace them.
        self._shapes = _inferred_from_inputs(model)
        self.held: dict[ir.Value, tuple[Size, ...]] = {}  # the elements of a shape, or of a part of one
        for node in model.graph.all_nodes():
            self.follow(node)

    def rank(self, x: ir.Value) -> int | None:
        return len(self._shapes[x]) if x in self._shapes else None

    def of(self, x: ir.Value, axis: int) -> Size:
        shape = self._shapes.get(x, ())
        return shape[axis] if -len(shape) <= axis < len(shape) else None

    def constant(self, x: ir.Value | None) -> ir.TensorProtocol | None:
        return None if x is None or x in self._defaults else ir.convenience.get_const_tensor(x)

    def integers(self, x: ir.Value | None) -> list[int] | None:
        """Return the elements of a short constant."""
        tensor = self.constant(x)
        if tensor is None or tensor.dtype not in INDEX_TYPES or tensor.size > 64:
            return None
        return [int(element) for element in np.ravel(tensor.numpy())]

    def follow(self, node: ir.Node, rank: int | None = None) -> None:
        """Note which sizes the node's result holds. A node that was added later comes with its rank."""
        if node.domain or not node.inputs or node.inputs[0] is None:
            return
        if (held := self._held_by(node)) is not None:
            self.held[node.outputs[0]] = held
            if rank is not None:
                self._shapes[node.outputs[0]] = (len(held),)

    def _held_by(self, node: ir.Node) -> tuple[Size, ...] | None:
        x, attributes = operand(node, 0), node.attributes
        if node.op_type == "Shape" and x in self._shapes:
            return self._shapes[x][attributes.get_int("start", 0) : attributes.get_int("end")]
        held = self.held.get(x)
        if held is None or self.rank(x) not in (0, 1):
            return None
        if node.op_type in RESHAPES or (node.op_type == "Cast" and node.outputs[0].dtype in INDEX_TYPES):
            return held
        arguments = [self.integers(value) for value in node.inputs[1:]]
        match node.op_type, arguments:
            case "Gather", [list(positions)] if all(-len(held) <= i < len(held) for i in positions):
                return tuple(held[i] for i in positions)
            case "Slice", [[start], [end]] | [[start], [end], _] | [[start], [end], _, [1]]:
                return held[start:end]
        return None


def _inferred_from_inputs(model: ir.Model) -> dict[ir.Value, tuple[Size, ...]]:
    """Infer the shapes anew, from those of the inputs and the weights alone.

    onnxruntime holds a run to nothing else. Files keep shapes from before their batch size was opened, and
    give one name to sizes that differ.
    """
    graphs = list(model.graphs())
    results = [x for graph in graphs for node in graph for x in node.outputs]
    parameters = [x for graph in graphs if graph is not model.graph for x in graph.inputs]
    declared = {x: x.shape for x in (*model.graph.inputs, *parameters, *results)}
    for x in (*parameters, *results):
        x.shape = None
    for number, x in enumerate(model.graph.inputs):
        if x.shape is not None:
            x.shape = ir.Shape(
                [n if isinstance(n, int) and n >= 0 else f"{number}.{axis}" for axis, n in enumerate(x.shape)]
            )
    inferred = {x: x.shape for x in model.graph.inputs}
    inferred |= {x: ir.serde.deserialize_type_proto_for_shape(t) for x, t in infer(model).items()}
    for x, shape in declared.items():
        x.shape = shape
    for graph in graphs:
        for x in graph.initializers.values():
            if x.const_value is not None and not (x.is_graph_input() and model.ir_version > 3):
                inferred[x] = ir.Shape(x.const_value.shape.numpy())
    return {x: tuple(map(_size, shape)) for x, shape in inferred.items() if shape is not None}


def _size(dim: int | ir.SymbolicDim) -> Size:
    if isinstance(dim, int):
        return dim if dim > 0 else None  # Inference takes some slices for empty that the kernel does not.
    return dim.value
