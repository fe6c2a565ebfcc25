"""Embedding lookups become one, and an index outside its own table stays an error."""

import numpy as np
import pytest

from graphferry.exporter.rewrites import speed_up
from graphferry.exporter.rewrites.fold import lookups
from graphferry.ir import ops
from support.rewriting import Sketch, is_batchable, lowered, rewritten, run, seeds

FIELDS = 14


def refusing(index):
    return ops.where(index < 0, 2**31 - 1, index)


def as_keras(table, index, length=None):
    return ops.gather(table, refusing(ops.where(index < 0, index + (length or table.shape[0]), index)))


SPELLINGS = {  # with whether a negative index counts from the end
    "onnx": (ops.gather, True),
    "keras": (as_keras, True),
    "tensorflow": (lambda table, index: ops.gather(table, refusing(index)), False),
}


def columns(sketch, ids):
    x = sketch.input(*ids.shape, values=ids)
    return [ops.gather(x, field, axis=-1) for field in range(ids.shape[-1])]


def embeddings(sketch, width=4, length=5, count=FIELDS):
    ids = sketch.random.integers(0, length, (3, count))
    return [ops.gather(sketch.normal(length, width), index) for index in columns(sketch, ids)]


def tables_read(model):
    gathers = [node for node in model.graph if node.op_type == "Gather" and node.inputs[0].is_initializer()]
    return [node.inputs[0].const_value.shape.numpy() for node in gathers]


def random_recommender(sketch):
    look_up, wraps = SPELLINGS[sketch.pick(*SPELLINGS)]
    lengths = sketch.random.integers(1, 9, FIELDS)
    leading = sketch.pick((3,), (3,), (0,), (2, 3))
    ids = sketch.random.integers(-lengths * wraps, lengths, (*leading, FIELDS))
    ids = ids.astype(sketch.pick("int32", "int64", "float32"))
    source = sketch.pick("columns", "slices", "inputs")
    if source == "columns":
        indices = columns(sketch, ids)
    elif source == "slices":
        x = sketch.input(*ids.shape, values=ids)
        indices = [ops.slice(x, [field], [field + 1], [-1]) for field in range(FIELDS)]
    else:
        indices = [sketch.input(*leading, 1, values=ids[..., [field]]) for field in range(FIELDS)]
    if ids.dtype == "float32":
        indices = [ops.cast(index, to="int32") for index in indices]

    width = sketch.pick(1, 3)
    one_table = sketch.pick(None, None, sketch.normal(8, width))
    order = sketch.pick(range(FIELDS), sketch.random.permutation(FIELDS))
    rows = [
        look_up(sketch.normal(lengths[field], width) if one_table is None else one_table, indices[field])
        for field in order
    ]
    if source != "columns" and sketch.pick(True, False):
        rows = [ops.squeeze(row, [-2]) for row in rows]
    rows.insert(sketch.pick(0, 1, FIELDS), ops.relu(look_up(sketch.normal(8, width), indices[0])))
    joins = [
        lambda: sum(rows[1:], rows[0]),
        lambda: ops.sum(*rows),
        lambda: ops.concat(*(ops.unsqueeze(row, [-2]) for row in rows), axis=-2),
    ]
    if source != "columns" and len(rows[1].shape) > len(leading) + 1:
        rows = [row if len(row.shape) == len(rows[1].shape) else ops.unsqueeze(row, [-2]) for row in rows]
    else:
        rows = [row if len(row.shape) == len(leading) + 1 else ops.squeeze(row, [-2]) for row in rows]
    return sketch.pick(*joins, *[lambda: ops.concat(*rows, axis=sketch.pick(-1, -1, 1, 0))] * 3)()


