"""Control dependencies. ONNX has none, so they are built as dependencies on data, which every pass keeps."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.ir.building import builder, checks, scopes
from graphferry.ir.building.builder import single
from graphferry.ir.onnx.sizes.dims import may_hold_sizes
from graphferry.ir.operator import CORE, ONNX, Operator
from graphferry.ir.program import Reference
from graphferry.ir.traces import OpenBlock
from graphferry.ir.types import Kind
from graphferry.ir.variable import Variable

_MEASURING = frozenset({"Shape", "Size"})
_READING_ONLY_A_TYPE = frozenset({"CastLike", "EyeLike"})  # of one input, so optimizers drop that input


@contextlib.contextmanager
def control_dependencies(
    needed: Sequence[Reference | Operator] | Reference | Operator | None,
) -> Iterator[None]:
    """Compute the values that these variables have now, before anything that is built inside.

    Pruning and exports keep them for any result that is built inside. An operator, as from `assign`, stands
    for what it writes. Scopes add up, and None clears those around it.
    """
    if needed is None:
        with scopes.changed(dependencies=None):
            yield
        return
    items: Sequence[Any] = needed if isinstance(needed, list | tuple) else [needed]
    with builder.program_of(items) as program:
        variables = [
            program[x] for item in items for x in (item.writes() if isinstance(item, Operator) else [item])
        ]
        builder.program_of(variables)  # refuses those of another block
        outer = scopes.current()
        zeros = [outer.waiting.zero] if outer.waiting else []
        with scopes.changed(dependencies=None):
            zeros += [_zero_from(part) for x in variables for part in _parts_of(x)]
            own = Dependencies(sum(zeros[1:], zeros[0]), outer.blocks) if zeros else None
        with scopes.changed(dependencies=own):
            yield


def _parts_of(x: Variable) -> list[Variable]:
    return [x.program[name] for name in x.meta.get("components", [x.name])]


def _zero_from(x: Variable) -> Variable:
    """Return a 0 that is computed from an element of `x`. Its shape would not do: that is often known."""
    if x.kind is Kind.TENSOR_ARRAY:
        return single("Min", single("SequenceLength", x), 0)
    if not _is_tensor(x):
        raise GraphferryError(f"nothing can wait for {x.name!r}, which is {x.type}")
    corner = single("Slice", x, [0] * x.rank, [1] * x.rank) if x.shape else x
    bools = corner == "" if x.kind is Kind.STRING else single("Cast", corner, to="bool")
    return single("Min", single("ReduceSum", single("Cast", bools, to="int64"), keepdims=0), 0)


@dataclass(frozen=True, eq=False)
class Dependencies:
    """Makes the operators of one block wait for `zero`. Those in their blocks then wait too."""

    zero: Variable
    blocks: tuple[OpenBlock, ...]
    _waiting: set[Variable] = field(default_factory=set)  # those that already follow from `zero`

    def append(self, operator: Operator) -> None:
        program = self.zero.program
        inputs = [program[name] for name in operator.inputs if name]
        outputs = [program[name] for name in operator.outputs if name]
        with scopes.changed(dependencies=None):
            if _stays_known(operator, outputs):
                builder.append(program, operator)
                return
            waits = not self._waiting.isdisjoint(inputs)
            if not waits and (tensors := list(filter(_is_tensor, inputs))):
                operator, waits = self._with_late_input(operator, min(tensors, key=_is_stored)), True
            builder.append(program, operator)
            if waits and _reads_all_inputs(operator):
                self._waiting.update(outputs)
                return
            for y in filter(_is_tensor, outputs):
                builder.append(program, Operator(CORE, "copy", (checks.after(self.zero, y).name,), (y.name,)))
                self._waiting.add(y)

    def _with_late_input(self, operator: Operator, x: Variable) -> Operator:
        late = checks.after(self.zero, x).name
        return replace(operator, inputs=tuple(late if name == x.name else name for name in operator.inputs))


def _stays_known(operator: Operator, outputs: Sequence[Variable]) -> bool:
    """Constants and sizes do not wait, or no shape would be known. `identity` is how one is made to."""
    if operator.is_core("constant") or (operator.dialect == ONNX and operator.type in _MEASURING):
        return True
    are_sizes = all(may_hold_sizes(y.type) and _is_known(y) for y in outputs)
    return bool(outputs) and are_sizes and operator.type != "Identity"


def _reads_all_inputs(operator: Operator) -> bool:
    """Whether each result needs each input, in inference too."""
    reads_a_type = operator.dialect == ONNX and operator.type in _READING_ONLY_A_TYPE
    return not (reads_a_type or operator.blocks or "inference" in operator.meta)


def _is_tensor(x: Variable) -> bool:
    return x.kind in (Kind.DENSE, Kind.STRING) and x.type.dtype is not None


def _is_known(x: Variable) -> bool:
    return x.type.constant is not None or any(size is not None for size in x.type.sizes or ())


def _is_stored(x: Variable) -> bool:
    """Kernels are faster with weights that they can prepare, and need some operands to be constant."""
    return x.persistable or _is_known(x)
