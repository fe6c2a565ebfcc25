"""The steps of a YAML file. A step is a function whose keyword-only parameters are its keys.

    def crop_image(picture: Picture, *, size: int | tuple[int, int] = 224) -> Picture: ...

The annotation says what the file may hold, as in `Setting.read`. Any other key or value is refused.
"""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from graphferry.errors import suggest
from graphferry.pipelines.settings import Setting

Table = Mapping[str, Callable[..., Any]]  # by the steps' names in the file


@dataclass(frozen=True)
class Step:
    """A function with the file's values for its keywords. Its errors say where in the file it is."""

    setting: Setting
    function: Callable[..., Any]
    keywords: Mapping[str, Any]

    @property
    def name(self) -> str:
        return self.setting.name

    def __call__(self, *arguments: Any) -> Any:
        with self.setting.blamed():
            return self.function(*arguments, **self.keywords)


def bind(function: Callable[..., Any], setting: Setting, *, ignored: Collection[str] = ()) -> Step:
    """Give a function the keys of a mapping, less those that cannot change the result."""
    every = inspect.signature(function).parameters
    parameters = {name: p for name, p in every.items() if p.kind is p.KEYWORD_ONLY}
    kinds = typing.get_type_hints(function)
    given = {key: value for key, value in setting.mapping().items() if key not in ignored}
    for key in given:
        if key not in parameters:
            known = f"It takes {', '.join(parameters) or 'none'}."
            raise setting.error(
                f"the key {key!r:.60} is not supported.{suggest(key, parameters) or f' {known}'}"
            )
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in given:
            raise setting.error(f"the key {name!r} is missing")
    named = {key: replace(value, name=f"{setting.name}, {key}") for key, value in given.items()}
    return Step(setting, function, {key: value.read(kinds[key]) for key, value in named.items()})


def bind_named(name: str, setting: Setting, table: Table, *, ignored: Collection[str] = ()) -> Step:
    """Bind the table's step of this name."""
    named = replace(setting, name=name)
    if name not in table:
        raise named.error(
            f"this step is not supported.{suggest(name, table)} The steps here are {', '.join(table)}. "
            "For others, build the pipeline in Python with ir.include."
        )
    return bind(table[name], named, ignored=ignored)


def bind_all(steps: Setting, table: Table) -> list[Step]:
    """Bind a list of `- Name: {keys}` or `- {type: Name, keys}`. Steps for training are skipped."""
    bound = []
    for item in steps.items():
        if "type" in item:
            name, keys, ignored = item["type"].read(str), item, ["type"]
        elif len(item.mapping()) == 1:
            ((name, keys),), ignored = item.mapping().items(), []
        else:
            raise item.error("expected one step: check that its keys are indented below its name")
        if name in table or not _is_for_training(name):
            bound.append(bind_named(name, keys, table, ignored=ignored))
    return bound


def _is_for_training(name: str) -> bool:
    """These prepare labels or choose what a data loader returns. None touches the picture."""
    return name.endswith("LabelEncode") or name in ("KeepKeys", "TableBoxEncode", "PadGT")
