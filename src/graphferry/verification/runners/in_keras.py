"""Run a job in Keras 3, or in Keras 2 as tf_keras."""

from __future__ import annotations

import importlib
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
    return (
        type(nest)(filled(item, values) for item in nest)
        if isinstance(nest, (list, tuple))
        else values.pop(0)
    )


def main() -> None:
    job = exchange.job()
    keras = importlib.import_module(job["package"])
    model = keras.models.load_model(job["model"], compile=False)
    structure = getattr(model, "_inputs_struct", getattr(model, "_nested_inputs", None))

    def run(feeds: dict[str, Any]) -> dict[str, Any]:
        inputs = [
            keras.backend.constant(feeds[n], "string")
            if feeds[n].dtype == object and job["package"] == "tf_keras"
            else feeds[n]
            for n in job["inputs"]
        ]
        answers = leaves(model(filled(structure, inputs), training=False))
        return {name: y for name, y in zip(job["outputs"], answers) if name in job["fetch"]}  # noqa: B905

    exchange.work(job, f"Keras {keras.__version__}", run)


if __name__ == "__main__":
    main()
