"""`graphferry verify`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphferry.cli.export import model_options, result_options
from graphferry.cli.extensions import op_library_option, plugin_option
from graphferry.cli.help import Command
from graphferry.cli.terminal import print_table
from graphferry.errors import GraphferryError
from graphferry.plugin_loading import load_plugins
from graphferry.scratch import scratch_folder

if TYPE_CHECKING:
    from graphferry.verification import Verdict

_TOLERANCES = {"fp32": (1e-3, 1e-4), "fp16": (3e-2, 1e-2), "int8": (1e-1, 1e-1)}


@click.command(cls=Command, examples=["graphferry verify saved_model --python tf-env/bin/python"])
@click.argument("model", type=click.Path(path_type=Path))
@click.option(
    "--python", default=sys.executable, metavar="PATH", help="A Python that has the model's framework."
)
@click.option(
    "--data",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE.npz",
    help="One run's inputs, by name, in place of generated ones. May be repeated.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="For the generated inputs.")
@click.option(
    "--rtol", type=click.FloatRange(min=0), help="Relative tolerance.  [default: 1e-3; fp16: 3e-2; int8: 0.1]"
)
@click.option(
    "--atol",
    type=click.FloatRange(min=0),
    help="Absolute tolerance, also of 8- and 16-bit integers.  [default: 1e-4; fp16: 1e-2; int8: 0.1]",
)
@click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="If all agrees, keep the export here, with samples that the server replays before it serves it.",
)
@model_options
@result_options
@plugin_option
@op_library_option
def verify(
    model: Path,
    out: Path | None,
    rtol: float | None,
    atol: float | None,
    plugins: tuple[str, ...],
    **options: Any,
) -> None:
    """Export MODEL, run its framework beside the export, and name the first operator that differs.

    The framework runs the model, so verify only models that you trust. An ONNX file's is onnxruntime.
    """
    from graphferry import verification
    from graphferry.exporter.writing import folder
    from graphferry.samples import file as samples

    load_plugins(plugins)
    usual = verification.Tolerance(*_TOLERANCES[options["precision"]])
    tolerance = verification.Tolerance(
        usual.rtol if rtol is None else rtol, usual.atol if atol is None else atol
    )
    with folder.staging(out) if out else scratch_folder() as staged:
        verdict = verification.verify(model, staged, tolerance=tolerance, keep_in=out, **options)
        _print_table(verdict)
        if verdict.culprit:
            raise GraphferryError(f"the export does not agree with {verdict.framework}.\n{verdict.culprit}")
        click.echo(
            f"The export agrees with {verdict.framework} (rtol {tolerance.rtol:g}, atol {tolerance.atol:g})."
        )
        if out:
            samples.write(staged / samples.FILE_NAME, samples.Samples(verdict.runs, *tolerance))
    if out:
        click.echo(f"Wrote {out / folder.MODEL_FILE}, and {samples.FILE_NAME} beside it.")


def _print_table(verdict: Verdict) -> None:
    rows = (
        (
            number,
            c.name,
            list(c.shape),
            "" if c.largest_error is None else f"{c.largest_error:.2g}",
            c.problem or "agrees",
        )
        for number, comparisons in enumerate(verdict.comparisons, 1)
        for c in comparisons
    )
    print_table(("run", "output", "shape", "largest error", ""), rows)
