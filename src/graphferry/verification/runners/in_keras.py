"""Run a job in Keras 3, or in Keras 2 as tf_keras."""

from __future__ import annotations

import importlib
import sys
from typing import Any

import exchange


def leaves(nest: Any) -> list[Any]:
    """In Keras's own order."""
    if isinstance(nest, dict):
        nest = [nest[key] for key in sorted(nest)]
    return [leaf for item in nest for leaf in leaves(item)] if isinstance(nest, (list, tuple)) else [nest]


def filled(nest: Any, values: list[Any]) -> Any:
    if isinstance(nest, dict):
        return {key: filled(nest[key], values) for key in sorted(nest)}
    if isinstance(nest, (list, tuple)):
        return type(nest)(filled(item, values) for item in nest)
    return values.pop(0)


def as_tensor(array: Any) -> Any:
    """Only TensorFlow has strings, so a model that takes them has it for its backend."""
    return sys.modules["tensorflow"].constant(array) if array.dtype == object else array


def main() -> None:
    job = exchange.job()
    keras = importlib.import_module(job["package"])
    model = keras.models.load_model(job["model"], compile=False)
    structure = getattr(model, "_inputs_struct", getattr(model, "_nested_inputs", None))
    called_once = {
        layer.name: layer
        for layer in model.layers
        if len(layer._inbound_nodes) == 1 and len(leaves(layer.output)) == 1
    }
    to_numpy = keras.ops.convert_to_numpy if job["package"] == "keras" else lambda y: y.numpy()

    def run(feeds: dict[str, Any]) -> dict[str, Any]:
        if set(feeds) != set(job["inputs"]):
            raise ValueError("it needs all of the model's own inputs, and no others")
        inputs = filled(structure, [as_tensor(feeds[name]) for name in job["inputs"]])
        answers = dict(zip(job["outputs"], leaves(model(inputs, training=False))))  # noqa: B905
        if others := [name for name in job["fetch"] if name not in answers and name in called_once]:
            inner = keras.Model(model.inputs, [called_once[name].output for name in others])
            tensors = [as_tensor(feeds[name]) for name in job["inputs"]]
            answers.update(zip(others, leaves(inner(tensors, training=False))))  # noqa: B905
        if not job["is_search"] and (missing := set(job["fetch"]) - set(answers)):
            raise ValueError(f"it cannot show {sorted(missing)}")
        return {name: to_numpy(answers[name]) for name in job["fetch"] if name in answers}

    exchange.work(job, f"Keras {keras.__version__}", run)


if __name__ == "__main__":
    main()
