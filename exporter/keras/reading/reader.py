"""Write a program with an operator for each call of a layer. Nested models are laid out in place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.exporter.keras.dialect import ARGS, TENSOR_SLOT, keras
from graphferry.exporter.keras.format import dialect_with_rules
from graphferry.exporter.keras.reading import calls, containers
from graphferry.exporter.keras.reading.calls import Reference, leaves, mapped
from graphferry.exporter.keras.reading.layers import FUNCTIONAL, SEQUENTIAL, SavedLayer
from graphferry.exporter.keras.serialized import INPUT, Config, keywords_of, settings_of
from graphferry.ir.names import Names
from graphferry.ir.operator import CORE, Operator, OperatorMeta
from graphferry.ir.program import Output, Program
from graphferry.ir.types import Type, as_dtype, as_shape
from graphferry.ir.variable import Variable

MAX_CALLS = 200_000  # of layers, once nested models are laid out
MAX_OUTPUTS = 10_000  # of one call


def read(file: Path) -> Program:
    dialect_with_rules()  # They declare each layer's weights.
    model, version = containers.open_model(file)
    with containers.as_keras_writes(file):
        return _Reader(version).program_of(model)


class _Reader:
    def __init__(self, version: str) -> None:
        self._program = Program(seed=0)
        self._program.meta["keras_version"] = version
        self._is_keras_2 = version.startswith("2.")
        self._weights: dict[SavedLayer, dict[str, Variable]] = {}  # A shared layer has them once.
        self._calls_left = MAX_CALLS

    def program_of(self, model: SavedLayer) -> Program:
        if model.type in FUNCTIONAL:
            graph = calls.graph_of(model, is_keras_2=self._is_keras_2)
            input_layers = [graph.layers[reference.layer] for _, reference in leaves(graph.inputs)]
            inputs = [self._input(layer.name, layer.config) for layer in input_layers]
            results = self._functional(graph, inputs, "", {})
            # An output is called by its key in a dict, or else after its layer.
            names = [".".join(keys) or reference.layer for keys, reference in leaves(graph.outputs)]
        elif model.type in SEQUENTIAL:
            inputs = [self._input(*_sequential_input(model))]
            steps = [layer for layer in model.children.values() if layer.type != "InputLayer"]
            results = self._sequence(steps, inputs[0], "", {}, None)
            names = [steps[-1].name if steps else inputs[0].name] * len(results)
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
        if layer.type not in (*FUNCTIONAL, *SEQUENTIAL, "TimeDistributed"):
            return self._layer(layer, args, kwargs, path, count)
        given, mask = args[0] if args else kwargs["inputs"], kwargs.get("mask")
        mode = {"training": kwargs["training"]} if kwargs.get("training") is not None else {}
        if layer.type in FUNCTIONAL:
            graph = calls.graph_of(layer, is_keras_2=self._is_keras_2)
            results = self._functional(graph, self._nested_inputs(graph, given, mask, path), f"{path}/", mode)
        elif layer.type in SEQUENTIAL:
            given = (
                self._operator("InputLayer", [given], {"mask": mask}, f"{path}/input")[0] if mask else given
            )
            results = self._sequence(list(layer.children.values()), given, f"{path}/", mode, count)
        else:
            return self._time_distributed(layer, given, mask, mode, path, count)
        outputs = self._outputs(path, len(results))
        self._program.append(
            *(Operator(CORE, "copy", (x.name,), (y.name,)) for x, y in zip(results, outputs, strict=True))
        )
        return outputs

    def _functional(
        self, graph: calls.Graph, inputs: Sequence[Variable], scope: str, mode: Config
    ) -> list[Variable]:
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
            if not layer.type.startswith(("ops.", "tf.")) and kwargs.get("training") is None:
                kwargs |= mode
            results = self._call(layer, args, kwargs, scope, counts[layer.name, number])
            known |= {Reference(layer.name, number, i): y for i, y in enumerate(results)}
        return [resolved(reference) for _, reference in leaves(graph.outputs)]

    def _nested_inputs(self, graph: calls.Graph, given: Any, masks: Any, path: str) -> list[Variable]:
        names = [reference.layer for reference in calls.references(graph.inputs)]
        if isinstance(given, dict) and "class_name" not in given:
            keys = list(graph.inputs) if isinstance(graph.inputs, dict) else names
            given = (
                {key: given[key] for key in keys}
                if isinstance(graph.inputs, dict)
                else [given[k] for k in keys]
            )
        tensors = _tensors(given)
        each_mask = [mask for _, mask in leaves(_without_tuples(masks))] if masks else [None] * len(tensors)
        return [
            self._layer(graph.layers[name], [x], {"mask": mask}, f"{path}/{name}", 1)[0]
            for name, x, mask in zip(names, tensors, each_mask, strict=True)
        ]

    def _sequence(
        self, layers: Sequence[SavedLayer], x: Any, scope: str, mode: Config, count: int | None
    ) -> list[Variable]:
        results = _tensors(x)
        for layer in layers:
            results = self._call(layer, [x], mode, scope, count if layer is layers[-1] else None)
            x = results[0] if len(results) == 1 else results
        return results

    def _time_distributed(
        self, layer: SavedLayer, x: Any, mask: Any, mode: Config, path: str, count: int | None
    ) -> list[Variable]:
        """The steps become rows of the batch, so that what it wraps may be any layer or model."""
        settings = {"mask": mask, "dtype": settings_of(layer.serialized)["dtype"]}
        rows = mapped(lambda v: self._operator("StepsToRows", [v], settings, f"{path}/rows")[0], x, Variable)
        results = self._call(layer.children["layer"], [rows], mode, f"{path}/", count)
        return [self._operator("RowsToSteps", [y, _tensors(x)[0]], settings, path)[0] for y in results]

    def _layer(
        self, layer: SavedLayer, args: Sequence[Any], kwargs: Config, path: str, count: int | None
    ) -> list[Variable]:
        settings = settings_of(layer.serialized) | keywords_of(layer.type, kwargs)
        meta = OperatorMeta()
        if layer.type.startswith("tf.random."):
            meta["note"] = "is random, so answers differ from call to call"
        if refusal := next(filter(None, (inner.refusal for _, inner in layer.walk())), None):
            meta["refusal"] = refusal
        outputs = self._outputs(path, count or 1)
        if keras.rule_named(layer.type) is None and (form := keras.inference_forms.get(layer.type)):
            if kwargs.get("training"):
                meta["refusal"] = "it is called with training=True, so it is random. Call it without that"
            else:
                kept = {"dtype": settings["dtype"], "mask": settings.get("mask")}
                meta["inference"] = _operator(form, args[:1], kept, {}, outputs, OperatorMeta())
        if count is None:
            meta["output_slots"] = ("output",)
        self._append(
            _operator(layer.type, args, settings, self._weights_of(layer, path), outputs, meta), path
        )
        return outputs

    def _operator(self, op_type: str, args: Sequence[Any], settings: Config, path: str) -> list[Variable]:
        outputs = self._outputs(path, 1)
        self._append(_operator(op_type, args, settings, {}, outputs, OperatorMeta()), path)
        return outputs

    def _append(self, operator: Operator, path: str) -> None:
        if scope := path.rpartition("/")[0]:
            operator.meta["scope"] = scope
        self._program.append(operator)

    def _outputs(self, path: str, count: int) -> list[Variable]:
        if count > MAX_OUTPUTS:
            raise GraphferryError(f"{path!r} has {count} outputs; the limit is {MAX_OUTPUTS}")
        names = (self._program.unique_name(f"{path}:{i}" if i else path) for i in range(count))
        return [self._program.add(Variable(self._program, name, Type())) for name in names]

    def _weights_of(self, layer: SavedLayer, path: str) -> Mapping[str, Variable]:
        if layer not in self._weights:
            self._weights[layer] = {}
            for folder, inner in layer.walk():
                trainable = {weight.path for weight in inner.declared or () if weight.is_trainable}
                for name, weight in inner.weights.items():
                    variable = Variable(
                        self._program,
                        self._program.unique_name(f"{path}/{folder}{name}"),
                        Type(weight.dtype, weight.shape),
                        persistable=True,
                        stop_gradient=name not in trainable,
                        weight=weight,
                    )
                    self._weights[layer][folder + name] = self._program.add(variable)
        return self._weights[layer]


def _operator(
    op_type: str,
    args: Sequence[Any],
    settings: Config,
    weights: Mapping[str, Variable],
    outputs: Sequence[Variable],
    meta: OperatorMeta,
) -> Operator:
    tensors: list[str] = []

    def by_position(x: Variable) -> Config:
        tensors.append(x.name)
        return {"class_name": INPUT, "config": len(tensors) - 1}

    attributes = mapped(
        by_position, {ARGS: list(args)} | {k: v for k, v in settings.items() if k != ARGS}, Variable
    )
    meta["input_slots"] = (*[TENSOR_SLOT] * len(tensors), *weights)
    inputs = (*tensors, *(weight.name for weight in weights.values()))
    return Operator("keras", op_type, inputs, tuple(y.name for y in outputs), attributes, meta=meta)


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
    first = next(iter(model.children.values()))
    if first.type == "InputLayer":
        return first.name, first.config
    name = f"{first.name}_input"
    if first.type in SEQUENTIAL + FUNCTIONAL and first.children:
        return name, _sequential_input(first)[1]
    built = model.config.get("build_input_shape") or model.serialized.get("build_config", {}).get(
        "input_shape"
    )
    shape = _batch_shape(first.config) or _batch_shape({"batch_shape": built})
    if shape is None:
        raise GraphferryError("it was saved before it was built, so it has no input. Give it a keras.Input")
    dtype = settings_of(first.serialized).get("dtype", "float32")
    return name, {"batch_shape": shape, "dtype": "float32" if dtype.startswith("mixed_") else dtype}
