"""Protobuf messages, in a descriptor pool of our own.

Generated `_pb2` modules register in protobuf's global pool, where `inference.*` would clash with
tritonclient's copy, and they pin the protobuf version. So each schema ships as a descriptor set
(`NAME.binpb`) with a stub (`NAME.pyi`); `make generate` writes both from `NAME.proto`.
"""

from importlib.resources import files
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

POOL = descriptor_pool.DescriptorPool()


def load_schema(name: str) -> dict[str, Any]:
    """Return what a generated module would define for `NAME.proto`: its messages and enums, by name."""
    data = (files(__name__) / f"{name}.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(data).file:  # imports come first
        descriptor = POOL.AddSerializedFile(file.SerializeToString())
    names: dict[str, Any] = {"DESCRIPTOR": descriptor}
    for message in descriptor.message_types_by_name.values():
        names[message.name] = message_factory.GetMessageClass(message)
    for enum in descriptor.enum_types_by_name.values():
        names[enum.name] = EnumTypeWrapper(enum)
        names.update({value.name: value.number for value in enum.values})
    return names
