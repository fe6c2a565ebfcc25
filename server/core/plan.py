"""A request's names and shapes, once they have been checked against a model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from graphferry.server.core.contents import Raw, from_raw
from graphferry.server.core.datatypes import BOOL, BYTES, Array
from graphferry.server.core.signature import Signature, TensorSpec


class Input(NamedTuple):
    spec: TensorSpec
    shape: tuple[int, ...]


class Plan:
    """What all the requests with one header have in common."""

    def __init__(self, signature: Signature, inputs: list[Input], outputs: list[TensorSpec]) -> None:
        self.signature, self.inputs, self.outputs = signature, inputs, outputs
        self.output_names = [spec.name for spec in outputs]
        self.last_response: tuple[list[tuple[int, ...]] | None, bytes] = (None, b"")  # shapes and header

        sizes = [math.prod(shape) * spec.datatype.dtype.itemsize for spec, shape in inputs]
        is_plain = all(sizes) and not any(spec.datatype in (BOOL, BYTES) for spec, _ in inputs)
        # Raw contents of these lengths are valid, whatever they hold.
        self.plain_sizes = sizes if is_plain else None

        first_axes = {shape[:1] for _, shape in inputs}
        has_rows = len(first_axes) == 1 and first_axes != {()} and all(sizes)
        self.rows = inputs[0].shape[0] if has_rows else 1
        # Requests with the same key can be stacked, if the model allows. None stands alone.
        self.stack_key = None
        if has_rows and not any(spec.optional for spec, _ in inputs):
            self.stack_key = repr([[(spec.name, shape[1:]) for spec, shape in inputs], self.output_names])

    def feeds(self, contents: Sequence[Raw]) -> dict[str, Array]:
        return {
            spec.name: from_raw(_aligned(raw), spec.datatype, shape)
            for (spec, shape), raw in zip(self.inputs, contents, strict=True)
        }

    def stacked_feeds(self, calls: Sequence[Sequence[Raw]], rows: int) -> dict[str, Array]:
        """Return the inputs of calls that have this plan's key, one after another along the first axis."""
        return {
            spec.name: from_raw(b"".join(parts), spec.datatype, (rows, *shape[1:]))
            for (spec, shape), parts in zip(self.inputs, zip(*calls, strict=True), strict=True)
        }


def _aligned(raw: Raw) -> bytes:
    """A view into a message may start at any address."""
    return bytes(raw)
