"""The flags through which users add operators."""

from pathlib import Path

import click

plugin_option = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    envvar="GRAPHFERRY_PLUGIN",
    metavar="MODULE",
    help="A Python module or file that registers rules or custom ops. May be repeated.",
)
op_library_option = click.option(
    "--op-library",
    "op_libraries",
    multiple=True,
    envvar="GRAPHFERRY_OP_LIBRARY",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A shared library of your own kernels. May be repeated.",
)
