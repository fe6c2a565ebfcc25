"""Read a .tflite file as a program."""

from __future__ import annotations

from pathlib import Path

from graphferry.exporter.tflite.reading.flatbuffer import Decoder
from graphferry.ir.operator import ABSENT, Operator
from graphferry.ir.program import Output, Program
from graphferry.ir.types import Type, as_dtype
from graphferry.ir.variable import Variable
from graphferry.ir.weights import StoredArray, WeightFile


class Reader:
    def __init__(self, path: Path) -> None:
        self._file = WeightFile(path)
        self._model = Decoder(path.read_bytes()).root("Model")

    def read(self, signature: str | None) -> Program:
        program, graph, names = Program(), self._model["subgraphs"][0], []
        for index, tensor in enumerate(graph["tensors"]):
            dtype, shape = as_dtype(tensor["type"].lower()), tuple(tensor["shape"] or ())
            data = self._model["buffers"][tensor["buffer"]]["data"]
            is_fed = index in graph["inputs"]
            is_stored = not is_fed and bool((data and data.size) or 0 in shape)
            weight = StoredArray(self._file, data.offset if data else 0, dtype, shape) if is_stored else None
            sizes = tuple(None if size < 0 else size for size in tensor["shape_signature"] or shape)
            has_rank = sizes or is_fed or is_stored or tensor["has_rank"]
            names.append(program.unique_name(tensor["name"] or f"tensor_{index}"))
            value_type = Type(dtype, sizes if has_rank else None)
            program.add(
                Variable(program, names[-1], value_type, is_fed, is_fed, is_stored, is_stored, weight)
            )
        for step in graph["operators"] or ():
            code = self._model["operator_codes"][step["opcode_index"]]
            is_old = code["builtin_code"] == "ADD"
            op_type = code["deprecated_builtin_code" if is_old else "builtin_code"]
            options = step["builtin_options"] or step["builtin_options2"] or {}
            attributes = {name: value for name, value in options.items() if value is not None}
            inputs = tuple(names[i] if i >= 0 else ABSENT for i in step["inputs"] or ())
            outputs = tuple(names[i] for i in step["outputs"])
            dtypes = [graph["tensors"][i]["type"].lower() for i in step["outputs"]]
            activation = attributes.pop("fused_activation_function", "NONE")
            program.append(
                Operator("tflite", op_type, inputs, outputs, attributes | {"output_dtypes": dtypes})
            )
            if activation != "NONE":
                program.append(Operator("tflite", activation, outputs, outputs, {"output_dtypes": dtypes}))
        program.inputs = tuple(names[i] for i in graph["inputs"])
        program.outputs = tuple(Output(names[i], names[i]) for i in graph["outputs"])
        return program
