"""An export rounds where NumPy does and sums as accurately, on a stock runtime at its default level."""

import itertools
from collections import Counter

import numpy as np
import onnx_ir
import pytest

from graphferry import ir
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.pipeline import to_onnx
from graphferry.ir import ops
from graphferry.protos import onnx_outline
from graphferry.server.row_analysis import why_not_independent
from support.rewriting import Sketch, rewritten, run

F32 = np.float32
LEVELS = np.arange(256, dtype=F32)


def exported(build, for_speed=True, **options):
    sketch = Sketch(0)
    with ir.Program() as program:
        outputs = build(sketch)
    pruned = program.prune(outputs if isinstance(outputs, list) else [outputs])
    model = to_onnx(Signature(pruned), portable=False, for_speed=for_speed, **options)
    return model, {name: sketch.feeds[name] for name in pruned.inputs}


def answers(build, **options):
    return run(*exported(build, **options), optimized=True)


def op_types(build, **options):
    return Counter(node.op_type for node in exported(build, **options)[0].graph.all_nodes())


def given(s, array, unknown=()):
    return s.input(*array.shape, unknown=unknown, values=array)


# Exact values


def box_sum(s, levels=LEVELS, before=lambda x: x, bias=None):
    """Return 49 times each level, from a convolution."""
    image = np.broadcast_to(levels[:, None, None, None], (len(levels), 1, 7, 7))
    return ops.conv(before(given(s, image)), np.ones((1, 1, 7, 7), F32), bias)


def votes(s, levels=LEVELS, before=lambda x: x):
    """Return 49 times each level, from a product."""
    return before(given(s, np.repeat(levels[:, None], 49, axis=1))) @ np.ones((49, 1), F32)


def steps_of(count):
    """Return whole numbers' running sums, from a kernel of many different numbers."""
    return np.arange(1, count + 1, dtype=F32)[:, None]


def in_branch(x, then):
    return ir.cond(ops.reduce_max(x, keepdims=0) > -1e9, lambda: then(x), lambda: then(-x))


def in_second_turn(s, x):
    """The value reaches its reader only through the loop's state."""
    total = given(s, np.repeat(LEVELS[:, None], 49, axis=1))
    turn = lambda i, mean, _: (i + 1, total @ np.ones((49, 1), F32) / 49, ops.floor(mean))  # noqa: E731
    return ir.while_loop(lambda i, *_: i < 2, turn, [0, x, x])[2]


def after_a_network(s):
    """A threshold makes round numbers of what trained weights have blurred."""
    scores = ops.abs(s.input(256, 8) @ s.normal(8, 49))
    return ops.cast(scores >= 0, to="float32") * LEVELS[:, None] @ np.ones((49, 1), F32) / 49


