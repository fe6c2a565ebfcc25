"""Running one case on the card, and finding what to blame if it fails."""

import contextlib
import re
import tempfile
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from gpu_steps.cases import Case, NotExported, Trial
from graphferry.runtime.cuda import driver

RIGHT, NOT_EXPORTED, NOT_RUN = "right", "not exported", "not run"
WRONG, FAILS, KILLS, CRASHES, ON_CPU_TOO = "wrong", "fails", "kills the context", "crashes", "on the CPU too"
PASSING = [RIGHT, NOT_EXPORTED]
OUTCOMES = [*PASSING, WRONG, FAILS, KILLS, CRASHES, ON_CPU_TOO, NOT_RUN]


class Verdict(NamedTuple):
    outcome: str
    operator: str = ""
    message: str = ""


def attempt(case: Case, trial: Trial) -> Verdict:
    trial.folder.mkdir()
    try:
        case.check(trial)
    except NotExported:
        return Verdict(NOT_EXPORTED)
    except AssertionError as error:
        return Verdict(WRONG, trial.suspect, str(error) or traceback.format_exc(limit=-1))
    except Exception as error:
        named = re.findall(r"while running (\w+) node|implementation for (\w+)", str(error))
        return Verdict(
            FAILS, "".join(named[-1]) if named else trial.suspect, f"{type(error).__name__}: {error}"
        )
    return Verdict(RIGHT)


def has_context() -> bool:
    try:
        driver.call("cudaDeviceSynchronize")
    except (driver.CudaError, OSError):
        return False
    return True


def _agree(ours: Any, theirs: Any) -> bool:
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(_agree, ours, theirs))
    if not isinstance(theirs, np.ndarray) or theirs.dtype.kind != "f" or ours.shape != theirs.shape:
        return np.array_equal(ours, theirs)
    tolerance = 100 * np.finfo(theirs.dtype).eps ** 0.9
    return np.allclose(ours, theirs, tolerance, tolerance, equal_nan=True)


def first_to_differ(trial: Trial, path: Path, feeds: Mapping[str, Any]) -> str:
    """Return the operator of the first node whose result on the card is not the CPU's."""
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    makers = {name: node.op_type for node in model.graph.node for name in node.output if name}
    typed = {value.name: value for value in [*model.graph.value_info, *model.graph.output]}
    names = [name for name in makers if name in typed]
    del model.graph.output[:], model.metadata_props[:]
    model.graph.output.extend(typed[name] for name in names)
    exposed = model.SerializeToString()
    results = zip(
        names,
        trial.open(exposed).run(names, feeds),
        trial.open_on_cpu(exposed).run(names, feeds),
        strict=True,
    )
    differing = (makers[name] for name, ours, theirs in results if not _agree(ours, theirs))
    return next(differing, "(rounding, or a fusion)")


def judge(case: Case) -> Verdict:
    had_context = has_context()
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial("cuda", Path(folder, "cuda"))
        verdict = attempt(case, trial)
        if had_context and not has_context():
            return verdict._replace(outcome=KILLS)
        if verdict.outcome in PASSING:
            return verdict
        if (on_cpu := attempt(case, Trial("cpu", Path(folder, "cpu")))).outcome != RIGHT:
            return Verdict(ON_CPU_TOO, "", f"{on_cpu.message}\nOn the card: {verdict.message}")
        if verdict.outcome == WRONG and trial.last_run:
            with contextlib.suppress(Exception):  # The case is wrong all the same.
                verdict = verdict._replace(operator=first_to_differ(trial, *trial.last_run))
        return verdict._replace(outcome=KILLS) if had_context and not has_context() else verdict
