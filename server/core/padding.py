"""Filling a batch up to one of the sizes that its model has been warmed up with."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from graphferry.server.core.contents import Raw, split_rows
from graphferry.server.core.job import Job

_HARMLESS_ROWS = 2  # of padding, which cost less than another run
_HARMLESS_SHARE = 1 / 8


def missing_rows(rows: int, sizes: Sequence[int]) -> int:
    """Return how many rows it takes to reach the next size. Past the largest, that is none."""
    return next((size - rows for size in sizes if size >= rows), 0)


def calls_worth_running(rows: Sequence[int], sizes: Sequence[int]) -> int:
    """Of calls with so many `rows` each, the last may wait for the next run if that saves much padding."""
    totals = list(accumulate(rows))
    for count in range(len(rows), 0, -1):
        total = totals[count - 1]
        if 2 * total < totals[-1]:
            break
        if missing_rows(total, sizes) <= max(_HARMLESS_ROWS, total * _HARMLESS_SHARE):
            return count
    return len(rows)


def filler(jobs: Sequence[Job[Any]]) -> dict[str, Raw]:
    """Return one of the calls' rows, by input. Made-up values might fail a check that real ones pass.

    It is a short one, since the host may have to decode each copy of a string.
    """
    job = min(jobs, key=lambda job: job.size / job.plan.rows)
    by_input = {
        spec.name: split_rows(raw, spec.datatype, shape)
        for (spec, shape), raw in zip(job.plan.inputs, job.contents, strict=True)
        if not spec.is_shared_by_rows
    }
    shortest = min(zip(*by_input.values(), strict=True), key=lambda row: sum(map(len, row)))
    return dict(zip(by_input, shortest, strict=True))
