"""Every gradient rule, against finite differences."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import ops
from graphferry.ir.autodiff import RULES
from support.programs import floats, run

CASES = {}
ANY, POSITIVE = (-2, 2), (0.5, 2)


def case(name, function, *shapes, span=ANY, dtype="float64", smooth=True):
    """float32 is for operators that onnxruntime has no float64 kernel for."""
    CASES[name] = function, shapes, span, dtype, smooth


for op in (
    "cos",
    "sin",
    "exp",
    "tanh",
    "sigmoid",
    "softplus",
    "neg",
    "identity",
    "softmax",
    "log_softmax",
    "dropout",
):
    case(op, getattr(ops, op), (2, 3))
for op in ("log", "sqrt", "reciprocal"):
    case(op, getattr(ops, op), (2, 3), span=POSITIVE)
for op in (
    "abs",
    "relu",
    "leaky_relu",
    "elu",
    "hard_sigmoid",
    "hard_swish",
    "floor",
    "ceil",
    "round",
    "sign",
):
    case(op, getattr(ops, op), (3, 4), span=(-5, 5), smooth=False)
for op in ("add", "sub", "mul", "div", "pow", "sum", "max", "min", "p_relu"):
    case(
        op,
        getattr(ops, op),
        (2, 1, 3),
        (1, 3) if op == "p_relu" else (4, 1),
        span=ANY if op == "p_relu" else POSITIVE,
        smooth=op not in ("max", "min", "p_relu"),
    )
for op in ("sum", "mean", "max", "min", "l1", "l2", "sum_square", "log_sum_exp"):
    reduce = getattr(ops, f"reduce_{op}")
    case(
        f"reduce_{op}",
        lambda x, f=reduce: f(x, [-1, 0], keepdims=0) * f(x) + f(x, [1])[0, 0, :3],
        (2, 3, 4),
        smooth=op not in ("max", "min", "l1"),
    )
case("mean", ops.mean, (2, 3), (3,), (2, 1), dtype="float32")
case("erf", ops.erf, (5,), dtype="float32")
case("gelu", lambda x: ops.gelu(x) + ops.gelu(x, approximate="tanh") * 2, (5,), dtype="float32")
case(
    "cast",
    lambda x: ops.cast(x, to="float64") * ops.cast_like(x, ops.cast(x, to="float64")),
    (3,),
    dtype="float32",
)
case("square of a negative", lambda x: x**2 + x**0 + x**3, (4,))
case("where", lambda a, b: ops.where(np.array([True, False, True]), a, b), (2, 3), (2, 1))
case("clip", lambda x, low: ops.clip(x, low - 1.5, low * 0.3 + 1), (4, 4), (), smooth=False)
case("cum_sum", lambda x: ops.cum_sum(x, 1) * ops.cum_sum(x, 0, exclusive=1, reverse=1), (3, 4))
case("global_average_pool", ops.global_average_pool, (2, 2, 3, 2))
for left, right in [
    ((2, 3), (3, 4)),
    ((2, 1, 2, 3), (3, 3, 2)),
    ((2, 2, 3), (3, 2)),
    ((3,), (2, 3, 2)),
    ((2, 2, 3), (3,)),
    ((3,), (3,)),
]:
    case(f"mat_mul {left} {right}", ops.mat_mul, left, right)
case(
    "gemm",
    lambda a, b, c: ops.gemm(a, b, c, transA=1, alpha=2.0, beta=0.5) + ops.gemm(b, a, transB=1)[0, :2],
    (3, 2),
    (3, 2),
    (2,),
)
case("layer_normalization", lambda *xs: ops.layer_normalization(*xs, axis=1), (2, 2, 3), (2, 3), (2, 3))
case("batch_normalization", ops.batch_normalization, (2, 3, 2), (3,), (3,), (3,), (3,), span=POSITIVE)
case(
    "reshapes",
    lambda x: ops.squeeze(ops.unsqueeze(ops.flatten(ops.reshape(x, [-1, 2, 3])), [0]), [0]),
    (3, 4),
)
case("transpose", lambda x: ops.transpose(ops.transpose(x, perm=[1, 2, 0])), (2, 3, 4))
case("expand", lambda x: ops.expand(x, [2, 3, 4]), (3, 1))
case("trilu", lambda x: ops.trilu(x, 1, upper=0), (3, 4))
case("concat", lambda a, b: ops.concat(a, b, a, axis=-1), (2, 3), (2, 1))
case("split", lambda x: ops.split(x, [1, 2, 1], axis=1)[1], (2, 4))
case("slice", lambda x: x[::-1, 1:4:2], (3, 5))
case("gather", lambda x: ops.gather(x, [[0, -1], [0, 1]], axis=1), (2, 3))
case("gather_elements", lambda x: ops.gather_elements(x, [[0, 0], [2, 1]], axis=1), (2, 3))
case("gather_nd", lambda x: ops.gather_nd(x, [[0, 1], [0, 1], [1, 2]]), (2, 3, 2))
case("compress", lambda x: x[:, np.array([True, False, True])], (2, 3))
case("tile", lambda x: ops.tile(x, [2, 3]), (2, 2))
case(
    "depth and space",
    lambda x: ops.space_to_depth(ops.depth_to_space(x, blocksize=2, mode="CRD"), blocksize=2),
    (1, 8, 1, 2),
)
case("pad", lambda x: ops.pad(ops.pad(x, [1, -1, 0, 2], 3.0), [2, 1], axes=[1], mode="reflect"), (2, 4))
case("top_k", lambda x: ops.top_k(x, [2])[0], (2, 5), smooth=False)
case("resize", lambda x: ops.resize(x, sizes=[1, 1, 5, 3]), (1, 1, 2, 4), dtype="float32")
case(
    "max_pool",
    lambda x: ops.max_pool(x, kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 1, 1], ceil_mode=1),
    (2, 2, 4, 3),
    smooth=False,
)
for counted in (0, 1):
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 0, 1], "count_include_pad": counted}
    case(
        f"average_pool {counted}", lambda x, w=window: ops.average_pool(x, **w), (2, 2, 5, 4), dtype="float32"
    )
for number, window in enumerate(
    [{}, {"strides": [2, 3], "pads": [1, 0, 2, 1]}, {"dilations": [2, 1], "group": 2, "strides": [1, 2]}]
):
    groups = window.get("group", 1)
    case(
        f"conv {number}",
        lambda *xs, w=window: ops.conv(*xs, **w),
        (2, 4, 5, 6),
        (2, 4 // groups, 2, 3),
        (2,),
        dtype="float32",
    )
    case(
        f"conv_transpose {number}",
        lambda *xs, w=window: ops.conv_transpose(*xs, **w),
        (2, 4, 3, 2),
        (4, 2 // groups, 3, 2),
        (2,),
        dtype="float32",
    )
case("conv 1d", lambda *xs: ops.conv(*xs, strides=[2]), (2, 2, 6), (3, 2, 3), dtype="float32")
case(
    "output_padding",
    lambda *xs: ops.conv_transpose(*xs, strides=[3], output_padding=[2], pads=[1, 0]),
    (2, 2, 3),
    (2, 1, 2),
    dtype="float32",
)
case(
    "scatter_elements",
    lambda x, y: ops.scatter_elements(x, [[0, 0]], y, axis=1, reduction="add"),
    (2, 3),
    (1, 2),
)
case("nn.batch_norm", ir.nn.batch_norm, (5, 2, 3))
case(
    "nn.multi_head_attention",
    lambda x: ir.nn.layer_norm(ir.nn.multi_head_attention(x, 2, causal=True)),
    (2, 3, 4),
)
case(
    "nn.cross_entropy",
    lambda x, y: ir.nn.cross_entropy(x, ir.constant([0, 2])) + ir.nn.cross_entropy(x, y),
    (2, 3),
    (2, 3),
)
case("nn.binary_cross_entropy", ir.nn.binary_cross_entropy, (2, 3), (2, 3))
case("nn.huber_loss", ir.nn.huber_loss, (3, 3), (3, 3), smooth=False)


def weighed(variables, seed):
    """Return a scalar in which every element of the variables has a weight of its own."""
    total = 0
    for i, variable in enumerate(variables):
        flat = ops.cast(ops.reshape(variable, [-1]), to="float64")
        weights = ops.sin(ops.cast(ops.range(0, ops.size(flat), 1), to="float64") * 1.7 + (seed + i))
        total = total + ops.reduce_sum(flat * weights, keepdims=0)
    return total


def build(name, order, sizes_known):
    function, shapes, _, dtype, _ = CASES[name]
    # Sizes that weights or kernels depend on stay known.
    unknown = 0 if sizes_known else 1 if name.startswith(("nn.", "conv", "output")) else 9
    with ir.Program(seed=0) as program:
        inputs = [
            ir.data(f"x{i}", [None if axis < unknown else n for axis, n in enumerate(s)], dtype)
            for i, s in enumerate(shapes)
        ]
        y = function(*inputs)
        loss = weighed([y * y if order == 2 else y], 1)
        if order == 2:
            loss = weighed(ir.gradients(loss, inputs), 5)
        return program, loss, ir.gradients(loss, inputs)


def check(name, order, sizes_known):
    _, shapes, span, dtype, _ = CASES[name]
    program, loss, gradients = build(name, order, sizes_known)
    random, session = np.random.default_rng(1), graphferry.Session(program)
    feeds = {f"x{i}": random.uniform(*span, shape).astype(dtype) for i, shape in enumerate(shapes)}
    step, tolerance = (1e-6, 1e-6) if dtype == "float64" else (2e-2, 5e-3)
    for (key, x), got in zip(feeds.items(), session.run(feeds, gradients), strict=True):
        want = np.zeros_like(x)
        for index in np.ndindex(x.shape):
            nudge = np.zeros_like(x)
            nudge[index] = step
            above, below = (
                session.run({**feeds, key: np.asarray(x + d)}, [loss])[0] for d in (nudge, -nudge)
            )
            want[index] = (above - below) / (2 * step)
        np.testing.assert_allclose(got, want, atol=tolerance * max(abs(want).max(), 1), strict=True)


@pytest.mark.parametrize("sizes_known", [True, False], ids=["known", "unknown"])
@pytest.mark.parametrize("name", CASES)
def test_gradient(name, sizes_known):
    check(name, 1, sizes_known)


@pytest.mark.parametrize("name", [name for name, (*_, smooth) in CASES.items() if smooth])
def test_gradient_of_a_gradient(name):
    check(name, 2, sizes_known=True)


def test_every_rule_has_a_case(monkeypatch):
    ours, used = {name for name, rule in RULES.items() if rule.__module__.startswith("graphferry.")}, set()
    for name, rule in list(RULES.items()):
        monkeypatch.setitem(RULES, name, lambda step, name=name, rule=rule: used.add(name) or rule(step))
    for name in CASES:
        build(name, 1, sizes_known=True)
    assert ours - used == set()


X = floats(2, 3)


@pytest.fixture
def x():
    with ir.Program():
        yield ir.data("x", (2, 3))


def gradient_at_x(loss, x):
    return run(x.program, {"x": X}, ir.gradients(ops.reduce_sum(loss), [x]))[0]


def test_a_named_size_may_turn_out_to_broadcast():
    with ir.Program() as program:
        a, b = ir.data("a", ("n",)), ir.data("b", ("m",))
        gradients = ir.gradients(ops.reduce_sum(a * b), [a, b])
    of_a, of_b = run(program, {"a": [2.0], "b": [1.0, 2.0, 3.0]}, gradients)
    assert (of_a.tolist(), of_b.tolist()) == ([6], [2, 2, 2])


def test_ties_share_the_gradient(x):
    np.testing.assert_array_equal(
        gradient_at_x(ops.max(x, x) + ops.reduce_max(ops.concat(x[None], x[None], axis=0), [0]), x), 2
    )


def test_overwritten_variables_are_read_as_they_were(x):
    t = ops.sin(x)
    y = t * t
    ir.assign(t, ops.exp(x))
    ir.assign(x, x * 3)
    np.testing.assert_allclose(gradient_at_x(y + t + x, x), np.sin(2 * X) + np.exp(X) + 3, rtol=1e-5)


def test_each_call_of_a_function_has_its_own_intermediates(x):
    wave = ir.function(lambda v: ops.sin(v * 2))
    np.testing.assert_allclose(
        gradient_at_x(wave(wave(x)), x), 4 * np.cos(2 * np.sin(2 * X)) * np.cos(2 * X), atol=1e-5
    )


def test_stop_gradient_and_unrelated_variables(x):
    frozen = x * x
    frozen.stop_gradient = True
    np.testing.assert_allclose(gradient_at_x(frozen * x, x), X * X)
    np.testing.assert_array_equal(gradient_at_x(frozen, x), np.zeros_like(X), strict=True)


def test_an_override_changes_the_gradient_alone_and_ends_with_its_scope(x):
    ir.register_gradient("Reversed")(lambda step: -step.g)
    with ir.gradient_override({"Round": "Identity", "Identity": "Reversed"}):
        through, reversed_ = ops.round(x), ops.identity(x)
    y = through + 10 * reversed_ + 100 * ops.round(x)
    np.testing.assert_array_equal(gradient_at_x(y, x), -9)
    np.testing.assert_array_equal(run(x.program, {"x": X}, [through])[0], X.round())
    assert not any("gradient" in op.meta for op in x.program.prune([y]).operators())


@pytest.mark.parametrize(
    ("build_loss", "message"),
    [
        (
            lambda x: ops.reduce_sum(ops.atan(x)),
            r"cannot differentiate Atan \(atan at .*test_gradients.py:\d+\)",
        ),
        (
            lambda x: ir.cond(x[0, 0] > 0, lambda: x[0, 1], lambda: x[1, 1]),
            "branches and loops have no gradients",
        ),
        (lambda x: ir.while_loop(lambda v: v < 9, lambda v: v * x[0, 0], [1.0])[0], "branches and loops"),
        (lambda x: x, r"a loss has one element, but 'x' is float32\[2, 3\]"),
        (lambda x: ops.size(x), "only floats have gradients"),
    ],
)
def test_what_has_no_gradient_is_refused_and_leaves_the_program_as_it_was(x, build_loss, message):
    loss = build_loss(x)
    before = str(x.program)
    with pytest.raises(GraphferryError, match=message):
        ir.gradients(loss, [x])
    assert str(x.program) == before
