"""Hold the sizes that a sparse input names to those of the other inputs.

It is fed its shape as numbers, so only the graph can compare them. That is added after pruning, or a model
would need every input that has such a size, its labels too.
"""

from __future__ import annotations

from collections.abc import Mapping

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.program import Program


def checked_sparse_shapes(program: Program, inputs: Mapping[str, Value]) -> dict[str, Value]:
    """Return a value for each sparse input's shape, which fails the run if a named size differs."""
    shapes = {name: inputs[name] for name in inputs if "sparse_shape" in program[name].meta}
    required = [program[name] for name in inputs if "default" not in program[name].meta]
    # For each name of a size: the first input that has it, and on which axis. Dense ones come first.
    first: dict[str, tuple[str, int]] = {}
    for x in sorted(required, key=lambda x: x.name in shapes):
        for axis, size in enumerate(x.meta.get("sparse_shape", x.shape or ())):
            if not isinstance(size, str):
                continue
            other, other_axis = first.setdefault(size, (x.name, axis))
            if x.name in shapes and other != x.name:
                op, source = inputs[other].emitter, inputs[other]
                expected = op.Gather(source if other in shapes else op.Shape(source), other_axis)
                holds = op.Equal(op.Gather(inputs[x.name], axis), expected)
                problem = f"{size!r} must be the same in {x.name!r} as in {other!r}"
                shapes[x.name] = checked(op, shapes[x.name], holds, problem)
    return shapes
