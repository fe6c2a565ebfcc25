"""XLA's own operators. TensorFlow compiles each one that it meets in a plain graph."""

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as raw
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.compiler.xla import xla_data_pb2 as axes


def _function(compute, *examples):
    return tf.function(compute).get_concrete_function(*(tf.TensorSpec([], x.dtype) for x in examples))


def _starts(d, rank):
    """Some lie before the start or past the end."""
    return d.ints(rank, low=-2, high=5, dtype=d.pick("int32", "int64"))


def dynamic_slice(d):
    x, starts = d.floats(d.size(2, 4), 5, 3), _starts(d, 3)
    whole_rows = tf.stack([tf.shape(x, starts.dtype)[0], 1, 3])
    return [xla.dynamic_slice(x, starts, sizes) for sizes in (tf.cast([2, 3, 1], starts.dtype), whole_rows)]


def dynamic_update_slice(d):
    rows = d.size(2, 4)
    x, flags = d.floats(rows, 5, 3), d.bools(6)
    updates = d.floats(rows, 1, 3), d.floats(d.size(0, 2), 2, 2), -x, x[:, :2]
    written = [xla.dynamic_update_slice(x, update, _starts(d, 3)) for update in updates]
    of_unknown_rank = tf.squeeze(flags[: d.fed(5)])
    return written, xla.dynamic_update_slice(of_unknown_rank, ~flags[:2], _starts(d, 1))


def pad(d):
    x = d.floats(d.size(3, 4), 3)
    before, after, between = ([d.int(low, 2), d.int(low, 2)] for low in (-1, -1, 0))
    fed = [d.fed(amounts, "int32") for amounts in ([-4, 1], [3, -1], [0, 2])]
    return xla.pad(x, d.floats(), before, after, between), xla.pad(x, 7.0, *fed)


def broadcast(d):
    x = d.floats(d.size(), 3, 2)
    return (
        xla.add(x, d.floats(3), broadcast_dims=[1]),
        xla.sub(x[:, 0], x, broadcast_dims=[0, 2]),
        xla.mul(x, d.floats()),
    )


def gather(d):
    x = d.floats(d.size(3, 5), 4, 3)
    rows = axes.GatherDimensionNumbers(
        offset_dims=[2, 3], collapsed_slice_dims=[0], start_index_map=[0], index_vector_dim=2
    )
    boxes = axes.GatherDimensionNumbers(
        offset_dims=[0, 2], collapsed_slice_dims=[1], start_index_map=[2, 1], index_vector_dim=0
    )
    batched = axes.GatherDimensionNumbers(
        offset_dims=[1],
        collapsed_slice_dims=[0],
        start_index_map=[0],
        index_vector_dim=0,
        operand_batching_dims=[2],
        start_indices_batching_dims=[2],
    )
    return [
        xla.gather(x, d.ints(*shape, low=-1, high=5), numbers, np.int64(sizes))
        for numbers, shape, sizes in (
            (rows, (2, 2), [1, 4, 3]),
            (boxes, (2, 3, 2), [2, 1, 2]),
            (batched, (1, 2, 3), [1, 2, 1]),
        )
    ]


def scatter(d):
    x = d.floats(d.size(3, 5), 4)
    rows = axes.ScatterDimensionNumbers(
        update_window_dims=[1], inserted_window_dims=[0], scatter_dims_to_operand_dims=[0], index_vector_dim=1
    )
    boxes = axes.ScatterDimensionNumbers(
        update_window_dims=[0, 2], scatter_dims_to_operand_dims=[1, 0], index_vector_dim=0
    )
    combine = _function(d.each(lambda a, b: a + b, lambda a, b: tf.maximum(b, a), lambda a, b: a * b), x, x)
    return (
        xla.scatter(x, d.fed([2, -1, 0, 7]), d.floats(4, 3), _function(lambda _, new: new, x, x), rows),
        xla.scatter(x, d.ints(2, 6, low=-1, high=3), d.floats(2, 6, 2), combine, boxes),
    )


def products(d):
    a, b = d.floats(d.size(), 2, 3, 4), d.floats(4, 5, 2)
    numbers = axes.DotDimensionNumbers(
        lhs_contracting_dimensions=[3],
        rhs_contracting_dimensions=[0],
        lhs_batch_dimensions=[1],
        rhs_batch_dimensions=[2],
    )
    narrow = [tf.cast(x * 30, "int8") for x in (a, b)]
    return (
        xla.dot_general(a, b, numbers),
        xla.dot_general(*narrow, numbers, preferred_element_type=tf.int32),
        xla.einsum(a, b, "abcd,deb->eac"),
    )


