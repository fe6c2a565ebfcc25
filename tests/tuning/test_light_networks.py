"""The matchers that keep a network blocked and fuse its cheap steps, against onnxruntime's plain model."""

import numpy as np
import onnx
import pytest

from graphferry.custom_ops import tuned
from graphferry.runtime.tuning import machine
from graphferry.runtime.tuning.forced import plain_and_tuned
from graphferry.runtime.tuning.matchers import MATCHERS
from support.native_tuned import DRAWS
from support.onnx_models import parsed

BLOCK = machine.block_width()
pytestmark = pytest.mark.skipif(BLOCK not in tuned.usable_blocks(), reason="this CPU has no tuned kernels")

ODD = 18  # channels that onnxruntime's own convolutions do not read in blocks


def tuned_ops(body, outputs="y", x="N, 32, H, W", shape=(2, 32, 6, 9), opset=21, **constants):
    """Check a model's answers, and return its op types. A constant that is given as a tuple is drawn."""
    random = np.random.default_rng(0)
    results = ", ".join(f"float[] {name}" for name in outputs.split())
    model = parsed(f"net (float[{x}] x) => ({results}) {{ {body} }}", opset)
    for name, given in constants.items():
        if isinstance(given, tuple):
            given = np.float32(random.standard_normal(given) / np.sqrt(np.prod(given[1:])))
        array = np.float32(given) if isinstance(given, float) else np.asarray(given)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    pair = plain_and_tuned(model.SerializeToString(), MATCHERS)
    feeds = {"x": random.standard_normal(shape, np.float32)}
    for expected, result in zip(pair.plain.run(None, feeds), pair.tuned.run(None, feeds), strict=True):
        assert result.shape == expected.shape
        np.testing.assert_allclose(result, expected, 3e-5, 3e-5, err_msg=body)
    return type(pair.op_types)({name.rpartition(".")[2]: count for name, count in pair.op_types.items()})


def between(body, channels=ODD, after=None, outputs="y", **rest):
    """The same for nodes that make `b` of `a`, between two convolutions."""
    body = f"a = Conv(x, first) {body} y = Conv(b, last)"
    return tuned_ops(body, outputs, first=(channels, 32, 1, 1), last=(32, after or channels, 1, 1), **rest)


def stays_blocked(ops):
    return ops["ReorderInput"] == ops["ReorderOutput"] == 1 and not ops["FusedConv"]


@pytest.mark.parametrize("seed", range(DRAWS))
def test_any_window(seed):
    random = np.random.default_rng(seed)
    size, height = int(random.choice([3, 5])), int(random.integers(3, 6))
    strides, pads = random.integers(1, [4, 3]).tolist(), random.integers(0, [6, 3, 6, 3]).tolist()
    window = f"pads = {pads}, dilations = [{random.integers(1, 3)}, 1]"
    if seed % 2:
        window = f'auto_pad = "{random.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])}"'
    window += f", strides = {strides}"
    body = f"a = Conv <{window}> (x, w, bias) b = Conv <group = 32, {window}> (a, d) y = Relu(b)"
    weights = {"w": (32, 3, size, size), "bias": (32,), "d": (32, 1, height, size)}
    ops = tuned_ops(body, x="N, 3, H, W", shape=(2, 3, *random.integers(34, 40, 2)), **weights)
    assert ops == {"Stem": 1, "Depthwise": 1, "ReorderOutput": 1}


@pytest.mark.parametrize(
    ("filters", "attributes"),
    [
        ((32, 1, 3, 3), "group = 32, dilations = [2, 2]"),
        ((32, 1, 9, 1), "group = 32"),
        ((32, 1, 7, 7), "group = 32, strides = [2, 2]"),
        ((32, 3, 8, 8), "strides = [8, 8]"),
        ((32, 3, 3, 16), "group = 1"),
        ((32, 1, 3, 3), "group = 1"),
    ],
)
def test_windows_that_would_be_slower_are_left_alone(filters, attributes):
    depth = 32 if "32" in attributes else filters[1]
    ops = tuned_ops(
        f"y = Conv <{attributes}> (x, w)", x=f"N, {depth}, H, W", shape=(1, depth, 16, 16), w=filters
    )
    assert not ops


