"""A model's status and metadata, in protobuf's JSON with every default spelled out."""

from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from graphferry.protos.tf_serving import ModelSpec
from graphferry.server.protocols.tf_serving.metadata import SIGNATURE_DEF, signature_defs
from graphferry.server.protocols.tf_serving.model_service import model_status
from graphferry.server.protocols.tf_serving.routing import find_servable
from graphferry.server.repository.repository import Repository


def status_document(repository: Repository, spec: ModelSpec) -> dict[str, Any]:
    return _as_json(model_status(repository, spec))


def metadata_document(repository: Repository, spec: ModelSpec) -> dict[str, Any]:
    servable = find_servable(repository, spec)
    return {
        "model_spec": {"name": servable.name, "signature_name": "", "version": servable.version},
        "metadata": {SIGNATURE_DEF: _as_json(signature_defs(servable))},
    }


def _as_json(message: Message) -> dict[str, Any]:
    return MessageToDict(message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
