"""Run a job in Paddle."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

import exchange
import numpy as np

JOB = exchange.job()
# Paddle reads these as it is imported.
os.environ.update(FLAGS_enable_pir_api=str(int(JOB["is_pir"])), FLAGS_pir_apply_inplace_pass="0")

import paddle  # noqa: E402

PIR_DOCUMENT = json.loads(Path(JOB["program"]).read_bytes()) if JOB["is_pir"] else None
OWN_WEIGHTS = JOB["folder"] / "weights.npz"


def load(executor: Any) -> Any:
    """Paddle goes by file names, so it gets the files under those that it expects."""
    prefix, source = JOB["folder"] / "model", Path(JOB["program"])
    if JOB["is_pir"]:
        prefix.with_suffix(".json").write_text(json.dumps(PIR_DOCUMENT))
    else:
        shutil.copyfile(source, prefix.with_suffix(".pdmodel"))
    if OWN_WEIGHTS.exists():
        for name, array in exchange.read(OWN_WEIGHTS).items():
            paddle.static.global_scope().var(name).get_tensor().set(array, paddle.CPUPlace())
        if not JOB["is_pir"]:
            return paddle.static.deserialize_program(source.read_bytes())
        program = paddle.static.Program()
        paddle.base.core.deserialize_pir_program(str(prefix.with_suffix(".json")), program)
        return program
    if JOB["weights"]:
        prefix.with_suffix(".pdiparams").unlink(missing_ok=True)
        prefix.with_suffix(".pdiparams").symlink_to(JOB["weights"])
    elif not JOB["is_pir"]:
        return paddle.static.load_inference_model(str(source.parent), executor, model_filename=source.name)[0]
    return paddle.static.load_inference_model(str(prefix), executor)[0]


def legacy_part(program: Any, fed: Collection[str]) -> tuple[Any, dict[str, Any]]:
    """Return the program without what it cannot compute from `fed`, and what can be fetched from it."""
    program = program.clone(for_test=True)
    block = program.global_block()
    given = {name for op in block.ops if op.type == "feed" for name in op.output_arg_names}
    inputs = given | {name for name, variable in block.vars.items() if variable.desc.need_check_feed()}
    lost, dropped = inputs - set(fed), []
    for position, op in enumerate(block.ops):
        is_cut_off = any(name in fed and name not in inputs for name in op.output_arg_names)
        if op.type in ("feed", "fetch") or is_cut_off or lost.intersection(op.input_arg_names):
            lost.update(
                name for name in op.output_arg_names if name not in fed and not block.var(name).persistable
            )
            dropped.append(position)
    for position in reversed(dropped):
        block._remove_op(position)
    for name in fed:
        block.var(name).desc.set_need_check_feed(False)
    tensors = (n for n in JOB["fetch"] if block.has_var(n) and n not in lost)
    return program, {name: name for name in tensors if "TENSOR_ARRAY" not in str(block.var(name).type)}


def pir_part(program: Any, fed: Collection[str]) -> tuple[Any, dict[str, Any]]:
    """The same for PIR, whose values go by their numbers in the file."""
    block, values = program.global_block(), {}
    assert PIR_DOCUMENT is not None
    for op, saved in zip(block.ops, PIR_DOCUMENT["program"]["regions"][0]["blocks"][0]["ops"]):  # noqa: B905
        numbers = [saved["O"]["%"]] if saved["#"] == "p" else [result["%"] for result in saved["O"]]
        values.update({f"%{number}": op.result(i) for i, number in enumerate(numbers)})
        for key in {"name", "parameter_name", "output_name"}.intersection(op.attrs()):
            values.setdefault(op.attrs()[key], op.operand_source(0) if op.num_operands() else op.result(0))
    for name in fed:
        if values[name].get_defining_op().name() not in ("pd_op.data", "pd_op.feed"):
            with paddle.static.program_guard(program):
                paddle.pir.set_insertion_point(block.ops[0])
                cut = paddle.static.data(name, values[name].shape, values[name].dtype)
            values[name].replace_all_uses_with(cut)
            values[name] = cut
    lost: set[int] = set()
    dropped = []
    for op in block.ops:
        if "is_test" in op.attrs():
            op.set_bool_attr("is_test", True)
        is_unfed = (
            op.name() in ("pd_op.data", "pd_op.feed")
            and op.attrs()["name"] not in fed
            and not op.result(0).persistable
        )
        is_gradient = op.name().rstrip("_").endswith("_grad") and OWN_WEIGHTS.exists()
        reads = (
            value.id for value in paddle.base.libpaddle.pir.get_used_external_value(op) if value.initialized()
        )
        if (
            op.name() in ("pd_op.fetch", "builtin.shadow_output")
            or is_unfed
            or is_gradient
            or lost.intersection(reads)
        ):
            lost.update(value.id for value in op.results())
            dropped.append(op)
    fetch = {
        n: values[n]
        for n in JOB["fetch"]
        if n in values and values[n].id not in lost and values[n].is_dense_tensor_type()
    }
    for op in reversed(dropped):
        block.remove_op(op)
    return program, fetch


def with_sequences(feeds: dict[str, Any]) -> dict[str, Any]:
    """`NAME.lod` holds the offsets of the sequences in `NAME`."""
    tensors = {
        name: array for name, array in feeds.items() if not (name.endswith(".lod") and name[:-4] in feeds)
    }
    for name in tensors:
        if f"{name}.lod" in feeds:
            lengths = [np.diff(feeds[f"{name}.lod"]).tolist()]
            tensors[name] = paddle.base.create_lod_tensor(feeds[name], lengths, paddle.CPUPlace())
    return tensors


def main() -> None:
    paddle.enable_static()
    executor = paddle.static.Executor(paddle.CPUPlace())
    fed = list(with_sequences(exchange.read(JOB["folder"] / "in0.npz")))
    program, fetch = (pir_part if JOB["is_pir"] else legacy_part)(load(executor), fed)

    def run(feeds: dict[str, Any]) -> dict[str, Any]:
        if missing := [] if JOB["is_search"] else [name for name in JOB["fetch"] if name not in fetch]:
            raise LookupError(f"it cannot fetch {missing[0]!r}")
        answers = executor.run(program, with_sequences(feeds), list(fetch.values()), return_numpy=False)
        return {name: np.array(answers[i]) for i, name in enumerate(fetch)}

    exchange.work(JOB, f"Paddle {paddle.__version__}", run)


if __name__ == "__main__":
    main()
