"""The rules of every framework. A framework's are imported when a program first needs them."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator, Mapping

from graphferry.exporter.lowering.rules import Dialect


@functools.cache
def _of(framework: str) -> Mapping[str, Dialect]:
    importlib.import_module(f"graphferry.exporter.{framework}.rules")
    dialects: Mapping[str, Dialect] = importlib.import_module(f"graphferry.exporter.{framework}").DIALECTS
    return dialects


class _Dialects(Mapping[str, Dialect]):
    def __getitem__(self, name: str) -> Dialect:
        return _of("tensorflow" if name == "tf" else "paddle")[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*_of("paddle"), *_of("tensorflow")])

    def __len__(self) -> int:
        return len(list(iter(self)))


DIALECTS: Mapping[str, Dialect] = _Dialects()
