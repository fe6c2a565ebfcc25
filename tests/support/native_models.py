"""One-node models of a custom op, and the three ways in which onnxruntime can run them."""

import numpy as np
import onnx
import onnx_ir
import onnxruntime
from onnx import helper
from onnx_ir.passes.common import InlinePass

from graphferry import custom_ops
from graphferry.custom_ops.declaration import DOMAIN, DOMAIN_VERSION, OPSET

WAYS = ["kernel", "function", "inlined"]


def one_node_model(op, attributes, shapes=None):
    """Without `shapes` even the ranks are unknown, and the model has no standard body."""

    def declare(dtypes, shapes):
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            for (name, dtype), shape in zip(dtypes.items(), shapes or [None] * len(dtypes), strict=True)
        ]

    node = helper.make_node(op.name, op.inputs, op.outputs, domain=DOMAIN, **attributes)
    outputs = declare(op.outputs, shapes and op.output_shapes(*shapes, **attributes))
    return helper.make_model(
        helper.make_graph([node], op.name, declare(op.inputs, shapes), outputs),
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(DOMAIN, DOMAIN_VERSION)],
        functions=[op.standard_body(*shapes, **attributes)] if shapes else [],
        ir_version=10,
    )


def runner(way, op, attributes, shapes=None, threads=1):
    """Return a function from the op's inputs to its outputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if way == "kernel":
        model = one_node_model(op, attributes)
        options.register_custom_ops_library(str(custom_ops.library_path()))
    else:
        model = one_node_model(op, attributes, shapes)
        if way == "inlined":
            model = onnx_ir.to_proto(InlinePass()(onnx_ir.from_proto(model)).model)
        onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda *inputs: session.run(None, dict(zip(op.inputs, inputs, strict=True)))


def assert_identical(outputs, expected, note=""):
    for output, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(output, wanted, strict=True, err_msg=str(note))
