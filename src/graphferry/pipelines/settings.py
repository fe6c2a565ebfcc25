"""A value in a YAML file, and its conversion to the type that a step asks for."""

from __future__ import annotations

import contextlib
import re
import types
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from graphferry.errors import GraphferryError, suggest

_NULLS = ("", "~", "null", "Null", "NULL")
_TRUTHS = dict.fromkeys(["true", "yes", "on"], True) | dict.fromkeys(["false", "no", "off"], False)
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,8})")  # to YAML, a leading zero means octal
_NUMBER = r"[-+]?(?!0[0-9]+(?![0-9.]))(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_FRACTION = re.compile(rf"({_NUMBER})(?: */ *({_NUMBER}))?")  # the zoos `eval` the likes of 1./255.
_LARGEST = 3e38  # that a float32 holds
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", type(None): "null"}


class SettingError(GraphferryError):
    """Its message already says where in which file."""


@dataclass
class Setting:
    file: Path
    line: int
    name: str  # its key, or its list's
    content: str | list[Setting] | dict[str, Setting]
    is_quoted: bool = False

    def error(self, message: str) -> SettingError:
        name = f", {self.name:.60}" if self.name else ""
        return SettingError(f"{self.file}, line {self.line}{name}: {message}")

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Add this setting's place to the errors that have none."""
        try:
            yield
        except SettingError:
            raise
        except GraphferryError as error:
            raise self.error(str(error)) from None

    @property
    def is_null(self) -> bool:
        return self.content in _NULLS and not self.is_quoted

    def mapping(self) -> dict[str, Setting]:
        """Return its keys and values. Null has none."""
        if self.is_null:
            return {}
        if not isinstance(self.content, dict):
            raise self._is_not("lines of `key: value`")
        return self.content

    def items(self) -> list[Setting]:
        """Return the members of a list. Null has none."""
        if self.is_null:
            return []
        if not isinstance(self.content, list):
            raise self._is_not("a list")
        return self.content

    def __contains__(self, key: str) -> bool:
        return isinstance(self.content, dict) and key in self.content

    def __getitem__(self, key: str) -> Setting:
        if key not in self.mapping():
            raise self.error(f"{key!r} is missing.{suggest(key, self.mapping())}")
        return self.mapping()[key]

    def get(self, key: str, kind: Any, default: Any = None) -> Any:
        """Return a key's value as `kind`, or the default if the key is absent or null."""
        return self[key].read(kind) if key in self and not self[key].is_null else default

    def read(self, kind: Any) -> Any:
        """Return the value as bool, int, float, str, a Literal, or a list, tuple, dict or union of these.

        A union gives the first of its kinds that fits, except that null is None if it may be.
        """
        origin, members = typing.get_origin(kind), typing.get_args(kind)
        if kind is Setting:
            return self
        if origin in (types.UnionType, typing.Union):
            return self._first_that_fits(kind)
        if origin is list and isinstance(self.content, list):
            return [item.read(members[0]) for item in self.content]
        if origin is tuple and isinstance(self.content, list) and len(self.content) == len(members):
            return tuple(item.read(member) for item, member in zip(self.content, members, strict=True))
        if origin is dict and isinstance(self.content, dict):
            return {key: value.read(members[1]) for key, value in self.content.items()}
        if isinstance(self.content, str) and (value := self._scalar(self.content, kind)) is not None:
            return value
        raise self._is_not(_describe(kind))

    def _first_that_fits(self, union: Any) -> Any:
        kinds = typing.get_args(union)
        if self.is_null and type(None) in kinds:
            return None
        for kind in kinds:
            try:
                return self.read(kind)
            except SettingError:
                if typing.get_origin(kind) is type(self.content):
                    raise  # about one member, which says more
        raise self._is_not(_describe(union))

    def _scalar(self, text: str, kind: Any) -> Any:
        """Return None if the text is not of that kind."""
        if kind is str and not (text or self.is_quoted):
            raise self.error("the value is empty: put text such as a space or # in quotes")
        if kind is str:
            return text
        if kind is bool and not self.is_quoted:  # to the zoos, 'false' in quotes is true
            return _TRUTHS.get(text.lower())
        if kind is int and _INTEGER.fullmatch(text):
            return int(text)
        if kind is float and len(text) < 100 and (match := _FRACTION.fullmatch(text)):
            numerator, denominator = map(float, match.groups("1"))
            return numerator / denominator if abs(numerator) < abs(denominator) * _LARGEST else None
        if typing.get_origin(kind) is Literal:
            return next((c for c in typing.get_args(kind) if self._is_choice(text, c)), None)
        return None

    def _is_choice(self, text: str, choice: Any) -> bool:
        if isinstance(choice, str):
            return text.lower() == choice.lower()
        return bool(self._scalar(text, type(choice)) == choice)

    def _is_not(self, wanted: str) -> SettingError:
        if isinstance(self.content, str):
            found = f"{self.content!r:.60}{' in quotes' if self.is_quoted else ''}"
        else:
            found = f"a list of {len(self.content)}" if isinstance(self.content, list) else "`key: value`"
        return self.error(f"expected {wanted}, not {found}")


def _describe(kind: Any) -> str:
    origin, members = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return " or ".join(map(_describe, members))
    if origin is Literal:
        return " or ".join(repr(c) if isinstance(c, str) else str(c).lower() for c in members)
    if origin is tuple:
        return f"a list of {len(members)}"
    return {list: "a list", dict: "lines of `key: value`"}.get(origin) or _KINDS[kind]
