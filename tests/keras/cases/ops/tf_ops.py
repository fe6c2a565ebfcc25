import numpy as np
import tensorflow as tf
from tensorflow import keras
from tf_keras.src.engine import base_layer
from tf_keras.src.layers.core import tf_op_layer

from support.draws import keras_2_only


def _each(module, names, *operands, **settings):
    return [getattr(module, name)(*operands, **settings) for name in names.split()]


def _constant(d, *shape):
    return (d.random.integers(-64, 65, shape) / 64).astype("float32")


def _as_layer(function, *args, **kwargs):
    """A call that this release would split into several, or refuse. Others make one layer of it."""
    return tf_op_layer.TFOpLambda(function)(*args, **kwargs)


@keras_2_only
def unary(d):
    n = d.size()
    x, small, large = d.floats(n, 3), d.floats(n, 3, low=-0.9, high=0.9), d.floats(n, 3, low=1)
    return [
        *_each(tf.math, "abs negative sign square ceil floor round rint reciprocal_no_nan", x),
        *_each(tf.math, "asinh atan cos cosh erf erfc exp expm1 bessel_i0 sin sinh tanh sigmoid", x),
        *_each(tf.math, "acos asin atanh erfinv log1p tan", small),
        *_each(tf.math, "acosh lgamma digamma log reciprocal rsqrt sqrt", large),
        *_each(tf.math, "is_finite is_inf is_nan", tf.concat([x / 0.0, tf.sqrt(x)], 1)),
        *_each(tf.math, "softplus log_sigmoid", x),
        *_each(tf.nn, "relu relu6 elu selu softsign silu gelu leaky_relu softmax log_softmax", x * 2),
        *_each(tf.nn, "softmax log_softmax", x, axis=0),
        *_each(tf, "identity stop_gradient convert_to_tensor", x),
        *(
            tf.nn.leaky_relu(x, 0.1),
            tf.nn.gelu(x, approximate=True),
            ~(x > 0),
            tf.clip_by_value(x, -1, large),
        ),
        tf.cast(x, d.pick(tf.int32, "bool", tf.float16)),
        tf.saturate_cast(x * 100, tf.uint8),
        tf.bitwise.invert(tf.bitcast(x, tf.int32)),
    ]


