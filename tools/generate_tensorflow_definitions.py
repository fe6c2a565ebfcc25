"""Write the names, arguments and attribute defaults of TensorFlow's operators. Needs TensorFlow.

Files drop the attributes that are at their defaults, and do not say how many outputs a node has.
With --text, it writes those that tensorflow-text adds, whose releases lag behind TensorFlow's.
"""

import argparse
import importlib
from collections.abc import Iterable
from pathlib import Path

from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

FOLDER = Path(__file__).resolve().parents[1] / "exporter" / "tensorflow"


def registered() -> Iterable[op_def_pb2.OpDef]:
    return op_def_pb2.OpList.FromString(
        pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    ).op


def added_by(module: str) -> Iterable[op_def_pb2.OpDef]:
    before = {op.name for op in registered()}
    importlib.import_module(module)
    return sorted((op for op in registered() if op.name not in before), key=lambda op: op.name)


def write(operators: Iterable[op_def_pb2.OpDef], file: Path) -> None:
    table = op_def_pb2.OpList()
    for op in operators:
        kept = table.op.add(name=op.name, input_arg=op.input_arg, output_arg=op.output_arg)
        for argument in (*kept.input_arg, *kept.output_arg):
            argument.ClearField("description")
        for attribute in op.attr:
            default = attribute.default_value if attribute.HasField("default_value") else None
            kept.attr.add(name=attribute.name, type=attribute.type, default_value=default)
    file.write_bytes(table.SerializeToString(deterministic=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", action="store_true", help="write tensorflow-text's table")
    if parser.parse_args().text:
        write(added_by("tensorflow_text"), FOLDER / "text_definitions.binpb")
    else:
        write(registered(), FOLDER / "definitions.binpb")
