"""Parsing serialized tf.Example and tf.SequenceExample records.

Native ops find the features' values. Standard operators lay them out as dense, sparse or ragged tensors.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.indexing import zero
from graphferry.exporter.composites.tensor.ragged import coordinates_of
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.composites.text.lookup import position_among_computed
from graphferry.exporter.composites.text.strings import Text, flat, string_constant
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import STRING, DType, Shape, as_dtype, static

_Lists = tuple[list[Value], ...]
_KINDS = {STRING: 1, as_dtype("float32"): 2, as_dtype("int64"): 3}  # a Feature's field for each dtype


class _Feature(NamedTuple):
    name: str  # for errors
    values: Value
    rows: Sequences  # one for each record or, in a feature list, for each step
    steps: Value  # in each record; -1 where it lacks the feature


def _read(
    op: Emitter,
    records: Value,
    keys: Value,
    dtypes: Sequence[DType],
    *,
    dense: int = 0,
    sequences: bool = False,
) -> list[_Feature]:
    if not dtypes:
        return []
    kinds = [_KINDS[dtype] for dtype in dtypes]
    steps, lengths, *buffers = op.custom(
        "ReadFeatures", flat(op, records), keys, kinds=kinds, dense=dense, sequences=sequences
    )
    taken = dict.fromkeys([lengths, *buffers], op.constant(0))

    def take(source: Value, count: Value) -> Value:
        start = taken[source]
        taken[source] += count
        return op.Slice(source, op.ints(start), op.ints(taken[source]))

    features = []
    for position, kind in enumerate(kinds):
        own_steps = op.Gather(steps, position)
        row_count = Sequences.of_lengths(op, op.Max(own_steps, 0)).total if sequences else op.Size(records)
        rows = Sequences.of_lengths(op, take(lengths, row_count))
        features.append(_Feature(_name(keys, position), take(buffers[kind - 1], rows.total), rows, own_steps))
    return features


def _name(keys: Value, position: int) -> str:
    return f"the feature {position if keys.constant is None else keys.constant[position]!r}"


def _sizes(shape: Shape | None) -> list[int]:
    sizes = static(shape)
    if sizes is None:
        raise Unsupported(f"has the dense shape {shape}, which TensorFlow refuses too")
    return list(sizes)


@dataclass(frozen=True)
class _Records:
    """Lays features out for a vector of records or, without the first axis, for a single one."""

    op: Emitter
    serialized: Value
    is_one_example: bool = False  # which TensorFlow reads as if every feature were dense

    @property
    def _batch(self) -> Value:
        return self.op.Shape(self.serialized)

    def _sparse(self, coordinates: Value, values: Value, *sizes: Value) -> tuple[Value, Value, Value]:
        if self.serialized.rank == 0:
            coordinates = self.op.Slice(coordinates, [1], [3], [1])
        return coordinates, values, self.op.ints(self._batch, *sizes)

    def _fixed(self, keys: Value, defaults: list[Value], shapes: list[list[int]]) -> Iterator[Value]:
        """Each record has a row of its own throughout, so that the server can batch calls."""
        if not defaults:
            return
        op, kinds, sizes = self.op, [_KINDS[x.dtype] for x in defaults], list(map(math.prod, shapes))
        records = flat(op, self.serialized)
        lengths, *matrices = op.custom("ReadFixedFeatures", records, keys, kinds=kinds, sizes=sizes)
        starts = dict.fromkeys(kinds, 0)
        for position, (default, shape, kind, size) in enumerate(
            zip(defaults, shapes, kinds, sizes, strict=True)
        ):
            name, length = _name(keys, position), op.Slice(lengths, [position], [position + 1], [1])
            length = checked(
                op, length, op.Equal(length, size) | (length < 0), f"{name} must have {size} values"
            )
            has_default = op.Size(default) > 0
            if has_default.constant is None or not has_default.constant:
                length = checked(op, length, (length >= 0) | has_default, f"{name} is required")
            spare = op.Expand(zero(op, default.dtype), [size])
            filler = op.Slice(op.Concat(flat(op, default), spare, axis=0), [0], [size])
            values = op.Slice(matrices[kind - 1], [starts[kind]], [starts[kind] + size], [1])
            starts[kind] += size
            yield op.reshape(op.Where(length < 0, filler, values), self._batch, shape)

    def _padded(self, feature: _Feature, rows: Sequences, filler: Value, sizes: list[int]) -> Value:
        """`rows` has the values of each record, which must be whole elements of these sizes."""
        op, size = self.op, max(math.prod(sizes), 1)
        fits = op.Equal(op.Mod(rows.lengths, size), 0)
        width = checked(op, rows.longest, fits, f"{feature.name} must have a multiple of {size} values")
        return op.reshape(
            rows.padded(feature.values, width, op.scalar(filler)), self._batch, width / size, sizes
        )

    def features(
        self,
        keys: Sequence[Value],
        defaults: list[Value],
        shapes: Sequence[Shape | None],
        sparse_types: Sequence[DType],
        ragged_types: Sequence[DType] = (),
        split_types: Sequence[DType] = (),
    ) -> _Lists:
        """`keys` are the dense ones, the sparse and the ragged. Return the outputs of ParseExampleV2."""
        op, every_key = self.op, _all(self.op, keys)
        dtypes = [*(x.dtype for x in defaults), *sparse_types, *ragged_types]
        shapes_of_fixed = {
            i: _sizes(shape) for i, shape in enumerate(shapes) if not shape or shape[0] is not None
        }
        others = [i for i in range(len(dtypes)) if i not in shapes_of_fixed]
        fixed = self._fixed(
            op.Gather(every_key, op.ints(list(shapes_of_fixed))),
            [defaults[i] for i in shapes_of_fixed],
            list(shapes_of_fixed.values()),
        )
        dense_count = len(others) if self.is_one_example else len(defaults) - len(shapes_of_fixed)
        other_keys = op.Gather(every_key, op.ints(others))
        found = iter(_read(op, self.serialized, other_keys, [dtypes[i] for i in others], dense=dense_count))
        dense = []
        for position, (default, shape) in enumerate(zip(defaults, shapes, strict=True)):
            if shape and position not in shapes_of_fixed:
                feature = next(found)
                dense.append(self._padded(feature, feature.rows, default, _sizes(shape[1:])))
            else:
                dense.append(next(fixed))
        sparse = [
            self._sparse(coordinates_of(feature.rows), feature.values, feature.rows.longest)
            for _, feature in zip(sparse_types, found, strict=False)
        ]
        ragged = [
            (feature.values, op.cast(feature.rows.offsets if self.serialized.rank else op.ints(), dtype))
            for dtype, feature in zip(split_types, found, strict=False)
        ]
        return *_by_output(sparse, 3), dense, *_by_output(ragged, 2)

    def feature_lists(
        self,
        keys: Sequence[Value],
        may_be_missing: Value,
        dense_types: Sequence[DType],
        shapes: Sequence[Shape | None],
        sparse_types: Sequence[DType],
        ragged_types: Sequence[DType] = (),
        split_types: Sequence[DType] = (),
    ) -> _Lists:
        """The same for a SequenceExample's lists. Return the last eight outputs of ParseSequenceExampleV2."""
        op, dtypes = self.op, [*dense_types, *sparse_types, *ragged_types]
        features = _read(op, self.serialized, _all(op, keys), dtypes, sequences=True)
        found = ((feature, Sequences.of_lengths(op, op.Max(feature.steps, 0))) for feature in features)
        dense, sparse, ragged = [], [], []
        for position, (shape, (feature, steps)) in enumerate(zip(shapes, found, strict=False)):
            sizes, is_present = _sizes(shape), feature.steps >= 0
            lengths = checked(
                op,
                steps.lengths,
                is_present | op.Gather(may_be_missing, position),
                f"{feature.name} is required",
            )
            fits = op.Equal(feature.rows.lengths, math.prod(sizes))
            lengths = checked(
                op, lengths, fits, f"each step of {feature.name} must have {math.prod(sizes)} values"
            )
            rows, filler = (
                Sequences.of_lengths(op, lengths * math.prod(sizes)),
                zero(op, feature.values.dtype),
            )
            dense.append((self._padded(feature, rows, filler, sizes), op.reshape(lengths, self._batch)))
        for _, (feature, steps) in zip(sparse_types, found, strict=False):
            places = (
                feature.rows.for_each_row(coordinates_of(steps)),
                op.Unsqueeze(feature.rows.positions, [1]),
            )
            sparse.append(
                self._sparse(op.Concat(*places, axis=1), feature.values, steps.longest, feature.rows.longest)
            )
        for dtype, (feature, steps) in zip(split_types, found, strict=False):
            ragged.append(
                (feature.values, op.cast(steps.offsets, dtype), op.cast(feature.rows.offsets, dtype))
            )
        return *_by_output(sparse, 3), *_by_output(dense, 2), *_by_output(ragged, 3)


