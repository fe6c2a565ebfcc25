"""What every inference call over HTTP has, whatever its body: a job, and a response.

A response is JSON. With the binary-tensor extension, raw contents follow it, in the order of their tensors.
"""

import abc
import enum
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from graphferry.server.core.batcher import Batcher
from graphferry.server.core.contents import Raw
from graphferry.server.core.datatypes import Array
from graphferry.server.core.job import Job, Reply
from graphferry.server.core.plan import Plan
from graphferry.server.core.servable import DEFAULT_SIGNATURE
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.protocols.open_inference import limits
from graphferry.server.protocols.open_inference.http_json import write_base64, write_data

_HEADER_BYTES = 64  # what the queue counts for a call's names and shapes, which is about their size in gRPC


class Form(enum.Enum):
    """How an output's elements are sent."""

    JSON = enum.auto()
    BASE64 = enum.auto()
    BINARY = enum.auto()


@dataclass(frozen=True)
class Outputs:
    """A call's answer, before it is written as JSON. That is slow, so the model's thread does not do it."""

    model_version: str
    specs: list[TensorSpec]
    shapes: list[tuple[int, ...]]
    contents: list[bytes]

    @property
    def size(self) -> int:
        return sum(map(len, self.contents))


class HttpCall(abc.ABC):
    """A subclass reads a body, and so is a `dispatch.Request`."""

    signature_name = DEFAULT_SIGNATURE

    def __init__(self, model_name: str, model_version: str) -> None:
        self.model_name = model_name
        self.model_version = model_version
        # Whoever sends a file gets text that they can read. The protocol's own clients get ASCII escapes.
        self.sends_files = False
        self._id = ""
        self._usual_form = Form.JSON
        self._forms: dict[str, Form] = {}  # by output

    def make_job(self, batcher: Batcher, reply: Reply[Outputs]) -> Job[Outputs]:
        plan, contents = self._checked(batcher.signature)

        def encode(arrays: list[Array]) -> Outputs:
            shapes = [array.shape for array in arrays]
            return Outputs(batcher.version, plan.outputs, shapes, limits.raw_outputs(plan, arrays))

        size = _HEADER_BYTES + len(self._id) + sum(map(len, contents))
        return Job(plan, contents, size, encode, reply)

    @abc.abstractmethod
    def _checked(self, signature: Signature) -> tuple[Plan, Sequence[Raw]]:
        """Return the call's plan and its inputs' contents, or raise `StatusError`."""

    def write_response(self, answer: Outputs) -> tuple[bytes, list[bytes]]:
        """Return the response's JSON, and the binary data that follows it."""
        outputs = []
        binaries = []
        for spec, shape, raw in zip(answer.specs, answer.shapes, answer.contents, strict=True):
            output: dict[str, Any] = {"name": spec.name, "datatype": spec.datatype.name, "shape": shape}
            form = self._forms.get(spec.name, self._usual_form)
            if form is Form.BINARY:
                output["parameters"] = {"binary_data_size": len(raw)}
                binaries.append(raw)
            elif form is Form.BASE64:
                output["parameters"] = {"content_type": "base64"}
                output["data"] = write_base64(raw, shape)
            else:
                output["data"] = write_data(raw, spec.datatype, shape)
            outputs.append(output)
        document = {"model_name": self.model_name, "model_version": answer.model_version, "outputs": outputs}
        if self._id:
            document["id"] = self._id
        return json.dumps(document, ensure_ascii=not self.sends_files).encode(), binaries
