"""One-node models of a custom op, and the three ways in which onnxruntime can run them."""

import numpy as np
import onnx
import onnx_ir
import onnxruntime
from onnx import helper
from onnx_ir.passes.common import InlinePass

from graphferry import custom_ops
from graphferry.custom_ops.declaration import DOMAIN_VERSION, OPSET
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.graph import GraphWriter
from graphferry.ir.types import Type

WAYS = ["kernel", "function", "inlined"]


def own_dtype(tensor, dtype):
    return np.dtype(dtype if len(tensor.dtypes) > 1 else tensor.dtypes[0])


def standard_body(op, shapes, attributes, dtype):
    types = [
        Type(own_dtype(t, dtype), tuple(shape)) for t, shape in zip(op.input_tensors, shapes, strict=True)
    ]
    return onnx_ir.to_proto(Emitter(GraphWriter()).standard_body(op, types, attributes))


def one_node_model(op, attributes, shapes=None, dtype="float32"):
    """Without `shapes` even the ranks are unknown, and the model has no standard body."""

    def declare(tensors, shapes):
        for tensor, shape in zip(tensors, shapes or [None] * len(tensors), strict=True):
            own = own_dtype(tensor, dtype)
            yield helper.make_tensor_value_info(tensor.name, helper.np_dtype_to_tensor_dtype(own), shape)

    node = helper.make_node(op.name, op.inputs, op.outputs, domain=op.domain, **attributes)
    outputs = declare(op.output_tensors, shapes and op.output_shapes(shapes, attributes))
    return helper.make_model(
        helper.make_graph([node], op.name, list(declare(op.input_tensors, shapes)), list(outputs)),
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(op.domain, DOMAIN_VERSION)],
        functions=[standard_body(op, shapes, attributes, dtype)] if shapes else [],
        ir_version=10,
    )


def open_shapes(op, inputs, fixed_sizes=()):
    """Return shapes in which only numbers of the declaration, and `fixed_sizes`, are known."""
    return [
        tuple(
            n if axis.isdigit() or axis in fixed_sizes else axis
            for axis, n in zip(t.axes, x.shape, strict=True)
        )
        for t, x in zip(op.input_tensors, inputs, strict=True)
    ]


def runner(way, op, attributes, shapes=None, threads=1, dtype="float32"):
    """Return a function from the op's inputs to its outputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if way == "kernel":
        model = one_node_model(op, attributes, dtype=dtype)
        options.register_custom_ops_library(str(custom_ops.library_path()))
    else:
        model = one_node_model(op, attributes, shapes, dtype)
        if way == "inlined":
            model = onnx_ir.to_proto(InlinePass()(onnx_ir.from_proto(model)).model)
            onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda *inputs: session.run(None, dict(zip(op.inputs, inputs, strict=True)))


def run(way, op, case, shapes=None, threads=1):
    """Run one case, in a model that by default has just its shapes."""
    shapes = shapes or [x.shape for x in case.inputs]
    return runner(way, op, case.attributes, shapes, threads, case.inputs[0].dtype)(*case.inputs)
