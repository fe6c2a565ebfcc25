"""The tree of a model's layers, as its config has them."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.exporter.keras.dialect import keras
from graphferry.exporter.keras.serialized import Config, numbered, settings_of, type_of
from graphferry.exporter.keras.traits import DeclaredWeight
from graphferry.ir.weights import Weight

MAX_NESTING = 32  # of models and wrappers
SHARED_ID = "shared_object_id"
FUNCTIONAL = ("Functional", "Model")  # It had the second name before Keras 2.4.
SEQUENTIAL = ("Sequential", "Pipeline")


@dataclass(eq=False)
class SavedLayer:
    """A layer, a function or a whole model. Its weights are filled in once the tree is known."""

    type: str
    serialized: Config
    declared: list[DeclaredWeight] | None  # its own weights; None if nothing is known of it
    children: Mapping[str, SavedLayer]  # by their paths from here in a .keras file
    weights: dict[str, Weight] = field(default_factory=dict)
    refusal: str = ""

    @property
    def config(self) -> Config:
        config: Config = self.serialized["config"]
        return config

    @property
    def name(self) -> str:
        return str(self.serialized.get("name") or self.config.get("name") or self.serialized["class_name"])

    @property
    def is_trainable(self) -> bool:
        return bool(self.config.get("trainable", True))

    @property
    def is_model(self) -> bool:
        return self.type in FUNCTIONAL + SEQUENTIAL

    @property
    def is_stateful(self) -> bool:
        return any(inner.config.get("stateful") for _, inner in self.walk())

    @functools.cached_property
    def identity(self) -> str:
        """It is the same for each mention of a layer that several models share."""
        text = json.dumps([self.type, self.name, _without_ids(self.config)], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def walk(self, path: str = "") -> Iterator[tuple[str, SavedLayer]]:
        """Yield itself and all below it, each with its path and a slash."""
        yield path, self
        for step, child in self.children.items():
            yield from child.walk(f"{path}{step}/")


def _without_ids(nest: Any) -> Any:
    """Keras numbers an object only from its second mention on."""
    if isinstance(nest, dict):
        return {key: _without_ids(item) for key, item in nest.items() if key != SHARED_ID}
    return list(map(_without_ids, nest)) if isinstance(nest, list) else nest


def parse(serialized: Any, depth: int = 0) -> SavedLayer:
    if depth > MAX_NESTING:
        raise GraphferryError(f"its layers are nested more than {MAX_NESTING} deep, the limit")
    if isinstance(serialized["config"], list):  # a Sequential, before Keras 2.2.3
        serialized = {**serialized, "config": {"layers": serialized["config"]}}
    op_type, config = type_of(serialized), serialized["config"]
    declared: list[DeclaredWeight] | None = []
    children: Mapping[str, Config] = {}
    if op_type in FUNCTIONAL + SEQUENTIAL:
        # Keras 3's ops are no layers, so they do not count among those of their name.
        nodes = [_with_ops_module(_with_own_name(node)) for node in config["layers"]]
        layers = [node for node in nodes if not type_of(node).startswith("ops.")]
        ops = [node for node in nodes if type_of(node).startswith("ops.")]
        children = numbered("layers", layers) | numbered("ops", ops)
    elif op_type == "TimeDistributed":
        children = {"layer": config["layer"]}
    elif traits := keras.traits_of(op_type):
        settings = settings_of(serialized)
        declared, children = traits.declared(settings), traits.children(settings)
    else:
        declared = None
    return SavedLayer(
        op_type, serialized, declared, {path: parse(child, depth + 1) for path, child in children.items()}
    )


def _with_own_name(node: Config) -> Config:
    """Up to 3.15 a .keras file has this class's public name in its config, and its own among the weights."""
    is_renamed = node["class_name"] == "GroupQueryAttention" and node.get("module") == "keras.layers"
    return {**node, "class_name": "GroupedQueryAttention"} if is_renamed else node


def _with_ops_module(node: Config) -> Config:
    """An .h5 file has no modules. There an op, unlike the layer of its name, has no `trainable`."""
    is_op = "trainable" not in node["config"] and f"ops.{node['class_name']}" in keras.rules
    return {"module": "keras.src.ops.", **node} if is_op else node
