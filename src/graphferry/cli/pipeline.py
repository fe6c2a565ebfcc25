"""`graphferry pipeline`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphferry.cli.export import check_option, export_and_report, form_options, out_option
from graphferry.cli.extensions import op_library_option, plugin_option
from graphferry.cli.help import Command

if TYPE_CHECKING:
    from graphferry.ir import Program

_PATH = click.Path(path_type=Path)


@click.command(
    cls=Command,
    examples=[
        "graphferry pipeline picodet -o models/detector/1",
        "graphferry pipeline ppocr_det ppocr_rec -o models/ocr/1",
    ],
)
@click.argument("model", type=_PATH)
@click.argument("recogniser", type=_PATH, required=False)
@out_option
@click.option("--config", type=_PATH, metavar="FILE", help="The YAML file.  [default: the one beside MODEL]")
@click.option("--classifier", type=_PATH, metavar="MODEL", help="For OCR: turns lines that are upside down.")
@click.option("--characters", type=_PATH, metavar="FILE", help="For OCR: the characters, one on each line.")
@form_options
@check_option
@plugin_option
@op_library_option
def pipeline(
    model: Path,
    recogniser: Path | None,
    out: Path,
    config: Path | None,
    classifier: Path | None,
    characters: Path | None,
    **options: Any,
) -> None:
    """Write one ONNX model that takes encoded pictures and gives the answer.

    MODEL gets the steps of its own YAML file around it: inference.yml, infer_cfg.yml or deploy.yaml.
    With a RECOGNISER, MODEL is a text detector, and the two make OCR.
    """
    if recogniser and config:
        raise click.UsageError("--config is for one model: for OCR, put each model's YAML file beside it")
    if not recogniser and (classifier or characters):
        raise click.UsageError("--classifier and --characters are for OCR: give a detector and a recogniser")

    def build() -> Program:
        from graphferry import pipelines

        if recogniser:
            return pipelines.ocr(model, recogniser, classifier=classifier, characters=characters)
        return pipelines.from_config(model, config)

    export_and_report(build, out, **options)