def test_same_padding_that_would_crop_is_left_alone():
    body = 'b = Conv <group = 32, auto_pad = "SAME_UPPER", strides = [6, 1]> (a, d)'
    assert between(body, 32, d=(32, 1, 2, 3))["Depthwise"] == 0


def test_other_groups_and_activations_are_left_alone():
    assert between("b = Conv <group = 2> (a, w)", 32, w=(32, 16, 1, 1))["Conv"] == 1
    assert between("c = Conv <group = 32> (a, d) b = Tanh(c)", 32, d=(32, 1, 3, 3))["Depthwise"] == 0


SQUEEZE_EXCITE = """
    c = Conv <group = {channels}, pads = [1, 1, 1, 1]> (a, d)
    s = Sigmoid(c)  e = Mul(c, s)
    {mean}
    narrow = Conv(m, w1)  r = Relu(narrow)  wide = Conv(r, w2)  h = HardSigmoid(wide)  g = Add(h, one)
    b = Mul(g, e)
"""
MEANS = {
    "pool": "m = GlobalAveragePool(e)",
    "reduce": "axes = Constant <value_ints = [-1, 2]> ()  m = ReduceMean(e, axes)",
    "keras": """p = GlobalAveragePool(e)  flat = Flatten(p)  to = Constant <value_ints = [-1, 1, 1, 32]> ()
                row = Reshape(flat, to)  m = Transpose <perm = [0, 3, 1, 2]> (row)""",
}


def squeeze_excite(channels, mean="pool", **rest):
    weights = {"d": (channels, 1, 3, 3), "w1": (6, channels, 1, 1), "w2": (channels, 6, 1, 1), "one": 1.0}
    return between(SQUEEZE_EXCITE.format(channels=channels, mean=MEANS[mean]), channels, **weights, **rest)


@pytest.mark.parametrize(("channels", "mean"), [(32, "pool"), (ODD, "pool"), (ODD, "reduce"), (32, "keras")])
def test_squeeze_and_excite_takes_no_pass_of_its_own(channels, mean):
    ops = squeeze_excite(channels, mean)
    assert ops == {"ReorderInput": 1, "Pointwise": 4, "Depthwise": 1, "ReorderOutput": 1}


@pytest.mark.parametrize("output", ["a", "c", "e", "m", "h", "g", "b"])
def test_any_step_of_it_may_be_an_output(output):
    ops = squeeze_excite(ODD, outputs=f"y {output}")
    assert ops["Depthwise"] == 1
    assert ops["MultiplyAdd"] == (output in "hb")


def test_an_empty_batch():
    assert stays_blocked(squeeze_excite(ODD, shape=(0, 32, 4, 4)))


@pytest.mark.parametrize(
    "body",
    [
        "b = LeakyRelu <alpha = 0.3> (c)",
        "b = Clip(c, low, high)",
        "b = HardSwish(c)",
        "b = Gelu(c)",
        'b = Gelu <approximate = "tanh"> (c)',
        "r = Relu(c)  s = Mul(r, each)  b = Add(high, s)",
        "r = Relu(c)  s = Sub(each, r)  b = Div(s, high)",
        "r = Relu(c)  b = Sub(r, each)",
        "r = Relu(c)  b = BatchNormalization(r, bias, bias, bias, variance)",
    ],
)
@pytest.mark.parametrize("channels", [32, ODD])
def test_activations_and_scales_end_a_convolution(body, channels):
    constants = {"low": -0.25, "high": 0.5, "each": (channels, 1, 1), "bias": (channels,)}
    constants |= {"d": (channels, 1, 3, 3), "variance": np.linspace(1, 2, channels, dtype=np.float32)}
    ops = between(f"c = Conv <group = {channels}> (a, d) {body}", channels, **constants)
    assert ops == {"ReorderInput": 1, "Pointwise": 2, "Depthwise": 1, "ReorderOutput": 1}