def convolution(d):
    groups = d.each(1, 2)
    x, weight = d.floats(d.size(), 6, d.size(6, 7), 2 * groups), d.weight(2, 4, 3, 2)
    numbers = axes.ConvolutionDimensionNumbers(
        input_batch_dimension=0,
        input_spatial_dimensions=[1, 2],
        input_feature_dimension=3,
        kernel_spatial_dimensions=[2, 0],
        kernel_output_feature_dimension=1,
        kernel_input_feature_dimension=3,
        output_feature_dimension=0,
        output_spatial_dimensions=[3, 1],
        output_batch_dimension=2,
    )
    return [
        xla.conv(x, weight, strides, padding, spread, dilations, numbers, groups, use_v2=is_second)
        for is_second, strides, padding, spread, dilations in (
            (False, [1, 2], [[1, 0], [2, 1]], [1, 1], [2, 1]),
            (True, [3, 1], [[-1, 2], [0, -2]], [2, 1], [1, 2]),
        )
    ]


def factorizations(d):
    d.tolerance = 1e-3
    x = d.floats(2, 3, 3)
    s, u, v = xla.svd(x[:, :, :2], 100, 1e-7)
    results = [s, u[..., :2] * s[:, None] @ tf.linalg.matrix_transpose(v)]
    for lower in (False, True):
        values, vectors = xla.self_adjoint_eig(x, lower, 100, 1e-7)
        results += [abs(values), abs(vectors)]
    return results


def reduce_precision(d):
    d.tolerance = 0
    edges = [1 + 2**-11, 1 + 3 * 2**-11, 65519, 65520, 2**-14, 2**-15, -np.inf, np.nan, 0]
    x = tf.concat([d.floats(8) * 1.2345, d.fed(edges, "float32")], 0)
    return [xla.reduce_precision(x, *bits) for bits in ((5, 10), (8, 7), (4, 3), (8, 23))]


def reductions(d):
    x, counts, flags = d.floats(d.size(), 3, 2), d.ints(4, 3, dtype="int32"), d.bools(3, 2)
    each = _function(lambda a, b, c, e: (a + c, tf.minimum(b, e)), x, x, x, x)
    both = {"init_value": [0.0, 0.5], "dimensions_to_reduce": [1], "reducer": each}
    return (
        xla.reduce(x, 1.0, [0, 2], _function(lambda a, b: tf.maximum(a, b), x, x)),
        xla.reduce(counts, 1, [1], _function(lambda a, b: a * b, counts, counts)),
        xla.reduce(flags, False, [1], _function(lambda a, b: a | b, flags, flags)),
        xla.variadic_reduce([x, -x], *both.values()),
        raw.xla_variadic_reduce([x, -x], **both),
    )


def reduce_window(d):
    x = d.floats(d.size(), d.size(4, 6), 5)
    largest, total = _function(lambda a, b: tf.maximum(a, b), x, x), _function(lambda a, b: a + b, x, x)
    return (
        xla.reduce_window(x, -np.inf, largest, [1, 2, 3], [1, 2, 1], padding=[(0, 0), (0, 1), (1, 1)]),
        xla.reduce_window(
            x, 0.0, total, [1, 3, 2], [2, 1, 2], [1, 2, 1], [1, 1, 3], [(0, 0), (2, -1), (0, 1)]
        ),
    )


def sorts(d):
    rows = d.size()
    x, ties = d.floats(rows, 5), d.ints(rows, 5, low=0, high=2, dtype="int32")
    falling = _function(lambda a, b, _, __: a > b, ties, ties, x, x)
    distinct = ties * 5 + tf.range(5)
    return (
        xla.sort(x),
        xla.sort(d.fed([np.nan, np.inf, 1, -np.inf], "float32")),
        xla.key_value_sort(distinct, x),
        xla.variadic_sort([ties, x], d.each(1, 0), falling, is_stable=True),
    )


def loop(d):
    n, x = d.ints(low=0, high=3, dtype="int32"), d.floats()

    @tf.function(jit_compile=True)
    def compiled(n, x):
        goes_on, step = _function(lambda i, _: i > 0, n, x), _function(lambda i, y: (i - 1, y * 2), n, x)
        return xla.while_loop([n, x], goes_on, step)

    return compiled(n, x)


def random_bits(d):
    state = tf.cast(d.fed([d.int(0, 2**62), -2, 5]), "uint64")  # The counter's low half runs over.
    return [
        raw.xla_rng_bit_generator(tf.random.Algorithm.PHILOX.value, state, [3, d.int(1, 5)], dtype)
        for dtype in ("uint32", "uint64")
    ]


def hints(d):
    x, n = d.floats(5, 2), d.ints(low=1, high=4, dtype="int32")

    @tf.function(jit_compile=True)
    def compiled(x, n):
        total = tf.reduce_sum(xla.set_dynamic_dimension_size(x, 0, n), 0)
        return total, xla.optimization_barrier(x, n), xla.set_bound(n, 4)

    return compiled(x, n)


scatter.draws = 3
broadcast.draws = factorizations.draws = hints.draws = loop.draws = 1
random_bits.draws = reduce_precision.draws = 1
