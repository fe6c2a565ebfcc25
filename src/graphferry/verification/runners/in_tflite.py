"""Run a job in TFLite's interpreter, with its own kernels where it has them all."""

from __future__ import annotations

import sys
from typing import Any

import exchange
import numpy as np
import tensorflow as tf


def opened(job: dict[str, Any]) -> Any:
    """Each run gets a new interpreter, and so starts from the first state."""
    if job["needs_delegate"]:
        return tf.lite.Interpreter(job["file"])
    return tf.lite.Interpreter(
        job["file"],
        experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )


def invoke(interpreter: Any, signature: str | None, feeds: dict[int, Any]) -> None:
    """`feeds` are by the tensor's index."""
    runner = interpreter.get_signature_runner(signature) if signature else None
    details = runner.get_input_details() if runner else dict(enumerate(interpreter.get_input_details()))
    keys = {detail["index"]: key for key, detail in details.items()}
    if set(feeds) - set(keys):
        raise ValueError("it can be fed only the model's own inputs, so leave out --inputs")
    unread = {detail["index"]: np.zeros(detail["shape"], detail["dtype"]) for detail in details.values()}
    feeds = {**unread, **feeds}
    if runner:
        runner(**{str(keys[index]): array for index, array in feeds.items()})
        return
    for index, array in feeds.items():
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in feeds.items():
        interpreter.set_tensor(index, array)
    interpreter.invoke()


def main() -> None:
    job = exchange.job()
    tensors = job["tensors"]
    first = opened(job)
    details = {detail["index"]: detail for detail in first.get_tensor_details(job["subgraph"])}
    if job["needs_delegate"]:  # It keeps no result but the outputs.
        ends = {detail["index"] for detail in (*first.get_input_details(), *first.get_output_details())}
        tensors = {name: tensor for name, tensor in tensors.items() if tensor[0] in ends}

    def run(feeds: dict[str, Any]) -> dict[str, Any]:
        interpreter = opened(job)
        try:
            invoke(
                interpreter, job["signature"], {tensors.get(name, [-1])[0]: x for name, x in feeds.items()}
            )
        except RuntimeError as error:
            if "Flex delegate" in str(error):  # No other input will help.
                sys.exit(str(error).partition(". ")[0])
            raise
        answers = {}
        for name in job["fetch"]:
            if name not in tensors and job["is_search"]:
                continue
            if name not in tensors:
                raise ValueError(f"{name!r} is no tensor that it shows")
            index, is_real = tensors[name]
            answers[name] = interpreter.get_tensor(index, job["subgraph"])
            if is_real:
                scale, zero_point = details[index]["quantization"]
                answers[name] = (answers[name].astype("float32") - zero_point) * scale
        return answers

    exchange.work(job, f"TensorFlow Lite {tf.__version__}", run)


if __name__ == "__main__":
    main()
