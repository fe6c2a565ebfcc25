"""Write a .tflite file operator by operator, through TensorFlow's generated schema."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema

_ENUMS = {
    "fused_activation_function": schema.ActivationFunctionType,
    "padding": schema.Padding,
    "mode": schema.MirrorPadMode,
    "combiner": schema.CombinerType,
    "weights_format": schema.FullyConnectedOptionsWeightsFormat,
    "kernel_type": schema.LSTMKernelType,
    "reduce_function": schema.ReduceWindowFunction,
    "type": schema.LSHProjectionType,
}


@dataclass(frozen=True)
class Tensor:
    index: int
    dtype: str


def _dtype_name(dtype):
    return tf.as_dtype(dtype).name


def _options(table, fields):
    options = getattr(schema, f"{table}T")()
    for name, value in fields.items():
        first, *others = name.split("_")
        attribute = first + "".join(map(str.capitalize, others))
        assert hasattr(options, attribute), f"{table} has no {name}"
        is_enum = isinstance(value, str) and value.isupper()
        setattr(options, attribute, getattr(_ENUMS.get(name, schema.TensorType), value) if is_enum else value)
    return options


class File:
    def __init__(self):
        self.tensors, self.operators, self.codes, self.buffers = [], [], [], [schema.BufferT()]
        self.subgraphs = []  # those after the first
        self._inputs = {}

    def subgraph(self, dtypes, build):
        """Add a subgraph whose results are `build(*inputs)`, and return its index."""
        outer, self.tensors, self.operators = (self.tensors, self.operators), [], []
        inputs = [self.declare(dtype) for dtype in dtypes]
        outputs = [self.tensor(y).index for y in build(*inputs)]
        self.subgraphs.append(
            schema.SubGraphT(self.tensors, [x.index for x in inputs], outputs, self.operators)
        )
        self.tensors, self.operators = outer
        return len(self.subgraphs)

    def quantize(self, tensor, scale, zero_point=0, axis=0):
        scales = np.ravel(scale).astype("float32")
        self.tensors[tensor.index].quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=[zero_point] * len(scales), quantizedDimension=axis
        )
        return tensor

    def state(self, *shape, dtype="float32"):
        tensor = self.declare(dtype, shape)
        self.tensors[tensor.index].isVariable = True
        return tensor

    def declare(self, dtype, shape=(), name=None, data=None):
        """Add a tensor. `self.tensors[tensor.index]` has its other fields."""
        tensor = schema.TensorT(list(shape), getattr(schema.TensorType, dtype.upper()))
        tensor.name = name or f"t{len(self.tensors)}"
        if data is not None:
            tensor.buffer = len(self.buffers)
            self.buffers.append(schema.BufferT(np.frombuffer(data, np.uint8)))
        self.tensors.append(tensor)
        return Tensor(len(self.tensors) - 1, dtype)

    def tensor(self, operand):
        """Return the tensor for an input of the case, an earlier result, or numbers: int32 or float32."""
        if isinstance(operand, Tensor):
            return operand
        if not tf.is_tensor(operand):
            array = np.asarray(operand)
            if not isinstance(operand, np.ndarray | np.generic):
                array = array.astype({"i": "int32", "f": "float32"}.get(array.dtype.kind, array.dtype))
            return self.declare(_dtype_name(array.dtype), array.shape, data=array.tobytes())
        name = operand.op.name
        if name not in self._inputs:
            self._inputs[name] = self.declare(operand.dtype.name, name=name)
            self.tensors[-1].shapeSignature = [-1 if size is None else size for size in operand.shape]
        return self._inputs[name]

    def add(self, op_type, operands, out, options, fields):
        """Add an operator, and return its result, or its results if `out` is a list.

        `out` is the result's dtype, by default the first operand's, or a tensor from `declare`. An operand of
        None is absent. `options` names a table, such as "Conv2DOptions", and `fields` are its fields as the
        schema spells them, with enums by name. For a custom operator, `options` is bytes.
        """
        inputs = [None if operand is None else self.tensor(operand) for operand in operands]
        wanted = out if isinstance(out, list) else [out or inputs[0].dtype]
        outputs = [x if isinstance(x, Tensor) else self.declare(_dtype_name(x)) for x in wanted]
        operator = schema.OperatorT(
            len(self.codes), [x.index if x else -1 for x in inputs], [y.index for y in outputs]
        )
        code = getattr(schema.BuiltinOperator, op_type, schema.BuiltinOperator.CUSTOM)
        custom_code = op_type if code == schema.BuiltinOperator.CUSTOM else None
        self.codes.append(schema.OperatorCodeT(min(code, 127), custom_code, 1, code))
        if isinstance(options, bytes):
            operator.customOptions = list(options)
        elif options and hasattr(schema.BuiltinOptions, options):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = _options(options, fields)
        elif options:
            operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, options)
            operator.builtinOptions2 = _options(options, fields)
        self.operators.append(operator)
        return outputs if isinstance(out, list) else outputs[0]

    def content(self, draw, results):
        inputs = [self.tensor(x).index for x in draw.inputs]
        for index, array in zip(inputs, draw.runs[0], strict=True):
            self.tensors[index].shape = list(array.shape)
        graph = schema.SubGraphT(self.tensors, inputs, [y.index for y in results], self.operators)
        builder = flatbuffers.Builder()
        model = schema.ModelT(3, self.codes, [graph, *self.subgraphs], None, self.buffers)
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
