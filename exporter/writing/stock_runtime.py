"""Try an export as a stock onnxruntime would run it, and mend it if the optimizer gets it wrong."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import onnx_ir

from graphferry.errors import GraphferryError
from graphferry.exporter import barriers
from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.optimizer.blame import fewest_needed
from graphferry.runtime.optimizer.trial import failed_trial, opens_and_passes, options_that_pass
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner


def try_and_mend(
    model: onnx_ir.Model, path: Path, libraries: Sequence[Path], save: Callable[[], object]
) -> None:
    """Add the fewest barriers that help, or else list the faulty passes. `save` writes `path` again."""
    stock = Options(libraries=libraries, threads=1, passes_off=barriers.listed_passes(model), is_guarded=True)
    runner = _open(path, stock)
    trial = failed_trial(runner)
    if trial is None and runner.options == stock:
        return
    working = runner.options if trial is None else options_that_pass(runner, trial)

    def works(edges: Sequence[barriers.Edge]) -> bool:
        added = barriers.add_barriers(model, edges)
        save()
        barriers.remove_barriers(added)
        return opens_and_passes(path, stock, trial)

    every_edge = [(node, at) for node in model.graph.all_nodes() for at in range(len(node.inputs))]
    needed = fewest_needed(list(filter(barriers.can_take_barrier, every_edge)), works)
    if needed:
        barriers.add_barriers(model, needed)
    else:
        barriers.list_passes(model, working.passes_off)
    save()


def _open(path: Path, stock: Options) -> Runner:
    try:
        return Runner(path, stock)
    except RuntimeFailure as error:
        try:
            return Runner(path, replace(stock, is_guarded=False))
        except RuntimeFailure:
            raise GraphferryError(f"onnxruntime cannot load the result: {error}") from None
