"""Read a TensorFlow model, in any of its forms, into a program."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.formats.format import Call
from graphferry.exporter.tensorflow import tensors
from graphferry.exporter.tensorflow.reading import calls, frozen, objects, seeds, signatures, wire
from graphferry.exporter.tensorflow.reading.checkpoint import Checkpoint
from graphferry.exporter.tensorflow.reading.files import Form, ModelFiles
from graphferry.exporter.tensorflow.reading.functions import Library
from graphferry.exporter.tensorflow.reading.nodes import Node, Tensor, ancestors
from graphferry.exporter.tensorflow.reading.state import FILLS_A_TABLE, VARIABLES, State
from graphferry.exporter.tensorflow.reading.structuring import structured
from graphferry.exporter.tensorflow.reading.translation import Translation, declared_type
from graphferry.exporter.tensorflow.reading.writer import Writer, recorded_type
from graphferry.ir.program import Output, Program
from graphferry.ir.types import STRING, Type
from graphferry.ir.weights import WeightFile, read
from graphferry.protos import tensorflow as messages
from graphferry.runtime.signature_index import SignatureIndex

_FIRST_WITH_SCALAR_PLACEHOLDERS = 22  # a version of the graph


class GraphFile:
    """A model's graph file, parsed once. Each of its graphs and signatures can be read as a program."""

    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        self._inlined: dict[str | None, tuple[Library, dict[str, Node]]] = {}  # by tag, for `read_call`
        with self._named_in_errors():
            self._constants = WeightFile(files.graph)  # the large ones stay there
            self._graphs = _meta_graphs(files)

    def tags(self) -> list[str]:
        """Return each graph's tags, with commas between them."""
        return [",".join(graph.meta_info_def.tags) for graph in self._graphs]

    def signatures(self, tag: str | None) -> SignatureIndex | None:
        with self._named_in_errors():
            return signatures.index(signatures.tagged(self._graphs, tag), self._constants)

    def read(self, signature: str | None, tag: str | None) -> Program:
        with self._named_in_errors():
            graph = signatures.tagged(self._graphs, tag)
            key = signatures.chosen_signature(graph, signature)
            program, _ = _program(self._files, self._constants, graph, key, *_inlined(graph))
            return program

    def read_call(self, key: str, tag: str | None) -> Call:
        """Read only the nodes that load the model or that the signature waits for."""
        with self._named_in_errors():
            graph = signatures.tagged(self._graphs, tag)
            if tag not in self._inlined:
                self._inlined[tag] = _inlined(graph)
            library, nodes = self._inlined[tag]
            definition = graph.signature_def[key]
            called = ancestors(nodes, _nodes_of(definition.outputs))
            roots = [*called, *_nodes_of(definition.inputs), *_loaders(graph, nodes, self._files)]
            needed = ancestors(nodes, roots)
            in_order = {name: node for name, node in nodes.items() if name in needed}
            program, random_states = _program(self._files, self._constants, graph, key, library, in_order)
            _set_defaults(program, definition, self._constants)
            return calls.call_to(program, called, random_states)

    @contextlib.contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except GraphferryError as error:
            raise GraphferryError(f"cannot read {self._files.graph}: {error}") from None


def _meta_graphs(files: ModelFiles) -> Sequence[messages.MetaGraphDef]:
    parse = wire.parse_text if files.is_text else wire.parse_binary
    if files.form is Form.SAVED_MODEL:
        return parse(files.graph, messages.SavedModel).meta_graphs
    if files.form is Form.META_GRAPH:
        return [parse(files.graph, messages.MetaGraphDef)]
    return [messages.MetaGraphDef(graph_def=parse(files.graph, messages.GraphDef))]


def _inlined(graph: messages.MetaGraphDef) -> tuple[Library, dict[str, Node]]:
    library = Library(graph.graph_def, graph.meta_info_def.stripped_op_list.op)
    nodes = {node.name: node for node in library.main()}
    if not nodes:
        raise GraphferryError("it holds no graph")
    _upgrade_placeholders(nodes, graph.graph_def.versions.producer)
    return library, nodes


def _nodes_of(ends: Mapping[str, messages.TensorInfo]) -> list[str]:
    return [Tensor.parse(info.name).node for _, info in signatures.dense_parts(ends)]


def _loaders(graph: messages.MetaGraphDef, nodes: Mapping[str, Node], files: ModelFiles) -> list[str]:
    """Return the nodes that give variables and tables their first values, and the variables."""
    restore = Tensor.parse(graph.saver_def.restore_op_name).node
    fillers = _table_fillers(nodes, ancestors(nodes, [restore]), files)
    variables = [name for name, node in nodes.items() if node.op in VARIABLES]
    return [restore, *signatures.initializers(graph), *fillers, *variables]


def _set_defaults(program: Program, definition: messages.SignatureDef, file: WeightFile) -> None:
    for name, tensor in definition.defaults.items():
        if name in program.inputs:
            default = read(tensors.value_of(tensor, file))
            if default.dtype != program[name].dtype:
                raise GraphferryError(
                    f"{name!r} is {program[name].type}, but its default is {Type.of(default)}"
                )
            program[name].meta["default"] = default


