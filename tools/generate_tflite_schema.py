"""Write the tables, fields and enums of TFLite's schema, and each operator's versions. Needs TensorFlow.

A FlatBuffer holds neither the names of its fields nor their defaults.
"""

import inspect
import itertools
import json
import re
from pathlib import Path
from typing import Any

import flatbuffers
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as generated

FILE = Path(__file__).resolve().parents[1] / "exporter" / "tflite" / "reading" / "schema.json"

# The generated code has lost which fields are enums. These are by field, or by table and field.
ENUM_FIELDS = {
    "ActivationFunctionType": "fused_activation_function",
    "BuiltinOperator": "builtin_code deprecated_builtin_code",
    "CombinerType": "combiner",
    "CustomOptionsFormat": "custom_options_format composite_attributes_format",
    "DimensionType": "DimensionMetadata.format",
    "FullyConnectedOptionsWeightsFormat": "weights_format",
    "LSHProjectionType": "LSHProjectionOptions.type",
    "LSTMKernelType": "kernel_type",
    "MirrorPadMode": "mode",
    "Padding": "padding",
    "ReduceWindowFunction": "reduce_function",
    "RngAlgorithm": "algorithm",
    "StablehloComparisonDirection": "comparison_direction",
    "StablehloComparisonType": "compare_type",
    "TensorType": "Tensor.type VariantSubType.type quantized_bias_type in_data_type out_data_type "
    "output_type out_type idx_out_type key_dtype value_dtype",
}
ENUM_OF = {field: enum for enum, fields in ENUM_FIELDS.items() for field in fields.split()}
UNIONS = ("BuiltinOptions", "BuiltinOptions2", "QuantizationDetails", "SparseIndexVector")
SOURCE = inspect.getsource(generated)


def found(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    if match is None:
        raise SystemExit(f"the generated code no longer has {pattern}")
    return match[1]


def class_source(name: str) -> str:
    return found(rf"(?s)\nclass {name}\(object\):(.*?)\n(?=\S)", SOURCE + "\n#")


def pointer_type(table: str, camel: str) -> str:
    """Return "string", a table, a union, or one of those or a number between square brackets."""
    attribute = camel[0].lower() + camel[1:]
    unpacked = class_source(f"{table}T")
    hint = found(rf"self\.{attribute} = {attribute}  # type: (.*)", unpacked)
    if hint.startswith("Union"):
        return found(rf"self\.{attribute} = (\w+)Creator", unpacked)
    element = found(r"(\w+)\]+$", hint)
    if element in ("int", "float", "bool"):
        element = found(rf"(?s)def {camel}AsNumpy.*?AsNumpy\(.*?(\w+)Flags", class_source(table)).lower()
    element = "string" if element == "str" else element.removesuffix("T")
    return f"[{element}]" if "List" in hint else element


def fields(table: str) -> list[Any]:
    """Return each slot's name, type and default, or None for a field that has been withdrawn."""
    slots: list[Any] = [None] * int(found(rf"def {table}Start\(builder\):\s+.*?\((\d+)\)", SOURCE))
    adders = rf"def {table}Add(\w+)\(builder, \w+\):\s+builder\.Prepend(\w+)Slot\((\d+), .*, (\S+)\)"
    for camel, kind, slot, default in re.findall(adders, SOURCE):
        name = re.sub(r"(?<=.)(?=[A-Z])", "_", camel).lower()
        if kind == "UOffsetTRelative":
            slots[int(slot)] = [name, pointer_type(table, camel)]
            continue
        enum = ENUM_OF.get(f"{table}.{name}") or ENUM_OF.get(name)
        slots[int(slot)] = [name, kind.lower(), json.loads(default), *([enum] if enum else [])]
    return slots


def members(enum: str) -> list[str]:
    by_number = {n: name for name, n in vars(getattr(generated, enum)).items() if not name.startswith("_")}
    return [by_number[number] for number in range(len(by_number))]


def has_kernel(code: int, version: int) -> bool:
    opcode = generated.OperatorCodeT(min(code, 127), None, version, code)
    model = generated.ModelT(3, [opcode], [generated.SubGraphT([], [], [], [])], None, [generated.BufferT()])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    try:
        tf.lite.Interpreter(model_content=bytes(builder.Output()))
    except ValueError as error:
        return "Didn't find op" not in str(error)
    return True


def newest_version(code: int) -> int:
    """An operator without a kernel has version 1."""
    return next(version for version in itertools.count(1) if not has_kernel(code, version + 1))


def schema() -> dict[str, dict[str, Any]]:
    tables = re.findall(r"\ndef (\w+)Start\(builder\)", SOURCE)
    operators = enumerate(members("BuiltinOperator"))
    return {
        "tables": {table: fields(table) for table in sorted(tables)},
        "enums": {enum: members(enum) for enum in ENUM_FIELDS},
        "unions": {union: members(union) for union in UNIONS},
        "versions": {name: newest_version(code) for code, name in operators if name != "CUSTOM"},
    }


def lines(section: dict[str, Any]) -> str:
    return ",\n".join(f'"{key}":{json.dumps(value, separators=(",", ":"))}' for key, value in section.items())


if __name__ == "__main__":
    sections = (f'"{name}":{{\n{lines(section)}\n}}' for name, section in schema().items())
    FILE.write_text("{\n" + ",\n".join(sections) + "\n}\n")