def _all(op: Emitter, keys: Sequence[Value]) -> Value:
    return op.Concat(string_constant(op, []), *(flat(op, key) for key in keys), axis=0)


def _by_output(by_feature: Sequence[Sequence[Value]], count: int) -> _Lists:
    return tuple([outputs[i] for outputs in by_feature] for i in range(count))


@tf.rule("ParseExample")
def parse_example(
    op: Emitter,
    serialized: Value,
    names: Value,
    sparse_keys: list[Value],
    dense_keys: list[Value],
    defaults: list[Value],
    *,
    sparse_types: list[DType],
    dense_shapes: list[Shape | None],
) -> _Lists:
    return _Records(op, serialized).features(dense_keys + sparse_keys, defaults, dense_shapes, sparse_types)[
        :4
    ]


@tf.rule("ParseExampleV2", ignores="num_sparse")
def parse_example_v2(
    op: Emitter,
    serialized: Value,
    names: Value,
    sparse_keys: Value,
    dense_keys: Value,
    ragged_keys: Value,
    defaults: list[Value],
    *,
    sparse_types: list[DType],
    ragged_value_types: list[DType],
    ragged_split_types: list[DType],
    dense_shapes: list[Shape | None],
) -> _Lists:
    keys, types = (
        [dense_keys, sparse_keys, ragged_keys],
        (sparse_types, ragged_value_types, ragged_split_types),
    )
    return _Records(op, serialized, serialized.rank == 0).features(keys, defaults, dense_shapes, *types)