def _program(
    files: ModelFiles,
    file: WeightFile,
    graph: messages.MetaGraphDef,
    key: str | None,
    library: Library,
    nodes: Mapping[str, Node],
) -> tuple[Program, list[str]]:
    """Return the program of these nodes, and the weights in it that hold random states."""
    restorers = ancestors(nodes, [Tensor.parse(graph.saver_def.restore_op_name).node])
    roots = [*signatures.initializers(graph), *_table_fillers(nodes, restorers, files)]
    initializers = ancestors(nodes, roots)

    program = Program(seed=0)
    writer = Writer(program)
    signature = graph.signature_def[key] if key is not None else messages.SignatureDef()
    fed = {name: Tensor.parse(info.name) for name, info in signatures.dense_parts(signature.inputs)}
    program.inputs = tuple(
        writer.feed(fed[name], _input_type(nodes, info), name)
        for name, info in signatures.dense_parts(signature.inputs)
    )
    checkpoint = _checkpoint(files, nodes)
    state = State(writer, files.graph.parent, checkpoint, restorers, initializers)
    assets = {node: np.array(f"assets/{name}", STRING) for node, name in signatures.assets(graph).items()}
    # What runs as the model is loaded comes first, so that all else sees its writes.
    Translation(writer, library, state, file, assets).items(
        structured(ancestors(nodes, [*initializers, *nodes]))
    )
    program.append(*writer.main.operators)
    if checkpoint and state.lacks_values():
        state.restore_the_rest(objects.checkpoint_keys(graph, checkpoint))

    program.outputs = tuple(
        Output(name, writer.name(Tensor.parse(info.name)))
        for name, info in signatures.dense_parts(signature.outputs)
    )
    program.meta |= {
        "on_demand": [name for root in roots for name in writer.effects(root)],
        "aliases": {str(tensor): writer.name(tensor) for tensor in fed.values()},
        "default_port": ":0",
        "signatures": signatures.signature_keys(graph),
        "signature": key,
        "tags": list(graph.meta_info_def.tags),
        "tensorflow_version": graph.meta_info_def.tensorflow_version,
    }
    random_states = seeds.draw_states_anew(writer)
    _add_collections(program, signatures.collections(graph))
    if files.form is Form.GRAPH and frozen.is_frozen(program, nodes):
        program.outputs = tuple(Output(name, name) for name in frozen.outputs(writer, graph.graph_def, nodes))
    return program, random_states


def _upgrade_placeholders(nodes: Mapping[str, Node], version: int) -> None:
    """Early releases wrote an empty shape for any that was not fully known."""
    if version >= _FIRST_WITH_SCALAR_PLACEHOLDERS:
        return
    placeholders = [node for node in nodes.values() if node.op == "Placeholder"]
    shapes = [node.attributes.get("shape", ()) for node in placeholders]
    # Tools that rewrite a graph drop its version. A partly known shape then shows that it is a later one.
    if version == 0 and any(
        shape is None or (isinstance(shape, tuple) and None in shape) for shape in shapes
    ):
        return
    for node, shape in zip(placeholders, shapes, strict=True):
        if shape == ():
            node.attributes = {**node.attributes, "shape": None}


def _table_fillers(nodes: Mapping[str, Node], restorers: Mapping[str, Node], files: ModelFiles) -> list[str]:
    """A bare graph does not say what fills its tables, so everything that can do so does."""
    if files.form is Form.SAVED_MODEL:
        return []
    is_restored = {node.inputs[0] for node in restorers.values() if FILLS_A_TABLE.fullmatch(node.op)}
    return [
        name
        for name, node in nodes.items()
        if FILLS_A_TABLE.fullmatch(node.op) and node.inputs[0] not in is_restored
    ]


def _checkpoint(files: ModelFiles, nodes: Mapping[str, Node]) -> Checkpoint | None:
    if files.index.is_file():
        return Checkpoint(files.index)
    has_saved_variables = all(
        any(node.op in types for node in nodes.values())
        for types in (VARIABLES, ("RestoreV2", "RestoreSlice"))
    )
    if has_saved_variables and files.form is not Form.GRAPH:
        if files.index.with_name(files.index.name.removesuffix(".index") or "-").is_file():
            raise GraphferryError(
                "its checkpoint is in the format of before 2017. Restore it and save it again"
            )
        raise GraphferryError(f"its weights are missing: expected {files.index}. Copy the whole folder")
    return None


def _input_type(nodes: Mapping[str, Node], info: messages.TensorInfo) -> Type:
    tensor = Tensor.parse(info.name)
    if tensor.node not in nodes:
        raise GraphferryError(f"its signature names {info.name!r}, which the graph does not have")
    node = nodes[tensor.node]
    own = declared_type(node) if node.op.startswith("Placeholder") else recorded_type(node, tensor.port)
    stated = tensors.shape_of(info.tensor_shape) if info.HasField("tensor_shape") else None
    return own if own.shape is not None else replace(own, shape=stated)


def _add_collections(program: Program, collections: Mapping[str, list[str]]) -> None:
    for key, names in collections.items():
        program.add_to_collection(key, *(name for name in names if name in program))
    for variable in program.collection("trainable_variables"):
        variable.stop_gradient = False
