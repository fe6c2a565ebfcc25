"""`graphferry export`."""

from __future__ import annotations

import contextlib
import gc
import json
import shlex
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from graphferry.cli.deferred_sympy import import_onnx_ir
from graphferry.cli.extensions import op_library_option, plugin_option
from graphferry.cli.help import Command
from graphferry.cli.terminal import print_ends, printable, printable_lines
from graphferry.plugin_loading import load_plugins

if TYPE_CHECKING:
    from graphferry.exporter import Export
    from graphferry.ir import Program

Function = TypeVar("Function", bound=Callable[..., Any])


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


def _new_names(context: click.Context, option: click.Parameter, items: tuple[str, ...]) -> dict[str, str]:
    return dict(_pairs(items))


_MODEL_OPTIONS = [
    click.option("--inputs", callback=_names, metavar="A,B", help="Start at these variables."),
    click.option("--outputs", callback=_names, metavar="A,B", help="End at these variables."),
    click.option("--signature", metavar="KEY", help="Which of a SavedModel's signatures."),
    click.option("--tag", metavar="TAG", help="Which of a SavedModel's graphs."),
    click.option(
        "--bind", multiple=True, callback=_values, metavar="NAME=VALUE", help="Fix a variable's value."
    ),
    click.option(
        "--shape",
        "shapes",
        multiple=True,
        callback=_shapes,
        metavar="NAME=1,3,-1,-1",
        help="Narrow an input's shape.",
    ),
    click.option("--portable", is_flag=True, help="Write standard ONNX operators only."),
]
_FORM_OPTIONS = [
    click.option(
        "--rename",
        multiple=True,
        callback=_new_names,
        metavar="OLD=NEW",
        help="Rename an input or an output.",
    ),
    click.option("--opset", type=int, metavar="N", help="ONNX's opset, from 13.  [default: 21]"),
    click.option(
        "--precision",
        type=click.Choice(["fp32", "fp16", "int8"]),
        default="fp32",
        show_default=True,
        help="Of convolutions and matrix products.",
    ),
    click.option(
        "--samples",
        multiple=True,
        type=click.Path(exists=True, path_type=Path),
        callback=lambda context, option, paths: paths or None,
        metavar="PATH",
        help="An .npz file of inputs, a picture or a folder, to calibrate int8 and measure the error on. "
        "May be repeated.",
    ),
    click.option(
        "--max-error",
        type=click.FloatRange(min=0),
        metavar="SHARE",
        help="int8 keeps layers in float32 until the samples' relative error is within it.  [default: 0.1]",
    ),
]
_NCHW_OPTION = click.option(
    "--nchw", callback=_names, metavar="A,B", help="Make these NHWC inputs and outputs NCHW."
)
out_option = click.option(
    "-o", "--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Gets model.onnx."
)
check_option = click.option(
    "--check/--no-check",
    default=True,
    help="Check that the result loads, which takes as much memory as serving it.  [default: check]",
)


def _together(options: Sequence[Callable[[Function], Function]], command: Function) -> Function:
    for option in reversed(options):
        command = option(command)
    return command


def model_options(command: Function) -> Function:
    """Add the flags that say which model to lower. They arrive as keywords of `graphferry.export`."""
    return _together(_MODEL_OPTIONS, command)


def result_options(command: Function) -> Function:
    """Add the flags that say what form the result takes, likewise."""
    return _together([*_FORM_OPTIONS, _NCHW_OPTION], command)


def form_options(command: Function) -> Function:
    """Add those of `result_options` that suit a model which takes and gives no pictures as tensors."""
    return _together(_FORM_OPTIONS, command)


@click.command(
    cls=Command,
    examples=[
        "graphferry export saved_model -o models/mine/1",
        "graphferry export checkpoint -o models/mine/1 --outputs logits",
    ],
)
@click.argument("model", type=click.Path(path_type=Path))
@out_option
@model_options
@click.option("--all-signatures", is_flag=True, help="Write every signature, on one copy of the weights.")
@click.option("--stateful", is_flag=True, help="Let the server keep the weights that a call changes.")
@result_options
@check_option
@plugin_option
@op_library_option
def export(model: Path, out: Path, **options: Any) -> None:
    """Prune MODEL for inference and write it as ONNX.

    MODEL is any file or the folder of a Paddle, TensorFlow, Keras, TFLite or ONNX model, or a saved
    graphferry program.
    """
    export_and_report(lambda: model, out, **options)


def export_and_report(
    source: Callable[[], Path | Program], out: Path, plugins: tuple[str, ...], **options: Any
) -> None:
    """Export what `source` returns. It is called once the plugins are loaded."""
    with _collecting_rarely(), _progress_bar() as progress:
        import_onnx_ir()
        from graphferry import exporter

        load_plugins(plugins)
        result = exporter.export(source(), out, progress=progress, **options)
    print_summary(result)
    libraries = [word for path in options["op_libraries"] for word in ("--op-library", str(path))]
    kernels = [word for plugin in plugins for word in ("--plugin", plugin)] if _needs_plugins(result) else []
    click.echo(f"Serve it with: {shlex.join(['graphferry', 'serve', str(out), *kernels, *libraries])}")


def _needs_plugins(result: Export) -> bool:
    """Whether it may run a plugin's kernel in Python. Only its first signature's ops are listed."""
    from graphferry.custom_ops.catalog import OPS, OUR_OPS

    in_python = {name for name, op in OPS.items() if op.python and op is not OUR_OPS.get(name)}
    return bool(in_python if len(result.signatures) > 1 else in_python.intersection(result.custom_ops))


@contextlib.contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Imports and graphs are many objects that last, and the collector would walk them again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.freeze()  # or it walks them once more on the way out
        gc.set_threshold(*usual)


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[str, float | None], None]]:
    """Show each stage on a terminal, and leave nothing behind."""
    if not sys.stderr.isatty():
        yield lambda stage, share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)

        def show(stage: str, share: float | None) -> None:
            bar.tasks[task].total = None if share is None else 1  # `update` cannot take a total away
            bar.update(task, description=stage, completed=share or 0)

        yield show


def print_summary(result: Export) -> None:
    from graphferry.exporter.writing.folder import size_of

    click.secho(
        f"Wrote {printable(str(result.path))} ({size_of(result.path.parent) / 1e6:.2f} MB)", bold=True
    )
    print_ends(result.inputs, result.optional_inputs, {"output": result.outputs})
    if result.custom_ops:
        click.echo(f"Custom ops: {', '.join(result.custom_ops)}")
    click.echo(printable_lines(f"Pruning {result.report}"))
    if result.signatures:
        first, *others = result.signatures
        click.echo(printable(f"Signatures: {', '.join([f'{first} (shown above)', *others])}"))
    for name, accuracy in result.accuracy_by_signature.items():
        click.echo(printable_lines(f"For the signature {name!r}:\n{textwrap.indent(str(accuracy), '  ')}"))
    if result.accuracy and not result.accuracy_by_signature:
        click.echo(printable_lines(str(result.accuracy)))
    for name, problem in result.problems.items():
        warning = f"warning: the signature {name!r} is left out, and calls to it will fail: {problem}"
        click.echo(printable_lines(warning), err=True)
