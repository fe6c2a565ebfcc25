"""A client of TensorFlow Serving's gRPC services, and its tensors as arrays."""

import grpc
import ml_dtypes
import numpy as np
import pytest
from google.protobuf.message_factory import GetMessageClass

from graphferry.protos import tensorflow as tf
from graphferry.protos import tf_serving as pb
from support.serving import PATIENCE_S

# NumPy's type and the typed field of each dtype.
DTYPES = {
    tf.DT_FLOAT: (np.float32, "float_val"),
    tf.DT_DOUBLE: (np.float64, "double_val"),
    tf.DT_HALF: (np.float16, "half_val"),
    tf.DT_BFLOAT16: (ml_dtypes.bfloat16, "half_val"),
    tf.DT_INT8: (np.int8, "int_val"),
    tf.DT_INT16: (np.int16, "int_val"),
    tf.DT_INT32: (np.int32, "int_val"),
    tf.DT_INT64: (np.int64, "int64_val"),
    tf.DT_UINT8: (np.uint8, "int_val"),
    tf.DT_UINT16: (np.uint16, "int_val"),
    tf.DT_UINT32: (np.uint32, "uint32_val"),
    tf.DT_UINT64: (np.uint64, "uint64_val"),
    tf.DT_BOOL: (np.bool_, "bool_val"),
    tf.DT_STRING: (np.object_, "string_val"),
}
_BY_NUMPY_TYPE = {np.dtype(numpy_type): dtype for dtype, (numpy_type, _) in DTYPES.items()}


class Stub:
    """Has each method of both services, such as `stub.GetModelStatus(request)`."""

    def __init__(self, channel):
        for service in pb.DESCRIPTOR.services_by_name.values():
            for method in service.methods:
                call = channel.unary_unary(
                    f"/{service.full_name}/{method.name}",
                    GetMessageClass(method.input_type).SerializeToString,
                    GetMessageClass(method.output_type).FromString,
                )
                setattr(self, method.name, call)

    def predict(self, name, inputs, **options):
        """Return the outputs as arrays. The arguments are those of `predict_request`."""
        response = self.Predict(predict_request(name, inputs, **options), timeout=PATIENCE_S)
        return {output: to_array(tensor) for output, tensor in response.outputs.items()}


def model_spec(name, version=None, label=None, signature=""):
    chosen = None if version is None else {"value": version}
    return pb.ModelSpec(name=name, version=chosen, version_label=label, signature_name=signature)


def predict_request(name, inputs, output_filter=(), **spec):
    """`inputs` are arrays or TensorProtos, and `spec` is for `model_spec`."""
    tensors = {key: x if isinstance(x, tf.TensorProto) else to_tensor(x) for key, x in inputs.items()}
    return pb.PredictRequest(model_spec=model_spec(name, **spec), inputs=tensors, output_filter=output_filter)


def tensor_of(dtype, shape, **values):
    return tf.TensorProto(dtype=dtype, tensor_shape={"dim": [{"size": size} for size in shape]}, **values)


def to_tensor(array, is_typed=False):
    """Strings are objects of `bytes`, and always typed."""
    array = np.asarray(array)
    dtype = _BY_NUMPY_TYPE[array.dtype]
    if not is_typed and dtype != tf.DT_STRING:
        return tensor_of(dtype, array.shape, tensor_content=array.tobytes())
    field = DTYPES[dtype][1]
    values = array.view(np.uint16) if field == "half_val" else array
    return tensor_of(dtype, array.shape, **{field: values.ravel().tolist()})


def to_array(tensor):
    """Read an answer as old clients do: from the typed field, which must hold every value."""
    numpy_type, field = DTYPES[tensor.dtype]
    values = list(getattr(tensor, field))
    array = (
        np.array(values, np.uint16).view(numpy_type) if field == "half_val" else np.array(values, numpy_type)
    )
    return array.reshape([dim.size for dim in tensor.tensor_shape.dim])


def refusal(call, *arguments, **options):
    """Return the code's name and the details of a call that must fail."""
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, **options)
    return raised.value.code().name, raised.value.details()
