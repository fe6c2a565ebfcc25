"""A call's names and shapes, once they have been checked against a model."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from graphferry.server.core.contents import BadContents, Raw, check_size
from graphferry.server.core.datatypes import BYTES
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.core.status import invalid

_MAX_CHECKED_STRINGS = 4096  # counting more would hold up the thread that accepts calls


class GivenInput(NamedTuple):
    """An input as its caller describes it."""

    name: str
    datatype: str  # a key of `datatypes.BY_NAME`, if the caller is right
    shape: Sequence[int]


class Input(NamedTuple):
    spec: TensorSpec
    shape: tuple[int, ...]


class Plan:
    """All that is known of a call apart from its values. Calls that differ only in those can share one."""

    def __init__(self, signature: Signature, inputs: Iterable[GivenInput], outputs: Iterable[str]) -> None:
        """Raises `StatusError` for what the signature does not allow. No `outputs` means all of them."""
        self.signature = signature
        self.inputs = _check_inputs(signature, inputs)
        self.outputs = _check_outputs(signature, outputs)
        self.output_names = [spec.name for spec in self.outputs]
        self.strings = sum(math.prod(shape) for spec, shape in self.inputs if spec.datatype is BYTES)
        self._valid_sizes = _valid_sizes(self.inputs)

        # The positions of the inputs that have no rows. Calls are stacked only if they agree on those.
        self.shared = [position for position, (spec, _) in enumerate(self.inputs) if spec.is_shared_by_rows]
        with_rows = [given for given in self.inputs if not given.spec.is_shared_by_rows]
        rows = _shared_rows(with_rows)
        self.rows = rows or 1
        # Calls with the same key can be stacked, if the model allows. A call with no key runs alone.
        self.stack_key = None
        is_checked = self.strings <= _MAX_CHECKED_STRINGS
        has_optional_rows = any(spec.optional for spec, _ in with_rows)
        if rows and is_checked and not has_optional_rows and not _ties_rows_to_another_axis(self.inputs):
            row_shapes = [(spec.name, shape[1:]) for spec, shape in self.inputs]
            self.stack_key = repr([row_shapes, self.output_names])

    def check_contents(self, contents: Sequence[Raw]) -> None:
        """Refuse raw contents, one for each input, whose size does not fit their shapes.

        That makes them safe to stack. What takes long to check is left to the run.
        """
        if list(map(len, contents)) == self._valid_sizes:
            return
        for (spec, shape), raw in zip(self.inputs, contents, strict=True):
            if spec.datatype is not BYTES or self.strings <= _MAX_CHECKED_STRINGS:
                try:
                    check_size(raw, spec.datatype, shape)
                except BadContents as problem:
                    raise invalid(f"input {spec.name!r} {problem}") from None


def _check_inputs(signature: Signature, given: Iterable[GivenInput]) -> list[Input]:
    inputs = {}
    for name, datatype, shape in given:
        spec = signature.input(name)
        if spec.is_setting and spec.shape == () and list(shape) == [1]:  # Many clients cannot send a scalar.
            shape = ()
        spec.check(datatype, shape)
        if name in inputs:
            raise invalid(f"input {name!r} is given twice; expected it once")
        inputs[name] = Input(spec, tuple(shape))
    signature.require_inputs(inputs)
    _check_shared_sizes(inputs.values())
    return list(inputs.values())


def _check_shared_sizes(inputs: Iterable[Input]) -> None:
    first_seen: dict[str, tuple[str, int]] = {}
    for spec, shape in inputs:
        for axis, size in spec.shared_sizes:
            other, expected = first_seen.setdefault(size, (spec.name, shape[axis]))
            if shape[axis] != expected:
                raise invalid(f"{size!r} is {expected} in {other!r} but {shape[axis]} in {spec.name!r}")


def _ties_rows_to_another_axis(inputs: Sequence[Input]) -> bool:
    """Whether stacking would make sizes of one name differ, as in a square matrix."""
    of_rows: set[str] = set()
    of_others: set[str] = set()
    for spec, _ in inputs:
        for axis, size in spec.shared_sizes:
            (of_others if axis else of_rows).add(size)
    return not of_rows.isdisjoint(of_others)


def _check_outputs(signature: Signature, names: Iterable[str]) -> list[TensorSpec]:
    outputs = {}
    for name in names:
        if name in outputs:
            raise invalid(f"output {name!r} is requested twice; expected it once")
        outputs[name] = signature.output(name)
    return list((outputs or signature.outputs).values())


def _valid_sizes(inputs: list[Input]) -> list[int] | None:
    """Return the byte counts that the contents must have, or None if those depend on the contents."""
    sizes = []
    for spec, shape in inputs:
        if spec.datatype is BYTES:
            return None
        sizes.append(math.prod(shape) * spec.datatype.dtype.itemsize)
    return sizes


def _shared_rows(inputs: list[Input]) -> int | None:
    """Return the size of the first axis, if all inputs agree on it and none is a scalar or empty."""
    first_sizes = set()
    for _, shape in inputs:
        if not shape or 0 in shape:
            return None
        first_sizes.add(shape[0])
    return first_sizes.pop() if len(first_sizes) == 1 else None
