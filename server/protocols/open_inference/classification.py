"""Triton's classification extension: an output's greatest elements, each as `VALUE:INDEX[:LABEL]`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from grpc import StatusCode

from graphferry.server.core.contents import Tensor, joined_elements
from graphferry.server.core.datatypes import BYTES, Array
from graphferry.server.core.labelled import labels_of
from graphferry.server.core.plan import Plan
from graphferry.server.core.signature import MAX_CLASSES, Labels, TensorSpec
from graphferry.server.core.status import StatusError, invalid

MAX_BYTES = 32 << 20  # of one call's strings, which may be many times the size of the outputs

_UNSUPPORTED = ("BOOL", "BYTES", "FP16", "BF16")
_ELEMENTS_AT_ONCE = 1 << 12


class Classifier:
    """Turns the outputs of the calls that share a plan into what they asked for."""

    def __init__(self, plan: Plan, counts: Mapping[str, int]) -> None:
        """`counts` says how many classes are wanted in place of an output. Raises `StatusError`."""
        for spec in plan.outputs:
            if spec.name in counts:
                _check(spec)
        self.specs = [replace(spec, datatype=BYTES) if spec.name in counts else spec for spec in plan.outputs]
        self._originals = plan.outputs
        self._has_rows = plan.signature.has_rows
        self._counts = counts

    def classified(self, outputs: Sequence[Tensor]) -> list[Tensor]:
        results = []
        room = MAX_BYTES
        for spec, output in zip(self._originals, outputs, strict=True):
            if spec.name in self._counts:
                results.append(self._classes(spec, output, room))
                room -= len(results[-1].raw)
            else:
                results.append(output)
        return results

    def _classes(self, spec: TensorSpec, output: Tensor, room: int) -> Tensor:
        """All axes but the batch's count as one."""
        rows = output.shape[:1] if self._has_rows else ()
        width = math.prod(output.shape[len(rows) :])
        if width > MAX_CLASSES:
            reason = f"{spec.name!r} has over {MAX_CLASSES} elements in a row"
            raise invalid(f"classification output tensor too large: {reason}")
        count = min(self._counts[spec.name], width)
        labels = _names(spec, labels_of(spec, output))
        contents = bytearray()
        if count:
            scores = np.frombuffer(output.raw, spec.datatype.dtype).reshape(-1, width)
            for values, indices in _greatest(scores, count):
                texts = _texts(values, indices, labels, room - len(contents))
                contents += joined_elements(texts)
        return Tensor((*rows, count), memoryview(contents))


def _check(spec: TensorSpec) -> None:
    if spec.datatype.name in _UNSUPPORTED:
        reason = f"unsupported type {spec.datatype.name!r}"
        raise invalid(f"class result not available for output {spec.name!r} due to {reason}")


def _names(spec: TensorSpec, labels: Labels | None) -> Sequence[bytes]:
    if labels and labels.problem:
        message = f"output {spec.name!r} has no labels to classify with; see the server's log"
        raise StatusError(StatusCode.FAILED_PRECONDITION, message)
    return labels.names if labels else ()


def _greatest(scores: Array, count: int) -> Iterator[tuple[Array, Array]]:
    """Yield the values and indices of each row's greatest, some at a time.

    Of equal ones the first comes first, and NaN comes last.
    """
    width = scores.shape[1]
    step = max(1, _ELEMENTS_AT_ONCE // width)
    for start in range(0, len(scores), step):
        block = scores[start : start + step]
        keys = -block if block.dtype.kind == "f" else ~block  # which overflows for no integer
        if len(block) == 1:  # Sorting all of a long row would take ten times as long.
            bound = np.partition(keys[0], count - 1)[count - 1]
            candidates = np.flatnonzero(~(keys[0] > bound))
            indices = candidates[np.argsort(keys[:, candidates], kind="stable")[:, :count]]
        else:
            indices = np.argsort(keys, kind="stable")[:, :count]
        values, indices = np.take_along_axis(block, indices, 1).ravel(), indices.ravel()
        for first in range(0, len(indices), _ELEMENTS_AT_ONCE):
            yield values[first : first + _ELEMENTS_AT_ONCE], indices[first : first + _ELEMENTS_AT_ONCE]


def _texts(values: Array, indices: Array, labels: Sequence[bytes], room: int) -> list[bytes]:
    form = b"%f:%d" if values.dtype.kind == "f" else b"%d:%d"
    texts = []
    for value, index in zip(values.tolist(), indices.tolist(), strict=True):
        text = form % (value, index)
        if index < len(labels) and labels[index]:
            text += b":" + labels[index]
        room -= 4 + len(text)
        if room < 0:
            message = f"the classes are over their limit of {MAX_BYTES} bytes; ask for fewer"
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
        texts.append(text)
    return texts
