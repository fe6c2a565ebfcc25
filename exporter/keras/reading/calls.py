"""The calls of a Functional model's layers, in the order in which Keras makes them."""

from __future__ import annotations

import graphlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from graphferry.errors import GraphferryError
from graphferry.exporter.keras.reading.layers import FUNCTIONAL, SEQUENTIAL, SHARED_ID, SavedLayer

_CONSTANT = "_CONSTANT_VALUE"  # in Keras 2, in place of a layer's name


@dataclass(frozen=True)
class Reference:
    """One output of one call of a layer."""

    layer: str
    call: int
    output: int


class Call(NamedTuple):
    layer: SavedLayer
    number: int
    args: list[Any]  # nests of plain data and references
    kwargs: Mapping[str, Any]


class Graph(NamedTuple):
    inputs: Any  # a nest of references, as are the outputs
    outputs: Any
    calls: list[Call]
    layers: Mapping[str, SavedLayer]


def mapped(function: Callable[[Any], Any], nest: Any, kind: type) -> Any:
    """Return a nest of lists and dicts with `function` applied to each leaf of this kind."""
    if isinstance(nest, list):
        return [mapped(function, item, kind) for item in nest]
    if isinstance(nest, dict):
        return {key: mapped(function, item, kind) for key, item in nest.items()}
    return function(nest) if isinstance(nest, kind) else nest


