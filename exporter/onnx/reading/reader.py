"""Read an ONNX file."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path

import onnx

from graphferry.errors import GraphferryError
from graphferry.exporter.lowering.driver import Driver
from graphferry.exporter.onnx import dialects, rules  # noqa: F401 (the rules say which operators changed)
from graphferry.exporter.onnx.reading import signatures, tensors, value_types
from graphferry.exporter.onnx.reading.graphs import GraphReader, define_weight, opsets_of
from graphferry.exporter.onnx.reading.order import defined_in
from graphferry.exporter.onnx.reading.scope import Scope
from graphferry.ir import weights
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.graph import GraphWriter
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.onnx.inference import SMALL
from graphferry.ir.operator import OperatorMeta
from graphferry.ir.program import Output, Program
from graphferry.ir.types import Type
from graphferry.protos.wire import Damaged
from graphferry.runtime import output_names, signature_index
from graphferry.runtime.interface import PRODUCER

_FIRST_WITH_DEFAULTS = 4  # Before this version of the format, every initializer had to be an input too.


def read(path: Path) -> Program:
    try:
        program = _program(tensors.parse(path), tensors.Tensors(path))
    except GraphferryError as error:
        raise GraphferryError(f"cannot read {path}: {error}") from None
    _infer_types(program)
    return program


def _program(model: onnx.ModelProto, stored: tensors.Tensors) -> Program:
    graph, metadata = model.graph, signatures.metadata_of(model)
    index = signature_index.SignatureIndex.from_metadata(metadata)
    if not graph.output or not model.opset_import:
        raise Damaged("it is cut off, or no ONNX model: it has no outputs, or no opset")
    is_ours = model.producer_name == PRODUCER
    reader = GraphReader(stored, model.functions, is_ours=is_ours)
    reader.check_size(graph.node)

    # The main graph's values keep their names, whatever its subgraphs and functions call theirs.
    program = Program()
    names = {name: program.unique_name(name) for name in dict.fromkeys(defined_in(graph))}
    saved = OperatorMeta(saved_by={"onnx_ir_version": model.ir_version})
    scope = Scope(program, opsets_of(model.opset_import), planned=names, meta=saved)
    _define_inputs_and_weights(scope, model, dict(reader.stored_in(graph)), is_ours=is_ours)
    results = reader.body(scope, graph)
    program.append(*scope.operators)

    if index:
        del metadata[signature_index.METADATA_KEY]  # The program is only one of them.
        program.meta |= {
            "signatures": index.callable_names(),
            "signature": signatures.signature_in_main_file(index),
        }
    public_names = output_names.names_for_callers([output.name for output in graph.output], metadata)
    program.outputs = tuple(map(Output, public_names, results))
    if kept := {key: text for key, text in metadata.items() if not key.startswith(output_names.KEY_PREFIX)}:
        program.meta["metadata"] = kept
    return program


def _define_inputs_and_weights(
    scope: Scope, model: onnx.ModelProto, stored: Mapping[str, weights.Weight], *, is_ours: bool
) -> None:
    if "" in stored or not all(value.name for value in model.graph.input):
        raise GraphferryError("one of its inputs or initializers has no name")
    optional = _optional_inputs(model, stored, is_ours=is_ours)
    inputs = [value for value in model.graph.input if value.name in optional or value.name not in stored]
    types = value_types.of_inputs(inputs, is_ours=is_ours)
    for value in inputs:
        variable = scope.program[scope.define(value.name)]
        variable.type = types[value.name]
        variable.is_data = variable.need_check_feed = variable.stop_gradient = True
        if value.name in optional:
            default = variable.meta["default"] = weights.read(stored[value.name])
            if str(variable.type.dtype) != str(default.dtype) or not variable.type.admits(default.shape):
                variable.type = Type(default.dtype, default.shape)
    scope.program.inputs = tuple(value.name for value in inputs)
    for name, weight in stored.items():
        if name not in optional:
            define_weight(scope, name, weight)


def _optional_inputs(
    model: onnx.ModelProto, stored: Mapping[str, weights.Weight], *, is_ours: bool
) -> set[str]:
    """Return the inputs whose initializers are defaults. Some tools list a model's weights as inputs too."""
    listed = {value.name for value in model.graph.input if value.name in stored}
    lists_weights = not is_ours and any(math.prod(stored[name].shape) > SMALL for name in listed)
    return set() if lists_weights or model.ir_version < _FIRST_WITH_DEFAULTS else listed


def _infer_types(program: Program) -> None:
    """Give each variable the type that lowering finds. What cannot be lowered is reported by an export."""
    op = Emitter(GraphWriter(program.inputs))
    driver = Driver(program, dialects.named, op)
    for name in program.inputs:
        if program[name].type.dtype is not None:
            driver.values[name] = op.placeholder(name, program[name].type)
    driver.run(program.main)
    for name, value in driver.values.items():
        if isinstance(value, Value) and not program[name].is_data:
            program[name].type = value.type.without_symbols()
