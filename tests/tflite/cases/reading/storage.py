import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema


def _layers(d, kept=1.0):
    """Whole blocks of the weights are zero, but for the share that is `kept`."""

    def weight(*shape):
        mask = d.random.random((*shape[:-2], shape[-2] // 4, shape[-1])) < kept
        return d.weight(*shape) * np.repeat(mask, 4, axis=-2)

    x = tf.nn.conv2d(d.floats(d.size(), 3, 3, 8), weight(3, 3, 8, 16), 1, "VALID")
    return tf.reshape(x, [-1, 16]) @ weight(16, 8)


def float16(d):
    d.converter = {"optimizations": [tf.lite.Optimize.DEFAULT], "target_spec.supported_types": [tf.float16]}
    return _layers(d)


def after_the_flatbuffer(d):
    d.converter = {"_experimental_use_buffer_offset": True}
    return _layers(d)


def sparse(d):
    d.converter = {"optimizations": [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]}
    return _layers(d, kept=0.2)


def sparse_in_blocks_of_two_axes(d):
    def rows(starts, positions):
        kind = schema.SparseIndexVector
        return schema.DimensionMetadataT(
            schema.DimensionType.SPARSE_CSR,
            *(
                0,
                kind.Uint16Vector,
                schema.Uint16VectorT(starts),
                kind.Uint8Vector,
                schema.Uint8VectorT(positions),
            ),
        )

    weight = d.file.declare("float32", (4, 9), data=d.weight(3, 2, 3).tobytes())
    whole = [schema.DimensionMetadataT(denseSize=size) for size in (2, 2, 3)]
    levels = [whole[0], rows([0, 2, 3], [0, 2, 1]), *whole[1:]]
    d.file.tensors[weight.index].sparsity = schema.SparsityParametersT([0, 1, 2, 3], [0, 1], levels)
    dense = d.builtin("DENSIFY", weight, out=d.file.declare("float32", (4, 9)))
    return d.builtin("ADD", d.floats(4, 9), dense, options="AddOptions")


def packed(d):
    results, x = [], d.floats(3, 5)
    for dtype, size in (("int4", 8), ("uint4", 8), ("int2", 4)):
        weight = d.file.quantize(d.file.declare(dtype, (3, 5), data=d.random.bytes(size)), [0.5, 0.25, 2])
        results.append(
            d.builtin("ADD", x, d.builtin("DEQUANTIZE", weight, out="float32"), options="AddOptions")
        )
    return results


float16.draws = after_the_flatbuffer.draws = sparse.draws = sparse_in_blocks_of_two_axes.draws = (
    packed.draws
) = 1
