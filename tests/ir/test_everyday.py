"""The calls that follow NumPy, sizes that mix numbers and variables, and misspelt attributes."""

import operator
import warnings

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops
from support.programs import floats, run

CALLS = [
    lambda lib, x: x.sum(),
    lambda lib, x: x.sum(1),
    lambda lib, x: x.sum(axis=(0, -1), keepdims=True),
    lambda lib, x: x.sum(axis=()),
    lambda lib, x: x.sum(dtype="float32"),
    lambda lib, x: np.sum(x, axis=0),
    lambda lib, x: lib.sum(x, axis=-1),
    lambda lib, x: lib.sum(x, axis=None),
    lambda lib, x: x[:, :0].sum(axis=1),
    lambda lib, x: x.mean(),
    lambda lib, x: np.mean(x, axis=1),
    lambda lib, x: lib.mean(x, axis=(1, 2), keepdims=True),
    lambda lib, x: x.T,
    lambda lib, x: x[0, 0].T,
    lambda lib, x: x[0, 0, 0].T,
    lambda lib, x: x.astype("int32"),
    lambda lib, x: x.astype(float),
    lambda lib, x: x.astype(bool),
    lambda lib, x: x.reshape(-1),
    lambda lib, x: x.reshape(4, -1),
    lambda lib, x: x.reshape([x.shape[1], x.shape[0], 4]),
    lambda lib, x: x[:0].reshape(4, 0),
    lambda lib, x: x[0, 0, :1].reshape(()),
    lambda lib, x: lib.stack([x, x[::-1]]),
    lambda lib, x: lib.stack((x, x[::-1], x), axis=-1),
    lambda lib, x: lib.stack([x], 2),
    lambda lib, x: lib.zeros(x.shape, x.dtype),
    lambda lib, x: lib.zeros(3, x.dtype),
    lambda lib, x: lib.zeros((), x.dtype),
    lambda lib, x: lib.split(x, 2)[1],
    lambda lib, x: lib.split(x, 2, axis=-1)[1],
    lambda lib, x: lib.split(x, 1, axis=1)[0],
]


def slowly(*cases):
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


@pytest.mark.parametrize("dtype", ["float32", "uint8", *slowly("int32", "bool")])
def test_calls_give_what_numpy_gives(dtype):
    array = (np.abs(floats(2, 3, 4)) * (2 if dtype == "bool" else 100)).astype("uint8").astype(dtype)
    with ir.Program() as program:
        x = ir.data("x", ("batch", "time", 4), dtype)
        results = [call(ops, x) for call in CALLS]
    assert {op.meta["location"].rpartition(":")[0] for op in program.operators()} == {__file__}
    for call, y, found in zip(CALLS, results, run(program, {"x": array}, results), strict=True):
        expected = np.asarray(call(np, array))
        np.testing.assert_allclose(found, expected, rtol=1e-6, strict=True)
        assert y.dtype == expected.dtype
        assert y.shape is not None
        assert y.type.admits(expected.shape)
        np.testing.assert_allclose(call(ops, array), expected, rtol=1e-6, strict=True)


