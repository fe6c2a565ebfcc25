"""Write a program with an operator for each call of a layer. Nested models are laid out in place."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.exporter.keras.format import dialect_with_rules
from graphferry.exporter.keras.reading import calls, containers
from graphferry.exporter.keras.reading.calls import Reference, leaves, mapped
from graphferry.exporter.keras.reading.layers import FUNCTIONAL, SEQUENTIAL, SavedLayer
from graphferry.exporter.keras.reading.operators import OperatorWriter
from graphferry.exporter.keras.serialized import Config, release_of, settings_of
from graphferry.ir.names import Names
from graphferry.ir.program import Output, Program
from graphferry.ir.types import Type, as_dtype, as_shape
from graphferry.ir.variable import Variable

MAX_CALLS = 200_000  # of layers, once nested models are laid out


def read(file: Path) -> Program:
    dialect_with_rules()  # They declare each layer's weights.
    model, version = containers.open_model(file)
    with containers.as_keras_writes(file):
        return _Reader(version).program_of(model)


class _Reader:
    def __init__(self, version: str) -> None:
        self._program = Program(seed=0)
        self._program.meta["keras_version"] = version
        self._version = release_of(version)
        self._write = OperatorWriter(self._program, self._version)
        self._is_training = False
        self._calls_left = MAX_CALLS

    def program_of(self, model: SavedLayer) -> Program:
        if self._version < (3, 0):
            calls.refuse_overwritten_calls(model)
        if model.type in FUNCTIONAL:
            graph = calls.graph_of(model, is_keras_2=self._version < (3, 0))
            input_layers = [graph.layers[reference.layer] for _, reference in leaves(graph.inputs)]
            inputs = [self._input(layer.name, layer.config) for layer in input_layers]
            results = self._functional(graph, inputs, "")
            # An output is called by its key in a dict, or else after its layer.
            names = [".".join(keys) or reference.layer for keys, reference in leaves(graph.outputs)]
        elif model.type in SEQUENTIAL:
            inputs = [self._input(*_sequential_input(model))]
            steps = [layer for layer in model.children.values() if layer.type != "InputLayer"]
            results = self._sequence(steps, inputs[0], "", None)
            names = [steps[-1].name if steps else inputs[0].name] * len(results)
        elif model.type == "FeatureSpace":
            raise GraphferryError(
                "it holds a FeatureSpace alone. Load it in Keras, and save it as a model:\n"
                '    keras.Model(space.get_inputs(), space.get_encoded_features()).save("model.keras")'
            )
        else:
            raise GraphferryError(
                f"{model.serialized['class_name']} is a subclassed model, whose code is not in the file.\n"
                "    Export a SavedModel, which holds the graph of that code:  model.export(FOLDER)\n"
                "    Or wrap it in a Functional model, and register it as a layer:  --plugin my_layers.py"
            )
        taken = Names()
        self._program.inputs = tuple(x.name for x in inputs)
        self._program.outputs = tuple(
            Output(taken.unique(name), y.name) for name, y in zip(names, results, strict=True)
        )
        return self._program

    def _input(self, name: str, config: Config) -> Variable:
        if name in self._program:
            raise GraphferryError(f"two of its inputs are called {name!r}")
        declared = Type(as_dtype(config.get("dtype") or "float32"), as_shape(_batch_shape(config)))
        return self._program.add(Variable(self._program, name, declared, is_data=True, need_check_feed=True))

    def _call(
        self, layer: SavedLayer, args: Sequence[Any], kwargs: Config, scope: str, count: int | None
    ) -> list[Variable]:
        """Return the first `count` outputs, or all where the caller cannot know how many there are."""
        self._calls_left -= 1
        if self._calls_left < 0:
            raise GraphferryError(f"it calls more than {MAX_CALLS:,} layers, the limit")
        path = scope + layer.name
        if layer.type.startswith(("ops.", "tf.")):
            return self._write.layer(layer, args, kwargs, path, count)
        with self._in_mode_of(kwargs) as named:
            if layer.is_model:
                return self._write.named(path, self._nested(layer, args[0], _mask_in(kwargs), path, count))
            if layer.type == "TimeDistributed":
                return self._time_distributed(layer, args[0], _mask_in(kwargs), path, count)
            return self._write.layer(layer, args, named, path, count)

    @contextlib.contextmanager
    def _in_mode_of(self, kwargs: Config) -> Iterator[Config]:
        """Yield a call's keywords with the `training` that it has under `predict`.

        In Keras 2 a saved `training=` holds for the layer and all inside it. From 3.16 it also holds for
        every later call. In between, the model's own `training=False` overrules it.
        """
        outer, given = self._is_training, kwargs.get("training")
        if given is not None and not (3, 0) <= self._version < (3, 16):
            self._is_training = bool(given)
        others = {key: value for key, value in kwargs.items() if key != "training"}
        yield others | ({"training": True} if self._is_training else {})
        if self._version < (3, 0):
            self._is_training = outer

    def _nested(
        self, model: SavedLayer, given: Any, mask: Config, path: str, count: int | None
    ) -> list[Variable]:
        if model.type in SEQUENTIAL:
            if mask:
                given = self._write.own("InputLayer", [given], mask, f"{path}/input")
            return self._sequence(list(model.children.values()), given, f"{path}/", count)
        graph = calls.graph_of(model, is_keras_2=self._version < (3, 0))
        names = [reference.layer for reference in calls.references(graph.inputs)]
        tensors = [x for x in _in_order_of(graph, given) if isinstance(x, Variable)]
        masks = [mask] * len(names)
        if mask.get("mask") is not None:
            masks = [{"mask": each} for each in _in_order_of(graph, mask["mask"])]
        inputs = [
            self._write.layer(graph.layers[name], [x], own, f"{path}/{name}", 1)[0]
            for name, x, own in zip(names, tensors, masks, strict=True)
        ]
        return self._functional(graph, inputs, f"{path}/")

    def _functional(self, graph: calls.Graph, inputs: Sequence[Variable], scope: str) -> list[Variable]:
        known = dict(zip(calls.references(graph.inputs), inputs, strict=True))
        counts: defaultdict[tuple[str, int], int] = defaultdict(lambda: 1)
        for used in calls.references([graph.outputs, *([call.args, call.kwargs] for call in graph.calls)]):
            counts[used.layer, used.call] = max(counts[used.layer, used.call], used.output + 1)

        def resolved(reference: Reference) -> Variable:
            if reference not in known:
                raise GraphferryError(f"it uses an output of {reference.layer!r} that no call makes")
            return known[reference]

        for layer, number, *arguments in graph.calls:
            args, kwargs = mapped(resolved, arguments, Reference)
            if layer.is_model and _mask_in(kwargs):
                # The mask stays on what the model is given, so an input needs a place for it.
                for reference in calls.references(arguments[0]):
                    if (x := known[reference]).is_data:
                        known[reference] = self._write.own("InputLayer", [x], {}, f"{x.name}/masked")
                args = mapped(resolved, arguments[0], Reference)
            results = self._call(layer, args, kwargs, scope, counts[layer.name, number])
            known |= {Reference(layer.name, number, i): y for i, y in enumerate(results)}
        return [resolved(reference) for _, reference in leaves(graph.outputs)]

    def _sequence(
        self, layers: Sequence[SavedLayer], x: Any, scope: str, count: int | None
    ) -> list[Variable]:
        results = _tensors(x)
        for layer in layers:
            results = self._call(layer, [x], {}, scope, count if layer is layers[-1] else None)
            x = results[0] if len(results) == 1 else results
        return results

    def _time_distributed(
        self, layer: SavedLayer, x: Any, mask: Config, path: str, count: int | None
    ) -> list[Variable]:
        """The steps become rows of the batch, so that what it wraps may be any layer or model."""
        settings = {**mask, "dtype": settings_of(layer.serialized)["dtype"]}
        refusal = "it wraps a stateful layer, whose steps are not independent" if layer.is_stateful else ""
        rows = mapped(
            lambda v: self._write.own("StepsToRows", [v], settings, f"{path}/rows", refusal), x, Variable
        )
        results = self._call(layer.children["layer"], [rows], {}, f"{path}/", count)
        return [self._write.own("RowsToSteps", [_tensors(x)[0], y], settings, path) for y in results]


def _mask_in(kwargs: Config) -> Config:
    """In Keras 2, `mask=None` differs from no such argument."""
    return {"mask": kwargs["mask"]} if "mask" in kwargs else {}


def _in_order_of(graph: calls.Graph, nest: Any) -> list[Any]:
    """Flatten what a model is given. A dict may have more keys than it, or the names of its input layers."""
    nest = _without_tuples(nest)
    if isinstance(nest, dict):
        names = [reference.layer for reference in calls.references(graph.inputs)]
        keys = sorted(graph.inputs) if isinstance(graph.inputs, dict) else names
        nest = [nest[key] for key in keys] if set(keys) <= set(nest) else nest
    return [leaf for _, leaf in leaves(nest)]


def _without_tuples(nest: Any) -> Any:
    is_tuple = isinstance(nest, dict) and nest.get("class_name") == "__tuple__"
    return nest["config"]["value"] if is_tuple else nest


def _tensors(nest: Any) -> list[Variable]:
    return [leaf for _, leaf in leaves(nest) if isinstance(leaf, Variable)]


def _batch_shape(config: Config) -> Any:
    shape = config.get("batch_shape", config.get("batch_input_shape"))
    return shape.get("items", shape.get("config", {}).get("value")) if isinstance(shape, dict) else shape


def _sequential_input(model: SavedLayer) -> tuple[str, Config]:
    """Return the name and the config of its input layer, which older releases leave out."""
    first = next(iter(model.children.values()), None)
    if first is None:
        raise GraphferryError(f"the Sequential model {model.name!r} has no layers")
    if first.type == "InputLayer":
        return first.name, first.config
    name = f"{first.name}_input"
    if first.is_model and first.children:
        return name, _sequential_input(first)[1]
    built = model.config.get("build_input_shape") or model.serialized.get("build_config", {}).get(
        "input_shape"
    )
    shape = _batch_shape(first.config) or _batch_shape({"batch_shape": built})
    if shape is None:
        raise GraphferryError("it was saved before it was built, so it has no input. Give it a keras.Input")
    dtype = settings_of(first.serialized).get("dtype", "float32")
    return name, {"batch_shape": shape, "dtype": "float32" if dtype.startswith("mixed_") else dtype}