@pytest.mark.parametrize(
    "body",
    [
        "r = Relu(a)  s = Mul(r, each)  b = Sigmoid(s)",  # an activation after the scale
        "b = Clip(a, , slope)",
        "r = Relu(a)  b = Add(r, a)",  # a second reader
        "r = Relu(a)  s = Mul(r, each)  b = Add(s, r)",
        "r = Relu(a)  s = Mul(r, a)  t = Add(s, a)  b = Mul(t, s)",
        "m = GlobalAveragePool(a)  b = Add(m, a)",
        "m = MaxPool <kernel_shape = [6, 1]> (a)  b = Mul(a, m)",  # a gate for each column
        "h = HardSigmoid(a)  b = Mul(a, h)",  # not the slope of a hard swish
        "s = Mul(a, slope)  g = Sigmoid(s)  b = Mul(a, g)",  # nor of a swish
        "b = AveragePool <kernel_shape = [2, 3], pads = [1, 1, 0, 1], count_include_pad = 1> (a)",
        "c = Conv <pads = [1, 1, 1, 1]> (a, w)  s = Add(c, a)  b = Relu(s)",
    ],
)
def test_other_steps_stay_blocked(body):
    assert stays_blocked(between(body, each=(1, ODD, 1, 1), w=(ODD, ODD, 3, 3), slope=1.7))


@pytest.mark.parametrize("shape", [(ODD,), (ODD, 1), (ODD, 1, 1, 1), (1, ODD, ODD, 1)])
def test_a_constant_along_another_axis_is_left_alone(shape):
    assert between("r = Relu(a)  b = Mul(r, k)", shape=(1, 32, ODD, ODD), k=shape)["Mul"] == 1


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("one = Conv(a, w)  b = Mul(a, one)", "Mul"),  # along the channels
        ("s = Sigmoid(a)  b = Div(a, s)", "Div"),  # The padding could be 0 / 0.
        ("s = Sigmoid(a)  b = Div(two, s)", "Div"),
        ("m = ReduceMean(a, axes)  b = Add(a, m)", "ReduceMean"),
    ],
)
def test_other_arithmetic_is_left_alone(body, left):
    assert between(body, w=(1, ODD, 1, 1), two=2.0, axes=[1, 2])[left] == 1


def test_a_step_that_leads_out_of_the_layout_is_left_alone():
    ops = tuned_ops("a = Conv(x, w)  r = Relu(a)  y = Mul(r, r)", w=(ODD, 32, 1, 1))
    assert ops["MultiplyAdd"] == 0


def test_padding_cannot_turn_infinity_into_nan():
    body = "p = Abs(x)  big = Mul(p, huge)  a = Conv(big, first)  r = Relu(a)  y = Conv(r, last)"
    huge, first = np.float32([np.inf] + [1] * 31).reshape(32, 1, 1), -np.ones((ODD, 32, 1, 1), np.float32)
    ops = tuned_ops(body, huge=huge, first=first, last=(32, ODD, 1, 1))
    assert stays_blocked(ops)


SIZES = "s = Shape <end = 2> (a)  sizes = Concat <axis = 0> (s, size)"


