"""The rules and ops that only this process knows, since the caller registered them and no plugin did."""

import sys
from collections.abc import Sequence

from graphferry.plugin_loading import load_plugins, users_rules
from graphferry.server.repository.outline import op_id


class Registrations:
    """Loads the plugins, as children do too. Whatever is registered before or after is the caller's own."""

    def __init__(self, plugins: Sequence[str] = ()) -> None:
        before = _all()
        load_plugins(plugins)
        self._by_plugins = _all() - before

    @property
    def has_own(self) -> bool:
        return not _all() <= self._by_plugins

    def own_ops(self) -> dict[str, bool]:
        """Return, by `op_id`, whether each one's kernel is in Python."""
        return {op: is_python for op, is_python in _users_ops().items() if op not in self._by_plugins}


def _all() -> set[str]:
    return {*users_rules, *_users_ops()}


def _users_ops() -> dict[str, bool]:
    if "graphferry.custom_ops.catalog" not in sys.modules:  # it takes a while, and then nothing is registered
        return {}
    from graphferry.custom_ops.catalog import OPS, OUR_OPS

    users = (op for op in list(OPS.values()) if op is not OUR_OPS.get(op.name))
    return {op_id(op.domain, op.name): bool(op.python) for op in users}
