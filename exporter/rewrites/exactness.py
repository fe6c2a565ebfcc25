"""Find the values whose last digit decides an answer.

`box_sum / 9` is exactly 5 where all nine pixels are, and a cast or a comparison relies on that. With 1/9
folded into the kernel it is 4.9999995. Trained weights put an end to such coincidences: what is computed from
them lands on a threshold only by chance, and the framework's own last digit depends on the order of its sums.
So a value is exact if it leads to a step function, and is not blurred by trained weights.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence

from onnx_ir import Graph, Node, Value

from graphferry.exporter.rewrites.matching import is_one_of, made_by, operands
from graphferry.ir.onnx.emit.value import type_of, weight_of
from graphferry.ir.types import is_float
from graphferry.ir.weights import read
from graphferry.runtime.exactness import SHARPENING, STEPS, looks_trained

_IS_TRAINED = "graphferry.is_trained"  # a key of a constant's `meta`


def find_exact_values(nodes: Sequence[Node]) -> set[Value]:
    """Return the floats that must be computed as the program says. `nodes` are those of every block."""
    pending = [x for node in nodes if is_step(node) for x in operands(node) if _is_float(x)]
    if not pending:
        return set()
    owners = {block: node for node in nodes for block in _blocks(node)}
    exact: set[Value] = set()
    is_blurred: dict[Value, bool] = {}
    while pending:
        value = pending.pop()
        if value not in exact and _is_float(value) and not _search_for_blur(value, is_blurred):
            exact.add(value)
            pending += _sources(value, owners)
    return exact


def only_looks_for_nan(node: Node) -> bool:
    """Match Where(IsNaN(sum), sum, other), which is how a maximum passes on a NaN."""
    total = node.outputs[0]
    for reader, position in total.uses():
        is_chosen = is_one_of(reader, "Where") and position == 1
        test = made_by(reader.inputs[0] if is_chosen else reader.outputs[0], "IsNaN")
        if test is None or test.inputs[0] is not total:
            return False
    return True


def is_step(node: Node) -> bool:
    if node.op_type == "Cast":
        return not _is_float(node.outputs[0])
    gives_positions = node.op_type == "MaxPool" and len(node.outputs) > 1
    return node.op_type in STEPS or gives_positions or bool(node.domain)


def _is_float(value: Value) -> bool:
    dtype = type_of(value).dtype
    return dtype is not None and is_float(dtype)


def _blocks(node: Node) -> list[Graph]:
    if node.op_type not in ("If", "Loop", "Scan"):
        return []
    return [given.value for given in node.attributes.values() if isinstance(given.value, Graph)]


def _sources(value: Value, owners: dict[Graph, Node]) -> list[Value]:
    """Return what a value is computed from, across the borders of branches and loops."""
    node = value.producer()
    if node is None:
        body = value.graph
        if body is None or body not in owners or value not in body.inputs:
            return []
        position = body.inputs.index(value)
        loop = owners[body]
        if loop.op_type == "Scan":
            return [*operands(loop), *body.outputs]
        first = loop.inputs[position]
        return [] if first is None else [first, body.outputs[position - 1]]
    position = node.outputs.index(value)
    if node.op_type == "If":
        return [branch.outputs[position] for branch in _blocks(node)]
    if node.op_type == "Loop":
        (body,) = _blocks(node)
        return [body.outputs[position + 1], *body.inputs[position + 2 : position + 3]]
    return [*operands(node), *(y for block in _blocks(node) for y in block.outputs)]


def _search_for_blur(value: Value, known: dict[Value, bool]) -> bool:
    """Whether trained weights go into every element of a value. The nearest are tried first."""
    seen = {value}
    queue = deque(seen)
    while queue:
        x = queue.popleft()
        node = x.producer()
        if known.get(x) or _is_trained(x) or (node is not None and node.op_type == "DequantizeLinear"):
            known[value] = True
            return True
        if x not in known and node is not None and node.op_type not in SHARPENING:
            unseen = [source for source in operands(node) if source not in seen and _is_float(source)]
            seen.update(unseen)
            queue += unseen
    known.update(dict.fromkeys(seen, False))
    return False


def _is_trained(value: Value) -> bool:
    weight = weight_of(value)
    if weight is None:
        return False
    if _IS_TRAINED not in value.meta:
        value.meta[_IS_TRAINED] = looks_trained(math.prod(weight.shape), lambda: read(weight))
    return bool(value.meta[_IS_TRAINED])