# Each gives exactly the levels, if it is computed as it is written.
EXACT = {
    "division after a convolution": lambda s: box_sum(s) / 49,
    "division after a product": lambda s: votes(s) / 49,
    "division after a bias": lambda s: (votes(s) + np.array([49], F32)) / 49 - 1,
    "division after a transpose": lambda s: ops.transpose(box_sum(s), perm=[0, 2, 3, 1]) / 49,
    "division before a convolution": lambda s: box_sum(s, LEVELS * 41, lambda x: x / 41) / 49,
    "division before a product": lambda s: votes(s, LEVELS * 41, lambda x: x / 41) / 49,
    "many whole weights": lambda s: given(s, np.repeat(LEVELS[:, None], 40, 1)) @ steps_of(40) / 820,
    "chain of scales": lambda s: (given(s, (LEVELS * 41 + 82).reshape(1, 1, 16, 16)) - 41) / 41 - 1,
    "out of a branch": lambda s: in_branch(given(s, LEVELS), lambda _: votes(s) / 49),
    "after a network": after_a_network,
}
READERS = {
    "cast": lambda y: ops.cast(y, to="uint8"),
    "floor and ceiling": lambda y: ops.floor(y) * 2 - ops.ceil(y),
    "comparison": lambda y: ops.where(ops.equal(y, LEVELS), LEVELS, -1),
    "tie": lambda y: (
        LEVELS + ops.cast(ops.arg_max(ops.concat(y[None], LEVELS[None], y[None], axis=0)), to="float32")
    ),
    "in a branch": lambda y: in_branch(y, ops.floor),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("name", EXACT)
def test_a_step_function_sees_the_exact_value(name, reader):
    (got,) = answers(lambda s: READERS[reader](ops.reshape(EXACT[name](s), [-1])))
    np.testing.assert_array_equal(got.ravel(), LEVELS)


def test_so_does_one_in_a_loops_next_turn():
    (got,) = answers(lambda s: in_second_turn(s, given(s, LEVELS[:, None])))
    np.testing.assert_array_equal(got.ravel(), LEVELS)


@pytest.mark.parametrize("for_speed", [False, True])
def test_onnxruntimes_own_fusions_leave_exact_values_alone(for_speed):
    scale, shift = np.array([1 / 49], F32).reshape(1, 1, 1), np.array([0.1], F32)

    def build(s):
        x = given(s, LEVELS * 41)
        results = [box_sum(s) * scale, box_sum(s, bias=shift) + shift, votes(s) / 49, x * (1 / (x * 0 + 41))]
        return [ops.equal(ops.reshape(y, [-1]), wanted) for y, wanted in zip(results, expected, strict=True)]

    expected = [LEVELS * 49 * scale.item(), LEVELS * 49 + shift + shift, LEVELS, LEVELS * 41 * (1 / F32(41))]
    assert [got.all() for got in answers(build, for_speed=for_speed)] == [True] * 4


@pytest.mark.parametrize("end", [lambda y: ops.arg_max(y, axis=1), lambda y: ops.sigmoid(y) > 0.5])
def test_a_network_keeps_its_folds_before_a_step_function(end):
    def build(s):
        x = ops.conv(s.input(2, 3, 5, 5) / 255, s.normal(4, 3, 3, 3)) / 3
        return end(ops.flatten(ops.relu(x)) @ s.normal(36, 5) / 7)

    assert op_types(build).keys().isdisjoint({"Div", "Max", "Mul"})
    assert "Div" not in rewritten(build)


# Narrow floats

WIDE = np.array([2.9999, 1000.9, 4097, 0.1, 300, -70000, 1e-8], F32)
HALF = {
    "floor": lambda h, xp: xp.floor(h),
    "overflow": lambda h, xp: h * h / h,
    "absorption": lambda h, xp: (h + 2048) - 2048,
    "moved": lambda h, xp: xp.reshape(xp.reshape(h * 3, [-1, 1]), [-1]) - h,
    "chosen": lambda h, xp: xp.where(h > 1, h * 1.1, h) - h,
    "compared": lambda h, xp: xp.equal(h + 0.01, h),
}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", HALF)
def test_a_narrow_float_rounds_after_each_operator(name, dtype):
    class Narrow(np.ndarray):
        """Literals take the array's dtype, which NumPy does not do for bfloat16."""

        def __array_ufunc__(self, ufunc, _, *inputs):
            return ufunc(*(np.asarray(x, dtype) for x in inputs)).view(Narrow)

    def build(s):
        y = HALF[name](ops.cast(given(s, WIDE), to=dtype), ops)
        return ops.cast(y, to="float32")

    with np.errstate(all="ignore"):
        expected = np.asarray(HALF[name](WIDE.astype(dtype).view(Narrow), np), F32)
    np.testing.assert_array_equal(answers(build)[0], expected)


def test_float16_rounds_in_loops_and_branches():
    def build(s):
        h = given(s, np.array([2040, 3], "float16"))
        count_up = lambda i, y: (i + 1, in_branch(y + 1, lambda z: z + 1))  # noqa: E731
        return ir.while_loop(lambda i, _: i < 10, count_up, [0, h])[1]

    np.testing.assert_array_equal(answers(build)[0], np.array([2048, 23], "float16"), strict=True)


def test_a_float16_table_is_not_converted_whole():
    def build(s):
        return ops.gather(s.weight(s.floats(100, 64).astype("float16")), given(s, np.array([3, 1])))

    assert op_types(build) == {"Gather": 1}


def test_an_export_for_gpus_keeps_its_nodes_in_float16():
    def build(s):
        h = ops.relu(given(s, s.floats(2, 4).astype("float16")) @ s.floats(4, 4).astype("float16"))
        return h * h

    assert op_types(build, precision="fp16") == {"MatMul": 1, "Relu": 1, "Mul": 1}


@pytest.mark.parametrize("source", ["float32", "float64"])
def test_each_cast_of_a_chain_rounds(source):
    x = np.array([1e-50, 1e-9, 0.99999999999, 0.9999, 2.9999, 100.999], source)
    middles = ["float16", "bfloat16", "float32", "int32"]
    chains = list(itertools.product(middles, ["bool", "uint8", "int16", "int64", "float16", "float64"]))

    def build(s):
        return [ops.cast(ops.cast(given(s, x), to=middle), to=last) for middle, last in chains]

    for got, (middle, last) in zip(answers(build), chains, strict=True):
        np.testing.assert_array_equal(got, x.astype(middle).astype(last), f"{middle} to {last}", strict=True)


def test_a_float_wraps_around_by_way_of_a_wide_integer():
    x = np.array([2.0**32 + 512, -3.5], F32)
    (got,) = answers(lambda s: ops.cast(ops.cast(given(s, x), to="int64"), to="int32"))
    np.testing.assert_array_equal(got, [512, -3])


# Long sums

TENTH = np.float64(F32(0.1))
SUMS = {
    "reduce_sum": lambda count: count * TENTH,
    "reduce_mean": lambda count: TENTH,
    "reduce_l1": lambda count: count * TENTH,
    "reduce_l2": lambda count: np.sqrt(count) * TENTH,
    "reduce_sum_square": lambda count: count * TENTH**2,
}


@pytest.mark.parametrize("is_known", [True, False])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((2, 1 << 19), [1]),
        ((1 << 19, 2), [0]),
        ((1, 1 << 20), None),
        ((2, 400, 500, 3), [1, 2, 3]),
        ((2, 600, 500, 2), [1, 2]),
        ((1, 2, 700, 800), [-1, 2]),
    ],
)
def test_a_long_sum_does_not_drift(shape, axes, is_known):
    x = np.full(shape, 0.1, F32)

    def build(s):
        tenths = given(s, x, unknown=() if is_known else range(x.ndim))
        return [getattr(ops, name)(tenths, axes, keepdims=is_known) for name in SUMS]

    counts = np.ones(shape, bool).sum(axes and tuple(axes), keepdims=is_known)
    for got, expected in zip(answers(build), SUMS.values(), strict=True):
        assert (got.dtype, got.shape) == ("float32", counts.shape)
        np.testing.assert_allclose(got, expected(counts), rtol=2e-5)