def leaves(nest: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each leaf in Keras's order, which sorts a dict's keys, with the keys that lead to it."""
    if isinstance(nest, list):
        for item in nest:
            yield from leaves(item, path)
    elif isinstance(nest, dict):
        for key in sorted(nest):
            yield from leaves(nest[key], (*path, key))
    else:
        yield path, nest


def references(nest: Any) -> list[Reference]:
    return [leaf for _, leaf in leaves(nest) if isinstance(leaf, Reference)]


def graph_of(model: SavedLayer, *, is_keras_2: bool) -> Graph:
    layers = {layer.name: layer for layer in model.children.values()}
    if len(layers) < len(model.children):
        raise GraphferryError(f"two layers of {model.name!r} have one name")
    calls = [
        Call(layer, number, *_arguments(node, layer, layers))
        for layer in layers.values()
        for number, node in enumerate(layer.serialized["inbound_nodes"])
    ]
    inputs, outputs = (_triples(model.config[key], layers) for key in ("input_layers", "output_layers"))
    if is_keras_2:
        first = _first_calls(layers, [outputs, *(call.args for call in calls), *(c.kwargs for c in calls)])
        calls = [c._replace(args=_counted(c.args, first), kwargs=_counted(c.kwargs, first)) for c in calls]
    else:  # Only here does Keras 3 count a Functional model's own graph as a call.
        first = {name: 1 for name, layer in layers.items() if layer.type in FUNCTIONAL}
    outputs = _counted(outputs, first)
    return Graph(inputs, outputs, _in_running_order(calls, outputs), layers)


def refuse_overwritten_calls(model: SavedLayer) -> None:
    """Keras 2 writes a nested model's calls of a layer over those that its parent made before."""
    for _, parent in model.walk():
        earlier: dict[Any, Any] = {}
        for layer in _called_in(parent):
            for inner in (each for _, nested in layer.walk() for each in _called_in(nested)):
                if earlier.get(inner.serialized.get(SHARED_ID, "")) == inner.serialized["inbound_nodes"]:
                    raise GraphferryError(
                        f"it shares {inner.name!r} with a nested model, and Keras 2 has saved only that "
                        "model's calls of it.\n"
                        "    Export a SavedModel from the code that builds it:  model.export(FOLDER)"
                    )
            earlier[layer.serialized.get(SHARED_ID)] = layer.serialized["inbound_nodes"]


def _called_in(model: SavedLayer) -> list[SavedLayer]:
    layers = model.children.values() if model.type in FUNCTIONAL else ()
    return [layer for layer in layers if layer.serialized["inbound_nodes"]]


def _arguments(node: Any, layer: SavedLayer, layers: Mapping[str, SavedLayer]) -> tuple[list[Any], Any]:
    if isinstance(node, dict) and set(node) == {"args", "kwargs"}:
        args, named = list(_keras_tensors(node["args"])), _keras_tensors(node["kwargs"])
        by_name = next((key for key in ("inputs", "sequences") if key in named), None)
        is_layer = not layer.type.startswith("ops.")
        return [named.pop(by_name)] if by_name and is_layer and not args else args, named
    # Keras 2 has a nest like the first argument's, and each of its leaves repeats the other arguments.
    kwargs: dict[str, Any] = {}

    def first_argument(nest: Any) -> Any:
        if isinstance(nest, dict):
            return {key: first_argument(item) for key, item in nest.items()}
        if not (nest and isinstance(nest[0], str)):
            return [first_argument(item) for item in nest]
        name, call, output, *others = nest
        kwargs.update(_triples(others[0], layers) if others else {})
        return output if name == _CONSTANT else Reference(name, call, output)

    first = first_argument(node)
    keeps_a_list = layer.type.startswith("tf.") or layer.type == "TensorFlowOpLayer"
    is_single = isinstance(node, list) and len(node) == 1 and not keeps_a_list
    return [first[0] if is_single else first], kwargs


def _keras_tensors(nest: Any) -> Any:
    match nest:
        case {"class_name": "__keras_tensor__", "config": {"keras_history": [name, call, output]}}:
            return Reference(name, call, output)
        case dict():
            return {key: _keras_tensors(item) for key, item in nest.items()}
        case list():
            return [_keras_tensors(item) for item in nest]
    return nest


def _triples(nest: Any, layers: Mapping[str, SavedLayer]) -> Any:
    match nest:
        case [str(name), int(call), int(output)] if name in layers:
            return Reference(name, call, output)
        case {"class_name": "__tuple__", "config": {"value": items}} if references(_triples(items, layers)):
            return _triples(items, layers)
        case {"class_name": "__tuple__", "items": items} if references(_triples(items, layers)):
            return _triples(items, layers)
        case dict():
            return {key: _triples(item, layers) for key, item in nest.items()}
        case list():
            return [_triples(item, layers) for item in nest]
    return nest


def _first_calls(layers: Mapping[str, SavedLayer], nest: Any) -> dict[str, int]:
    """In Keras 2 a nested model's calls may count from 1. Every call is used, so the lowest number tells."""
    first: dict[str, int] = {}
    for reference in references(nest):
        if layers[reference.layer].type in FUNCTIONAL + SEQUENTIAL:
            first[reference.layer] = min(first.get(reference.layer, 1), reference.call)
    return first


def _counted(nest: Any, first: Mapping[str, int]) -> Any:
    """Count every layer's calls from 0."""
    return mapped(lambda r: Reference(r.layer, r.call - first.get(r.layer, 0), r.output), nest, Reference)


_Key = tuple[str, int]  # a layer's name, and the number of its call


def _in_running_order(calls: list[Call], outputs: Any) -> list[Call]:
    """Keras starts with the calls that lie deepest below the outputs. A call can change its inputs' masks."""
    by_key = {(call.layer.name, call.number): call for call in calls}

    def keys(nest: Any) -> list[_Key]:
        return [(r.layer, r.call) for r in references(nest) if (r.layer, r.call) in by_key]

    needs = {key: keys([call.args, call.kwargs]) for key, call in by_key.items()}
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        raise GraphferryError(f"the layer {error.args[1][0][0]!r} depends on its own output") from None
    depths: dict[_Key, int] = {}  # Calls of one depth run in the order in which they are entered here.
    layer_depths: Counter[str] = Counter()
    for key in reversed(_each_after_its_needs([*keys(outputs), *by_key], needs)):
        depths[key] = layer_depths[key[0]] = max(depths.get(key, 0), layer_depths[key[0]])
        for needed in needs[key]:
            depths[needed] = max(depths.get(needed, 0), depths[key] + 1)
    return [by_key[key] for key in sorted(depths, key=lambda key: -depths[key])]


def _each_after_its_needs(roots: list[_Key], needs: Mapping[_Key, list[_Key]]) -> list[_Key]:
    """Search depth first, without recursion."""
    finished: list[_Key] = []
    seen: set[_Key] = set()
    stack = [(key, False) for key in reversed(roots)]
    while stack:
        key, is_ready = stack.pop()
        if is_ready:
            finished.append(key)
        elif key not in seen:
            seen.add(key)
            stack += [(key, True), *((needed, False) for needed in reversed(needs[key]))]
    return finished