@pytest.mark.parametrize(
    ("mode", "coordinates", "rounding", "is_taken"),
    [
        ("linear", "align_corners", "floor", (True, True)),
        ("linear", "half_pixel", "floor", (True, True)),
        ("linear", "pytorch_half_pixel", "floor", (True, True)),
        ("linear", "asymmetric", "floor", (True, True)),
        ("nearest", "asymmetric", "floor", (True, True)),
        ("nearest", "half_pixel", "round_prefer_floor", (True, False)),
        ("nearest", "half_pixel", "floor", (False, False)),
        ("cubic", "half_pixel", "floor", (False, False)),
    ],
)
def test_resizing(mode, coordinates, rounding, is_taken):
    node = f"""Resize <mode = "{mode}", coordinate_transformation_mode = "{coordinates}",
                       nearest_mode = "{rounding}">"""
    bodies = (f"b = {node} (a, , scales)", f"{SIZES}  b = {node} (a, , , sizes)")
    for body, expected in zip(bodies, is_taken, strict=True):
        ops = between(body, scales=np.float32([1, 1, 3, 2]), size=[1, 21])
        assert stays_blocked(ops) == expected


def test_resizing_of_channels_or_by_a_fraction_is_left_alone():
    node = 'Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">'
    assert not stays_blocked(between(f"b = {node} (a, , s)", after=2 * ODD, s=np.float32([1, 2, 1, 1])))
    assert not stays_blocked(between(f"b = {node} (a, , s)", s=np.float32([1, 1, 1.5, 1])))
    assert not stays_blocked(between(f"b = {node} (a, , , s)", x="2, 32, H, W", s=[4, ODD, 6, 9]))


@pytest.mark.parametrize(("mode", "left"), [("nearest", 0), ("linear", 1)])
@pytest.mark.parametrize("total", ["Add(large, a)", "Add(a, large)"])
def test_a_pyramid_adds_the_small_picture_itself(mode, left, total):
    body = f"""small = MaxPool <kernel_shape = [2, 3], strides = [2, 3]> (a)
               large = Resize <mode = "{mode}"> (small, , scales)  b = {total}"""
    ops = between(body, scales=np.float32([1, 1, 2, 3]))
    assert stays_blocked(ops)
    assert ops["Resize"] + ops["Upsample"] == left


def test_a_shape_counts_the_real_channels():
    body = "r = Relu(a)  s = Shape <start = -3> (r)  z = Cast <to = 1> (s)  b = Add(r, a)"
    assert stays_blocked(between(body, outputs="y z"))


SHUFFLE = """
    r = Relu(a)  joined = Concat <axis = 1> (a, r)  groups = Reshape(joined, five)
    swapped = Transpose <perm = {}> (groups)  mixed = Reshape(swapped, four)
    kept, b = Split <axis = 1, num_outputs = 2> (mixed)
"""


@pytest.mark.parametrize(("perm", "is_taken"), [([0, 2, 1, 3, 4], True), ([0, 2, 1, 4, 3], False)])
def test_a_channel_shuffle_is_one_pass(perm, is_taken):
    ops = between(SHUFFLE.format(perm), x="N, 32, 6, 9", five=[-1, 2, ODD, 6, 9], four=[-1, 2 * ODD, 6, 9])
    assert ops["PickChannels"] == 1
    assert stays_blocked(ops) == is_taken


@pytest.mark.parametrize(
    ("body", "after", "is_taken"),
    [
        ("b = Slice(a, one, minus, one)", ODD - 2, True),
        ("b = Slice(a, one, minus, two)", ODD, False),
        ("b = Gather <axis = 1> (a, some)", 4, True),
        ("b = Gather <axis = 2> (a, some)", ODD, False),
        ("b = Pad(a, pads)", ODD + 5, True),
        ("b = Pad(a, pads, fill)", ODD + 5, False),
        ("r = Relu(a)  b = Concat <axis = -3> (r, a, r)", 3 * ODD, True),
        ("r = Relu(a)  b = Concat <axis = 2> (r, a)", ODD, False),
    ],
)
def test_only_channels_are_picked(body, after, is_taken):
    constants = {"one": [1], "two": [2], "minus": [-1], "some": [3, -1, 0, 3], "fill": 1.0}
    ops = between(body, after=after, pads=[0, 2, 0, 0, 0, 3, 0, 0], **constants)
    assert ops["PickChannels"] == is_taken


