"""A meta graph's tags, signatures, collections and assets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from google.protobuf.message import DecodeError

from graphferry.errors import GraphferryError, suggest
from graphferry.exporter.tensorflow.reading.nodes import Tensor
from graphferry.exporter.tensorflow.tensors import value_of
from graphferry.ir.weights import WeightFile, read
from graphferry.protos import tensorflow as messages
from graphferry.runtime.signature_index import Entry, SignatureIndex, is_callable

_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op", "table_initializer")
_VARIABLE_COLLECTIONS = ("variables", "trainable_variables", "local_variables", "model_variables")


def tagged(graphs: Sequence[messages.MetaGraphDef], tag: str | None) -> messages.MetaGraphDef:
    """Return the meta graph with these tags, which commas separate. By default, the one for serving."""
    wanted = set((tag or "serve").split(","))
    tags = [set(graph.meta_info_def.tags) for graph in graphs]
    matching = [i for i, own in enumerate(tags) if own == wanted] or [
        i for i, own in enumerate(tags) if own > wanted
    ]
    if matching or (tag is None and len(graphs) == 1):
        return graphs[matching[0] if matching else 0]
    known = "; ".join(",".join(sorted(own)) for own in tags if own) or "none"
    raise GraphferryError(f"it has no graph tagged {tag or 'serve'!r}. Its tags, for --tag: {known}")


def signature_keys(graph: messages.MetaGraphDef) -> list[str]:
    return sorted(filter(is_callable, graph.signature_def))


def index(graph: messages.MetaGraphDef, file: WeightFile) -> SignatureIndex | None:
    """Return every SignatureDef as it was saved, unless there is none to call."""
    if not signature_keys(graph):
        return None
    entries = {
        key: Entry(
            _with_contents(definition, file).SerializeToString(deterministic=True),
            problem=None if is_callable(key) else "TensorFlow keeps it for its own use, not for calls",
        )
        for key, definition in sorted(graph.signature_def.items())
    }
    return SignatureIndex(chosen_signature(graph, None), entries)


def _with_contents(definition: messages.SignatureDef, file: WeightFile) -> messages.SignatureDef:
    """Parsing has left its large defaults in the file."""
    whole = messages.SignatureDef()
    whole.CopyFrom(definition)
    for tensor in whole.defaults.values():
        if tensor.content_size:
            tensor.tensor_content = read(value_of(tensor, file)).tobytes()
            tensor.ClearField("content_offset")
            tensor.ClearField("content_size")
    return whole


def chosen_signature(graph: messages.MetaGraphDef, key: str | None) -> str | None:
    keys = signature_keys(graph)
    if key is None:
        return "serving_default" if "serving_default" in keys else keys[0] if len(keys) == 1 else None
    if key not in keys:
        raise GraphferryError(
            f"it has no signature {key!r}.{suggest(key, keys)} It has: {', '.join(keys) or 'none'}"
        )
    return key


def dense_parts(tensors: Mapping[str, messages.TensorInfo]) -> Iterator[tuple[str, messages.TensorInfo]]:
    """Yield each tensor by name. A sparse or ragged one comes as its components."""
    for key, info in sorted(tensors.items()):
        if info.HasField("coo_sparse"):
            for part in ("indices", "values", "dense_shape"):
                yield (
                    f"{key}/{part}",
                    messages.TensorInfo(name=getattr(info.coo_sparse, f"{part}_tensor_name")),
                )
        elif info.HasField("composite_tensor"):
            yield from ((f"{key}/{i}", part) for i, part in enumerate(info.composite_tensor.components))
        else:
            yield key, info


def initializers(graph: messages.MetaGraphDef) -> list[str]:
    """Return the nodes that run once the variables have been restored."""
    names = [name for key in _INIT_COLLECTIONS for name in _collection(graph, key).node_list.value]
    if _INIT_SIGNATURE in graph.signature_def:
        names += [info.name for info in graph.signature_def[_INIT_SIGNATURE].outputs.values()]
    return [Tensor.parse(name).node for name in names]


def assets(graph: messages.MetaGraphDef) -> dict[str, str]:
    """Return the name of each asset's file, by the node that stands for it."""
    packed = _collection(graph, "saved_model_assets").any_list.value
    try:
        files = [*graph.asset_file_def, *(messages.AssetFileDef.FromString(item.value) for item in packed)]
    except DecodeError:
        raise GraphferryError("its list of assets is damaged") from None
    return {Tensor.parse(file.tensor_info.name).node: file.filename for file in files}


def collections(graph: messages.MetaGraphDef) -> dict[str, list[str]]:
    """Return the collections of tensors and of variables. Those of other objects are Python's business."""
    found = {key: list(members.node_list.value) for key, members in sorted(graph.collection_def.items())}
    for key in _VARIABLE_COLLECTIONS:
        try:
            packed = _collection(graph, key).bytes_list.value
            found[key] = [messages.VariableDef.FromString(item).variable_name for item in packed]
        except DecodeError:
            raise GraphferryError(f"its collection {key!r} is damaged") from None
    return {key: [str(Tensor.parse(name)) for name in names] for key, names in found.items() if names}


def _collection(graph: messages.MetaGraphDef, key: str) -> messages.CollectionDef:
    return graph.collection_def.get(key) or messages.CollectionDef()
