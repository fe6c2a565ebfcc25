import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry

raw = tf.raw_ops


def _internal(op_type, **arguments):
    """These operators have no Python function, which would give the defaults."""
    defaults = {a.name: None for a in op_def_registry.get(op_type).attr if a.HasField("default_value")}
    defaults.pop("num_host_args", None)
    return op_def_library.apply_op(op_type, "fused", **defaults | arguments)


def product(d):
    inputs = {"a": d.floats(3, 3), "b": d.weight(3, 3), "args": [d.weight(3)], "leakyrelu_alpha": 0.3}
    flips = {"transpose_a": d.flag(), "transpose_b": d.flag()}
    endings = [], ["Relu"], ["Relu6"], ["Elu"], ["LeakyRelu"], ["Tanh"], ["Sigmoid"]
    return [
        _internal("_FusedMatMul", fused_ops=["BiasAdd", *ending], **inputs, **flips) for ending in endings
    ]


def convolution(d):
    first, count = d.each(("BiasAdd", 1), ("FusedBatchNorm", 4))
    inputs = {"input": d.floats(1, d.size(3, 5), 4, 2), "filter": d.weight(2, 2, 2, 3), "host_args": []}
    inputs |= {"args": [d.weight(3, low=0.1) for _ in range(count)], "num_args": count}
    window = {"strides": [1, 2, 1, 1], "padding": d.pick("SAME", "VALID")}
    return _internal(
        "_FusedConv2D", fused_ops=[first, d.pick("Relu", "Elu")], epsilon=0.1, **inputs, **window
    )


def padded_convolution(d):
    inputs = {
        "input": d.floats(1, d.size(3, 5), 4, 2),
        "filter": d.weight(3, 2, 2, 2),
        "strides": [1, 1, d.int(1, 2), 1],
    }
    inputs |= {"paddings": [[0, 0], [1, 2], [d.int(0, 2), 1], [0, 0]], "mode": d.each("REFLECT", "SYMMETRIC")}
    inputs["padding"] = d.pick("SAME", "VALID")
    resizing = {"size": [d.int(3, 7), 6], "resize_align_corners": d.flag()}
    return raw.FusedPadConv2D(**inputs), raw.FusedResizeAndPadConv2D(**inputs, **resizing)
