"""Every gradient rule, against finite differences."""

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import ops
from graphferry.ir.autodiff import RULES
from support.programs import floats, run

CASES, WIDE = {}, set()
ANY, POSITIVE = (-2, 2), (0.5, 2)


def case(name, function, *shapes, span=ANY, dtype="float64", smooth=True):
    """float32 is for operators that onnxruntime has no float64 kernel for."""
    CASES[name] = function, shapes, span, dtype, smooth


def wide_case(name, function, *shapes, smooth=True, **options):
    """One of many settings of a rule, or a costly one. Only with `slow` is it tried in all three ways."""
    case(name, function, *shapes, smooth=smooth, **options)
    WIDE.add(name)


def joined(*variables):
    return ops.concat(*(ops.reshape(variable, [-1]) for variable in variables), axis=0)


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
wide_case(
    "trigonometry",
    lambda x: joined(
        *(f(x) for f in (ops.acos, ops.asin, ops.asinh, ops.atan, ops.atanh, ops.cosh, ops.sinh, ops.tan)),
        ops.acosh(x + 2),
    ),
    (3,),
    span=(-0.7, 0.7),
    dtype="float32",
)
wide_case(
    "more activations",
    lambda x: joined(
        *(f(x) for f in (ops.celu, ops.selu, ops.mish, ops.softsign, ops.thresholded_relu, ops.hardmax)),
        ops.celu(x, alpha=2.0),
        ops.selu(x, alpha=0.5, gamma=2.0),
        ops.shrink(x, lambd=1.0, bias=0.3),
        ops.eye_like(x),
    ),
    (2, 3),
    dtype="float32",
    smooth=False,
)
wide_case("mod", lambda a, b: ops.mod(a * 3, b, fmod=1), (2, 3), (3,), smooth=False)
wide_case(
    "reduce_prod",
    lambda x: joined(
        ops.reduce_prod(x, [0], keepdims=0), ops.reduce_prod(x), ops.reduce_log_sum(x * x, [1], keepdims=0)
    ),
    (2, 3),
)
wide_case("det", ops.det, (2, 3, 3), dtype="float32")
wide_case(
    "linear algebra",
    lambda a, b: joined(
        ops.inverse(a := a + 5 * np.eye(2)),
        *(ops.cholesky(a, upper=upper) for upper in (False, True)),
        *(ops.triangular_solve(a, b, upper=flag, unitriangular=not flag) for flag in (False, True)),
    ),
    (2, 2, 2),
    (2, 2, 1),
)
wide_case("range", lambda start, step: ops.range(start, start + 3.5 * step, step), (), (), span=POSITIVE)
wide_case("one_hot", lambda values: ops.one_hot([[2, 0]], 3, values, axis=1), (2,), dtype="float32")
wide_case("reverse_sequence", lambda x: ops.reverse_sequence(x, [3, 2]), (3, 2))
wide_case("center_crop_pad", lambda x: ops.center_crop_pad(x, [2, 5], axes=[0, -1]), (5, 1, 2))
wide_case(
    "gather_nd of a batch", lambda x: ops.gather_nd(x, [[[1], [-1]], [[0], [2]]], batch_dims=1), (2, 3, 2)
)
wide_case(
    "pad modes",
    lambda x, value: joined(
        *(ops.pad(x, [1, 2, 0, 1], value, mode=mode) for mode in ("constant", "edge", "reflect", "wrap"))
    ),
    (2, 3),
    (),
)
for equation, shapes in {
    "bij,bjk->bik": [(2, 2, 3), (2, 3, 2)],
    "abc->ac": [(2, 3, 2)],
    "...ij,...j": [(2, 1, 2, 3), (1, 2, 3)],
    "ii,ij,k -> j": [(2, 2), (2, 3), (2,)],
    "i,i": [(3,), (3,)],
    "ji": [(2, 3)],
    "ij->": [(2, 3)],
    "ij,ij->i": [(2, 1), (2, 3)],
}.items():
    wide_case(f"einsum {equation}", lambda *xs, e=equation: ops.einsum(*xs, equation=e), *shapes)
for reduction in ("none", "add", "mul", "max", "min"):
    wide_case(
        f"scatters {reduction}",
        lambda x, y, r=reduction: joined(
            ops.scatter_elements(x, [[0, -3], [2, 1]], y, axis=1, reduction=r),
            ops.scatter_nd(ops.transpose(x), [[-1], [2]], y, reduction=r),
        ),
        (2, 3),
        (2, 2),
        smooth=reduction not in ("max", "min"),
    )
