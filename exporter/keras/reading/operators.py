"""Write the operator for one call of a layer, with the variables for its weights and its state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.keras import precision
from graphferry.exporter.keras.calling import CARRIED
from graphferry.exporter.keras.dialect import ARGS, TENSOR_SLOT, keras
from graphferry.exporter.keras.reading.calls import mapped
from graphferry.exporter.keras.reading.layers import SavedLayer
from graphferry.exporter.keras.reading.notes import note_on
from graphferry.exporter.keras.serialized import INPUT, Config, keywords_of, settings_of
from graphferry.exporter.keras.traits import state_shape
from graphferry.ir.operator import CORE, Operator, OperatorMeta
from graphferry.ir.program import Program
from graphferry.ir.types import Type, as_dtype
from graphferry.ir.variable import Variable
from graphferry.ir.weights import Weight

MAX_OUTPUTS = 10_000  # of one call
MAX_STATE = 1 << 24  # elements of one row of a stateful layer's state


class OperatorWriter:
    def __init__(self, program: Program, version: tuple[int, ...]) -> None:
        self._program, self._version = program, version
        self._weights: dict[SavedLayer, dict[str, Variable]] = {}  # A shared layer has them once,
        self._states: dict[SavedLayer, list[Variable]] = {}  # and its state too.

    def layer(
        self, layer: SavedLayer, args: Sequence[Any], kwargs: Config, path: str, count: int | None
    ) -> list[Variable]:
        """Return the first `count` outputs. Without a count, it must have only one."""
        settings = settings_of(layer.serialized) | keywords_of(layer.type, kwargs)
        meta = OperatorMeta()
        if note := note_on(layer.type, settings, self._version):
            meta["note"] = note
        if refusal := next(filter(None, (inner.refusal for _, inner in layer.walk())), None):
            meta["refusal"] = refusal
        if "_from_" in str(settings.get("dtype")):  # Its rule says that it is quantized, which is the cause.
            meta.pop("refusal", None)
        outputs = self._outputs(path, count or 1)
        if keras.rule_named(layer.type) is None and (form := keras.inference_forms.get(layer.type)):
            if kwargs.get("training"):
                meta["refusal"] = "it is called with training=True, so it is random. Call it without that"
            else:
                kept: Config = {key: settings[key] for key in ("dtype", "mask") if key in settings}
                meta["inference"] = _operator(form, args[:1], kept, {}, outputs, OperatorMeta())
        elif keras.rule_named(layer.type) is None and not layer.type.startswith(("ops.", "tf.")):
            for y in outputs:  # so that the model can start after it
                y.type = Type(as_dtype("float32"))
        state = self._state_of(layer, path)
        following = self._outputs(f"{path}/next_state", len(state))
        if state:
            settings[CARRIED] = state
        if count is None:
            meta["output_slots"] = (*["state"] * len(state), "output")
        weights = self._weights_of(layer, path)
        self._append(_operator(layer.type, args, settings, weights, following + outputs, meta), path)
        self._copy(following, state)
        return outputs

    def own(
        self, op_type: str, args: Sequence[Any], settings: Config, path: str, refusal: str = ""
    ) -> Variable:
        """Write an operator that is no layer of the file."""
        outputs = self._outputs(path, 1)
        meta = OperatorMeta(refusal=refusal) if refusal else OperatorMeta()
        self._append(_operator(op_type, args, settings, {}, outputs, meta), path)
        return outputs[0]

    def named(self, path: str, results: Sequence[Variable]) -> list[Variable]:
        """Give a nested model's results its own name."""
        outputs = self._outputs(path, len(results))
        self._copy(results, outputs)
        return outputs

    def _copy(self, sources: Sequence[Variable], targets: Sequence[Variable]) -> None:
        pairs = zip(sources, targets, strict=True)
        self._program.append(*(Operator(CORE, "copy", (x.name,), (y.name,)) for x, y in pairs))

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
                    variable = self._stored(f"{path}/{folder}{name}", weight, is_trainable=name in trainable)
                    self._weights[layer][folder + name] = variable
        return self._weights[layer]

    def _state_of(self, layer: SavedLayer, path: str) -> list[Variable]:
        """No file holds a stateful layer's state: it starts from zeros, and takes its rows from the input."""
        if layer not in self._states:
            self._states[layer] = []
            for size in _state_sizes(layer) if layer.is_stateful else ():
                shape = state_shape(size)
                if not 0 <= np.prod(shape, dtype=object) <= MAX_STATE:
                    raise GraphferryError(
                        f"{path!r} has a state of {shape}; the limit is {MAX_STATE:,} numbers"
                    )
                zeros = np.zeros(shape, precision.compute_dtype(settings_of(layer.serialized)["dtype"]))
                variable = self._stored(f"{path}/state", zeros, is_trainable=False)
                variable.meta["free_axes"] = (0,) if isinstance(size, int) else tuple(range(len(shape)))
                self._states[layer].append(variable)
        return self._states[layer]

    def _stored(self, name: str, weight: Weight, *, is_trainable: bool) -> Variable:
        variable = Variable(
            self._program,
            self._program.unique_name(name),
            Type(weight.dtype, weight.shape),
            persistable=True,
            stop_gradient=not is_trainable,
            weight=weight,
        )
        return self._program.add(variable)


def _state_sizes(layer: SavedLayer) -> list[Any]:
    known = ((keras.traits_of(inner.type), inner.config) for _, inner in layer.walk())
    return [size for traits, config in known if traits for size in traits.state_size(config)]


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
