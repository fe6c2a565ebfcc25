"""`ir.ops`, Python's operators, and the shapes that the builder infers."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from graphferry import ir
from graphferry.ir import ops
from support.programs import floats, run

seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None)


def test_every_operator_of_the_opset_has_a_function():
    names = {
        s.name for s in onnx.defs.get_all_schemas_with_history() if not s.domain and s.since_version <= 21
    }
    wanted = {name.lower() for name in names if not onnx.defs.get_schema(name, 21).deprecated}
    assert len(wanted) > 180
    assert wanted <= {name.replace("_", "") for name in ops.__all__}


def test_arrays_alone_run_at_once():
    x = floats(2, 3)
    np.testing.assert_array_equal(ops.relu(x), np.maximum(x, 0), strict=True)
    np.testing.assert_array_equal(ops.add(1, x), x + 1, strict=True)
    np.testing.assert_array_equal(ops.concat([x, x], axis=1), np.hstack([x, x]))
    assert [part.shape for part in ops.split(x, [1, 2], axis=1)] == [(2, 1), (2, 2)]
    assert ops.top_k([1.0, 3.0, 2.0], [1])[1].tolist() == [1]
    assert len(ops.max_pool(x[None, None], kernel_shape=[1, 2], outputs=2)) == 2
    np.testing.assert_array_equal(ops.sequence_at(ops.split_to_sequence(x, keepdims=0), 1), x[1])
    assert ops.multiclass_nms([[[0, 0, 1, 1]] * 2], [[[0.2, 0.9]]], background_label=-1)[1].tolist() == [[1]]


def test_python_operators():
    def formula(a, b):
        return [
            -a + 1,
            2 - a * b,
            3 / b,
            a**2,
            a @ b,
            (a < b) | (a == 0),
            ~(a >= b) & (a != b),
            a <= 0,
            np.ones(2, "f") * a,
        ]

    a, b = floats(2, 2), floats(2, 2, seed=1)
    with ir.Program() as program:
        outputs = formula(ir.data("a", (2, 2)), ir.data("b", (2, 2)))
    for got, want in zip(run(program, {"a": a, "b": b}, outputs), formula(a, b), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, strict=True)


@seeded
@given(st.data(), arrays.array_shapes(max_dims=3, max_side=4), st.booleans())
def test_indexing_is_numpys(data, shape, sizes_known):
    bound = st.none() | st.integers(-6, 6)
    wild = st.tuples(st.builds(slice, bound, bound, st.sampled_from([None, 2, -1, -2])))
    key = data.draw(arrays.basic_indices(shape, allow_newaxis=True) | wild)
    x = floats(*shape)
    with ir.Program() as program:
        y = ir.data("x", shape if sizes_known else [None] * len(shape))[key]
    np.testing.assert_array_equal(run(program, {"x": x}, [y])[0], x[key], strict=True)
    assert y.type.admits(x[key].shape)


@pytest.mark.parametrize("end", [2**31 - 1, 2**63 - 1])
def test_a_backward_slice_to_the_greatest_integer_is_empty(end):
    x = floats(3)
    with ir.Program() as program:
        y = ops.slice(ir.data("x", [None]), [-1], [end], [0], [-1])
    np.testing.assert_array_equal(run(program, {"x": x}, [y])[0], x[-1:end:-1], strict=True)


@seeded
@given(st.lists(st.integers(0, 7), min_size=1, max_size=5), st.tuples(*[st.integers(1, 3)] * 2))
def test_inferred_sizes_are_true(steps, sizes):
    moves = [
        lambda v: v[:2],
        lambda v: ops.reshape(v, ops.concat(ops.shape(v)[:1], [-1], axis=0)),
        lambda v: ops.reshape(v, [-1, 1]),
        lambda v: ops.expand(v, ops.concat(ops.shape(x)[1:2], [1] * v.rank, axis=0)),
        lambda v: ops.tile(v, [1] * (v.rank - 1) + [2]),
        lambda v: ops.transpose(v),
        lambda v: ops.constant_of_shape(ops.cast(ops.cast(ops.shape(v), to="int32"), to="int64")),
        lambda v: v + v[:1],
    ]
    with ir.Program() as program:
        y = x = ir.data("x", ("a", "b", 2))
        for step in steps:
            y = moves[step](y)
    (got,) = run(program, {"x": floats(*sizes, 2)}, [y])
    meaning = dict(zip("ab", sizes, strict=True))
    assert y.type.admits(got.shape)
    assert all(meaning[dim] == size for dim, size in zip(y.shape, got.shape, strict=True) if dim in meaning)


@pytest.mark.parametrize("in_program", [False, True])
def test_what_onnxruntime_alone_gets_wrong(in_program):
    random = np.random.default_rng(0)
    near, huge = random.integers(-(2**32), 2**32, (2, 8, 8)), random.integers(-(2**58), 2**58, (8, 8))
    matrix, vector = floats(3, 3), floats(3)
    feeds = {"a": near[0], "b": near[1], "huge": huge, "m": matrix, "v": vector}

    def compute(a, b, huge, m, v):
        reduced = [
            f(x, [1], keepdims=0) for f in (ops.reduce_sum, ops.reduce_max, ops.reduce_min) for x in (a, huge)
        ]
        products = [
            ops.mat_mul(ops.transpose(m, perm=[1, 0]), v),
            ops.mat_mul(v, ops.transpose(m, perm=[1, 0])),
        ]
        return [ops.max(a, b), ops.min(a, b), ops.sign(a), ops.clip(a, 0, 5), *reduced, *products]

    if in_program:
        with ir.Program() as program:
            results = run(program, feeds, compute(*(ir.data(k, v.shape, v.dtype) for k, v in feeds.items())))
    else:
        results = compute(**feeds)
    exact = [near.max(0), near.min(0), np.sign(near[0]), near[0].clip(0, 5)]
    exact += [f(x, 1) for f in (np.sum, np.max, np.min) for x in (near[0], huge)]
    for got, want in zip(results[:-2], exact, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
    np.testing.assert_allclose(results[-2:], [matrix.T @ vector, vector @ matrix.T], atol=1e-6)


def test_operators_that_hold_graphs():
    with ir.Program() as program:
        x = ir.data("x", (None, 2))
        _, running = ops.scan(
            x[0] * 0, x, body=lambda total, row: [total + row] * 2, num_scan_inputs=1, scan_dtypes=["float32"]
        )
        (doubled,) = ops.loop(10, True, x, body=lambda i, v: (i < 2, v * 2))
        rows = ops.sequence_map(ops.split_to_sequence(x, keepdims=0), body=lambda row: row[::-1])
        chosen = ops.if_(x[0, 0] > 99, then_branch=lambda: x, else_branch=lambda: -x)
        outputs = [running, doubled, ops.concat_from_sequence(rows, axis=0, new_axis=1), chosen]
    values = floats(3, 2)
    np.testing.assert_allclose(
        run(program, {"x": values}, outputs),
        [values.cumsum(0), 8 * values, values[:, ::-1], -values],
        atol=1e-6,
    )
