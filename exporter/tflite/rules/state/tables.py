"""Hash tables. The reader has put each table's keys and values in place of its handle."""

from __future__ import annotations

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.exporter.tflite.dialect import tflite


@tflite.rule("HASHTABLE_FIND")
def find(op: Emitter, keys: Value, values: Value, wanted: Value, default: Value) -> Value:
    found: Value = raw_op(op, "LookupTableFindV2", [keys, values], wanted, op.Reshape(default, [-1])[0])
    return found


@tflite.rule("HASHTABLE_SIZE")
def size(op: Emitter, keys: Value, values: Value) -> Value:
    return op.ints(raw_op(op, "LookupTableSizeV2", [keys, values]))