def test_sizes_mix_with_variables_and_stay_known(tmp_path):
    array = floats(3, 5, 4)
    with ir.Program() as program:
        x, k = ir.data("x", ("b", "t", 4)), ir.data("k", (), "int32")
        b, t, _ = sizes = ops.shape(x)
        cases = [
            (ops.reshape(x, [b, t, 2, 2]), ("b", "t", 2, 2), array.reshape(3, 5, 2, 2)),
            (ops.reshape(x, [t, b, -1]), ("t", "b", 4), array.reshape(5, 3, 4)),
            (ops.reshape(x, [0, t, k, -1]), ("b", "t", None, None), array.reshape(3, 5, 2, 2)),
            (ops.reshape(x, [sizes[:2], 1, 4]), ("b", "t", 1, 4), array[:, :, None]),
            (ops.reshape(x, [*x.shape[:2], 4, 1]), ("b", "t", 4, 1), array[..., None]),
            (x.reshape(b * t, 4), (None, 4), array.reshape(15, 4)),
            (ops.expand(x[0, 0], [b, 2, 4]), ("b", 2, 4), np.broadcast_to(array[0, 0], (3, 2, 4))),
            (ops.tile(x, [1, k, 2]), ("b", None, 8), np.tile(array, (1, 2, 2))),
            (ops.slice(x, [0, 1], [k, 3], [1, 2]), ("b", None, 2), array[:, :2, 1:3]),
            (ops.pad(x, [0, k, 1, 0, 0, 0]), ("b", None, 5), np.pad(array, [(0, 0), (2, 0), (1, 0)])),
            (ops.constant_of_shape([t, 2]), ("t", 2), np.zeros((5, 2))),
            (ops.zeros((b, k, 3)), ("b", None, 3), np.zeros((3, 2, 3))),
            (ops.split(x, [k, t - 2], axis=1)[1], ("b", None, 4), array[:, 2:]),
            (ops.split(x, 3)[2], (None, "t", 4), array[2:]),
            (ops.resize(x, sizes=[b, t, 8]), ("b", "t", 8), array.repeat(2, axis=2)),
            (ops.top_k(x, 2)[0], ("b", "t", 2), -np.sort(-array)[..., :2]),
            (ops.gather(x, [k, 0]), (2, "t", 4), array[[2, 0]]),
            (ops.gather_nd(x, [[k.astype("int64"), 1]]), (1, 4), array[2, 1][None]),
            (ops.unsqueeze(x, 0), (1, "b", "t", 4), array[None]),
            (ops.stack([x[0, 0, 0], 1]), (2,), [array[0, 0, 0], 1]),
        ]
    outputs = [y for y, _, _ in cases]
    assert [y.shape for y in outputs] == [shape for _, shape, _ in cases]
    graphferry.export(program, tmp_path, outputs=outputs)
    for found, (_, _, expected) in zip(
        graphferry.Session(tmp_path).run({"x": array, "k": 2}), cases, strict=True
    ):
        np.testing.assert_array_equal(found, expected)


def test_open_sizes_mean_what_they_say():
    with ir.Program() as program:
        x = ir.data("x", ("b", "t"))
        swapped, (half, _) = ops.reshape(x, ["t", "b"]), ops.split(x, 2, axis=1)
    assert run(program, {"x": np.zeros((3, 0))}, [swapped])[0].shape == (0, 3)
    with pytest.raises(GraphferryError, match="Split"):
        run(program, {"x": np.zeros((1, 5))}, [half])


