"""The flags through which users add operators."""

import importlib
import runpy
from collections.abc import Sequence
from pathlib import Path

import click

from graphferry.errors import GraphferryError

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


def load_plugins(plugins: Sequence[str]) -> None:
    for plugin in plugins:
        if plugin.lower().endswith(".py"):
            if not Path(plugin).is_file():
                raise GraphferryError(f"the plugin {plugin} does not exist")
            runpy.run_path(plugin, run_name=Path(plugin).stem)
            continue
        try:
            importlib.import_module(plugin)
        except ModuleNotFoundError as error:
            raise GraphferryError(
                f"cannot import the plugin {plugin!r} ({error}): install it, or give the path of its .py file"
            ) from None
