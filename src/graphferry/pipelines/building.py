"""What every pipeline's program has: pictures in, a loop over them, checks, and named outputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from graphferry import ir
from graphferry.ir.building import checks
from graphferry.ir.building.control_flow import map_steps
from graphferry.ir.program import Output
from graphferry.ir.types import STRING, static
from graphferry.ir.variable import Variable


def build(body: Callable[[Variable], Mapping[str, Variable]]) -> ir.Program:
    """Return the pruned program that maps `image`, a batch of encoded pictures, to `body`'s outputs."""
    with ir.Program(seed=0) as program:
        outputs = body(ir.data("image", ("batch",), "string"))
    program.inputs = tuple(variable.name for variable in program.variables() if variable.is_data)
    program.outputs = tuple(Output(name, variable.name) for name, variable in outputs.items())
    return program.prune()


def each_row(batches: Sequence[Variable], body: Callable[..., Any], *, joined: Sequence[int] = ()) -> Any:
    """Call `body` on one row of each of `batches` at a time, and stack each of its results.

    The results at the positions in `joined` may differ in length, and are concatenated instead.
    """
    count = ir.ops.shape(batches[0])[0]
    return map_steps(count, lambda i: body(*(batch[i] for batch in batches)), joined)


def found_in_each(
    batch: Variable, find: Callable[[Variable], Sequence[Variable]], most_results: int
) -> tuple[Variable, list[Variable]]:
    """Call `find` on each row. Its results have one length: return the lengths, and each result joined."""

    def step(i: Variable) -> list[Variable]:
        results = find(batch[i])
        count = ir.ops.shape(results[0])[0]
        return [ir.ops.cast(count, to="int32"), *(_evidently(count, result) for result in results)]

    counts, *joined = map_steps(ir.ops.shape(batch)[0], step, range(1, 1 + most_results))
    return counts, joined


def _evidently(count: Variable, rows: Variable) -> Variable:
    """Return `count` rows unchanged, in a form from which the server can tell their shape and batch calls."""
    row_shape = static((rows.shape or ())[1:]) or ()
    blank = np.full((1, *row_shape), b"" if rows.dtype == STRING else 0, rows.dtype)
    return ir.ops.concat(rows, ir.constant(blank), axis=0)[ir.ops.range(0, count, 1)]


def require(holds: Variable, x: Variable, otherwise: str) -> Variable:
    """Return `x`, or fail the call unless the scalar `holds` is true. It copies `x`, so pass a small one."""
    return checks.fail_unless_zero(ir.ops.cast(~holds, to="int64"), x, otherwise)


def threshold(default: float | Sequence[float], name: str = "threshold") -> Variable:
    """Declare an input that a caller may leave out."""
    value = np.array(default, "float32")
    return ir.data(name, value.shape, "float32", default=value)
