"""Finding strings or integers among a table's keys."""

from __future__ import annotations

import numpy as np
import onnx_ir

from graphferry.exporter.composites.tensor.ordering import unique
from graphferry.exporter.composites.text.strings import flat, shaped_like
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.onnx.runtime import ML_DOMAIN
from graphferry.ir.types import STRING, Array, Type, as_dtype


def last_positions(keys: Array) -> Array:
    """Return where each distinct key occurs last."""
    last = dict(zip(keys.tolist(), range(keys.size), strict=True))
    return np.fromiter(last.values(), np.int64, len(last))


def position_among(op: Emitter, keys: Array, wanted: Value) -> Value:
    """Return where each of `wanted` last occurs in `keys`, or -1. The runtime hashes the keys once."""
    positions = last_positions(keys)
    if wanted.constant is not None:
        found = dict(zip(keys[positions].tolist(), positions.tolist(), strict=True))
        answers = [found.get(key, -1) for key in wanted.constant.ravel().tolist()]
        return op.constant(np.array(answers, np.int64).reshape(wanted.constant.shape))
    if keys.dtype == STRING:
        encoded = [key.encode() if isinstance(key, str) else key for key in keys[positions]]
        stored: onnx_ir.TensorProtocol = onnx_ir.StringTensor(encoded, shape=onnx_ir.Shape([len(encoded)]))
    else:
        stored, wanted = onnx_ir.Tensor(keys[positions].astype(np.int64)), op.cast(wanted, "int64")
    attributes = [
        onnx_ir.AttrTensor("keys_tensor", stored),
        onnx_ir.AttrTensor("values_tensor", onnx_ir.Tensor(positions)),
        onnx_ir.AttrTensor("default_tensor", onnx_ir.Tensor(np.array([-1], np.int64))),
    ]
    result = Type(as_dtype("int64"), wanted.type.shape)
    return op.with_types("LabelEncoder", [wanted], attributes, [result], domain=ML_DOMAIN)[0]


def position_among_computed(op: Emitter, keys: Value, wanted: Value) -> Value:
    """The same, for keys that only a run gives. Each run sorts them."""
    count = op.size(keys, 0)
    both = op.Concat(op.Slice(keys, [-1], [-(2**62)], [0], [-1]), flat(op, wanted), axis=0)
    _, firsts, groups, _ = unique(op, both)
    found = count - 1 - op.Gather(firsts, op.Slice(groups, op.ints(count), [2**62]))
    return shaped_like(op, op.Max(found, -1), wanted)
