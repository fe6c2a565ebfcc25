"""Take a .tflite file apart into dicts and lists, and put one together again, without TensorFlow."""

from pathlib import Path

import flatbuffers
import numpy as np

from graphferry.exporter.tflite.reading.flatbuffer import Decoder, Span, schema
from support.recordings import Recording

RECORDED = Path(__file__).parents[1] / "tflite" / "recorded"


def recording(family, name):
    return Recording(RECORDED / f"{family}.npz", name)


def taken_apart(recorded):
    data = recorded.entries("file:")["model.tflite"].tobytes()

    def with_bytes(value):
        if isinstance(value, Span):
            return data[value.offset :][: value.size]
        if isinstance(value, dict):
            return {name: with_bytes(part) for name, part in value.items()}
        return list(map(with_bytes, value)) if isinstance(value, list) else value

    return with_bytes(Decoder(data).root("Model"))


def put_together(model):
    """An enum may be a number. A table with the key "later" gets a field that the schema lacks."""
    builder = flatbuffers.Builder()
    builder.Finish(_written(builder, "Model", model), b"TFL3")
    return bytes(builder.Output())


def _written(builder, kind, value):
    element = kind.strip("[]")
    if kind == "string":
        return builder.CreateString(value)
    if kind in schema()["tables"]:
        return _table(builder, schema()["tables"][kind], value)
    if isinstance(value, bytes):
        return builder.CreateByteVector(value)
    if element not in schema()["tables"]:
        return builder.CreateNumpyVector(np.array(value).astype(element))
    offsets = [_written(builder, element, item) for item in value]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def _table(builder, slots, table):
    unions, numbers, offsets = schema()["unions"], {}, {}
    kinds = {field[0]: field[1] for field in slots if field}
    for slot, field in enumerate(slots):
        if field is None or table.get(field[0]) is None:
            continue
        name, kind, *details = field
        value = table[name]
        if not details:
            offsets[slot] = _written(builder, table[f"{name}_type"] if kind in unions else kind, value)
            continue
        if isinstance(value, str):
            members = (
                schema()["enums"][details[1]] if details[1:] else unions[kinds[name.removesuffix("_type")]]
            )
            value = members.index(value)
        numbers[slot] = kind, np.array(value).astype(kind).item(), details[0]
    if "later" in table:
        numbers[len(slots)] = "int32", 1, 0
    builder.StartObject(len(slots) + 1)
    for slot, offset in offsets.items():
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    for slot, (kind, value, default) in numbers.items():
        getattr(builder, f"Prepend{kind.capitalize()}Slot")(slot, value, default)
    return builder.EndObject()
