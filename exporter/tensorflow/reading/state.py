"""Variables and tables: what they are, who changes them, and where their first values come from.

A variable is one weight, as is a SentencePiece model, and a table two: its keys and its values. A change is
an operator that computes the new value, then a copy into the weight. Pruning sees that copy only if an output
waits for the node.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.tensorflow.dialect import NEW_VALUE, tf
from graphferry.exporter.tensorflow.reading.checkpoint import Checkpoint
from graphferry.exporter.tensorflow.reading.nodes import Node, Tensor
from graphferry.exporter.tensorflow.reading.vocabulary import read_vocabulary
from graphferry.exporter.tensorflow.reading.writer import Writer
from graphferry.exporter.tensorflow.tensors import numpy_dtype
from graphferry.ir.operator import OperatorMeta
from graphferry.ir.types import Type

FILLS_A_TABLE = re.compile(r"(InitializeTable(FromTextFile|FromDataset)?|LookupTableImport)(V2)?")
_STATIC_TABLE = re.compile(r"(Anonymous)?HashTable(V2)?")
_TABLE = re.compile(r"(Anonymous)?(Mutable)?HashTable(OfTensors)?(V2)?")
VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
_SETS = re.compile(r"Assign(VariableOp)?|(InitializeTable|LookupTableImport)(V2)?")
_ONLY_READS = re.compile(
    r"ResourceGather(Nd)?|VariableShape|VarIsInitializedOp|IsVariableInitialized|DisableCopyOnRead"
    r"|LookupTable(Find|Size|Export)(V2)?|WordpieceTokenizeWithOffsets|Sentencepiece\w+Op"
)
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # the shared name that means "share with nobody"


class State:
    def __init__(
        self,
        writer: Writer,
        folder: Path,
        checkpoint: Checkpoint | None,
        restorers: Collection[str],
        initializers: Collection[str],
    ) -> None:
        """`restorers` and `initializers` name the nodes that TensorFlow runs as it loads the model."""
        self._writer, self._folder, self._checkpoint = writer, folder, checkpoint
        self._restorers, self._initializers = restorers, initializers
        self._shared: dict[Hashable, str] = {}
        self._variables: set[str] = set()
        self._weights: dict[str, tuple[str, ...]] = {}  # by a handle, or by the output of an assignment
        self._saved_as: dict[str, tuple[str, str]] = {}  # a restored tensor's key and slice

    def takes(self, node: Node) -> bool:
        """Translate the node, if it makes, reads or sets a variable or a table."""
        writer = self._writer
        if node.op in (*VARIABLES, "TemporaryVariable", "SentencepieceOp") or _TABLE.fullmatch(node.op):
            self._declare(node)
        elif node.op in ("ReadVariableOp", "DestroyTemporaryVariable"):
            source = self._behind(node.inputs[0]) or writer.names(node.inputs)
            writer.copy(node, source[0], writer.output(node, 0))
        elif _SETS.fullmatch(node.op):
            self._set(node, self._behind(node.inputs[0]), writer.names(node.inputs[1:]))
        elif node.op.startswith("InitializeTableFromTextFile"):
            self._fill_from_file(node)
        else:
            if node.op == "RestoreV2" and node.name in self._restorers:
                self._note_keys(node)
            return False
        return True

    def add_operator(self, node: Node, outputs: Sequence[str], meta: OperatorMeta) -> None:
        """Add any other node. It reads the weights behind its handles, and is taken to change them."""
        writer = self._writer
        arguments = [port.argument for port in node.input_ports or ()] or [""] * len(node.inputs)
        inputs: list[tuple[str, str]] = []
        changed: list[str] = []
        for position, (argument, tensor) in enumerate(zip(arguments, node.inputs, strict=True)):
            behind = self._behind(tensor) if writer.is_reference(node, position) else ()
            inputs += [(argument, part) for part in behind or [writer.name(tensor)]]
            changed += () if _ONLY_READS.fullmatch(node.op) else behind
        results = [(port.argument, name) for port, name in zip(node.output_ports, outputs, strict=True)]
        new_values = [
            writer.temporary(f"{node.name}/new", Type(writer.program[w].type.dtype)) for w in changed
        ]
        gives_reference = len(changed) == 1 and any(port.is_ref for port in node.output_ports)
        if gives_reference:
            results = [(results[0][0], new_values[0])]
        else:
            results += [(NEW_VALUE, name) for name in new_values]
        results = results or [(NEW_VALUE, writer.temporary(f"^{node.name}"))]
        if node.input_ports is not None:
            meta = meta | {
                "input_slots": tuple(s for s, _ in inputs),
                "output_slots": tuple(s for s, _ in results),
            }
        names = [name for _, name in inputs], [name for _, name in results]
        writer.add(node, node.op, *names, node.attributes, dialect=tf.name, meta=meta)
        if changed:
            self._set(node, changed, new_values)

    def lose_track(self, node: Node, handles: Sequence[Tensor], reason: str) -> None:
        """Refuse any later use of what these handles stand for."""
        self._refuse(node, [weight for handle in handles for weight in self._behind(handle)], reason)

    def lacks_values(self) -> bool:
        return any(self._writer.program[name].weight is None for name in self._variables)

    def restore_the_rest(self, keys: Mapping[Tensor, str]) -> None:
        """Give the variables that the saver passed over their values. `keys` are by handle."""
        for handle, key in keys.items():
            name = self._writer.name(handle)
            if name in self._variables and self._writer.program[name].weight is None:
                self._restore(name, key, "")

    def _behind(self, handle: Tensor) -> tuple[str, ...]:
        return self._weights.get(self._writer.name(handle), ())

    def _declare(self, node: Node) -> None:
        shared_name = node.attributes.get("shared_name")
        is_shared = shared_name and shared_name != _ANONYMOUS
        key = (
            (node.op, str(node.attributes.get("container", "")), str(shared_name)) if is_shared else node.name
        )
        if key not in self._shared:
            self._shared[key] = self._resource(node)
        self._writer.alias(Tensor(node.name), self._shared[key])

    def _resource(self, node: Node) -> str:
        if node.op == "SentencepieceOp":
            return self._sentence_piece_model(node)
        return self._table(node) if _TABLE.fullmatch(node.op) else self._variable(node)

    def _sentence_piece_model(self, node: Node) -> str:
        given = node.attributes.get("model", b"")
        model = np.frombuffer(given if isinstance(given, bytes) else str(given).encode(), np.uint8)
        name = self._writer.weight(f"{node.name}:0", Type(model.dtype, model.shape), model)
        self._weights[name] = (name,)
        self._writer.handles.add(name)
        return name

    def _variable(self, node: Node) -> str:
        shape = node.attributes.get("shape")
        is_stated = isinstance(shape, tuple) and (shape or node.op != "Variable")
        value_type = Type(numpy_dtype(node.attributes.get("dtype")), shape if is_stated else None)
        name = self._writer.weight(f"{node.name}:0", value_type)
        self._weights[name] = (name,)
        self._variables.add(name)
        if node.op == "VarHandleOp":
            self._writer.handles.add(name)
        if not self._restorers:  # With no saver in the graph, TensorFlow makes one that goes by name.
            self._restore(name, node.name, "")
        return name

    def _table(self, node: Node) -> str:
        handle, row = self._writer.temporary(f"{node.name}:0"), node.attributes.get("value_shape")
        parts = []
        for part, shape in (
            ("key", ()),
            ("value", row if isinstance(row, tuple) and None not in row else ()),
        ):
            dtype = numpy_dtype(node.attributes.get(f"{part}_dtype"))
            empty = (
                None if _STATIC_TABLE.fullmatch(node.op) or dtype is None else np.empty((0, *shape), dtype)
            )
            parts.append(self._writer.weight(f"{node.name}/{part}s", Type(dtype, (None, *shape)), empty))
        self._weights[handle] = tuple(parts)
        self._writer.handles.add(handle)
        return handle

    def _set(self, node: Node, targets: Sequence[str], values: Sequence[str]) -> None:
        writer = self._writer
        if len(targets) != len(values):  # Freezing has put a constant in the variable's place.
            targets = []
        # The last result shows that the node has run, and is TensorFlow 1's reference to the variable.
        has_reference = any(port.is_ref for port in node.output_ports)
        done = (has_reference and writer.output(node, 0)) or writer.temporary(f"^{node.name}")
        writer.add(node, "copy", (*values[: len(targets)], values[0]), (*targets, done))
        self._weights[done] = tuple(targets)
        for target, value in zip(targets, values, strict=False):
            if node.name in self._restorers and writer.source(value) in self._saved_as:
                self._restore(target, *self._saved_as[writer.source(value)])
            elif node.name in self._initializers and writer.source(value) in writer.constants:
                writer.constants[target] = writer.constants[writer.source(value)]  # such as an asset's name

    def _note_keys(self, node: Node) -> None:
        keys, slices = (
            self._writer.constants.get(self._writer.source(n)) for n in self._writer.names(node.inputs[1:])
        )
        if keys is not None and slices is not None:
            for port, key, part in zip(range(len(node.output_ports)), keys.flat, slices.flat, strict=False):
                self._saved_as[self._writer.output(node, port)] = str(key), str(part)

    def _restore(self, name: str, key: str, part: str) -> None:
        """A value that is missing is an error only if it is needed."""
        variable = self._writer.program[name]
        weight = self._checkpoint.tensor(key, part) if self._checkpoint else None
        if weight is None:
            variable.weight = None
            return
        found = Type(weight.dtype, weight.shape)
        if str(found.dtype) != str(variable.type.dtype) or not variable.type.admits(weight.shape):
            raise GraphferryError(
                f"{name!r} is {variable.type}, but the checkpoint's {key!r} is {found}: "
                "they were not saved together"
            )
        declared = variable.type.shape or (None,) * len(weight.shape)
        if free_axes := tuple(axis for axis, size in enumerate(declared) if size is None):
            variable.meta["free_axes"] = free_axes
        variable.type, variable.weight = found, weight

    def _fill_from_file(self, node: Node) -> None:
        writer, table = self._writer, self._behind(node.inputs[0])
        file_name = writer.constants.get(writer.source(writer.name(node.inputs[1])))
        try:
            if file_name is None or file_name.size != 1 or len(table) != 2:
                raise GraphferryError("the name of its file is not in the model")
            keys, values = (writer.program[part].dtype for part in table)
            columns = read_vocabulary(self._folder, str(file_name.item()), keys, values, node.attributes)
        except GraphferryError as error:
            return self._refuse(node, table, str(error))
        stored = [writer.weight(f"{node.name}/column", Type(c.dtype, c.shape), c) for c in columns]
        return self._set(node, table, stored)

    def _refuse(self, node: Node, targets: Sequence[str], reason: str) -> None:
        values = [self._writer.temporary(f"{node.name}/new") for _ in targets]
        if values:
            self._writer.add(node, node.op, (), values, dialect=tf.name, meta={"refusal": reason})
            self._set(replace(node, output_ports=()), targets, values)
