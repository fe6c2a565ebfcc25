"""`graphferry export`."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graphferry.cli.extensions import load_plugins, op_library_option, plugin_option

if TYPE_CHECKING:
    from graphferry.exporter import Export


def _names(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def _pairs(items: tuple[str, ...]) -> list[tuple[str, str]]:
    pairs = [item.partition("=") for item in items]
    for name, equals, _ in pairs:
        if not (name and equals):
            raise click.BadParameter(f"{name!r} is not NAME=VALUE")
    return [(name, value) for name, _, value in pairs]


def _values(context: click.Context, option: click.Parameter, items: tuple[str, ...]) -> dict[str, Any]:
    def parse(text: str) -> Any:
        for attempt in (text, f"[{text.lower()}]" if "," in text else text.lower()):
            try:
                return json.loads(attempt)
            except ValueError:
                continue
        return text

    return {name: parse(text) for name, text in _pairs(items)}


def _shapes(context: click.Context, option: click.Parameter, items: tuple[str, ...]) -> dict[str, list[int]]:
    try:
        return {name: [int(size) for size in text.split(",") if size.strip()] for name, text in _pairs(items)}
    except ValueError:
        raise click.BadParameter("a shape is whole numbers between commas, with -1 for any size") from None


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.option(
    "-o", "--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Gets model.onnx."
)
@click.option("--inputs", callback=_names, metavar="A,B", help="Start at these variables.")
@click.option("--outputs", callback=_names, metavar="A,B", help="End at these variables.")
@click.option("--signature", metavar="KEY", help="Which of a SavedModel's signatures.")
@click.option("--tag", metavar="TAG", help="Which of a SavedModel's graphs.")
@click.option("--bind", multiple=True, callback=_values, metavar="NAME=VALUE", help="Fix a variable's value.")
@click.option(
    "--shape",
    "shapes",
    multiple=True,
    callback=_shapes,
    metavar="NAME=1,3,-1,-1",
    help="Narrow an input's shape.",
)
@click.option("--portable", is_flag=True, help="Write standard ONNX operators only.")
@plugin_option
@op_library_option
def export(model: Path, out: Path, plugins: tuple[str, ...], **options: Any) -> None:
    """Prune MODEL for inference and write it as ONNX.

    MODEL is any file or the folder of a Paddle model, or a saved graphferry program.
    """
    import graphferry

    load_plugins(plugins)
    print_summary(graphferry.export(model, out, **options))
    libraries = [word for path in options["op_libraries"] for word in ("--op-library", str(path))]
    click.echo(f"Serve it with: {shlex.join(['graphferry', 'serve', str(out), *libraries])}")


def print_summary(result: Export) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, show_header=False)
    for kind, values in (("input", result.inputs), ("output", result.outputs)):
        for name, value_type in values.items():
            table.add_row(kind, name, str(value_type))
    for column in table.columns:
        column.overflow = "fold"
    console = Console(markup=False, highlight=False, emoji=False)  # names come from the model's file
    console.print(
        f"Wrote {result.path} ({result.path.stat().st_size / 1e6:.2f} MB)", style="bold", soft_wrap=True
    )
    console.print(table)
    if result.custom_ops:
        console.print(f"Custom ops: {', '.join(result.custom_ops)}")
    console.print(f"Pruning {result.report}", soft_wrap=True)
