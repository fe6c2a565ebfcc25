"""Lookup tables. The reader has put each table's keys and values in place of its handle."""

from __future__ import annotations

from graphferry.exporter.composites.tensor.indexing import zero
from graphferry.exporter.composites.tensor.layout import with_trailing_axes
from graphferry.exporter.composites.tensor.ragged import (
    kept,
    true_at,
)
from graphferry.exporter.composites.text.lookup import last_positions, position_among, position_among_computed
from graphferry.exporter.composites.text.strings import flat
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf


def _contents(table: list[Value]) -> tuple[Value, Value]:
    keys, values = table
    if keys.rank != 1:
        raise Unsupported("reads a table whose keys are vectors")
    return keys, values


@tf.rule("LookupTableFind LookupTableFindV2")
def find(op: Emitter, table: list[Value], wanted: Value, default: Value) -> Value:
    keys, values = _contents(table)
    stored = op.known(keys)
    if stored is not None and stored.size:
        positions = position_among(op, stored, wanted)
    else:  # It may be empty, and -1 must still be a position in it.
        positions = position_among_computed(op, keys, wanted)
        spare = op.Expand(zero(op, values.dtype), op.ints(1, op.Shape(values, start=1)))
        values = op.Concat(values, spare, axis=0)
    is_found = with_trailing_axes(op, positions >= 0, values.rank - 1)
    return op.Where(is_found, op.Gather(values, positions), default)


def _entries(op: Emitter, keys: Value) -> Value:
    """Return the positions of the entries that no later one overrides."""
    if (stored := op.known(keys)) is not None:
        return op.constant(last_positions(stored))
    return true_at(op, op.Equal(position_among_computed(op, keys, keys), op.Range(0, op.size(keys, 0), 1)))


@tf.rule("LookupTableSize LookupTableSizeV2")
def size(op: Emitter, table: list[Value]) -> Value:
    return op.size(_entries(op, _contents(table)[0]), 0)


@tf.rule("LookupTableExport LookupTableExportV2", ignores="Tkeys Tvalues")
def export(op: Emitter, table: list[Value]) -> tuple[Value, Value]:
    """TensorFlow promises no order."""
    keys, values = _contents(table)
    entries = _entries(op, keys)
    return op.Gather(keys, entries), op.Gather(values, entries)


# A change gives the table's new keys and values. It lasts for one run.


@tf.rule("LookupTableInsert LookupTableInsertV2")
def insert(op: Emitter, table: list[Value], new_keys: Value, new_values: Value) -> list[Value]:
    keys, values = _contents(table)
    new_values = op.reshape(new_values, op.Size(new_keys), op.Shape(values, start=1))
    return [op.Concat(keys, flat(op, new_keys), axis=0), op.Concat(values, new_values, axis=0)]


@tf.rule("LookupTableRemoveV2")
def remove(op: Emitter, table: list[Value], unwanted: Value) -> list[Value]:
    stays = position_among_computed(op, flat(op, unwanted), _contents(table)[0]) < 0
    return [kept(op, part, stays) for part in table]