@keras_2_only
def binary(d):
    n, integers = d.size(), d.each("int32", "int64")
    x, y, positive = d.floats(n, 2, 3), d.floats(n, 1, 3), d.floats(n, 2, 3, low=0.5)
    a, b = d.ints(n, 3, dtype=integers), d.ints(n, 3, low=1, high=4, dtype=integers)
    return [
        *_each(tf.math, "add subtract multiply maximum minimum atan2 squared_difference", x, y),
        *_each(tf.math, "divide truediv floordiv floormod xdivy xlogy xlog1py", x, positive),
        *_each(tf.math, "divide_no_nan multiply_no_nan", x, tf.round(y)),
        *_each(tf.math, "equal not_equal less less_equal greater greater_equal pow", a, b),
        *_each(tf.math, "logical_and logical_or logical_xor", a > 0, b > 2),
        *_each(tf.bitwise, "bitwise_and bitwise_or bitwise_xor left_shift right_shift", a, b),
        *_each(tf, "truncatediv truncatemod", a, b),
        *(
            x + 1,
            2 - x,
            3 / positive,
            2**y,
            x * _constant(d, 3),
            tf.constant(_constant(d, 2, 1)) + x,
            x @ _constant(d, 3, 1),
        ),
        *(a / b, a // 2, a % b, -a - 7, a > 1, tf.realdiv(x, 4), tf.add_n([x, positive])),
        *(
            tf.where(x > y, x, 0),
            tf.where(a > 0, 1.0, -1.0),
            tf.where(a > 0),
            tf.compat.v1.where(a[:, 0] > 0, a, b),
        ),
        tf.nn.bias_add(x, _constant(d, 3)),
    ]


@keras_2_only
def reductions(d):
    n = d.size()
    x, whole = d.floats(n, 3, 4, low=-2, high=2), d.ints(n, 3, 4, low=-2, high=2, dtype="int32")
    over = {"axis": d.each((1, 2), None, 1, -1), "keepdims": d.flag()}
    rows, ids = d.floats(4, 2), d.ints(4, low=0, high=2, dtype="int32")
    names = "sum mean prod max min std variance logsumexp euclidean_norm".split()
    return tf.nest.flatten(
        [
            [getattr(tf.math, f"reduce_{name}")(x, **over) for name in names],
            [
                _each(tf, "reduce_all reduce_any", whole > 0, **over),
                _each(tf.math, "count_nonzero reduce_mean", whole, **over),
            ],
            [tf.argmax(whole, d.pick(None, 1)), tf.argmin(x, -1, output_type=tf.int32)],
            [tf.cumsum(x), tf.math.cumprod(x, 1, exclusive=d.flag(), reverse=d.flag())],
            _each(tf, "sort argsort", whole, axis=d.pick(1, -1), direction=d.pick("ASCENDING", "DESCENDING")),
            [tf.nn.moments(x, [1, 2], keepdims=d.flag()), list(tf.math.top_k(whole, 2))],
            tf.math.in_top_k(tf.abs(whole[:, 0, 0]), x[:, 0], 2),
            _each(tf.math, "segment_sum segment_max segment_mean", rows, tf.sort(ids)),
            _each(tf.math, "unsorted_segment_sum unsorted_segment_max", rows, ids, 4),
            [
                tf.norm(x),
                tf.norm(x, d.pick(1, 3, np.inf), axis=1),
                tf.norm(x, d.pick(1, 2, np.inf), axis=[1, 2]),
            ],
            [tf.math.l2_normalize(x, d.pick(None, -1)), tf.clip_by_norm(x, 2.0, [2])],
            tf.nn.batch_normalization(x, _constant(d, 4), 2.0, d.pick(None, 0.5), _constant(d, 4), 0.1),
        ]
    )


@keras_2_only
def shapes(d):
    n = d.size()
    x, y, rows = d.floats(n, 4, 6), d.floats(n, 4, 6), d.floats(2, 2)
    count = tf.shape(x)[0]
    return tf.nest.flatten(
        [
            [_each(tf, "shape rank", x), tf.shape(x, tf.int64), tf.ensure_shape(x, [None, 4, 6])],
            [
                tf.reshape(x, (count, -1, 3)),
                tf.reshape(x, tf.concat([tf.shape(x)[:1], tf.constant([24])], 0)),
            ],
            [tf.transpose(x), tf.transpose(x, (0, 2, 1)), tf.linalg.matrix_transpose(x)],
            [tf.expand_dims(x, d.pick(1, -1)), tf.squeeze(x[:, :1], d.pick(1, [-2])), tf.squeeze(rows[:1])],
            [
                tf.reverse(x, [1]),
                tf.roll(x, [1, -2], [1, 2]),
                _each(tf, "concat stack", [x, y], d.pick(1, -1)),
            ],
            [tf.concat([rows, tf.constant(_constant(d, 2, 1))], 1), tf.stack([count, 3])],
            [tf.unstack(x, axis=1), tf.split(x, [1, -1, 2], axis=2), tf.split(x, 2, axis=1)],
            [
                tf.tile(rows, [count, 2]),
                tf.broadcast_to(rows, [count, 2, 2]),
                tf.repeat(x, 2, d.pick(None, 1)),
            ],
            tf.pad(x, ((0, 0), (1, 2), (2, 0)), d.pick("reflect", "SYMMETRIC")),
            tf.pad(x, [[0, count], [0, 0], [2, 1]], constant_values=d.pick(0, 1.5)),
            [
                _each(tf, "zeros_like ones_like", x, d.pick(None, tf.int32)),
                _each(tf, "zeros ones", (count, 2)),
            ],
            [tf.fill([count, 2], 0.5), tf.range(count), tf.range(1, count + 2, 2), tf.eye(count, 3)],
            [tf.random.normal([count, 2], 3.0, 0.0), tf.random.uniform(tf.shape(x)[:2], 2, 2)],
        ]
    )


@keras_2_only
def indexing(d):
    n = d.size()
    x, ids = d.floats(n, 4, 5), d.ints(n, 2, low=0, high=3, dtype=d.each("int32", "int64"))
    grid, places, half = d.floats(3, 4), [[0, 1], [2, 3]], tf.shape(x)[1] // 2
    d.container = "h5"  # Keras 2 cannot put an ellipsis into a .keras file.
    return [
        *(x[0], x[:, -1], x[..., ::-1], x[:, None, 1:3, -4:], x[..., tf.newaxis], x[:, -1:0:-2, 2], x[1:]),
        *(
            x[:, :half],
            x[:, half, half::half],
            x[ids[:, 0] > 1],
            tf.boolean_mask(x, [True, False] * 2, axis=1),
        ),
        *(
            tf.slice(x, [0, 1, 1], [-1, 2, half]),
            tf.strided_slice(x, [0, 1], [1, 4], [1, 2], shrink_axis_mask=1),
        ),
        *(tf.gather(x, [2, 0], axis=-1), tf.gather(x, ids, batch_dims=1), tf.gather(_constant(d, 4, 2), ids)),
        *(
            tf.gather_nd(grid, places),
            tf.gather_nd(x, ids, batch_dims=1),
            tf.nn.embedding_lookup(grid, ids % 3),
        ),
        *(tf.one_hot(ids, 3), tf.one_hot(ids, 3, 5, -1, axis=1), tf.sequence_mask(ids, d.pick(None, 3))),
        tf.scatter_nd(tf.constant(places), grid[0, :2], [3, 4]),
        *_each(tf, "tensor_scatter_nd_update tensor_scatter_nd_add", grid, places, grid[0, :2]),
    ]


@keras_2_only
def linear(d):
    n = d.size(1, 2)
    a, b = d.floats(n, 3, 3, low=-1, high=1), d.floats(n, 3, 2)
    square = tf.matmul(a, a, transpose_b=True) + np.eye(3, dtype="float32")
    sound, z = d.floats(n, 12), tf.complex(a, square)
    spectra = [
        *_each(tf.signal, "fft ifft fft2d ifft2d", z),
        _as_layer(tf.signal.rfft, sound, d.pick(None, [16])),
        _as_layer(tf.signal.stft, sound, d.pick(4, 5), 3, pad_end=d.flag()),
        tf.math.conj(z) * tf.cast(a, tf.complex64),
    ]
    return tf.nest.flatten(
        [
            [
                tf.matmul(a, b, transpose_a=True),
                tf.linalg.matvec(a, b[:, :, 0]),
                tf.tensordot(a, b, [[1], [1]]),
            ],
            [
                _each(tf.linalg, "det inv cholesky trace diag diag_part", square),
            ],
            [
                _each(tf.linalg, "solve triangular_solve", square, b),
                tf.linalg.band_part(a, 1, 0),
                tf.linalg.cross(a, square),
            ],
            [_each(tf.math, "real imag", spectrum) for spectrum in spectra],
            [
                tf.abs(z),
                tf.math.angle(z),
                _as_layer(tf.signal.irfft, z),
                tf.signal.frame(a, 2, 2, pad_end=True, axis=1),
            ],
        ]
    )


@keras_2_only
def images(d):
    n = d.size(1, 2)
    x, line, volume = (
        d.floats(n, d.size(4, 5), 6, 3, low=0, high=1),
        d.floats(1, 5, 3),
        d.floats(1, 2, 3, 3, 1),
    )
    pixels, blocks = d.ints(4, 4, 3, low=0, high=255, dtype="uint8"), d.floats(1, 2, 2, 4)
    kernel, padding, image = _constant(d, 3, 2, 3, 2), d.each("SAME", "VALID"), tf.image
    return [
        *(tf.nn.conv2d(x, kernel, 2, padding), tf.nn.conv2d(x, kernel, 1, [[0, 0], [1, 0], [0, 2], [0, 0]])),
        *(
            tf.nn.conv1d(line, kernel[0], 2, padding),
            tf.nn.convolution(x, kernel, padding="SAME", dilations=2),
        ),
        tf.nn.conv3d(volume, _constant(d, 2, 2, 2, 1, 1), [1] * 5, padding),
        tf.nn.depthwise_conv2d(x, kernel, [1, 2, 2, 1], padding),
        tf.nn.conv2d_transpose(blocks, _constant(d, 3, 3, 1, 4), [1, 4, 3, 1], 2),
        *_each(tf.nn, "max_pool avg_pool max_pool2d avg_pool2d", x, (3, 2), [1, 2, 2, 1], padding),
        *_each(tf.nn, "max_pool1d avg_pool1d", line, 2, 2, padding),
        *_each(tf.nn, "max_pool3d avg_pool3d", volume, 2, 1, padding),
        *_each(tf.nn, "depth_to_space space_to_depth", blocks, 2),
        tf.nn.local_response_normalization(x, 1, 2.0),
        *(image.resize(x, tf.shape(x)[1:3] // 2), image.resize(pixels, (3, 9), preserve_aspect_ratio=True)),
        image.resize(x, (3, 4), d.pick("nearest", "bicubic", "area", "gaussian"), antialias=d.flag()),
        *_each(
            tf.compat.v1.image, "resize_bilinear resize_bicubic resize_nearest_neighbor", x, (3, 4), d.flag()
        ),
        *_each(
            image, "rgb_to_hsv hsv_to_rgb flip_left_right flip_up_down transpose per_image_standardization", x
        ),
        *(image.grayscale_to_rgb(image.rgb_to_grayscale(x)), image.convert_image_dtype(pixels, tf.float32)),
        image.convert_image_dtype(x * 2, tf.uint8, saturate=True),
        *(image.pad_to_bounding_box(pixels, 1, 0, 6, 5), image.crop_to_bounding_box(x, 1, 2, 2, 3)),
        image.extract_patches(x, [1, 2, 3, 1], [1, 2, 3, 1], [1, 1, 1, 1], padding),
        image.crop_and_resize(x, [[0.1, 0.2, 0.8, 0.9]], [0], (2, 2)),
    ]


@keras_2_only
def whole_calls(d):
    n, layer = d.size(), _as_layer
    x, image, lengths = (
        d.floats(n, 3, 3),
        d.floats(n, d.size(3, 6), 5, 2),
        d.ints(n, low=0, high=2, dtype="int32"),
    )
    kernel = _constant(d, 2, 2, 2, 1)
    return tf.nest.flatten(
        [
            [
                layer(tf.size, x),
                layer(tf.math.logical_xor, x > 0, x > 1),
                layer(tf.linalg.matvec, x, x[:, 0]),
            ],
            [layer(tf.nn.moments, x, [1]), layer(tf.nn.batch_normalization, x, 0.5, 2.0, None, 3.0, 0.1)],
            [layer(tf.math.in_top_k, lengths, x[:, 0], 2), layer(tf.nn.max_pool, image, 2, 1, "SAME")],
            [layer(tf.compat.v1.reduce_sum, x, reduction_indices=1, keep_dims=True), tf.nn.crelu(x)],
            [tf.linalg.normalize(x, axis=1), tf.math.scalar_mul(2.0, x), keras.backend.batch_flatten(x)],
            [tf.reverse_sequence(x, lengths, 1, 0), tf.debugging.check_numerics(x, "x")],
            [tf.linspace(0.0, 2.0, tf.shape(image)[1]), tf.image.rot90(image, d.int(1, 3))],
            [tf.image.resize_with_crop_or_pad(image, 4, 8), tf.nn.atrous_conv2d(image, kernel, 2, "SAME")],
            tf.nn.separable_conv2d(image, kernel, _constant(d, 1, 1, 2, 3), [1, 2, 2, 1], "SAME"),
        ]
    )


@keras_2_only
def boxes(d):
    n = d.size(1, 2)
    corners, scores = (
        d.floats(n, 6, 1, 4, low=0, high=1.2),
        d.tensor(d.random.random, n, 6, 2, dtype="float32"),
    )
    first = corners[0, :, 0], scores[0, :, 0]
    return [
        tf.image.non_max_suppression(*first, 4, 0.1),
        *tf.image.non_max_suppression_with_scores(*first, 4, 0.3, 0.2, soft_nms_sigma=0.5),
        *tf.image.combined_non_max_suppression(corners, scores, 3, 4, 0.1, clip_boxes=d.flag()),
    ]


@keras_2_only
def strings(d):
    n = d.size()
    text = d.strings(n, 2, choices=[" A b", "<br>c ", ""])
    return [
        *_each(tf.strings, "lower upper strip", text),
        tf.strings.regex_replace(text, "<.*>", " "),
        tf.strings.to_hash_bucket_fast(text, 7),
        tf.strings.to_number(tf.strings.as_string(d.ints(n, 2))),
    ]


@keras_2_only
def masks(d):
    """A cast that changes nothing returns the tensor itself, which still has its mask."""
    x = keras.layers.Embedding(3, 2, mask_zero=True)(d.fed([[1, 2, 0], [2, 0, 0]], "int32"))
    results = (
        tf.cast(x, "float32"),
        tf.identity(x),
        x * 1,
        x[:],
        tf.pad(x, [[0, 0]] * 3),
        tf.reduce_sum(x, []),
    )
    return [keras.layers.GlobalAveragePooling1D()(y) for y in results]


def _as_node(function, *inputs):
    """Make the layer that TensorFlow 2.0 to 2.3 made of a call, which must be a single node."""
    with tf.Graph().as_default():
        placeholders = [tf.compat.v1.placeholder(x.dtype, x.shape) for x in inputs]
        node = tf.nest.flatten(function(*placeholders))[0].op
        constants = {
            i: tf.get_static_value(x) for i, x in enumerate(node.inputs) if x.op.type != "Placeholder"
        }
    return base_layer.TensorFlowOpLayer(node.node_def.SerializeToString(), node.type, constants)(list(inputs))


@keras_2_only
def nodes(d):
    n = d.size()
    x, y, ids = d.floats(n, 4, 2), d.floats(n, 4, 2), d.ints(n, 2, low=0, high=3)
    d.container = "h5"
    return tf.nest.flatten(
        [
            _as_node(lambda x: 2 - x, x),
            _as_node(lambda x: x / [2.0, 4.0], x),
            _as_node(lambda x: tf.maximum(x, 1), x),
            _as_node(lambda x: x[:, ::-2, None], x),
            _as_node(lambda x, y: tf.concat([x, y], -1), x, y),
            _as_node(lambda x: tf.split(x, 2, 1), x),
            _as_node(lambda x: tf.reduce_mean(x, [1], keepdims=True), x),
            _as_node(lambda x: tf.nn.leaky_relu(x, 0.1), x),
            _as_node(lambda x: tf.cast(x, tf.int32), x),
            _as_node(lambda x, y: tf.einsum("bij,bik->bjk", x, y), x, y),
            _as_node(lambda ids: tf.one_hot(ids, 4), ids),
            _as_node(lambda x: tf.pad(x, [[0, 0], [1, 2], [0, 0]], "REFLECT"), x),
            _as_node(tf.identity, x),
        ]
    )


unary.draws = binary.draws = linear.draws = images.draws = boxes.draws = strings.draws = masks.draws = 1
