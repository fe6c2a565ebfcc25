"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

from typing import Any

import click

from graphferry.cli.bench import bench
from graphferry.cli.demo import demo
from graphferry.cli.export import export
from graphferry.cli.help import Group
from graphferry.cli.inspect import inspect
from graphferry.cli.op.command import op
from graphferry.cli.pipeline import pipeline
from graphferry.cli.serve import serve
from graphferry.cli.terminal import printable_lines
from graphferry.cli.tf_serving.command import tf_serving
from graphferry.cli.verify import verify
from graphferry.errors import GraphferryError


class _Commands(Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GraphferryError as error:
            click.echo(printable_lines(f"error: {error}"), err=True)
            ctx.exit(1)


def _print_version(context: click.Context, option: click.Parameter, wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        from graphferry.custom_ops import describe_library

        click.echo(f"graphferry {version('graphferry')}\ncustom-op library: {describe_library()}")
        click.echo(f"GPU: {_describe_gpus()}")
        context.exit()


def _describe_gpus() -> str:
    from graphferry.custom_ops import with_our_library
    from graphferry.runtime.cuda.cards import NO_DRIVER
    from graphferry.runtime.options import has_nvidia_driver

    found = NO_DRIVER
    if has_nvidia_driver():
        from graphferry.runtime.cuda.readiness import survey_in_use  # which imports onnxruntime

        found = survey_in_use(tuple(with_our_library()))
    return str(found) if found.usable else f"none is usable: {found}"


@click.group(
    cls=_Commands,
    examples=["graphferry export saved_model -o models/mine/1", "graphferry serve models"],
    commands=[bench, demo, export, inspect, op, pipeline, serve, tf_serving, verify],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version, how the custom-op library was built, and which GPUs are usable.",
)
def main() -> None:
    """Prune a model for inference, export it to ONNX and serve it over gRPC."""
