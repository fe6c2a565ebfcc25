"""The parts of sparse and ragged inputs that do not fit are refused by the graph itself."""

import itertools
import re

import numpy as np
import onnx
import onnxruntime
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops
from support.programs import run

HUGE = 2**50
RAGGED = {"r.values": [1, 2, 3], "r.offsets_0": [0, 1, 1, 3]}
BAD_RAGGED = [
    ({"r.offsets_0": [0, 3, 2, 3]}, "'r.offsets_0' must not decrease"),
    ({"r.offsets_0": [0, -1, 3]}, "'r.offsets_0' must not decrease"),
    ({"r.offsets_0": [0, HUGE, 3]}, "'r.offsets_0' must not decrease"),
    ({"r.offsets_0": [0, 2**63 - 1, -(2**63), -1, 3]}, "'r.offsets_0' must not decrease"),
    ({"r.offsets_0": [0, 1, 2]}, "'r.offsets_0' must end with the length of 'r.values'"),
    ({"r.offsets_0": [0, HUGE]}, "'r.offsets_0' must end with the length of 'r.values'"),
    ({"r.offsets_0": [1, 2, 3]}, "'r.offsets_0' must start with 0"),
    ({"r.offsets_0": []}, "'r.offsets_0' must start with 0"),
]
SPARSE = {"s.indices": [[1, 3], [0, 0], [1, 0]], "s.values": [1.0, 2.0, 3.0], "s.shape": [2, 4]}
BAD_SPARSE = [
    ({"s.indices": [[1, 3], [0, -1], [1, 0]]}, "'s.indices' must be at least 0"),
    ({"s.indices": [[1, 3], [-1, 1], [1, 0]]}, "'s.indices' must be at least 0"),
    ({"s.indices": [[1, 3], [0, 4], [1, 0]]}, "less than 's.shape'"),
    ({"s.indices": [[1, 3], [2, 0], [1, 0]]}, "less than 's.shape'"),
    ({"s.indices": [[1, 3], [0, 3], [1, 3]]}, "'s.indices' must not name an element twice"),
    ({"s.shape": [2, 7]}, "'s.shape' must be the shape of a sparse float32[b, 4]"),
    ({"s.shape": [HUGE, 5]}, "'s.shape' must be the shape of a sparse float32[b, 4]"),
    ({"s.shape": [HUGE, 4], "s.indices": [[0, 0]] * 3}, "twice"),
    ({"s.shape": [-2, 4], "s.indices": np.zeros((0, 2), int), "s.values": []}, "'s.shape' must be"),
]
COUNTS_DIFFER = [
    ({"s.values": values}, "'s.indices' must have a row for each of 's.values'")
    for values in ([], [1.0], [1.0] * 4)
]


def ragged():
    return ir.ragged_data("r", ("n",), "int64")


def sparse():
    return ir.sparse_data("s", ("b", 4))


READERS = {
    "ragged to_dense": lambda: ir.to_dense(ragged()),
    "ragged values": lambda: ir.components(ragged())[0] * 2,
    "embedding_bag": lambda: nn.embedding_bag(ragged(), 5, 2),
    "sparse to_dense": lambda: ir.to_dense(sparse()),
    "sparse values": lambda: ir.components(sparse())[1].sum(),
    "sparse_matmul": lambda: nn.sparse_matmul(sparse(), np.ones((4, 2), "float32")),
    "linear": lambda: nn.linear(sparse(), 2),
}


def arrays(feeds, program):
    return {name: np.array(value, program[name].dtype) for name, value in feeds.items()}


def stock(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model, options)


@pytest.mark.parametrize("reader", READERS)
def test_every_reader_refuses_parts_that_do_not_fit(reader, tmp_path):
    with ir.Program() as program:
        y = READERS[reader]()
    good, faults = (RAGGED, BAD_RAGGED) if "r" in program else (SPARSE, BAD_SPARSE)
    path = graphferry.export(program, tmp_path, outputs=[y]).path
    ours, theirs = graphferry.Session(program), stock(path)
    np.testing.assert_allclose(theirs.run(None, arrays(good, program))[0], ours.run(good, [y])[0], rtol=1e-6)
    for change, message in faults:
        with pytest.raises(GraphferryError, match=re.escape(message)):
            ours.run(good | change, [y])
    for change, message in faults + (COUNTS_DIFFER if good is SPARSE else []):
        with pytest.raises(Exception, match=re.escape(message)):
            theirs.run(None, arrays(good | change, program))


def test_a_runtime_that_gathers_out_of_range_refuses_them_too(tmp_path):
    with ir.Program() as program:
        y = ir.to_dense(ragged())
    model = onnx.load(graphferry.export(program, tmp_path, outputs=[y]).path)
    for node in model.graph.node:
        if node.op_type == "Gather" and " must " in node.name:
            node.input[1] = "first"  # which gives 0, as CUDA's Gather does out of range
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(0), "first"))
    session = stock(model.SerializeToString())
    assert session.run(None, arrays(RAGGED, program))[0].tolist() == [[1, 0], [0, 0], [2, 3]]
    for change, message in BAD_RAGGED:
        with pytest.raises(Exception, match=re.escape(message)):
            session.run(None, arrays(RAGGED | change, program))