wide_case(
    "norms by channel",
    lambda x, scale, bias: joined(
        ops.instance_normalization(x, scale, bias, epsilon=0.1),
        ops.group_normalization(x, scale, bias, num_groups=2, epsilon=0.2),
        ops.batch_normalization(x, scale, bias, [0] * 4, [1] * 4, training_mode=1, outputs=3)[0],
    ),
    (2, 4, 3),
    (4,),
    (4,),
    dtype="float32",
)
wide_case(
    "other norms",
    lambda x: joined(
        ops.lrn(x, size=3, alpha=0.8, beta=0.6, bias=1.5),
        ops.mean_variance_normalization(x),
        *(ops.lp_normalization(x, axis=1, p=p) for p in (1, 2)),
    ),
    (2, 4, 1, 2),
    dtype="float32",
    smooth=False,
)
TRANSFORMS = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
for mode in ("nearest", "linear", "cubic"):
    wide_case(
        f"resize {mode}",
        lambda x, m=mode: joined(
            *(
                ops.resize(x, None, [1, 1, 1.2, 0.7], mode=m, coordinate_transformation_mode=transform)
                for transform in TRANSFORMS
            ),
            ops.resize(x, None, [1, 1, 1.2, 1.1], mode=m),
            ops.resize(
                x,
                [0, 0, 0.2, -0.3, 1, 1, 0.9, 0.8],
                sizes=[1, 1, 4, 4],
                mode=m,
                coordinate_transformation_mode="tf_crop_and_resize",
                extrapolation_value=2.0,
            ),
        ),
        (1, 1, 3, 5),
        dtype="float32",
    )
wide_case(
    "resize options",
    lambda x: joined(
        ops.resize(x, sizes=[1, 2, 2, 3], mode="linear", antialias=1),
        ops.resize(x, sizes=[5, 2], axes=[2, 3], mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5),
        ops.resize(x, sizes=[1, 3, 6, 4], mode="linear"),
        ops.resize(x[0], None, [1, 1, 1.5], mode="linear"),
        ops.resize(x[None], None, [1, 1, 2, 0.7, 1.5], mode="linear"),
        *(
            ops.resize(x, sizes=[5, 5], axes=[2, 3], mode="linear", keep_aspect_ratio_policy=policy)
            for policy in ("not_larger", "not_smaller")
        ),
    ),
    (1, 2, 3, 4),
    dtype="float32",
)
for mode in ("nearest", "linear", "cubic"):
    for padding, aligned in [("zeros", 0), ("border", 1), ("reflection", 0), ("reflection", 1)]:
        settings = {"mode": mode, "padding_mode": padding, "align_corners": aligned}
        wide_case(
            f"grid_sample {mode} {padding} {aligned}",
            lambda *xs, s=settings: ops.grid_sample(*xs, **s),
            (2, 2, 2, 3),
            (2, 1, 3, 2),
            smooth=False,
        )
