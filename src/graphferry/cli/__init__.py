"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

from typing import Any

import click

from graphferry.errors import GraphferryError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GraphferryError as error:
            click.echo(f"error: {error}", err=True)
            ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="graphferry")
def main() -> None:
    """Prune a model for inference, export it to ONNX and serve it over gRPC."""
