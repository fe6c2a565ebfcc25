"""The answers are the reference kernels'. A tolerance is in steps of the coarsest result."""

import numpy as np
import tensorflow as tf

_REFERENCE = tf.lite.experimental.OpResolverType.BUILTIN_REF


def _calibrated(d, operators=tf.lite.OpsSet.TFLITE_BUILTINS_INT8, steps=2):
    def with_tolerance(content):
        interpreter = tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=_REFERENCE)
        scales = {tensor["index"]: tensor["quantization"][0] for tensor in interpreter.get_tensor_details()}
        last = [op["inputs"][0] for op in interpreter._get_ops_details() if op["op_name"] == "DEQUANTIZE"]
        d.tolerance = (steps + 0.01) * max(scales[index] for index in last)
        return content

    d.kernels, d.edit = _REFERENCE, with_tolerance
    d.converter = {
        "optimizations": [tf.lite.Optimize.DEFAULT],
        "representative_dataset": lambda: d.runs,
        "target_spec.supported_ops": [operators],
    }


def _network(d):
    x = d.floats(d.size(1, 2), 6, 6, 3, low=-1, high=1)
    x = tf.nn.relu6(tf.nn.conv2d(x, d.weight(3, 3, 3, 8), 1, "SAME") + d.weight(8))
    x = x + tf.nn.depthwise_conv2d(x, d.weight(3, 3, 8, 1, low=-0.3, high=0.3), [1] * 4, "SAME")
    x = tf.nn.avg_pool(tf.nn.max_pool(x, 2, 2, "VALID"), 2, 1, "VALID")
    return tf.reshape(x, [-1, 32]) @ d.weight(32, 6, low=-0.03, high=0.03) + d.weight(6, low=-0.1, high=0.1)


def int8_network(d):
    _calibrated(d)
    return _network(d)


def int16_network(d):
    _calibrated(d, tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8, steps=4)
    return _network(d)


def int8_operators(d):
    _calibrated(d)
    x, y = d.floats(2, 4, 4, 2, low=-1, high=1), d.floats(2, 4, 4, 2, low=-1, high=1)
    return [
        tf.concat([tf.nn.relu(x + y), x * d.weight(2), tf.nn.softmax(y)], 3),
        tf.pad(tf.transpose(tf.maximum(x, y), [0, 3, 1, 2]), [[0, 0], [1, 0], [0, 0], [0, 1]]),
        tf.nn.conv2d_transpose(x, d.weight(2, 2, 3, 2), [2, 8, 8, 3], 2) + d.weight(3),
        tf.reduce_mean(tf.tanh(x) - tf.sigmoid(y), [1, 2]),
        x @ tf.transpose(y, [0, 1, 3, 2]),
        tf.gather(d.weight(5, 3), d.ints(4, low=0, high=4, dtype="int32")),
    ]


def dynamic_range(d):
    """TFLite also rounds each layer's input, and an export does not."""
    d.converter, d.tolerance = {"optimizations": [tf.lite.Optimize.DEFAULT]}, 0.02
    x = tf.gather(d.weight(130, 32), d.ints(d.size(), low=0, high=129, dtype="int32"))
    return x, x @ d.weight(32, 130, low=-0.2, high=0.2)


def _levels(d, x, scale, zero_point=0, axis=0):
    return d.file.quantize(
        d.file.declare(x) if isinstance(x, str) else d.file.tensor(x), scale, zero_point, axis
    )


def largest_products(d):
    """Pairs of these overflow 16 bits, in which x86 without VNNI adds the products of signed weights."""
    d.kernels = _REFERENCE
    x = _levels(d, d.fed(np.full((1, 2, 2, 16), 127), "int8"), 1 / 255, -128)
    kernel, bias = np.full((8, 1, 1, 16), 127, "int8"), _levels(d, np.zeros(8, "int32"), 1 / 255 / 127)
    fields = {"options": "Conv2DOptions", "stride_w": 1, "stride_h": 1}
    return [
        d.builtin(
            "CONV_2D", x, _levels(d, kernel, [1 / 127] * 8), bias, out=_levels(d, "int8", 0.25), **fields
        ),
        d.builtin(
            "FULLY_CONNECTED",
            *(x, _levels(d, kernel.reshape(8, 16), 1 / 127), bias),
            out=_levels(d, "int8", 0.25),
            options="FullyConnectedOptions",
        ),
    ]


def uint8_layer(d):
    """The weights have a zero point, and the activation clamps more than the range does."""
    d.kernels, d.tolerance = _REFERENCE, 0.0201
    x = _levels(d, d.ints(1, 4, 4, 3, low=0, high=255, dtype="uint8"), 1 / 128, 128)
    kernel = _levels(d, d.random.integers(0, 256, (1, 2, 2, 6), "uint8"), 0.01, 110)
    bias = _levels(d, d.random.integers(-999, 999, 6, "int32"), 0.01 / 128)
    fields = {
        "stride_w": 1,
        "stride_h": 1,
        "depth_multiplier": 2,
        "fused_activation_function": "RELU_N1_TO_1",
    }
    y = _levels(d, "uint8", 0.02, 100)
    d.builtin("DEPTHWISE_CONV_2D", x, kernel, bias, out=y, options="DepthwiseConv2DOptions", **fields)
    return d.builtin("DEQUANTIZE", y, out="float32")


def levels_as_they_are(d):
    """These kernels take no notice of scales. The last two results change dtype and scale exactly."""
    x = _levels(d, d.ints(2, 3, low=-128, high=127, dtype="int8"), 0.1, 7)
    wide = _levels(d, d.ints(3, low=-999, high=999, dtype="int16"), 0.1)
    return [
        d.builtin("RESHAPE", x, [3, 2], out=_levels(d, "int8", 0.3, -5)),
        d.builtin("TRANSPOSE", x, [1, 0], out=_levels(d, "int8", 0.1, 7)),
        d.builtin("CAST", x, out="float32"),
        d.builtin("ARG_MAX", x, 1, out="int32", options="ArgMaxOptions", output_type="INT32"),
        d.builtin("QUANTIZE", x, out=_levels(d, "uint8", 0.1, 135)),
        d.builtin("QUANTIZE", wide, out=_levels(d, "int32", 0.025)),
    ]


def four_bits(d):
    """No input lies halfway between two levels."""
    return tf.quantization.fake_quant_with_min_max_args(d.floats(d.size(), 8), -1.23, 2.07, num_bits=4) + 1


def early_dynamic_range(d):
    """The first converter declared its signed weights as uint8."""
    d.tolerance = 0.02
    weight = _levels(d, d.random.integers(-127, 128, (4, 8), "int8").view("uint8"), 0.004)
    x = d.floats(2, 8, low=-1, high=1)
    return d.builtin("FULLY_CONNECTED", x, weight, d.weight(4), options="FullyConnectedOptions")


int16_network.draws = int8_operators.draws = dynamic_range.draws = largest_products.draws = 1
uint8_layer.draws = levels_as_they_are.draws = early_dynamic_range.draws = 1
