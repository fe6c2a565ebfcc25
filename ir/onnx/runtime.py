"""Running ONNX in onnxruntime, with its failures as ours."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as native

from graphferry.custom_ops import binary_strings, with_our_library
from graphferry.custom_ops.catalog import OPS
from graphferry.custom_ops.declaration import DOMAIN_VERSION, OPSET
from graphferry.errors import GraphferryError
from graphferry.ir.onnx.schemas import IR_VERSION, tensor_dtype, type_to_proto
from graphferry.ir.types import STRING, Array, Kind, Type

_FAILURES: tuple[type[Exception], ...] = (
    RuntimeError,
    *(c for c in vars(native).values() if isinstance(c, type) and issubclass(c, Exception)),
)
# The emitter has merged repeated nodes already, and this pass takes quadratic time on deep graphs.
_SKIPPED = ["CommonSubexpressionElimination"]
ML_DOMAIN, _ML_OPSET = "ai.onnx.ml", 4  # for LabelEncoder
_FATAL_ONLY = 4  # failures reach the user as exceptions, so logging them would say everything twice


def opsets() -> dict[str, int]:
    return {"": OPSET, ML_DOMAIN: _ML_OPSET} | {op.domain: DOMAIN_VERSION for op in OPS.values()}


class RuntimeFailure(GraphferryError):
    """onnxruntime could not load or run a model."""


@contextlib.contextmanager
def _failures_as_ours() -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        raise RuntimeFailure(
            re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", str(error)).strip()
        ) from None


class Runner:
    """A model, loaded on the CPU."""

    def __init__(self, model: bytes | Path, libraries: Sequence[Path] = (), *, once: bool = False) -> None:
        """`libraries` hold custom kernels. `once` favours a quick start."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if once:
            options.intra_op_num_threads = 1
        with _failures_as_ours():
            for library in libraries:
                options.register_custom_ops_library(str(library))
            self._session = onnxruntime.InferenceSession(
                model,
                options,
                providers=["CPUExecutionProvider"],
                enable_fallback=False,
                disabled_optimizers=_SKIPPED,
            )

    def input_types(self) -> dict[str, Type]:
        types = {}
        for given in self._session.get_inputs():
            dtype = tensor_dtype(given.type) if given.type.startswith("tensor(") else None
            types[given.name] = Type(
                dtype, tuple(given.shape) or None
            )  # a scalar and an unknown rank look alike
        return types

    def output_names(self) -> list[str]:
        return [output.name for output in self._session.get_outputs()]

    def run(self, outputs: Sequence[str] | None, feeds: Mapping[str, Any]) -> list[Any]:
        """Strings are `str`. Where one is not UTF-8, all of its tensor's are `bytes`."""
        with _failures_as_ours():
            feeds = {
                name: binary_strings.string_tensor(x) if _holds_bytes(x) else x for name, x in feeds.items()
            }
            try:
                return list(self._session.run(outputs, feeds))
            except UnicodeDecodeError:
                return self._run_for_bytes(outputs, feeds)

    def _run_for_bytes(self, outputs: Sequence[str] | None, feeds: Mapping[str, Any]) -> list[Any]:
        def wrapped(x: Array | onnxruntime.OrtValue) -> onnxruntime.OrtValue:
            if not isinstance(x, np.ndarray):
                return x
            return (
                binary_strings.string_tensor(x)
                if x.dtype == STRING
                else onnxruntime.OrtValue.ortvalue_from_numpy(x)
            )

        def unwrapped(x: onnxruntime.OrtValue) -> Any:
            try:
                return x.numpy()
            except UnicodeDecodeError:
                return binary_strings.elements_of(x)

        return [
            *map(
                unwrapped,
                self._session.run_with_ort_values(outputs, {k: wrapped(x) for k, x in feeds.items()}),
            )
        ]


def _holds_bytes(x: Any) -> bool:
    return isinstance(x, np.ndarray) and x.dtype == STRING and any(isinstance(item, bytes) for item in x.flat)


def evaluate(
    node: onnx.NodeProto,
    inputs: Sequence[Array | list[Array] | None],
    functions: Sequence[onnx.FunctionProto] = (),
) -> list[Any]:
    """Run one node. An input or a result that is a list is a tensor array."""
    feeds = {name: value for name, value in zip(node.input, inputs, strict=True) if value is not None}
    graph = helper.make_graph(
        [node],
        "evaluate",
        [helper.make_value_info(name, type_to_proto(type_of(value))) for name, value in feeds.items()],
        [onnx.ValueInfoProto(name=name) for name in node.output],
    )
    imports = [helper.make_opsetid(*opset) for opset in opsets().items()]
    model = helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION, functions=functions)
    libraries = with_our_library() if node.domain else []
    return Runner(model.SerializeToString(), libraries, once=True).run(None, feeds)


def type_of(value: Array | list[Array]) -> Type:
    if isinstance(value, list):
        return Type(value[0].dtype, None, Kind.TENSOR_ARRAY)
    return Type.of(value)
