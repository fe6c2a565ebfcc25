"""How cuDNN finds a plan for each shape of a convolution.

Despite their names, neither search runs a kernel. onnxruntime takes the first plan that cuDNN's heuristics
suggest: in mode A for `HEURISTIC`, and for `EXHAUSTIVE` in mode B, which takes far longer and may do better.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from graphferry.protos import onnx_outline as pb
from graphferry.runtime.optimizer.skeleton import read, subgraphs

_CONVOLUTIONS = {"Conv", "ConvTranspose", "FusedConv", "NhwcConv"}
_TIMED_RUNS = 7
_LEAST_GAIN = 0.05  # less may be noise
_NEW_SHAPES = 0.1  # a guess at the share of runs whose shape has no plan, where callers choose the shapes


class Timing(NamedTuple):
    plans_s: float  # what a new shape adds to its first run
    run_s: float

    def __str__(self) -> str:
        return f"takes {1000 * self.run_s:.1f} ms a run and {1000 * self.plans_s:.0f} ms a new shape"


def has_convolutions(model: bytes | Path, *, in_loops: bool = True) -> bool:
    def are_among(nodes: Iterable[pb.Node]) -> bool:
        return any(
            node.op_type in _CONVOLUTIONS or any(are_among(graph.node) for graph in subgraphs(node))
            for node in nodes
            if in_loops or node.op_type != "Loop"
        )

    outline = read(model)
    return are_among(outline.graph.node) or any(are_among(each.node) for each in outline.functions)


def timings(runs: Sequence[Callable[[], object]]) -> list[Timing]:
    """Time each on a shape that is new to it. They take turns, since the card may have other work."""

    def seconds(run: Callable[[], object]) -> float:
        began = perf_counter()
        run()
        return perf_counter() - began

    rounds = [[seconds(run) for run in runs] for _ in range(1 + _TIMED_RUNS)]
    return [Timing(max(0, first - min(rest)), min(rest)) for first, *rest in zip(*rounds, strict=True)]


def exhaustive_pays(heuristic: Timing, exhaustive: Timing, *, shapes_vary: bool, most_plans_s: float) -> bool:
    """`most_plans_s` is how long warming up one shape may take."""

    def cost(timing: Timing) -> float:
        return timing.run_s + (_NEW_SHAPES * timing.plans_s if shapes_vary else 0)

    return exhaustive.plans_s <= most_plans_s and cost(exhaustive) < (1 - _LEAST_GAIN) * cost(heuristic)
