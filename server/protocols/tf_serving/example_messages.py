"""Classify, Regress and MultiInference: from a serialized request to a call that writes its response."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from google.protobuf.message import DecodeError

from graphferry.protos import tf_serving as pb
from graphferry.protos.wire import Damaged, field_prefix
from graphferry.server.core.aside import Pause
from graphferry.server.core.calls import Value
from graphferry.server.core.status import invalid
from graphferry.server.protocols.response_size import check_response_size
from graphferry.server.protocols.tf_serving.example_input import (
    example_tensor,
    merged,
    split_request,
    tensor_bytes,
)
from graphferry.server.protocols.tf_serving.example_results import Classified, Regressed
from graphferry.server.protocols.tf_serving.examples import ClassifyCall, RegressCall
from graphferry.server.protocols.tf_serving.multi_inference import MultiInferenceCall

Reserve = Callable[[str, int], None]
"""Makes room for so many more bytes of the "request" or the "answer", or raises `StatusError`."""

_Header = TypeVar("_Header", pb.ClassificationRequest, pb.RegressionRequest, pb.MultiInferenceRequest)

_COPIES = 3  # of a result, while it becomes a response


def classify_call(reserve: Reserve, pause: Pause, payload: bytes) -> ClassifyCall[bytes]:
    request, examples = _read(pb.ClassificationRequest, reserve, pause, payload)
    return ClassifyCall(request.model_spec, examples, partial(_response, reserve))


def regress_call(reserve: Reserve, pause: Pause, payload: bytes) -> RegressCall[bytes]:
    request, examples = _read(pb.RegressionRequest, reserve, pause, payload)
    return RegressCall(request.model_spec, examples, partial(_response, reserve))


def multi_inference_call(reserve: Reserve, pause: Pause, payload: bytes) -> MultiInferenceCall:
    request, examples = _read(pb.MultiInferenceRequest, reserve, pause, payload)
    return MultiInferenceCall(request.tasks, examples, partial(_task_result, reserve))


def _read(kind: type[_Header], reserve: Reserve, pause: Pause, payload: bytes) -> tuple[_Header, Value]:
    try:
        header, examples, context_parts = split_request(payload, pause)
        request = kind.FromString(header)
        reserve("request", sum(map(len, context_parts)))
        context = merged(context_parts)
        reserve("request", tensor_bytes(examples, context))
        return request, example_tensor(examples, context)
    except (Damaged, DecodeError):
        raise invalid(f"the message is not a {kind.DESCRIPTOR.name}") from None


def _response(reserve: Reserve, result: Classified | Regressed) -> bytes:
    """Both kinds of response have the same layout."""
    header = pb.ClassificationResponse(model_spec=result.spec).SerializeToString()
    return _joined(header, pb.ClassificationResponse.RESULT_FIELD_NUMBER, reserve, result)


def _task_result(reserve: Reserve, result: Classified | Regressed) -> bytes:
    header = pb.InferenceResult(model_spec=result.spec).SerializeToString()
    if isinstance(result, Classified):
        return _joined(header, pb.InferenceResult.CLASSIFICATION_RESULT_FIELD_NUMBER, reserve, result)
    return _joined(header, pb.InferenceResult.REGRESSION_RESULT_FIELD_NUMBER, reserve, result)


def _joined(header: bytes, field_number: int, reserve: Reserve, result: Classified | Regressed) -> bytes:
    reserve("answer", _COPIES * result.most_bytes)
    content = result.serialized()
    check_response_size(len(content))
    return b"".join([header, field_prefix(field_number, len(content)), content])
