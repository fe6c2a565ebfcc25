"""Read a .tflite file, or one of its signatures, as a program."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from graphferry.errors import GraphferryError, suggest
from graphferry.exporter.formats.format import Call
from graphferry.exporter.tensorflow.tensors import dtype_number
from graphferry.exporter.tflite.reading.model_file import ModelFile, Signature, Subgraph, Tensor
from graphferry.exporter.tflite.reading.scope import Scope
from graphferry.exporter.tflite.reading.translation import Translation
from graphferry.exporter.tflite.reading.writer import Writer
from graphferry.ir.names import Names
from graphferry.ir.program import Output
from graphferry.protos import tensorflow as messages
from graphferry.runtime.signature_index import Entry, SignatureIndex


@dataclass(frozen=True)
class Reading:
    call: Call
    subgraph: int
    # For each variable that is a tensor of that subgraph: the tensor's index, and whether the variable holds
    # the real numbers that its levels mean.
    tensors: Mapping[str, tuple[int, bool]]
    steps: Mapping[str, float | None]  # as in a `ReferenceJob`


class Reader:
    """A file, parsed once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._named_in_errors():
            self._model = ModelFile(path)
        # As in TensorFlow Serving, a file without signatures gets one of its first subgraph's tensors.
        first = self._model.subgraph(0)
        whole = Signature(0, _by_name(list(dict.fromkeys(first.inputs))), _by_name(first.outputs))
        self._signatures = self._model.signatures or {"serving_default": whole}

    def signatures(self) -> SignatureIndex:
        entries = {key: Entry(_definition(each)) for key, each in sorted(self._signatures.items())}
        return SignatureIndex(self._chosen(None), entries)

    def read(self, key: str | None) -> Reading:
        with self._named_in_errors():
            return self._read(self._chosen(key))

    def _chosen(self, key: str | None) -> str:
        """The interpreter runs the first subgraph unless it is told otherwise."""
        known = self._signatures
        if key is None:
            return min(known, key=lambda name: (name != "serving_default", known[name].subgraph))
        if key not in known:
            raise GraphferryError(
                f"it has no signature {key!r}.{suggest(key, known)} It has: {', '.join(sorted(known))}"
            )
        return key

    def _read(self, key: str) -> Reading:
        signature = self._signatures[key]
        graph, writer = self._model.subgraph(signature.subgraph), Writer()
        scope, translation = Scope(writer), Translation(self._model, writer)
        public = {x: name for name, x in signature.inputs.items()}
        fed = {
            x: writer.input(public.get(x, x.name), x.type) for x in dict.fromkeys([*public, *graph.inputs])
        }
        for x, name in fed.items():
            scope.take(x, name)
        translation.run(graph, scope)
        translation.resources.refuse_lost_changes()
        results = signature.outputs or _by_name(graph.outputs)
        outputs = tuple(Output(name, scope.stored(y)) for name, y in results.items())

        program = writer.finish()
        program.inputs, program.outputs = tuple(fed.values()), outputs
        program.meta["aliases"] = {x.name: name for x, name in fed.items() if x.name not in program}
        if self._model.signatures:
            program.meta |= {"signatures": sorted(self._model.signatures), "signature": key}

        index = {tensor: number for number, tensor in enumerate(graph.tensors)}
        tensors = {name: (index[x], x.is_quantized) for x, name in scope.real_as.items()}
        tensors |= {
            output.variable: (index[y], False) for output, y in zip(outputs, results.values(), strict=True)
        }
        tensors |= {name: (index[x], False) for x, name in fed.items()}
        call = Call(
            program, translation.resources.used, translation.resources.changed, takes_other_shapes=True
        )
        return Reading(call, signature.subgraph, tensors, _steps(graph, tensors))

    @contextlib.contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except GraphferryError as error:
            raise GraphferryError(f"cannot read {self._path}: {error}") from None


def _steps(graph: Subgraph, tensors: Mapping[str, tuple[int, bool]]) -> dict[str, float | None]:
    """Beside quantized weights, a kernel rounds a float input to levels that suit its range."""
    hybrid = {
        y
        for step in graph.steps
        if any(x and x.is_constant and x.is_quantized for x in step.inputs) and step.type != "DEQUANTIZE"
        for y in step.outputs
    }
    steps: dict[str, float | None] = {}
    for name, (index, is_real) in tensors.items():
        tensor = graph.tensors[index]
        if tensor.grid and tensor.is_quantized:
            steps[name] = float(tensor.grid.scale.max()) if is_real else 1
        elif tensor in hybrid:
            steps[name] = None
    return steps


def _by_name(tensors: Sequence[Tensor]) -> dict[str, Tensor]:
    """Nothing keeps a file from giving two outputs one name."""
    names = Names()
    return {names.unique(tensor.name): tensor for tensor in tensors}


def _definition(signature: Signature) -> bytes:
    """Describe a signature as TensorFlow Serving's clients expect it."""
    definition = messages.SignatureDef(method_name="tensorflow/serving/predict")
    for tensors, described in (
        (signature.inputs, definition.inputs),
        (signature.outputs, definition.outputs),
    ):
        for key, tensor in tensors.items():
            shape = messages.TensorShapeProto(unknown_rank=tensor.type.shape is None)
            for size in tensor.type.shape or ():
                shape.dim.add(size=size if isinstance(size, int) else -1)
            dtype = cast("messages.DataType", dtype_number(tensor.element))
            described[key].CopyFrom(messages.TensorInfo(name=tensor.name, dtype=dtype, tensor_shape=shape))
    return definition.SerializeToString(deterministic=True)
