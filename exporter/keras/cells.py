"""What a recurrent layer asks of its cell, which may be a stack of cells or a plugin's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphferry.exporter.keras.dialect import Layer
from graphferry.exporter.lowering import Emitter, Unsupported, Value

Stepped = tuple[Value, list[Value]]  # the output, and the next states

UNUSED = "dropout recurrent_dropout units implementation unit_forget_bias enable_caching_device"


def step_of(op: Emitter, cell: Layer, x: Value, states: Sequence[Value], constants: Any) -> Stepped:
    y, following = cell(op, x, list(states), constants=constants)
    return y, [following] if isinstance(following, Value) else list(following)


def cells_in(cell: Layer) -> list[Layer]:
    """Return the cells of a stack, in order, or else the one cell."""
    if cell.type != "StackedRNNCells":
        return [cell]
    return [inner for child in cell.children().values() for inner in cells_in(child)]


def state_sizes(cell: Layer) -> list[Any]:
    sizes: list[Any] = []
    for inner in cells_in(cell):
        traits = inner.checked_rule().traits
        if not (traits and (own := traits.state_size(inner.config))):
            raise Unsupported(f"holds the cell {inner.type}, whose plugin gives no `state_size`")
        sizes += own
    return sizes