@pytest.mark.parametrize("unknown", [(), (2, 3)])
def test_nor_does_the_mean_of_a_filtered_image(unknown):
    def build(s):
        image = given(s, np.full((1, 1, 1000, 1000), 0.1, F32), unknown)
        return ops.reduce_mean(ops.conv(image, np.ones((1, 1, 1, 1), F32)), [2, 3])

    np.testing.assert_allclose(answers(build)[0], TENTH, rtol=2e-5)


def test_nor_does_a_layer_norm_of_a_million():
    x = np.resize(np.array([0.1, 0.7, 0.3], F32), (1, 1 << 20))

    def build(s):
        row = given(s, x)
        centred = row - ops.reduce_mean(row, [1])
        return centred / ops.sqrt(ops.reduce_mean(centred * centred, [1]) + 1e-5)

    wide = x.astype("float64")
    np.testing.assert_allclose(
        answers(build)[0], (wide - wide.mean()) / np.sqrt(wide.var() + 1e-5), atol=1e-5
    )


def test_nor_does_a_softmax_over_a_million():
    x = np.resize(np.array([0.1, 0.7, 0.3], F32), (1, 1 << 20))
    powers = np.exp(x.astype("float64"))
    np.testing.assert_allclose(
        answers(lambda s: ops.softmax(given(s, x)))[0], powers / powers.sum(), rtol=1e-6
    )


def test_a_short_sum_stays_as_it_is():
    assert op_types(lambda s: ops.reduce_sum(s.input(2, 100, 100), [1, 2])) == {"ReduceSum": 1}


def test_so_does_a_mean_of_many_features_over_time():
    assert op_types(lambda s: ops.reduce_mean(s.input(2, 9, 128, unknown=(0, 1)), [1])) == {"ReduceMean": 1}


def test_rows_are_still_known_to_be_independent():
    def build(s):
        image = s.input(2, 3, 4, 5, unknown=(0, 2, 3))
        rows = ops.cast(ops.cast(ops.cast(ops.shape(image, end=1), to="float32"), to="int64"), to="int32")
        flat = ops.reshape(image, ops.concat(ops.cast(rows, to="int64"), np.array([-1]), axis=0))
        return [ops.reduce_mean(image, [2, 3]), ops.reduce_l2(flat, [1]), ops.floor(votes_of(s) / 49)]

    def votes_of(s):
        return s.input(2, 49) @ np.ones((49, 1), F32)

    file = onnx_ir.to_proto(exported(build)[0]).SerializeToString()
    assert why_not_independent(onnx_outline.Model.FromString(file)) is None