def test_each_level_is_held_to_the_next():
    with ir.Program() as program:
        y = ir.to_dense(ir.ragged_data("r", (None,), "string", lod_level=2))
    session = graphferry.Session(program)
    candidates = [list(offsets) for n in range(4) for offsets in itertools.product(range(3), repeat=n)]

    def fits(offsets, count):
        return offsets[:1] == [0] and offsets[-1] == count and offsets == sorted(offsets)

    for outer, inner in itertools.product(candidates, [[0, 2], [0, 1, 2], [0, 0, 2], [0, 3, 2], [0, 1], []]):
        feeds = {"r.values": ["a", "b"], "r.offsets_0": outer, "r.offsets_1": inner}
        if fits(inner, 2) and fits(outer, len(inner) - 1):
            assert "".join(session.run(feeds, [y])[0].flat) == "ab"
        else:
            with pytest.raises(GraphferryError, match="'r.offsets_0' must" if fits(inner, 2) else "offsets"):
                session.run(feeds, [y])


@pytest.mark.parametrize("rank", [pytest.param(1, marks=pytest.mark.slow), 3])
def test_entries_may_come_in_any_order_but_not_twice(rank):
    with ir.Program() as program:
        y = ir.to_dense(ir.sparse_data("s", (None,) * rank))
    session, rng = graphferry.Session(program), np.random.default_rng(0)
    shape = (3, 4, 5) if rank == 3 else (60,)
    for count in [0, 1, 2, 60, *rng.integers(20, size=60)]:
        indices = rng.integers(shape, size=(count, rank))
        feeds = {"s.indices": indices, "s.values": np.arange(1.0, count + 1), "s.shape": shape}
        if len(np.unique(indices, axis=0)) < count:
            with pytest.raises(GraphferryError, match="twice"):
                session.run(feeds, [y])
            continue
        expected = np.zeros(shape)
        expected[tuple(indices.T)] = feeds["s.values"]
        np.testing.assert_array_equal(session.run(feeds, [y])[0], expected)


def test_a_shape_may_hold_more_elements_than_an_integer_counts():
    with ir.Program() as program:
        _, values, _ = ir.components(ir.sparse_data("s", ("n", "n")))
    feeds = {"s.indices": [[0, 1], [2**32, 1]], "s.values": [1.0, 2.0], "s.shape": [2**40, 2**40]}
    assert run(program, feeds, [values])[0].tolist() == [1, 2]
    with pytest.raises(GraphferryError, match=r"shape of a sparse float32\[n, n\]"):
        run(program, feeds | {"s.shape": [2**40, 2]}, [values])


def test_a_named_size_is_held_to_the_other_inputs_that_are_needed(tmp_path):
    with ir.Program() as program:
        dense, first = ir.data("d", (None, "b")), ir.to_dense(sparse())
        with_dense, with_sparse = first + dense.T, first + ir.to_dense(ir.sparse_data("t", ("b", 4)))
    assert program.prune([first]).inputs == tuple(SPARSE)
    exported = stock(graphferry.export(program, tmp_path, outputs=[with_dense]).path)
    assert exported.run(None, arrays(SPARSE | {"d": [[1, 1]]}, program))[0].sum() == 14
    with pytest.raises(Exception, match=r"'b' must be the same in 's.shape' as in 'd'"):
        exported.run(None, arrays(SPARSE | {"d": [[1]]}, program))
    with pytest.raises(GraphferryError, match=r"'b' must be the same in 't.shape' as in 's.shape'"):
        run(program, SPARSE | {"t.indices": [[0, 0]], "t.values": [1.0], "t.shape": [1, 4]}, [with_sparse])


def test_a_layers_other_operands_must_fit_too():
    with ir.Program() as program:
        product = nn.sparse_matmul(ir.sparse_data("s", (None, None)), np.ones((5, 2), "float32"))
        bags = nn.embedding_bag(ragged(), 5, 2, weights=ir.ragged_data("w", (None,)))
    with pytest.raises(GraphferryError, match="'s' must have as many columns as"):
        run(program, SPARSE, [product])
    session = graphferry.Session(program)
    for offsets in ([0, 1, 2, 3], [0, 1, 1, 3, 3], [0, 1, 1]):
        with pytest.raises(GraphferryError, match="'w' must have one weight for each id"):
            session.run(RAGGED | {"w.values": [1.0] * offsets[-1], "w.offsets_0": offsets}, [bags])


def test_components_stay_inputs_wherever_they_are_declared(tmp_path):
    with ir.Program() as program, ir.attribute_scope(axis=1, keepdims=1):
        _, total = ir.while_loop(
            lambda i, _: i < 2,
            lambda i, _: (i + 1, ir.to_dense(ir.ragged_data("r", ("n",))).sum(axis=0)),
            [0, ops.zeros(1)],
        )
        values, offsets = ir.components(program["r"])
        (gradient,) = ir.gradients((values * values).sum(), [values])
    program.save(tmp_path / "saved.gfp")
    session = graphferry.Session(graphferry.load(tmp_path / "saved.gfp"))
    found = session.run({values: [1.0, 2, 3], offsets: [0, 1, 3]}, [total, gradient])
    assert [y.tolist() for y in found] == [[3, 3], [2, 4, 6]]
    with pytest.raises(GraphferryError, match="must end with"):
        session.run({values: [1.0, 2, 3], offsets: [0, 1, 2]}, [total])