@tf.rule("ParseSingleExample", ignores="num_sparse")
def parse_single_example(
    op: Emitter,
    serialized: Value,
    defaults: list[Value],
    *,
    sparse_keys: list[Text],
    dense_keys: list[Text],
    sparse_types: list[DType],
    dense_shapes: list[Shape | None],
) -> _Lists:
    keys = [string_constant(op, dense_keys + sparse_keys)]
    return _Records(op, op.scalar(serialized), is_one_example=True).features(
        keys, defaults, dense_shapes, sparse_types
    )[:4]


_COUNTS = "Ncontext_sparse Ncontext_dense Nfeature_list_sparse Nfeature_list_dense"


@tf.rule("ParseSequenceExampleV2", ignores=_COUNTS)
def parse_sequence_example_v2(
    op: Emitter,
    serialized: Value,
    names: Value,
    sparse_keys: Value,
    dense_keys: Value,
    ragged_keys: Value,
    list_sparse_keys: Value,
    list_dense_keys: Value,
    list_ragged_keys: Value,
    may_be_missing: Value,
    defaults: list[Value],
    *,
    context_sparse_types: list[DType],
    context_ragged_value_types: list[DType],
    context_ragged_split_types: list[DType],
    context_dense_shapes: list[Shape | None],
    feature_list_dense_types: list[DType],
    feature_list_sparse_types: list[DType],
    feature_list_ragged_value_types: list[DType],
    feature_list_ragged_split_types: list[DType],
    feature_list_dense_shapes: list[Shape | None],
) -> _Lists:
    records = _Records(op, serialized)
    return records.features(
        [dense_keys, sparse_keys, ragged_keys],
        defaults,
        context_dense_shapes,
        context_sparse_types,
        context_ragged_value_types,
        context_ragged_split_types,
    ) + records.feature_lists(
        [list_dense_keys, list_sparse_keys, list_ragged_keys],
        may_be_missing,
        feature_list_dense_types,
        feature_list_dense_shapes,
        feature_list_sparse_types,
        feature_list_ragged_value_types,
        feature_list_ragged_split_types,
    )


@tf.rule("ParseSequenceExample", ignores=_COUNTS)
def parse_sequence_example(
    op: Emitter,
    serialized: Value,
    names: Value,
    defaults: list[Value],
    *,
    feature_list_dense_missing_assumed_empty: list[Text],
    context_sparse_keys: list[Text],
    context_dense_keys: list[Text],
    feature_list_sparse_keys: list[Text],
    feature_list_dense_keys: list[Text],
    context_sparse_types: list[DType],
    context_dense_shapes: list[Shape | None],
    feature_list_dense_types: list[DType],
    feature_list_sparse_types: list[DType],
    feature_list_dense_shapes: list[Shape | None],
) -> _Lists:
    records = _Records(op, serialized)
    keys = [string_constant(op, context_dense_keys + context_sparse_keys)]
    context = records.features(keys, defaults, context_dense_shapes, context_sparse_types)
    lists = records.feature_lists(
        [string_constant(op, feature_list_dense_keys + feature_list_sparse_keys)],
        op.constant(
            [key in feature_list_dense_missing_assumed_empty for key in feature_list_dense_keys], "bool"
        ),
        feature_list_dense_types,
        feature_list_dense_shapes,
        feature_list_sparse_types,
    )
    return context[:4] + lists[:5]


@tf.rule("ParseSingleSequenceExample", ignores=_COUNTS)
def parse_single_sequence_example(
    op: Emitter,
    serialized: Value,
    may_be_missing: Value,
    sparse_keys: list[Value],
    dense_keys: list[Value],
    list_sparse_keys: list[Value],
    list_dense_keys: list[Value],
    defaults: list[Value],
    name: Value,
    *,
    context_sparse_types: list[DType],
    context_dense_shapes: list[Shape | None],
    feature_list_dense_types: list[DType],
    feature_list_sparse_types: list[DType],
    feature_list_dense_shapes: list[Shape | None],
) -> _Lists:
    records = _Records(op, op.scalar(serialized))
    context = records.features(dense_keys + sparse_keys, defaults, context_dense_shapes, context_sparse_types)
    lists = records.feature_lists(
        list_dense_keys + list_sparse_keys,
        position_among_computed(op, flat(op, may_be_missing), _all(op, list_dense_keys)) >= 0,
        feature_list_dense_types,
        feature_list_dense_shapes,
        feature_list_sparse_types,
    )
    return context[:4] + lists[:4]
