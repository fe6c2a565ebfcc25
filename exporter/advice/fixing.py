"""Which inputs need a shape or a value, where a rule asks for `--shape NAME=...` or `--bind NAME=...`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from graphferry.exporter.advice.trial import Trial
from graphferry.exporter.lowering.problems import Problem
from graphferry.ir.passes.liveness import Liveness
from graphferry.ir.types import STRING, Array, Shape, Type, static

_OPEN = re.compile("--(shape|bind) NAME=")
_RANKS = (4, 2, 3, 1, 5)  # the likeliest first
_SIZES = ((None, None), (None, 224), (1, 224), (2, 2), (1, 1))  # of the first axis, and of the others
_LARGEST_SETTING = 64  # elements
_MOST_ROUNDS = 3

Fix = Mapping[str, Shape | Array]  # for each input, a shape or a value


def is_open(problem: Problem) -> bool:
    """Whether its way out is a flag that still lacks the name of an input."""
    return bool(_OPEN.search(problem.way_out or ""))


def is_solved(problem: Problem, trial: Trial) -> bool:
    """Whether a trial got as far as the problem's operators, and none of them asked for more."""
    if trial.refusal is None:
        return True
    reached = set(trial.refusal.lowered)
    for other in trial.refusal.problems:
        results = {name for operator in other.operators for name in operator.outputs}
        if is_open(other) or other.cause == problem.cause:
            reached -= results
        else:
            reached |= results
    return all(not reached.isdisjoint(filter(None, operator.outputs)) for operator in problem.operators)


def fixed(trial: Trial, *, may_bind: bool = True) -> Trial:
    """Return a trial in which open problems are solved, or else this one. Solving one can uncover others."""
    for _ in range(_MOST_ROUNDS):
        problems = list(filter(is_open, trial.refusal.problems if trial.refusal else ()))
        better = _solved(trial, problems, may_bind) if problems else None
        if better is None:
            break
        trial = better
    return trial


def _solved(trial: Trial, problems: Sequence[Problem], may_bind: bool) -> Trial | None:
    def count(other: Trial | None) -> int:
        return sum(is_solved(problem, other) for problem in problems) if other else 0

    types = _inputs_behind(trial, problems)
    fix, best = _best_shapes(trial, types)
    if may_bind and count(best) < len(problems):
        values = {name: _made_up(t) for name, t in types.items() if _is_a_setting(t)}
        bound = _tried(trial, {**fix, **values}) if values else None
        if count(bound) > count(best):
            fix, best = {**fix, **values}, bound
    if best is None or not count(best):
        return None
    for name in list(fix):  # Ask for no more than is needed.
        fewer = {other: given for other, given in fix.items() if other != name}
        without = _tried(trial, fewer) if fewer else None
        if without and count(without) >= count(best) and _progress(without) >= _progress(best):
            fix, best = fewer, without
    return best if best.signature.program.inputs else None


def _inputs_behind(trial: Trial, problems: Sequence[Problem]) -> dict[str, Type]:
    assert trial.refusal is not None
    program = trial.refusal.program
    operands = [name for problem in problems for op in problem.operators for name in op.reads()]
    live = Liveness(program.main, operands)
    return {name: trial.signature.input_type(name) for name in program.inputs if name in live}


def _best_shapes(trial: Trial, types: Mapping[str, Type]) -> tuple[Fix, Trial | None]:
    """Return the example shapes with which most of the model is lowered, and the loosest of those."""
    best: tuple[Fix, Trial | None] = {}, None
    for shapes in _example_shapes(types):
        other = _tried(trial, shapes)
        if other and (best[1] is None or _progress(other) > _progress(best[1])):
            best = shapes, other
            if _has_only_old_problems(other, trial):
                break
    return best


def _example_shapes(types: Mapping[str, Type]) -> Iterator[Fix]:
    known = {name: t.without_symbols().shape for name, t in types.items()}
    seen: list[Fix] = [{}]
    for first, later in _SIZES:
        for rank in _RANKS:
            shapes = {}
            for name, shape in known.items():
                sizes = enumerate((None,) * rank if shape is None else shape)
                example = tuple(size if size is not None else later if i else first for i, size in sizes)
                if example != shape:
                    shapes[name] = example
            if shapes not in seen:
                seen.append(shapes)
                yield shapes


def _tried(trial: Trial, fix: Fix) -> Trial | None:
    shapes = {name: given for name, given in fix.items() if isinstance(given, tuple)}
    values = {name: given for name, given in fix.items() if name not in shapes}
    if not values:
        return trial.varied(shapes)
    inputs = trial.selection.inputs
    unbound = inputs and [name for name in inputs if name not in values]
    return trial.varied(shapes, inputs=unbound, bind={**trial.selection.bind, **values})


def _progress(trial: Trial) -> float:
    """The more variables are still without a value, the lower."""
    if trial.refusal is None:
        return 0
    results = {name for operator in trial.refusal.program.operators() for name in operator.outputs if name}
    return -1 - len(results.difference(trial.refusal.lowered))


def _has_only_old_problems(trial: Trial, earlier: Trial) -> bool:
    def causes(one: Trial) -> set[str]:
        return {problem.cause for problem in one.refusal.problems} if one.refusal else set()

    has_open_ones = trial.refusal is not None and any(map(is_open, trial.refusal.problems))
    return not has_open_ones and causes(trial) <= causes(earlier)


def _is_a_setting(value_type: Type) -> bool:
    """Whether it may be something like an axis or a size, and not the model's data."""
    count = value_type.element_count
    return len(value_type.shape or ()) <= 1 if count is None else count <= _LARGEST_SETTING


def _made_up(value_type: Type) -> Array:
    shape = static(value_type.shape) or (1,) * len(value_type.shape or ())
    return np.full(shape, "a" if value_type.dtype == STRING else 1, value_type.dtype)
