import importlib

import numpy as np
from tensorflow import keras

from support.draws import keras_3_only

ops = getattr(keras, "ops", None)


def _each(names, *operands, **settings):
    return [getattr(ops, name)(*operands, **settings) for name in names.split()]


def _constant(d, *shape):
    return (d.random.integers(-64, 65, shape) / 64).astype("float32")


def _operation(name, **settings):
    """One that only older releases put into a model by themselves."""
    return getattr(importlib.import_module("keras.src.ops.numpy"), name)(**settings)


def _flat(results):
    return keras.tree.flatten(results)


@keras_3_only
def unary(d):
    n, integers = d.size(), d.each("int32", "int64", "uint8")
    x, small, whole = d.floats(n, 3), d.floats(n, 3, low=-0.9, high=0.9), d.ints(n, 3, low=1, dtype=integers)
    odd = ops.concatenate([x / 0.0, ops.sqrt(x)], axis=1)
    return [
        *_each("absolute negative sign square trunc ceil floor copy stop_gradient signbit round", x),
        *_each("arcsinh arctan cos cosh erf erfc exp exp2 expm1 i0 sin sinh tanh sigmoid", x),
        *_each("cbrt deg2rad rad2deg fabs sinc logical_not", x),
        *_each("arccos arcsin arctanh erfinv log1p tan", small),
        *_each(
            "arccosh lgamma log log2 log10 reciprocal rsqrt sqrt absolute isnan bitwise_invert bitwise_not",
            whole,
        ),
        *_each("isfinite isinf isnan isneginf isposinf nan_to_num", odd),
        ops.nan_to_num(odd, 1.0, 2.0, -3.0),
        ops.round(x, d.pick(-1, 1)),
        _operation("Abs")(x),
        ops.clip(x, -1, 0.5),
        ops.cast(x, d.pick("int32", "bool", "float16")),
        ops.saturate_cast(x * 100, d.pick("uint8", "int8")),
        ops.array(x, "float64"),
        ops.convert_to_tensor(x),
    ]


@keras_3_only
def binary(d):
    n = d.size()
    x, y, positive = d.floats(n, 2, 3), d.floats(n, 1, 3), d.floats(n, 2, 3, low=0.5)
    a, b = d.ints(n, 3, dtype="int32"), d.ints(n, 3, low=1, high=4, dtype=d.each("int32", "int64"))
    return _flat(
        [
            _each("add subtract multiply maximum minimum arctan2 copysign hypot logaddexp logaddexp2", x, y),
            _each("divide true_divide floor_divide mod fmod", x, positive),
            _each("power float_power", positive, y),
            _each("fmax fmin", ops.sqrt(x), y),
            _each("equal not_equal less less_equal greater greater_equal floor_divide mod power", a, b),
            _each("bitwise_and bitwise_or bitwise_xor left_shift right_shift", a, b),
            _each("bitwise_left_shift bitwise_right_shift", a, 2),
            _each("logical_and logical_or logical_xor", a, b > 2),
            _each("divide_no_nan heaviside", ops.round(x), ops.round(y)),
            [
                2 - x,
                3 / positive,
                2**y,
                x * _constant(d, 3),
                ops.convert_to_tensor(_constant(d, 2, 1)) + x,
                x // 0.1,
            ],
            ops.add(ops.concatenate([x, y], 1), _constant(d, 3, 1)),
            ops.isclose(x, y, 0.5, 0.25),
            ops.isin(a, [1, -2, 3], invert=d.flag()),
            [ops.where(a, b, 0.5), ops.where(x > y, 1, 0), ops.nonzero(a)],
        ]
    )


@keras_3_only
def promotion(d):
    kinds = "bool uint8 int8 int16 uint32 int32 int64 float16 float32 float64".split()
    tensors = [d.ints(1, 2, low=1, high=1 if kind == "bool" else 5, dtype=kind) for kind in kinds]
    d.tolerance, results = 2e-3, []
    for x in tensors:
        other = d.pick(*tensors[1:])
        number = d.pick(2, 0.3, np.array([1, 2], "int16"), np.array([1, 2]), np.array([0.5, 2]))
        results += [ops.multiply(x, other), ops.multiply(number, x), ops.divide(x, d.pick(other, number))]
        results += [ops.greater(x, d.pick(2, 1.0001)), ops.concatenate([x, other])]
        results += _each(d.pick("sum", "mean", "sqrt", "exp"), x)
    return results