@pytest.mark.parametrize(("count", "expected"), [(1, 1), (2, 0)])
def test_a_lone_filter_is_not_padded_to_a_block(count, expected):
    body = "c = Conv <pads = [2, 2, 2, 2]> (x, w, bias)  y = Sigmoid(c)"
    assert tuned_ops(body, w=(count, 32, 5, 5), bias=(count,))["Depthwise"] == expected


@pytest.mark.parametrize(("inner", "outputs", "expected"), [(64, "y", 1), (4, "y", 2), (64, "y a", 2)])
def test_two_linear_convolutions_become_one_where_that_is_less_work(inner, outputs, expected):
    weights = {"v": (inner, 32, 1, 1), "c": (inner,), "w": (32, inner, 1, 1), "d": (32,)}
    assert tuned_ops("a = Conv(x, v, c)  y = Conv(a, w, d)", outputs, **weights)["Pointwise"] == expected


@pytest.mark.parametrize(("channels", "copies"), [(32, 0), (20, 1)])
def test_channels_last_needs_whole_blocks(channels, copies):
    body = f"""a = Transpose <perm = [0, 3, 1, 2]> (x)
               c = Conv <group = {channels}, pads = [3, 3, 3, 3]> (a, d)
               y = Transpose <perm = [0, 2, 3, 1]> (c)"""
    ops = tuned_ops(body, x=f"N, H, W, {channels}", shape=(2, 5, 11, channels), d=(channels, 1, 7, 7))
    assert (ops["Depthwise"], ops["ReorderInput"], ops["ReorderOutput"]) == (1, copies, copies)


@pytest.mark.parametrize(("perm", "left"), [([0, 3, 1, 2], 0), ([0, 3, 2, 1], 1)])
def test_the_stem_normalizes_and_reads_channels_last(perm, left):
    body = f"""a = Transpose <perm = {perm}> (x)  b = BatchNormalization(a, k, k, k, variance)
               y = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (b, w)"""
    constants = {"w": (16, 3, 3, 3), "k": (3,), "variance": np.float32([1, 2, 3])}
    ops = tuned_ops(body, x="N, H, W, 3", shape=(2, 9, 14, 3), **constants)
    assert (ops["Stem"], ops["BatchNormalization"], ops["Transpose"]) == (1, 0, left)


CONVNEXT = """
    first = Conv(x, w)  sum0 = Transpose <perm = [0, 2, 3, 1]> (first)
    {}  {}  {}
    y = Softmax(sum3)
"""
CONVNEXT_BLOCK = """
    t{0} = Transpose <perm = [0, 3, 1, 2]> (sum{0})  c{0} = Conv <group = 32, pads = [3, 3, 3, 3]> (t{0}, d)
    u{0} = Transpose <perm = [0, 2, 3, 1]> (c{0})  n{0} = LayerNormalization(u{0}, k)
    sum{1} = Add(sum{0}, n{0})
"""


@pytest.mark.parametrize("outputs", ["y", "y t1", "y sum1 first"])
def test_a_channels_last_sum_is_not_transposed(outputs):
    body = CONVNEXT.format(*(CONVNEXT_BLOCK.format(step, step + 1) for step in range(3)))
    ops = tuned_ops(body, outputs, w=(32, 32, 1, 1), d=(32, 1, 7, 7), k=(32,))
    assert outputs != "y" or (ops["Transpose"], ops["ReorderInput"]) == (0, 1)


@pytest.mark.parametrize(("axes", "keepdims", "left"), [([1, 2], 0, 0), ([-2, 1], 1, 0), ([2, 3], 0, 1)])
def test_a_channels_last_mean(axes, keepdims, left):
    body = f"""a = Conv(x, w)  t = Transpose <perm = [0, 2, 3, 1]> (a)  s = Sigmoid(t)  e = Mul(t, s)
               y = ReduceMean <keepdims = {keepdims}> (e, axes)"""
    assert tuned_ops(body, w=(ODD, 32, 1, 1), axes=axes)["ReduceMean"] == left