def test_random_recommenders_keep_their_answers():
    counts = [rewritten(random_recommender, seed)["Gather"] for seed in seeds(16)]
    assert sum(count < FIELDS // 2 for count in counts) > len(counts) / 3


@pytest.mark.parametrize("join", [lambda rows: ops.concat(*rows, axis=1), lambda rows: ops.sum(*rows)])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_an_index_outside_its_table_fails_and_never_reads_the_next(spelling, join):
    look_up, wraps = SPELLINGS[spelling]
    tables = [
        np.full((3 + field, 1), field, "float32") + np.arange(3 + field, dtype="f")[:, None] / 32
        for field in range(FIELDS)
    ]

    def build(sketch):
        indices = columns(sketch, np.zeros((2, FIELDS), "int64"))
        return join(
            [look_up(sketch.weight(table), index) for table, index in zip(tables, indices, strict=True)]
        )

    model, feeds = lowered(build, Sketch(0))
    speed_up(model)
    assert tables_read(model) == [(sum(map(len, tables)), 1)]
    assert is_batchable(model)
    for index in (5, -6 if wraps else -1, 2**63 - 1, -(2**63)):  # The third table has five rows.
        feeds["x0"][1, 2] = index
        with pytest.raises(Exception, match="out of data bounds"):
            run(model, feeds, optimized=True)


def test_a_wrap_by_another_length_is_kept():
    def build(length):
        return lambda sketch: as_keras(sketch.normal(5, 2), sketch.input(2, values=np.array([-1, 3])), length)

    assert rewritten(build(5))["Where"] == 0
    assert rewritten(build(4))["Where"] == 2


def test_sums_of_separate_inputs_may_broadcast_and_stay():
    def build(sketch):
        indices = [sketch.input(rows, values=np.zeros(rows, "int64")) for rows in [1, 3] * FIELDS]
        return ops.sum(*(ops.gather(sketch.normal(4, 1), refusing(index)) for index in indices))

    assert rewritten(build)["Gather"] == 2 * FIELDS


def test_a_few_lookups_stay():
    assert rewritten(lambda sketch: ops.concat(*embeddings(sketch, count=8), axis=1))["Gather"] == 16


def test_lookups_that_something_else_reads_stay():
    def build(sketch):
        rows = embeddings(sketch)
        return [ops.concat(*rows, axis=1), *rows]

    assert rewritten(build)["Gather"] == 2 * FIELDS


def test_a_sum_that_is_compared_exactly_keeps_its_order():
    def build(sketch):
        indices = columns(sketch, np.zeros((2, FIELDS), "int64"))
        return (
            ops.sum(*(ops.gather(sketch.weight(np.full((2, 1), 0.1, "float32")), i) for i in indices)) > 1.4
        )

    assert rewritten(build)["ReduceSum"] == 0


def test_a_table_that_is_huge_or_has_other_readers_is_not_copied(monkeypatch):
    monkeypatch.setattr(lookups, "_LARGEST_TABLE", 1 << 16)

    def build(sketch):
        rows = embeddings(sketch)
        index = sketch.input(3, values=np.arange(3))
        tied = sketch.normal(2000, 4)
        rows += [ops.gather(sketch.normal(5000, 4), index), ops.gather(tied, index)]
        return [ops.concat(*rows, axis=1), ops.relu(tied)]

    model, _ = lowered(build, Sketch(0))
    speed_up(model)
    assert sorted(tables_read(model)) == [(5 * FIELDS, 4), (2000, 4), (5000, 4)]


def test_joined_tables_have_a_largest_size(monkeypatch):
    monkeypatch.setattr(lookups, "_LARGEST_JOINED", FIELDS * 5 * 4 * 4)
    counts = rewritten(lambda sketch: ops.concat(*embeddings(sketch, count=2 * FIELDS), axis=1))
    assert counts["Reshape"] == 2


def test_rows_of_other_ranks_are_summed_apart():
    def build(sketch):
        x = sketch.input(3, FIELDS, values=sketch.random.integers(0, 4, (3, FIELDS)))
        rows = [
            ops.gather(sketch.normal(4, 1), ops.gather(x, [i % FIELDS], axis=1)) for i in range(2 * FIELDS)
        ]
        return ops.sum(*rows[:FIELDS], *(ops.squeeze(row, [1]) for row in rows[FIELDS:]))

    assert rewritten(build)["ReduceSum"] == 2
