"""What the server learns from an ONNX file before the runtime opens it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, Self

from google.protobuf.message import DecodeError

from graphferry.errors import GraphferryError
from graphferry.protos import onnx_outline as pb
from graphferry.runtime import signature_index, state_mark
from graphferry.runtime.interface import Interface, ValueInfo, declared, shared_sizes
from graphferry.runtime.signature_index import SignatureIndex
from graphferry.samples.pictures import picture_inputs
from graphferry.server.core.signature import Traits
from graphferry.server.repository.files import regular
from graphferry.server.repository.layout import ONNX_FILE
from graphferry.server.row_analysis import analyse

_MAX_FILE_BYTES = 2**31  # protobuf's limit


@dataclass(frozen=True)
class Outline:
    weight_files: list[PurePosixPath]  # from the model's folder, and inside it
    traits: Traits
    why_not_batchable: str | None  # why rows may not be independent
    custom_ops: set[str]  # by `op_id`

    state_mark: str = ""
    interface: Interface | None = None  # only of our exports
    index: SignatureIndex | None = None
    further: Mapping[str, "Outline"] = field(default_factory=dict)  # of each of `further_files`, once read

    @cached_property
    def further_files(self) -> list[str]:
        """The other graphs that the index names. Each export gives them new names, but the same order."""
        entries = sorted(self.index.entries.items()) if self.index else []
        files = dict.fromkeys(file for _, entry in entries for file in (entry.file, entry.lenient_file))
        return [file for file in files if file and file != ONNX_FILE]

    @property
    def named_files(self) -> list[PurePosixPath]:
        """All that belongs beside the model's own file, as far as the graphs that have been read say."""
        weight_files = {file for graph in (self, *self.further.values()) for file in graph.weight_files}
        return sorted(weight_files.union(map(PurePosixPath, self.further_files)))

    @property
    def all_custom_ops(self) -> set[str]:
        return self.custom_ops.union(*(graph.custom_ops for graph in self.further.values()))

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each graph's number, by the name that the index has for its file."""
        return {file: number for number, file in enumerate([ONNX_FILE, *self.further_files])}

    def graph(self, number: int) -> "Outline":
        return self.further[self.further_files[number - 1]] if number else self

    def file_of(self, graph: int, model_file: Path) -> Path:
        return model_file.with_name(self.further_files[graph - 1]) if graph else model_file

    def is_like(self, other: "Outline") -> bool:
        """Whether they differ only in what differs between two exports of one model."""
        return self._lasting_parts() == other._lasting_parts()

    def _lasting_parts(self) -> object:
        signatures = {
            name: [file and self.numbers[file] for file in (entry.file, entry.lenient_file)]
            for name, entry in (self.index.entries if self.index else {}).items()
        }
        graphs = map(self.graph, self.numbers.values())
        return signatures, [replace(graph, weight_files=[], index=None, further={}) for graph in graphs]

    def as_json(self) -> dict[str, Any]:
        return {
            "weight_files": [str(location) for location in self.weight_files],
            "traits": {trait: list(names) for trait, names in vars(self.traits).items()},
            "why_not_batchable": self.why_not_batchable,
            "custom_ops": list(self.custom_ops),
            "state_mark": self.state_mark,
            "interface": self.interface,
            "index": self.index and self.index.as_json(),
            "further": {file: graph.as_json() for file, graph in self.further.items()},
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(
            [_location(text) for text in fields["weight_files"]],
            Traits(**{trait: _set_from_json(names) for trait, names in fields["traits"].items()}),
            fields["why_not_batchable"],
            set(fields["custom_ops"]),
            fields["state_mark"],
            fields["interface"] and Interface(*map(_values_from_json, fields["interface"])),
            fields["index"] and SignatureIndex.from_json(fields["index"]),
            {file: cls.from_json(graph) for file, graph in fields["further"].items()},
        )


def _set_from_json(names: list[Any]) -> set[Any]:
    return {name if isinstance(name, str) else tuple(name) for name in names}


def _values_from_json(values: list[Any]) -> list[ValueInfo]:
    return [ValueInfo(name, kind, tuple(shape), in_file) for name, kind, shape, in_file in values]


def op_id(domain: str, name: str) -> str:
    return f"{domain}::{name}"


def checked_file(file: Path) -> Path:
    if regular(file).stat().st_size >= _MAX_FILE_BYTES:
        raise GraphferryError("an ONNX file cannot be 2 GiB or more; keep its weights as external data")
    return file


def read_outline_of(file: Path, has_user_library: bool) -> Outline:
    return read_outline(checked_file(file).read_bytes(), has_user_library=has_user_library)


def with_further_graphs(outline: Outline, folder: Path, has_user_library: bool) -> Outline:
    """Add the outlines of the graphs that the index names."""
    further = {}
    for file in outline.further_files:
        try:
            further[file] = replace(read_outline_of(folder / file, has_user_library), index=None)
        except GraphferryError as error:
            raise GraphferryError(f"its graph {file!r}: {error}") from None
    return replace(outline, further=further)


def read_outline(data: bytes, *, has_user_library: bool = False) -> Outline:
    try:
        model = pb.Model.FromString(data)
    except DecodeError:
        bytes(len(data) * 5 // 4)  # Protobuf reports a lack of memory alike. This raises the right error.
        raise GraphferryError("it is not an ONNX file, or only a part of one") from None
    metadata = {entry.key: str(entry.value) for entry in model.metadata_props}  # bytes, unless it is UTF-8
    index = SignatureIndex.from_metadata(metadata)
    entries = (entry for tensor in _tensors(model) for entry in tensor.external_data)
    locations = sorted({_location(entry.value) for entry in entries if entry.key == "location"})
    values = (*model.graph.input, *model.graph.output)
    ranked = {value.name for value in values if value.type.tensor_type.HasField("shape")}
    verdict = analyse(model, has_user_library=has_user_library)

    # In other files, an input with a default is most often a weight.
    is_ours = signature_index.FORMAT_KEY in metadata
    small = _small_defaults(model.graph)
    may_share = bool(small) and not verdict.why_not
    may_share = may_share and analyse(model, has_user_library=has_user_library, given=small) == verdict
    traits = Traits(
        ranked,
        pictures=picture_inputs(model),
        settings=small if is_ours else set(),
        shared_by_rows=small if may_share else set(),
        counted_by=set(verdict.counted_by.items()),
        shared_sizes=shared_sizes(model),
    )
    nodes = list(_with_nested(chain(model.graph.node, *(function.node for function in model.functions))))
    _check_casts(nodes)
    custom_ops = {op_id(node.domain, node.op_type) for node in nodes if node.domain}
    mark = metadata.get(state_mark.METADATA_KEY, "")
    interface = declared(model) if is_ours else None
    return Outline(locations, traits, verdict.why_not, custom_ops, mark, interface, index)


def _check_casts(nodes: Iterable[pb.Node]) -> None:
    """onnxruntime would answer with whatever its memory held, which may be another call's."""
    for node in nodes:
        if node.op_type in ("Cast", "CastLike"):
            for attribute in node.attribute:
                if attribute.name == "saturate" and attribute.i not in (0, 1):
                    raise GraphferryError(f"a {node.op_type} has saturate={attribute.i}; set it to 0 or 1")


def _with_nested(nodes: Iterable[pb.Node]) -> Iterator[pb.Node]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            for graph in (attribute.g, *attribute.graphs):
                yield from _with_nested(graph.node)


def _small_defaults(graph: pb.Graph) -> set[str]:
    """Return the scalars and vectors that have a default, and whose shape no caller can change."""
    stored = {tensor.name: list(tensor.dims) for tensor in graph.initializer if len(tensor.dims) <= 1}
    return {
        value.name
        for value in graph.input
        if value.type.tensor_type.HasField("shape")
        and [dim.dim_value for dim in value.type.tensor_type.shape.dim] == stored.get(value.name)
    }


def _location(text: str | bytes) -> PurePosixPath:
    """Protobuf gives a string that is not UTF-8 as bytes."""
    if isinstance(text, str) and text.isprintable() and "\\" not in text:
        path = PurePosixPath(text)
        if path.parts and not path.is_absolute() and ".." not in path.parts:
            return path
    raise GraphferryError(f"its external data {text[:200]!r} is not a path inside the model's folder")


def _tensors(model: pb.Model) -> Iterator[pb.Tensor]:
    yield from _in_graphs([model.graph])
    for training in model.training_info:
        yield from _in_graphs([training.initialization, training.algorithm])
    for function in model.functions:
        yield from _in_attributes(function.attribute_proto)
        for node in function.node:
            yield from _in_attributes(node.attribute)


def _in_graphs(graphs: Iterable[pb.Graph]) -> Iterator[pb.Tensor]:
    for graph in graphs:
        yield from graph.initializer
        yield from _in_sparse(graph.sparse_initializer)
        for node in graph.node:
            yield from _in_attributes(node.attribute)


def _in_attributes(attributes: Iterable[pb.Attribute]) -> Iterator[pb.Tensor]:
    for attribute in attributes:
        yield from (attribute.t, *attribute.tensors)
        yield from _in_sparse([attribute.sparse_tensor, *attribute.sparse_tensors])
        yield from _in_graphs([attribute.g, *attribute.graphs])


def _in_sparse(tensors: Iterable[pb.SparseTensor]) -> Iterator[pb.Tensor]:
    return (part for tensor in tensors for part in (tensor.values, tensor.indices))
