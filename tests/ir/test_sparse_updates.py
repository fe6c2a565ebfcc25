"""Tables that are trained by rows, against the dense update."""

import tracemalloc

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops, optim
from support.programs import floats, types_in

ROWS, WIDTH = 2**14, 4
FIRST = floats(ROWS, WIDTH, dtype="float64")
BATCHES = [[3, 5, 3], [-1, ROWS - 1, 7], [], [5], [9, 3, -2, 9], [7]]


def table_program(optimizer, sparse=None, use=lambda table, ids: table[ids]):
    with ir.Program() as program:
        table, ids = ir.parameter("table", FIRST), ir.data("ids", (None,), "int32")
        if sparse is not None:
            table.meta["sparse"] = sparse
        pairs = optimizer.minimize(ops.reduce_sum(use(table, ids) ** 2, keepdims=0))
    return program, table, pairs[0][1]


def trained(program, batches=BATCHES):
    session = graphferry.Session(program)
    for batch in batches:
        session.run({"ids": batch}, [])
    return program["table"].numpy()


def twice_and_once_stopped(table, ids):
    stopped = ops.gather(table, ops.abs(ids) / 2)
    stopped.stop_gradient = True
    return ir.function(lambda some: table[some])(ids) * table[np.array([[1], [3]])] + stopped


def with_ids_overwritten(table, ids):
    rows = table[ids]
    ir.assign(ids, ids * 0)
    return rows


def with_clipping(table, ids):
    rows = table[ids]
    table.meta["clip"], rows.meta["clip"] = (-0.5, 1.5), 1
    return rows


@pytest.mark.parametrize(
    ("optimizer", "use", "goes_by_rows"),
    [
        (optim.SGD(0.1), twice_and_once_stopped, True),
        (optim.SGD(0.1, 0.9, nesterov=True, clip_norm=2), with_clipping, True),
        (optim.Adam(0.1), twice_and_once_stopped, True),
        (optim.AdamW(0.1), with_clipping, False),
        (optim.SGD(0.1, weight_decay=0.1), with_clipping, False),
        (optim.SGD(0.1), lambda table, ids: table[ids] + ops.reduce_mean(table), False),
        (optim.SGD(0.1), lambda table, ids: table[:, :1][ids] * table[:, 1][:1], False),
        (optim.SGD(0.1), with_ids_overwritten, False),
    ],
)
def test_unless_asked_otherwise_the_result_is_that_of_the_dense_update(optimizer, use, goes_by_rows):
    program, dense = (table_program(optimizer, sparse, use)[0] for sparse in (None, False))
    program.verify()
    assert ("Unique" in types_in(program), "Unique" in types_in(dense)) == (goes_by_rows, False)
    np.testing.assert_allclose(trained(program), trained(dense), atol=1e-12)


def test_a_sparse_table_changes_only_in_the_rows_that_a_step_reads():
    program, _, gradient = table_program(optim.AdamW(0.1, weight_decay=0.2), sparse=True)
    session, w, m, v = graphferry.Session(program), FIRST.copy(), 0 * FIRST, 0 * FIRST
    for t, batch in enumerate(BATCHES, 1):
        g = 0 * w
        np.add.at(g, batch, 2 * w[batch])
        np.testing.assert_allclose(session.run({"ids": batch}, [gradient])[0], g)
        rows = g.any(axis=1)
        m[rows], v[rows] = 0.9 * m[rows] + 0.1 * g[rows], 0.999 * v[rows] + 0.001 * g[rows] ** 2
        w[rows] -= 0.1 * (m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8) + 0.2 * w)[rows]
    np.testing.assert_allclose(program["table"].numpy(), w, atol=1e-12)
    assert gradient.name == "table@GRAD"


def test_a_sparse_table_that_is_also_used_whole_is_refused():
    with ir.Program() as program:
        rows = nn.embedding(ir.data("ids", (2,), "int64"), 5, 3, sparse=True)
        tied = rows @ ops.transpose(program["embedding/weight"])
        with pytest.raises(GraphferryError, match=r"Transpose .*test_sparse_updates.py.*sparse=True"):
            optim.Adam().minimize(ops.reduce_mean(tied))
        optim.Adam().minimize(ops.reduce_mean(rows))  # which does not depend on that use


def test_a_step_neither_copies_the_table_nor_has_it_computed():
    program, table, _ = table_program(optim.Adam(0.1))
    session = graphferry.Session(program)
    session.run({"ids": [1]}, [])
    address = table.numpy().ctypes.data
    tracemalloc.start()
    for batch in BATCHES:
        session.run({"ids": batch}, [])
        assert table.numpy().ctypes.data == address
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < FIRST.nbytes / 10


@pytest.mark.parametrize(
    "hold",
    [
        lambda program, session: program["table"].numpy().view,
        lambda program, session: program["table"].numpy()[:9].T[::2].view,
        lambda program, session: program.clone()["table"].numpy,
        lambda program, session: session.run({"ids": [3]}, ["table"])[0].view,
    ],
)
def test_what_was_taken_from_a_table_does_not_change_with_later_steps(hold):
    program, table, _ = table_program(optim.SGD(0.1))
    session = graphferry.Session(program)
    session.run({"ids": [3]}, [])
    read = hold(program, session)
    held, before = read().copy(), table.numpy().copy()
    session.run({"ids": [3]}, [])
    session.run({"ids": [3]}, [])
    np.testing.assert_array_equal(read(), held)
    np.testing.assert_allclose(table.numpy()[3], before[3] * 0.8**2)
    assert not table.numpy().flags.writeable


def test_training_goes_on_exactly_in_a_clone_and_from_a_file_and_after_a_failed_step(tmp_path):
    program = table_program(optim.Adam(0.1))[0]
    trained(program, BATCHES[:2])
    with pytest.raises(GraphferryError, match="out of"):
        trained(program, [[0, ROWS]])
    program.save(tmp_path / "half.gfp")
    want = trained(table_program(optim.Adam(0.1))[0])
    for resumed in (program.clone(), program, graphferry.load(tmp_path / "half.gfp")):
        np.testing.assert_array_equal(trained(resumed, BATCHES[2:]), want)
