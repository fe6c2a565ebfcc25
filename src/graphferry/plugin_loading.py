"""Importing the modules and files in which users register rules and custom ops."""

import importlib
import runpy
from collections.abc import Sequence
from pathlib import Path

from graphferry.errors import GraphferryError

users_rules: list[str] = []
"""Those registered in this process. They are listed here since the server does not import the exporter."""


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
