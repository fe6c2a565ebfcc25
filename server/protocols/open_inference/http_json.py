"""The protocol's messages as JSON."""

from typing import Any

from google.protobuf.message import Message


def as_json(message: Message) -> dict[str, Any]:
    """Unlike protobuf's own mapping, the protocol's writes 64-bit integers as numbers."""

    document: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            of_values = field.message_type.fields_by_name["value"]
            document[field.name] = {str(key): _converted(of_values, value[key]) for key in sorted(value)}
        elif field.is_repeated:
            document[field.name] = [_converted(field, element) for element in value]
        elif not field.has_presence or message.HasField(field.name):
            document[field.name] = _converted(field, value)
    return document


def _converted(field: Any, value: Any) -> Any:
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return as_json(value) if field.message_type else value