@pytest.mark.parametrize(
    "dtype", ["int64", "float32", *slowly("int8", "int32", "uint8", "float16", "float64")]
)
def test_quotients_and_remainders_are_numpys(dtype):
    numbers = np.array([-7, -6, -1, 0, 1, 2, 6, 7, 100, -2.5, 0.1, 5.5])
    if dtype == "int64":
        numbers = np.array([*map(int, numbers), 2**62 + 1, -(2**62) - 1])
    numbers = (np.abs(numbers) if dtype == "uint8" else numbers).astype(dtype)
    a, b = numbers[:, None], numbers[numbers != 0]

    def formulas(x, y):
        return [x // y, x % y, x // 3, x % 3, 7 // y, 7 % y, *divmod(x, y)]

    with ir.Program() as program:
        results = formulas(ir.data("a", (None, 1), dtype), ir.data("b", (None,), dtype))
    for found, expected in zip(run(program, {"a": a, "b": b}, results), formulas(a, b), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12, rtol=0, strict=True)
        assert dtype.startswith("float") or found.tolist() == expected.tolist()


def test_floats_divide_by_zero_and_by_infinity_and_round_as_in_numpy():
    a, b = np.float32([[-1.26], [0], [2.5]]), np.float32([0, np.inf, -np.inf])
    with ir.Program() as program:
        x, y = ir.data("a", a.shape), ir.data("b", b.shape)
        results = [x // y, x % y, round(x), round(x, 1), +x]
    with np.errstate(all="ignore"):
        expected = [a // b, a % b, a.round(), a.round(1), a]
    for found, wanted in zip(run(program, {"a": a, "b": b}, results), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-6)


@pytest.mark.parametrize(
    "formula",
    [
        lambda lib, a, b: (a % b) * a + (a // b) * b + 5 % b,
        lambda lib, a, b: lib.stack(lib.split(a, 2), axis=1).T.reshape(-1, a.shape[0]).mean(axis=1) * b.sum(),
    ],
)
def test_gradients_agree_with_finite_differences(formula):
    arrays = [floats(4, 3, dtype="float64") * 5, floats(3, seed=1, dtype="float64")]
    with ir.Program() as program:
        inputs = [ir.data("a", ("n", 3), "float64"), ir.data("b", (3,), "float64")]
        gradients = ir.gradients((formula(ops, *inputs) ** 2).sum(), inputs)
    for array, found in zip(
        arrays, run(program, dict(zip(inputs, arrays, strict=True)), gradients), strict=True
    ):
        for place in np.ndindex(array.shape):
            losses = []
            for step in (1e-6, -2e-6):
                array[place] += step
                losses.append((formula(np, *arrays) ** 2).sum())
            array[place] += 1e-6
            assert found[place] == pytest.approx((losses[0] - losses[1]) / 2e-6, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.sum(dim=1), r"sum\(axis, dtype, out, keepdims\).*'dim'"),
        (lambda x: x.mean(axis=2), "no axis 2"),
        (lambda x: x.sum(axis=(1, -1)), "twice"),
        (lambda x: x.sum(1, True), "not a dtype"),
        (lambda x: ops.sum(x, x, axis=0), "several operands, or one"),
        (lambda x: x.astype("real"), "not a dtype"),
        (lambda x: x.reshape(x.shape), "size with no name"),
        (lambda x: x.reshape("rows", 4), "no dense input has a size named 'rows'"),
        (lambda x: x.reshape(x.sum(), 4), "sizes are integers"),
        (lambda x: x.reshape(-1, 1.5), "does not fit int64"),
        (lambda x: ops.split(x, 3, axis=1), "4 cannot be split into 3"),
        (lambda x: ops.split(x, 0), "into 0"),
        (lambda x: ops.split(x, 1.5), "does not fit int64"),
        (lambda x: ops.split(x, 2, 1), "too many positional"),
        (lambda x: ops.stack(x, x), "takes a list"),
        (lambda x: ops.stack([]), "takes a list"),
        (lambda x: ops.stack([x, x], dim=1), "'dim'"),
        (lambda x: ops.stack([x, x[:, :2]]), "Concat cannot take"),
        (lambda x: ops.zeros(2, 3), "in one sequence"),
        (lambda x: ops.zeros((-1, 3)), "cannot have the shape"),
        (lambda x: ops.split(x, ops.shape(x)[0]), "must be a Python integer"),
        (lambda x: x.reshape(), "needs a shape"),
        (lambda x: operator.setitem(x, 0, 1), "cannot be assigned to"),
        (np.transpose, "where an array belongs"),
        (list, "cannot loop over it"),
        (len, "no len"),
        (lambda x: range(ops.shape(x)[0]), "no Python number"),
        (lambda x: float(x.sum()), "no Python number"),
    ],
)
def test_a_mistake_is_explained(call, message):
    with ir.Program(), pytest.raises(GraphferryError, match=message):
        call(ir.data("x", (None, 4)))


def test_sum_and_mean_still_combine_their_operands():
    with ir.Program() as program, ir.attribute_scope(axis=0, keepdims=1):
        x = ir.data("x", (2,))
        results = [ops.sum(x, x, 1), ops.mean([x, x * 3])]
        with pytest.warns(UserWarning, match=r"use x.sum\(\)"):
            results.append(ops.sum(x))
        with pytest.warns(UserWarning, match="say `axis=`"):
            ops.mean(x, 0)
    assert [y.tolist() for y in run(program, {"x": [1.0, 2.0]}, results)] == [[3, 5], [2, 4], [1, 2]]


def test_a_misspelt_attribute_gets_a_warning():
    with pytest.warns(UserWarning, match="'epsilom'.*Did you mean 'epsilon'") as caught:
        ir.attribute_scope(epsilom=1e-3, momentum=0.5)
    assert [warning.filename for warning in caught] == [__file__]
    with ir.Program() as program, warnings.catch_warnings(action="error"):
        with ir.attribute_scope(bias=False, keepdims=0, background_label=-1):  # a layer's, ONNX's and ours
            nn.linear(ir.data("x", (2,)), 3)
        assert len(program.parameters()) == 1


def test_variables_may_be_kept_in_an_array_of_objects():
    with ir.Program():
        x = ir.data("x", (2,))
        kept = np.array([x, -x], dtype=object)
    assert kept.shape == (2,) and kept[0] is x
