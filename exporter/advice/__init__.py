"""Tell the user which flags get a refused model through. Each piece of advice is tried before it is given."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from graphferry.exporter.advice import cutting, fixing
from graphferry.exporter.advice.trial import Trial
from graphferry.exporter.lowering.problems import Problem, UnsupportedOperators
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.selection import Selection


@contextlib.contextmanager
def advice_on_refusal(selection: Selection, signature: Signature, *, portable: bool) -> Iterator[None]:
    """Add advice to the error, if the block cannot lower `signature`, which was made from `selection`."""
    try:
        yield
    except UnsupportedOperators as refusal:
        _add_advice(refusal, Trial(selection, signature, portable, refusal))
        raise


def _add_advice(refusal: UnsupportedOperators, asked: Trial) -> None:
    """Fill in the ways out that ask for a shape or a value, and find the cuts that avoid all else."""
    fixed = fixing.fixed(asked)
    is_enough = all(fixing.is_solved(problem, fixed) for problem in refusal.problems)
    refusal.problems = [_with_fix(problem, asked, fixed) for problem in refusal.problems]
    if is_enough:
        return
    if fixed.binds_more_than(asked):
        fixed = asked  # A cut must not rest on a made-up value.

    what = _what_is_cut_off(refusal)
    cuts = {f"Start the model after {what}": cutting.after, f"End the model before {what}": cutting.before}
    refusal.cuts = [
        trial.as_advice(words, asked) for words, cut in cuts.items() if (trial := cutting.cut(fixed, cut))
    ] or [f"No cut of the model was found that avoids {what}"]


def _with_fix(problem: Problem, asked: Trial, fixed: Trial) -> Problem:
    if not fixing.is_open(problem):
        return problem
    if fixed is asked or not fixing.is_solved(problem, fixed):
        return problem._replace(way_out=None)
    return problem._replace(way_out=fixed.as_advice("Fix what it depends on", asked))


def _what_is_cut_off(refusal: UnsupportedOperators) -> str:
    refused = refusal.operators
    if len(refused) > 1:
        return "them"
    (owner,) = cutting.outermost(refusal)
    if owner in refused:
        return "it"
    return f"the {'loop' if owner.is_core('while') else 'branch'} that it is in"