def test_an_old_opset():
    body = "c = Clip <min = -0.5, max = 0.5> (a)  b = Slice <starts = [1], ends = [99], axes = [1]> (c)"
    assert stays_blocked(between(body, after=ODD - 1, opset=9))


@pytest.mark.parametrize(
    ("node", "shape", "is_taken"),
    [
        ("y = LayerNormalization <epsilon = 0.5> (x, k, k)", (20,), True),
        ("y = LayerNormalization <axis = 2> (x, k)", (20,), True),
        ("y = LayerNormalization <axis = 1> (x, k)", (20,), False),
        ("y = LayerNormalization (x, k)", (20, 1), False),
        ("n, mean = LayerNormalization (x, k)  y = Add(n, mean)", (20,), False),
    ],
)
def test_layer_norm_of_the_last_axis(node, shape, is_taken):
    assert tuned_ops(node, x="N, 20, 20", shape=(3, 20, 20), k=shape)["LayerNorm"] == is_taken


# Each makes {y} of earlier values of the same size, {a} and {b}. Other names that end with {y} are its own.
STEPS = [
    "{y} = Conv({a}, w, bias)",
    "{y} = Conv <pads = [1, 1, 1, 1]> ({a}, w3)",
    "{y} = Conv <group = {channels}, pads = [1, 1, 1, 1]> ({a}, d, bias)",
    "{y} = BatchNormalization({a}, bias, bias, bias, variance)",
    *(f"{{y}} = {op}({{a}})" for op in ("Relu", "Sigmoid", "HardSwish", "Tanh", "Abs")),
    *(f"{{y}} = {op}({{a}}, {x})" for op in ("Add", "Mul", "Sub") for x in ("{b}", "each", "half")),
    "s{y} = Sigmoid({a})  {y} = Mul({a}, s{y})",
    "m{y} = GlobalAveragePool({a})  c{y} = Conv(m{y}, w)  g{y} = Sigmoid(c{y})  {y} = Mul({b}, g{y})",
    "m{y} = GlobalAveragePool({a})  {y} = Add(m{y}, {b})",
    "j{y} = Concat <axis = 1> ({a}, {b})  {y} = Slice(j{y}, start, end, axis)",
    "p{y} = MaxPool <kernel_shape = [2, 3], strides = [2, 3]> ({a})  {y} = Resize(p{y}, , scales)",
    "t{y} = Transpose <perm = [0, 2, 3, 1]> ({a})  n{y} = Softmax(t{y})"
    "  {y} = Transpose <perm = [0, 3, 1, 2]> (n{y})",
]


@pytest.mark.parametrize("seed", range(DRAWS))
def test_any_mix_of_steps_keeps_its_answers(seed):
    random = np.random.default_rng(seed)
    channels = int(random.choice([6, 16, ODD, 20, 32]))
    names, body = ["v0"], ["v0 = Conv(x, first)"]
    for number in range(1, 14):
        a, b = random.choice(names[-2:]), random.choice(names)
        names.append(f"v{number}")
        step = STEPS[random.integers(3 if random.random() < 0.3 else len(STEPS))]
        body.append(step.format(y=names[-1], a=a, b=b, channels=channels))
    square = (channels, channels)
    ops = tuned_ops(
        "  ".join([*body, f"y = Conv({names[-1]}, w)"]),
        " ".join(["y", *random.choice(names, seed % 3, replace=False)]),
        first=(channels, 32, 1, 1),
        w=(*square, 1, 1),
        w3=(*square, 3, 3),
        d=(channels, 1, 3, 3),
        bias=(channels,),
        each=(channels, 1, 1),
        half=0.5,
        variance=np.ones(channels, np.float32),
        scales=np.float32([1, 1, 2, 3]),
        start=[3],
        end=[3 + channels],
        axis=[1],
    )
    assert ops["Pointwise"]
