"""The protocol's messages as JSON."""

from typing import Any

from google.protobuf.message import Message


def as_json(message: Message) -> dict[str, Any]:
    """Unlike protobuf's own mapping, the protocol's writes 64-bit integers as numbers."""

    def convert(descriptor: Any, value: Any) -> Any:
        if descriptor.enum_type:
            return descriptor.enum_type.values_by_number[value].name
        return as_json(value) if descriptor.message_type else value

    document: dict[str, Any] = {}
    for descriptor in message.DESCRIPTOR.fields:
        value = getattr(message, descriptor.name)
        if descriptor.message_type and descriptor.message_type.GetOptions().map_entry:
            continue  # no description fills one
        if descriptor.is_repeated:
            document[descriptor.name] = [convert(descriptor, element) for element in value]
        elif not descriptor.message_type or message.HasField(descriptor.name):
            document[descriptor.name] = convert(descriptor, value)
    return document
