"""From a model's outputs to a ClassificationResult or a RegressionResult."""

import math
from collections.abc import Iterator, Mapping
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np

from graphferry.protos.tensorflow import DataType
from graphferry.protos.tf_serving import Class, ModelSpec
from graphferry.protos.wire import FIXED32, field_prefix
from graphferry.server.core.calls import Value
from graphferry.server.core.contents import Raw, elements_in_pieces
from graphferry.server.core.datatypes import BY_NAME, BYTES, Array, Datatype
from graphferry.server.core.status import invalid
from graphferry.server.protocols.tf_serving.dtypes import BY_DATATYPE

CLASSES, SCORES, OUTPUTS = "classes", "scores", "outputs"

_FLOAT = BY_NAME["FP32"]
_ONLY_FIELD = 1  # of both results, of Classifications and of Regression
_SCORE_TAG = bytes([Class.SCORE_FIELD_NUMBER << 3 | FIXED32])
_VALUE_TAG = bytes([_ONLY_FIELD << 3 | FIXED32])
_MOST_FRAMING_BYTES = 17  # of a class: two tags with lengths, and a score with its tag
_ROW_FRAMING_BYTES = 6


class Classified(NamedTuple):
    """Like `Regressed`, it is a view of the model's outputs, and lasts only while those are encoded."""

    spec: ModelSpec  # of the version and signature that answered
    shape: tuple[int, ...]  # examples by classes
    labels: Raw | None  # as BYTES contents, in that shape
    scores: Array | None

    @classmethod
    def checked(cls, spec: ModelSpec, count: int, outputs: Mapping[str, Value]) -> "Classified":
        for name, datatype in ((CLASSES, BYTES), (SCORES, _FLOAT)):
            if name in outputs:
                _check_matrix(name, outputs[name], datatype, count)
        labels, scores = outputs.get(CLASSES), outputs.get(SCORES)
        if labels and scores and labels.shape != scores.shape:
            sizes = f"{labels.shape[1]} vs. {scores.shape[1]}"
            raise invalid(f"Tensors class and score should match in dim_size(1). Got {sizes}")
        shape = next(iter(outputs.values())).shape
        return cls(spec, shape, labels.raw if labels else None, _floats(scores) if scores else None)

    @property
    def most_bytes(self) -> int:
        """Of `serialized`."""
        framing = math.prod(self.shape) * _MOST_FRAMING_BYTES + self.shape[0] * _ROW_FRAMING_BYTES
        return framing + len(self.labels or b"")

    def serialized(self) -> Raw:
        count, width = self.shape
        if self.labels is None and self.scores is not None:
            classes = _each_after(field_prefix(_ONLY_FIELD, 5) + _SCORE_TAG, self.scores.reshape(-1, 1))
            rows = classes.reshape(count, classes.size // count)
            return _each_after(field_prefix(_ONLY_FIELD, rows.shape[1]), rows).ravel().data
        result = bytearray()
        labelled = self._labelled_classes()
        for _ in range(count):
            row = bytearray()
            for each in islice(labelled, width):
                row += each
            result += field_prefix(_ONLY_FIELD, len(row))
            result += row
        return memoryview(result)

    def _labelled_classes(self) -> Iterator[bytes]:
        labels = chain.from_iterable(elements_in_pieces(self.labels or b""))
        scores: Iterator[bytes] = repeat(b"")
        if self.scores is not None:
            tagged = _each_after(_SCORE_TAG, self.scores.reshape(-1, 1))
            scores = map(bytes, tagged.view("V5").flat)
        for label, score in zip(labels, scores, strict=False):
            try:
                str(label, "utf-8")
            except UnicodeDecodeError:  # no client could parse the response
                raise invalid(
                    f"the label {bytes(label[:50])!r} is not UTF-8; Predict can return it"
                ) from None
            content = field_prefix(Class.LABEL_FIELD_NUMBER, len(label)) + label + score
            yield field_prefix(_ONLY_FIELD, len(content)) + content


class Regressed(NamedTuple):
    spec: ModelSpec
    values: Array  # one for each example

    @classmethod
    def checked(cls, spec: ModelSpec, count: int, outputs: Mapping[str, Value]) -> "Regressed":
        values = outputs[OUTPUTS]
        if not values.shape or values.shape[1:] not in ((), (1,)):
            expected = "Expected output Tensor shape to be either [batch_size] or [batch_size, 1]"
            raise invalid(f"{expected} but got {_shown(values)}")
        if values.shape[0] != count:
            raise invalid(f"Input batch size did not match output batch size: {count} vs. {values.shape[0]}")
        if values.datatype is not _FLOAT:
            raise invalid(f"Expected output Tensor of DT_FLOAT.  Got: {_dtype(values.datatype)}")
        return cls(spec, _floats(values).ravel())

    @property
    def most_bytes(self) -> int:
        return len(self.values) * _MOST_FRAMING_BYTES

    def serialized(self) -> Raw:
        return _each_after(field_prefix(_ONLY_FIELD, 5) + _VALUE_TAG, self.values.reshape(-1, 1)).ravel().data


def _check_matrix(name: str, output: Value, datatype: Datatype, count: int) -> None:
    if len(output.shape) != 2:
        raise invalid(f"Expected Tensor shape: [batch_size num_classes] but got {_shown(output)} for {name}")
    if output.datatype is not datatype:
        raise invalid(f"Expected {name} Tensor of {_dtype(datatype)}. Got: {_dtype(output.datatype)}")
    if output.shape[0] != count:
        raise invalid(f"Expected {name} output batch size of {count}. Got: {output.shape[0]}")


def _dtype(datatype: Datatype) -> str:
    return str(DataType.Name(BY_DATATYPE[datatype].number))


def _shown(output: Value) -> str:
    return f"[{','.join(map(str, output.shape))}]"


def _floats(output: Value) -> Array:
    return np.frombuffer(output.raw, _FLOAT.dtype).reshape(output.shape)


def _each_after(prefix: bytes, rows: Array) -> Array:
    """Return the bytes of each row of a matrix, after `prefix`."""
    prefixes = np.broadcast_to(np.frombuffer(prefix, np.uint8), (len(rows), len(prefix)))
    return np.concatenate([prefixes, rows.view(np.uint8)], axis=1)
