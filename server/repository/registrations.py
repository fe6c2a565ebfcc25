"""The rules and ops that only this process knows, since the caller registered them and no plugin did."""

import sys
from collections.abc import Sequence
from pathlib import Path

from graphferry.plugin_loading import load_plugins, users_rules
from graphferry.server.repository.outline import op_id

_by_plugin: dict[str, set[str]] = {}


class Registrations:
    """Loads the plugins, as children do too. Whatever is registered before or after is the caller's own."""

    def __init__(self, plugins: Sequence[str] = ()) -> None:
        self._by_plugins: set[str] = set()
        for plugin in plugins:
            self._by_plugins |= _load_once(plugin)

    @property
    def has_own(self) -> bool:
        return not _all() <= self._by_plugins

    def own_ops(self) -> dict[str, bool]:
        """Return, by `op_id`, whether each one's kernel is in Python."""
        return {op: is_python for op, is_python in _users_ops().items() if op not in self._by_plugins}


def _load_once(plugin: str) -> set[str]:
    """Return what it registers. A process's second server must not register that again."""
    key = str(Path(plugin).resolve()) if plugin.lower().endswith(".py") else plugin
    if key not in _by_plugin:
        before = _all()
        load_plugins([plugin])
        _by_plugin[key] = _all() - before
    return _by_plugin[key]


def _all() -> set[str]:
    return {*users_rules, *_users_ops()}


def _users_ops() -> dict[str, bool]:
    if "graphferry.custom_ops.catalog" not in sys.modules:  # it takes a while, and then nothing is registered
        return {}
    from graphferry.custom_ops.catalog import OPS, OUR_OPS

    users = (op for op in list(OPS.values()) if op is not OUR_OPS.get(op.name))
    return {op_id(op.domain, op.name): bool(op.python) for op in users}