@keras_3_only
def half_precision(d):
    x = ops.cast(d.floats(d.size(), 2, 3, low=-1, high=1), d.each("float16", "bfloat16"))
    d.tolerance = 2e-2
    results = [
        *(x * 0.5 + 1, x / 3, x // 0.25, x**2, x @ ops.transpose(x, (0, 2, 1)), ops.where(x > 0.1, x, 0)),
        *_each("mean sum max var softmax argmax cumsum", x, axis=-1),
        *_each("exp gelu relu silu tanh absolute", x),
        *(ops.clip(x, -0.5, 0.5), ops.concatenate([x, x[:, ::-1]], 1), ops.pad(x, 1), ops.normalize(x)),
    ]
    return [ops.cast(y, "float32") for y in results]


@keras_3_only
def activations(d):
    x, axis = d.floats(d.size(), 4, 2), d.pick(1, -1)
    return [
        *_each("relu relu6 selu silu softplus softsign log_sigmoid hard_sigmoid hard_silu hard_tanh", x * 2),
        *_each("sparse_plus sparse_sigmoid tanh_shrink gelu", x),
        *_each("leaky_relu elu celu soft_shrink hard_shrink squareplus", x, d.float(0.1, 2)),
        *_each("softmax log_softmax glu sparsemax", x, axis),
        *_each("softmax log_softmax", x, d.each(None, (0, 2))),
        ops.gelu(x, approximate=False),
        ops.threshold(x, 0.5, -2.0),
    ]


@keras_3_only
def reductions(d):
    n = d.size()
    x, whole = d.floats(n, 3, 4, low=-2, high=2), d.ints(n, 3, 4, low=-2, high=2, dtype="int32")
    over = {"axis": d.each((1, 2), None, 1, -1), "keepdims": d.flag()}
    axis, ids = d.each(1, -1, None), d.ints(4, low=0, high=2, dtype="int32")
    return _flat(
        [
            _each("sum mean prod max min amax amin std var logsumexp ptp median", x, **over),
            _each("nansum nanprod nanmean nanmax nanmin nanvar nanstd", ops.sqrt(x), **over),
            _each("all any", whole, **over),
            [_operation(name, **over)(x) for name in ("Amax", "Amin")],
            _each("max min", whole, axis=1, initial=1),
            _each("argmax argmin", whole, axis=axis, keepdims=d.flag()),
            _each("cumsum cumprod sort argsort count_nonzero", whole, axis=axis),
            [ops.average(x, axis=1), ops.average(x, axis=1, weights=np.array([1, 2, 4], "float32"))],
            ops.quantile(x, 0.3, method="lower", **over),
            ops.percentile(
                x, d.pick(30, [10, 75]), method=d.each("linear", "lower", "nearest", "midpoint"), **over
            ),
            [
                ops.moments(x, [1, 2], keepdims=d.flag()),
                ops.diff(x, 2, axis=d.pick(1, -1)),
                ops.top_k(whole, 2),
            ],
            ops.in_top_k(ops.absolute(whole[:, 0, 0]), x[:, 0], 2),
            _each("segment_sum segment_max segment_min segment_prod", d.floats(4, 2), ids, num_segments=4),
        ]
    )


@keras_3_only
def shapes(d):
    n = d.size()
    x, y, rows = d.floats(n, 4, 6), d.floats(n, 4, 6), d.floats(4, 2)
    return _flat(
        [
            [ops.reshape(x, (-1, 8, 3)), ops.ravel(x), ops.broadcast_to(rows, (2, 4, 2))],
            [
                ops.transpose(x),
                ops.transpose(x, (0, -1, 1)),
                ops.swapaxes(x, 0, -1),
                ops.moveaxis(x, (0, 1), (2, 0)),
            ],
            [
                ops.expand_dims(x, d.pick(1, -1)),
                ops.squeeze(x[:, :1], d.pick(1, -2)),
                ops.squeeze(rows[:, :1]),
            ],
            [ops.flip(x, d.pick(None, 1)), _each("fliplr flipud", x), ops.rot90(rows, d.int(-1, 3), (0, 1))],
            [ops.roll(x, 2, d.each(1, None)), ops.roll(x, (1, -2), (1, 2))],
            [_each("concatenate stack", [x, y], d.pick(1, -1)), ops.append(x, y, d.pick(None, 2))],
            _each("hstack vstack dstack column_stack", [rows, rows * 2]),
            _each("dstack column_stack", [rows[:, 0], rows[:, 1]]),
            [ops.unstack(rows, axis=-1), ops.split(x, [1, 4], axis=2), ops.split(x, 2, axis=1)],
            [ops.array_split(x, 4, axis=2), _each("hsplit dsplit", x, 2), ops.vsplit(rows, [1])],
            [
                ops.tile(x, d.pick((2, 1), (1, 2, 1))),
                ops.repeat(x, 2, d.pick(None, 1, -1)),
                ops.repeat(rows, [0, 3], 1),
            ],
            ops.pad(x, ((0, 0), (1, 2), (2, 0)), d.pick("reflect", "symmetric")),
            ops.pad(x, d.pick(1, ((0, 1), (0, 0), (2, 1))), constant_values=d.pick(None, 1.5)),
            ops.meshgrid(rows[:, 0], rows[0, :], indexing=d.each("xy", "ij")),
            [_each("zeros_like ones_like empty_like", x, d.pick(None, "int32")), ops.full_like(x, 2.5)],
        ]
    )


@keras_3_only
def indexing(d):
    n = d.size()
    x, ids = d.floats(n, 4, 5), d.ints(n, 2, low=-4, high=3, dtype=d.each("int32", "int64"))
    grid, places = d.floats(3, 4), [[0, 1], [2, 3]]
    return [
        *(
            x[0],
            x[:, -1],
            x[..., ::-1],
            x[:, None, 1:3, -4:],
            x[..., None],
            x[:, -1:0:-2, 2],
            x[None, ..., 0, :9],
        ),
        ops.take(x, ids, axis=d.pick(1, -1, None)),
        ops.take(_constant(d, 4, 2), ids, axis=0),
        ops.take_along_axis(x, ids[:, :, None], axis=1),
        ops.one_hot(ids, 3, axis=d.pick(-1, 1), dtype=d.pick(None, "int32")),
        ops.multi_hot(ids, 3),
        ops.slice(grid, [1, 1], [2, 2]),
        ops.slice_update(grid, [d.int(0, 2), 1], grid[:2, :2]),
        ops.scatter(places, grid[0, :2], (3, 4)),
        ops.scatter_update(grid, places, grid[0, :2], reduction=d.each(None, "add", "max")),
        ops.digitize(x, np.array([-1.0, 0.0, 2.0])),
    ]


@keras_3_only
def linear(d):
    n, k = d.size(), d.int(-1, 1)
    a, b, vector = d.floats(n, 3, 3, low=-1, high=1), d.floats(n, 3, 2), d.floats(3)
    square = ops.matmul(a, ops.swapaxes(a, 1, 2)) + np.eye(3, dtype="float32")
    query, key = d.floats(n, 3, 4, 2, low=-1, high=1), d.floats(n, 2, 2, 2)
    kept = d.bools(n, 1, 3, 2)
    return _flat(
        [
            [a @ b, ops.matmul(a, vector), ops.einsum("bij,bik->bkj", a, b), ops.tensordot(a, b, ([1], [1]))],
            [ops.dot(a, b), ops.inner(a, vector), ops.outer(b, vector), ops.vdot(a, a), ops.cdist(a, a * 2)],
            [
                ops.cross(a, square, axis=d.pick(1, -1)),
                _each("tril triu", b, k),
                _each("diag diagflat", vector, k),
            ],
            [_each("diagonal trace", a, k, 1, 2), _each("det inv slogdet cholesky", square)],
            [ops.solve(square, b), ops.solve_triangular(square, b, lower=d.flag())],
            [ops.norm(vector), ops.norm(a, d.pick(0, 1, 3, np.inf), axis=-1, keepdims=d.flag())],
            ops.norm(a, d.each(1, "nuc", -np.inf, 2, "fro"), axis=(2, 1), keepdims=d.flag()),
            [ops.normalize(a, axis=1, order=d.each(2, 1)), ops.rms_normalization(a, vector, epsilon=0.1)],
            ops.layer_normalization(a, vector, vector, axis=d.pick(1, -1), epsilon=0.1),
            ops.batch_normalization(b, vector, vector * vector, 1, vector, d.pick(None, vector)),
            ops.dot_product_attention(
                query, key, key * 2, mask=kept, is_causal=d.flag(), scale=d.pick(None, 0.3)
            ),
        ]
    )


@keras_3_only
def windows(d):
    x, line = d.floats(d.size(1, 2), d.size(5, 6), 6, 2), d.floats(1, 5, 2)
    window = {"strides": d.pick(1, 2), "padding": d.each("same", "valid")}
    kernel = _constant(d, 3, 2, 2, 2)
    return [
        *_each("conv depthwise_conv conv_transpose", x, kernel, **window),
        *_each("conv depthwise_conv", line, kernel[0], padding="same", dilation_rate=2),
        ops.separable_conv(x, kernel, _constant(d, 1, 1, 4, 3), **window),
        *_each("max_pool average_pool", x, (3, 2), **window),
        *_each("max_pool average_pool", line, 2, data_format=d.pick("channels_first", "channels_last")),
        *_each("adaptive_max_pool adaptive_average_pool", line, 2),
    ]


@keras_3_only
def images(d):
    n, layout = d.size(1, 2), {"data_format": d.each("channels_last", "channels_first")}

    def laid_out(x):
        return ops.moveaxis(x, -1, -3) if layout["data_format"] == "channels_first" else x

    x = laid_out(d.floats(n, d.size(4, 5), 6, 3, low=0, high=1))
    pixels = laid_out(d.ints(4, 6, 3, low=0, high=255, dtype="uint8"))
    blocks = ops.space_to_depth(laid_out(d.floats(1, 2, 4, 1)), 2, **layout)
    method, image = d.pick("bicubic", "lanczos3", "nearest"), ops.image
    return [
        image.resize(x, (3, 4), **layout),
        image.resize(x, (3, 7), method, antialias=d.flag(), **layout),
        image.resize(x, (3, 2), crop_to_aspect_ratio=True, **layout),
        image.resize(x, (3, 2), pad_to_aspect_ratio=True, fill_value=0.5, **layout),
        image.resize(pixels, (3, 5), **layout),
        image.rgb_to_grayscale(x, **layout),
        image.rgb_to_hsv(x, **layout),
        image.hsv_to_rgb(x, **layout),
        image.pad_images(pixels, top_padding=1, target_height=7, right_padding=2, target_width=9, **layout),
        image.crop_images(x, bottom_cropping=1, target_height=2, right_cropping=2, left_cropping=1, **layout),
        image.extract_patches(x, (2, 3), padding=d.pick("same", "valid"), **layout),
        image.affine_transform(pixels / 255, np.array([1, 0.2, 0.3, 0, 0.9, -0.4, 0, 0]), **layout),
        blocks,
        ops.depth_to_space(blocks, 2, **layout),
    ]


@keras_3_only
def fourier(d):
    n = d.size(1, 2)
    pair, sound = (d.floats(n, 2, 4), d.floats(n, 2, 4)), d.floats(n, 12)
    return _flat(
        [
            _each("fft fft2 ifft2", pair),
            [ops.rfft(sound, d.pick(None, 8, 15)), ops.irfft(pair, d.pick(None, 4, 9))],
            ops.extract_sequences(sound, 4, 3),
            ops.stft(sound, d.pick(4, 5), 3, 8, d.pick("hann", "hamming", None), center=d.flag()),
        ]
    )


@keras_3_only
def masks(d):
    """A cast that changes nothing returns the tensor itself, which still has its mask."""
    x = keras.layers.Embedding(3, 2, mask_zero=True)(d.fed([[1, 2, 0], [2, 0, 0]], "int32"))
    results = ops.cast(x, "float32"), ops.copy(x), x * 1, x[:, :], ops.pad(x, 0), ops.stop_gradient(x)
    return [keras.layers.GlobalAveragePooling1D()(y) for y in results]


unary.draws = activations.draws = binary.draws = fourier.draws = masks.draws = 1
