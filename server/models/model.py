"""One ONNX file, loaded and ready to run."""

import ctypes
import logging
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import onnxruntime as ort
from grpc import StatusCode

from graphferry.custom_ops import has_library
from graphferry.custom_ops.binary_strings import elements_of, string_tensor
from graphferry.errors import GraphferryError
from graphferry.server.models.session import CUDA, explain
from graphferry.server.protocol.datatypes import BF16, BY_ONNX_TYPE, BYTES, Array
from graphferry.server.protocol.signature import ANY_SIZE, Signature, TensorSpec
from graphferry.server.status import Refusal, invalid

log = logging.getLogger(__name__)

_ONNX_BFLOAT16 = 16
_NEEDS_LIBRARY = "which needs graphferry to be installed with its native library"
_OUT_OF_MEMORY = re.compile("Failed to allocate memory|bad_alloc|out of memory")
_DEVICE_FAILURE = re.compile(r"\bCU[A-Z]+ (failure|error)")
_KERNEL_FAILURE = re.compile("INVALID_ARGUMENT|Non-zero status code returned while running")


class Interrupt:
    """Lets any thread stop a run before its next operator."""

    __slots__ = ("is_set", "run_options")

    def __init__(self) -> None:
        self.is_set = False
        self.run_options = ort.RunOptions()

    def set(self) -> None:
        self.is_set = self.run_options.terminate = True


class Model:
    def __init__(self, session: ort.InferenceSession, ranked: Collection[str]) -> None:
        """`ranked` names the tensors of known rank: onnxruntime shows the others just as it does scalars."""
        self._session = session
        # The wrapper repeats checks that we have made, and they cost more than a small model does.
        self._run = getattr(self._session, "_sess", self._session).run
        self.device = "cuda" if CUDA in self._session.get_providers() else "cpu"
        self.signature = _read_signature(session, ranked)

        inputs = {spec.datatype for spec in (self.signature.inputs | self.signature.defaults).values()}
        outputs = {spec.datatype for spec in self.signature.outputs.values()}
        self._needs_conversion = not {BF16, BYTES}.isdisjoint(inputs | outputs)
        self._needs_values = BF16 in outputs
        if BYTES in inputs and BF16 in outputs and not has_library():
            raise GraphferryError(f"it takes strings and returns bfloat16, {_NEEDS_LIBRARY}")

    def run(self, feeds: dict[str, Array], names: list[str], interrupt: Interrupt) -> list[Array]:
        arrays: list[Array]
        try:
            if self._needs_conversion:
                arrays = self._run_converted(feeds, names, interrupt.run_options)
            else:
                arrays = self._run(names, feeds, interrupt.run_options)
        except Refusal:
            raise
        except Exception as error:  # onnxruntime's errors share no other base
            raise _blame(error, interrupt) from None
        return arrays

    def _run_converted(
        self, feeds: dict[str, Array], names: list[str], options: ort.RunOptions
    ) -> list[Array]:
        """onnxruntime wants strings as `str`. It moves bfloat16 and binary strings only in OrtValues."""
        if not self._needs_values:
            try:
                values = {name: self._to_runtime(name, array, False) for name, array in feeds.items()}
                arrays = self._session.run(names, values, options)
                return [_each(str.encode, array) if array.dtype == object else array for array in arrays]
            except UnicodeDecodeError:
                if not has_library():
                    raise invalid(f"an output is not UTF-8 text, {_NEEDS_LIBRARY}") from None
                self._needs_values = True  # so only this call runs twice
        values = {name: self._to_runtime(name, array, True) for name, array in feeds.items()}
        return list(map(_read_value, self._session.run_with_ort_values(names, values, options)))

    def _to_runtime(self, name: str, array: Array, as_value: bool) -> Any:
        datatype = self.signature.input(name).datatype
        if datatype is BYTES:
            try:
                return string_tensor(array) if as_value else _each(bytes.decode, array)
            except UnicodeDecodeError:
                if not has_library():
                    raise invalid(
                        f"input {name!r} has an element that is not UTF-8 text, {_NEEDS_LIBRARY}"
                    ) from None
                return string_tensor(array)
        if datatype is BF16:
            return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(np.uint16), _ONNX_BFLOAT16)
        return ort.OrtValue.ortvalue_from_numpy(array) if as_value else array


def _each(function: Any, strings: Array) -> Array:
    return np.fromiter(map(function, strings.flat), object, strings.size).reshape(strings.shape)


def _read_value(value: ort.OrtValue) -> Array:
    datatype = BY_ONNX_TYPE[value.data_type()]
    if datatype is BYTES:
        return elements_of(value) if has_library() else _each(str.encode, value.numpy())
    if datatype is not BF16:
        return np.array(value.numpy())  # a copy, since the value owns its memory
    raw = ctypes.string_at(value.data_ptr(), size) if (size := value.tensor_size_in_bytes()) else b""
    return np.frombuffer(raw, BF16.dtype).reshape(value.shape())


def _blame(error: Exception, interrupt: Interrupt) -> Refusal:
    """Say whose fault a failed run is. A kernel that fails in a model that loaded objects to its data."""
    if interrupt.is_set:
        return Refusal(StatusCode.CANCELLED, "the run was interrupted")
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
        return Refusal(StatusCode.RESOURCE_EXHAUSTED, f"the model ran out of memory: {explain(error)}")
    if _KERNEL_FAILURE.search(str(error)) and not _DEVICE_FAILURE.search(str(error)):
        return invalid(f"the model rejected these inputs: {explain(error)}")
    log.error("a model failed: %r", explain(error))
    return Refusal(StatusCode.INTERNAL, f"the model failed: {explain(error)}")


def _read_signature(session: ort.InferenceSession, ranked: Collection[str]) -> Signature:
    inputs, outputs = session.get_inputs(), session.get_outputs()
    defaults = session.get_overridable_initializers()

    def describe(argument: ort.NodeArg, kind: str, optional: bool = False) -> TensorSpec:
        shape = tuple(size if isinstance(size, int) and size >= 0 else ANY_SIZE for size in argument.shape)
        has_rank = bool(shape) or argument.name in ranked
        return TensorSpec(argument.name, BY_ONNX_TYPE[kind], shape if has_rank else None, optional)

    signature = Signature(inputs={}, outputs={}, defaults={})
    for argument in inputs:
        kind = re.sub(r"^optional\((.*)\)$", r"\1", argument.type)
        if kind not in BY_ONNX_TYPE:
            raise GraphferryError(f"input {argument.name!r} is a {kind}, which the protocol cannot carry")
        signature.inputs[argument.name] = describe(argument, kind, optional=kind != argument.type)
    for argument in defaults:
        if argument.type in BY_ONNX_TYPE:
            signature.defaults[argument.name] = describe(argument, argument.type, optional=True)
    for argument in outputs:
        if argument.type in BY_ONNX_TYPE:
            signature.outputs[argument.name] = describe(argument, argument.type)
        else:
            log.warning("output %r is left out: the protocol cannot carry a %s", argument.name, argument.type)
    if not signature.outputs:
        raise GraphferryError("it has no output that the protocol can carry")
    return signature
