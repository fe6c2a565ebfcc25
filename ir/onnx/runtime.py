"""Running one node, and a loaded model's types in the IR's terms."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
from onnx import helper, numpy_helper

from graphferry.custom_ops import with_our_library
from graphferry.custom_ops.catalog import OPS
from graphferry.custom_ops.declaration import DOMAIN_VERSION, OPSET
from graphferry.ir.onnx.schemas import IR_VERSION, tensor_dtype, type_to_proto
from graphferry.ir.types import Array, Kind, Type
from graphferry.runtime.interface import PRODUCER
from graphferry.runtime.options import EVERY_PASS, Options
from graphferry.runtime.runner import Runner

ML_DOMAIN = "ai.onnx.ml"  # for LabelEncoder
_ML_OPSET = 4
_KINDS = {("tensor",): Kind.DENSE, ("seq", "tensor"): Kind.TENSOR_ARRAY, ("seq", "map"): Kind.MAPS}


def opsets() -> dict[str, int]:
    return {"": OPSET, ML_DOMAIN: _ML_OPSET} | {op.domain: DOMAIN_VERSION for op in OPS.values()}


def input_types(runner: Runner) -> dict[str, Type]:
    types = {}
    for value in (*runner.inputs, *runner.inputs_with_defaults):
        dtype = tensor_dtype(value.type) if value.type.startswith("tensor(") else None
        types[value.name] = Type(dtype, value.shape or None)  # a scalar and an unknown rank look alike
    if runner.producer == PRODUCER:
        return types
    # Some tools call every unknown size "?", so one name does not mean one size.
    return {name: value_type.without_symbols() for name, value_type in types.items()}


def evaluate(
    node: onnx.NodeProto,
    inputs: Sequence[Array | list[Array] | None],
    functions: Sequence[onnx.FunctionProto] = (),
    *,
    keep_open: bool = False,
) -> list[Any]:
    """Run one node. An input or a result that is a list is a tensor array.

    `keep_open` spares an equal node the loading. It is for small ones that are not random.
    """
    feeds = {name: value for name, value in zip(node.input, inputs, strict=True) if value is not None}
    graph = helper.make_graph(
        [node],
        "evaluate",
        [helper.make_value_info(name, type_to_proto(type_of(value))) for name, value in feeds.items()],
        [onnx.ValueInfoProto(name=name) for name in node.output],
    )
    imports = [helper.make_opsetid(*opset) for opset in opsets().items()]
    model = helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION, functions=functions)
    runner = (_open_once if keep_open else _open)(model.SerializeToString(), bool(node.domain))
    return runner.run(None, feeds)


def inferred_types(
    node: onnx.NodeProto, version: int, inputs: Sequence[Type | None], libraries: Sequence[Path]
) -> list[Type]:
    """Return onnxruntime's types for the results of a node of any domain, which is loaded but not run."""
    given = {name: value_type for name, value_type in zip(node.input, inputs, strict=True) if value_type}
    constants = {
        name: t.constant
        for name, t in given.items()
        if t.constant is not None and t.constant.dtype.kind != "f"
    }
    graph = helper.make_graph(
        [node],
        "infer",
        [
            helper.make_value_info(name, type_to_proto(t))
            for name, t in given.items()
            if name not in constants
        ],
        [onnx.ValueInfoProto(name=name) for name in node.output if name],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    imports = [helper.make_opsetid("", OPSET), helper.make_opsetid(node.domain, version)]
    model = helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION)
    found = _output_types(model.SerializeToString(), tuple(libraries))
    return [found.get(name, Type()) for name in node.output]


@functools.lru_cache(maxsize=64)  # models repeat their layers
def _output_types(model: bytes, libraries: Sequence[Path]) -> dict[str, Type]:
    runner = Runner(model, Options(libraries=libraries, threads=1, passes_off=[EVERY_PASS]))
    symbols = {dim for value in runner.inputs for dim in value.shape if isinstance(dim, str)}
    types = {}
    for value in runner.outputs:
        # A name that is no input's is onnxruntime's own, and it uses the same ones for every node.
        shape = tuple(
            dim if dim in symbols or (isinstance(dim, int) and dim >= 0) else None for dim in value.shape
        )
        *containers, element = value.type.partition(",")[0].rstrip(")").split("(")
        kind = _KINDS.get(tuple(containers))
        types[value.name] = Type(tensor_dtype(element), shape or None, kind) if kind else Type()
    return types


def _open(model: bytes, is_custom: bool) -> Runner:
    libraries = with_our_library() if is_custom else []
    # Starting threads, or optimizing, would take longer than the node.
    return Runner(model, Options(libraries=libraries, threads=1, passes_off=[EVERY_PASS]))


_open_once = functools.lru_cache(maxsize=64)(_open)


def type_of(value: Array | list[Array]) -> Type:
    if isinstance(value, list):
        return Type(value[0].dtype, None, Kind.TENSOR_ARRAY)
    return Type.of(value)