wide_case("grid_sample 3d", ops.grid_sample, (1, 1, 2, 3, 2), (1, 1, 1, 3, 3), span=(-1, 1), smooth=False)
wide_case(
    "affine_grid",
    lambda theta: ops.affine_grid(theta, [2, 1, 2, 3], align_corners=1),
    (2, 2, 3),
    dtype="float32",
)
BOXES = np.array([[0.6, 1, 5, 4.4], [-3, 2, 9, 3], [2, 2, 2.5, 7]], "float32")
wide_case(
    "roi_align",
    lambda x: joined(
        ops.roi_align(x, BOXES, [1, 0, 1], output_height=2, output_width=3, spatial_scale=0.5),
        ops.roi_align(
            x, BOXES, [0, 0, 1], sampling_ratio=2, coordinate_transformation_mode="output_half_pixel"
        ),
    ),
    (2, 2, 3, 4),
    dtype="float32",
)
wide_case(
    "conv deformed",
    lambda x, w, offsets, b, mask: ops.deform_conv(
        x, w, offsets, b, mask, group=2, offset_group=2, strides=[2, 1], pads=[1, 0, 0, 0], dilations=[1, 2]
    ),
    (2, 4, 2, 4),
    (2, 2, 1, 2),
    (2, 8, 2, 2),
    (2,),
    (2, 4, 2, 2),
    smooth=False,
)
wide_case(
    "conv that pads itself",
    lambda x, w: joined(
        *(
            f(x, w, auto_pad=side, strides=[2, 1])
            for f in (ops.conv, ops.conv_transpose)
            for side in ("SAME_UPPER", "SAME_LOWER", "VALID")
        ),
        ops.conv_transpose(x, w, strides=[2, 2], output_shape=[8, 5]),
        ops.conv_transpose(x, w, strides=[2, 2], output_shape=[10, 7], output_padding=[1, 1]),
    ),
    (1, 2, 4, 3),
    (2, 2, 3, 2),
    dtype="float32",
)
wide_case(
    "more average pools",
    lambda x: joined(
        *(
            ops.average_pool(x, kernel_shape=[3, 2], strides=[2, 2], count_include_pad=counted, **window)
            for counted in (0, 1)
            for window in ({"ceil_mode": 1, "pads": [1, 0, 1, 0]}, {"auto_pad": "SAME_LOWER"})
        ),
        ops.average_pool(x, kernel_shape=[2, 2], dilations=[2, 1]),
        ops.lp_pool(x, kernel_shape=[2, 2], p=3, pads=[1, 0, 0, 0]),
        ops.global_lp_pool(x),
    ),
    (1, 2, 4, 3),
    dtype="float32",
    smooth=False,
)
wide_case(
    "conv without strides",
    lambda x, w, point: joined(
        ops.conv(x, w, group=2, dilations=[2, 1], pads=[2, 0, 1, 1]),
        ops.conv(x, w, group=2, pads=[0, 2, 0, 0]),
        ops.conv(x, point),
        ops.conv_transpose(x[:, :3], point),
    ),
    (2, 4, 2, 3),
    (6, 2, 2, 2),
    (3, 4, 1, 1),
    dtype="float32",
)
wide_case("global_max_pool", ops.global_max_pool, (2, 2, 3), smooth=False)
wide_case(
    "max_unpool",
    lambda x: ops.max_unpool(x, [[[1, 2], [4, 7]]], kernel_shape=[2], strides=[2]),
    (1, 2, 2),
    dtype="float32",
)
wide_case(
    "col2im",
    lambda x: ops.col2im(x, [3, 3], [2, 2], strides=[2, 1], pads=[1, 0, 0, 0]),
    (1, 8, 4),
    dtype="float32",
)
wide_case(
    "dft",
    lambda x: joined(
        ops.dft(x), ops.dft(x, 2, 1, inverse=1), ops.dft(x[..., :1], 5, 1, onesided=1), ops.dft(x, None, 0)
    ),
    (2, 3, 2),
)
wide_case("stft", lambda x, window: ops.stft(x, 2, window), (2, 7, 1), (4,))
for loss in (ops.negative_log_likelihood_loss, ops.softmax_cross_entropy_loss):
    wide_case(
        loss.__name__,
        lambda x, f=loss: joined(
            f(x, [[0, 2], [-1, 1]], [0.5, 2, 1], ignore_index=-1),
            *(f(x, [[0, 2], [1, 1]], reduction=reduction) for reduction in ("none", "sum", "mean")),
        ),
        (2, 3, 2),
        dtype="float32",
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


def marked(names, slow):
    return [pytest.param(name, marks=pytest.mark.slow) if name in slow else name for name in names]


# Further settings of rules that other cases reach. Each is tried once.
FURTHER = {
    *(name for name in WIDE if name.startswith("grid_sample") and name != "grid_sample linear zeros 0"),
    *("resize nearest", "resize cubic", "resize options", "conv that pads itself"),
}
MAIN = [name for name in CASES if name not in FURTHER]


@pytest.mark.parametrize("name", marked(MAIN, slow=WIDE))
def test_gradient(name):
    check(name, 1, sizes_known=True)


@pytest.mark.parametrize("name", marked(CASES, slow=FURTHER))
def test_gradient_with_unknown_sizes(name):
    check(name, 1, sizes_known=False)


@pytest.mark.parametrize("name", marked([name for name in MAIN if CASES[name][-1]], slow=WIDE))
def test_gradient_of_a_gradient(name):
    check(name, 2, sizes_known=True)


def test_every_rule_has_a_case(monkeypatch):
    ours, used = {name for name, rule in RULES.items() if rule.__module__.startswith("graphferry.")}, set()
    for name, rule in list(RULES.items()):
        monkeypatch.setitem(RULES, name, lambda step, name=name, rule=rule: used.add(name) or rule(step))
    for name in MAIN:
        build(name, 1, sizes_known=True)
    # test_recurrent_gradients.py and test_block_gradients.py have these.
    assert {name for name in ours - used if "Sequence" not in name or name == "ReverseSequence"} <= {
        "GRU",
        "LSTM",
        "RNN",
    }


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


def test_a_factor_of_zero_has_the_gradient_of_the_others():
    with ir.Program() as program:
        x = ir.data("x", (3, 3))
        scattered = ops.scatter_elements(
            x[:, :1], np.zeros((3, 2), "int64"), x[:, 1:], axis=1, reduction="mul"
        )
        gradients = [ir.gradients(ops.reduce_sum(y), x)[0] for y in (ops.reduce_prod(x, [1]), scattered)]
    for got in run(program, {"x": [[0, 2, 3], [2, 0, 3], [0, 0, 3]]}, gradients):
        assert got.tolist() == [[6, 0, 0], [0, 6, 0], [0, 0, 0]]


def test_ranks_may_be_unknown():
    with ir.Program() as program:
        x, w = ir.data("x", (2, 3)), ir.data("w", (3, 1))
        keep = ops.reshape(ir.data("keep", (None,)), ir.data("sizes", (None,), "int64"))
        (gradient,) = ir.gradients(ops.reduce_sum((x * w[:, 0] * keep) @ w, keepdims=0), w)
    (got,) = run(program, {"x": X, "w": [[1], [2], [3]], "keep": [1, 2], "sizes": [2, 1, 1]}, [gradient])
    np.testing.assert_allclose(got[:, 0], 3 * X.sum(axis=0) * [2, 4, 6], rtol=1e-5)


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
            lambda x: ops.reduce_sum(ops.unique(x)[0]),
            r"cannot differentiate Unique \(unique at .*test_gradients.py:\d+\)",
        ),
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
