"""The rules of every framework. A framework's are imported when a program first needs them."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Mapping

from graphferry.exporter.lowering.rules import Dialect

_PACKAGES = {
    **dict.fromkeys(["paddle", "pd_op", "custom_op", "builtin"], "graphferry.exporter.paddle"),
    "tf": "graphferry.exporter.tensorflow",
}


class _Dialects(Mapping[str, Dialect]):
    def __getitem__(self, name: str) -> Dialect:
        importlib.import_module(f"{_PACKAGES[name]}.rules")
        dialect: Dialect = importlib.import_module(_PACKAGES[name]).DIALECTS[name]
        return dialect

    def __iter__(self) -> Iterator[str]:
        return iter(_PACKAGES)

    def __len__(self) -> int:
        return len(_PACKAGES)


DIALECTS: Mapping[str, Dialect] = _Dialects()
