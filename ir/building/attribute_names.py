"""The names that `attribute_scope` can give defaults for."""

from __future__ import annotations

import functools
import inspect

from graphferry.custom_ops.catalog import OPS
from graphferry.ir import nn
from graphferry.ir.building.op_functions import plain_schemas


def attribute_names() -> set[str]:
    """A plugin may register an op at any time, so those of custom ops are looked up afresh."""
    return _built_in().union(*(op.attributes for op in OPS.values()))


@functools.cache
def _built_in() -> set[str]:
    of_operators = {name for schema in plain_schemas() for name in schema.attribute_types}
    layers = (getattr(nn, name) for name in nn.__all__ if name != "shared")
    return of_operators.union(*(inspect.signature(layer).parameters for layer in layers))
