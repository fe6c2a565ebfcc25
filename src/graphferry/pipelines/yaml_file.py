"""Read a YAML file into settings that know their place in it.

Every scalar stays the text that was typed, until a step asks for it as a number, a truth value or text.
So the label `no` is not False, and `007` is not 7.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from graphferry.errors import GraphferryError
from graphferry.pipelines.settings import Setting
from graphferry.pipelines.small_files import read_small_file

MAX_DEPTH = 32
MAX_VALUES = 200_000  # with every alias written out

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # libyaml is 15 times as fast
_PLAIN_TAGS = {f"tag:yaml.org,2002:{tag}" for tag in "map seq python/tuple null bool int float".split()}
_TEXT_TAGS = {"!", "tag:yaml.org,2002:str"}
# What to do about the parser's least telling complaints.
_HINTS = {
    "cannot start any token": "Indent with spaces, not tabs; delete a ``` fence; quote a sign such as @",
    "values are not allowed": "Check the indentation, and that a plain space follows each colon above",
}


def read_yaml(file: Path) -> Setting:
    """Return the mapping that the file holds."""
    try:
        documents = _Reader(file, yaml.parse(read_small_file(file), _LOADER)).documents()
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "".join(f". {hint}" for words, hint in _HINTS.items() if words in str(error.problem))
        raise GraphferryError(f"{file}{line} is not valid YAML: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        raise GraphferryError(
            f"{file} is not text ({error.reason}, at position {error.position}): save it as UTF-8"
        ) from None
    documents = [document for document in documents if not document.is_null]
    if len(documents) > 1:
        raise documents[1].error("a second document begins here: keep only one")
    if not documents or not isinstance(documents[0].content, dict):
        raise GraphferryError(f"{file} has no settings: expected lines such as `PreProcess:`")
    return documents[0]


@dataclass
class _Reader:
    """Builds from the parser's events, since PyYAML's loaders have no limits and allow a key twice."""

    file: Path
    events: Iterator[yaml.Event]
    anchors: dict[str, tuple[Setting, int]] = field(default_factory=dict)  # with the values that each holds
    value_count: int = 0

    def documents(self) -> list[Setting]:
        starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
        return [self._value(next(self.events), name="", depth=0) for _ in starts]

    def _value(self, event: yaml.Event, name: str, depth: int) -> Setting:
        assert isinstance(event, yaml.NodeEvent) and event.start_mark
        setting = Setting(self.file, event.start_mark.line + 1, name, content="")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise setting.error(f"nothing above defines *{event.anchor}: if it is text, put it in quotes")
            setting, size = self.anchors[event.anchor]
            self._count(setting, size)
            return setting
        if depth > MAX_DEPTH:
            raise setting.error(f"the settings are nested more than {MAX_DEPTH} deep")
        tag = getattr(event, "tag", None)
        if tag and tag not in _PLAIN_TAGS | _TEXT_TAGS:
            raise setting.error(f"the tag {tag!r} is not read: write a plain value, or put text in quotes")

        count_before = self.value_count
        self._count(setting, 1)
        if isinstance(event, yaml.ScalarEvent):
            setting.content = event.value
            setting.is_quoted = tag in _TEXT_TAGS if tag else bool(event.style)
        elif isinstance(event, yaml.SequenceStartEvent):
            setting.content = [self._value(item, name, depth + 1) for item in self._members()]
        else:
            setting.content = self._mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = setting, self.value_count - count_before
        return setting

    def _mapping(self, depth: int) -> dict[str, Setting]:
        own: dict[str, Setting] = {}
        merged: dict[str, Setting] = {}
        for event in self._members():
            key = self._value(event, "", depth)
            if not isinstance(key.content, str):
                raise key.error("a key must be a word")
            value = self._value(next(self.events), key.content, depth)
            if key.content == "<<" and not key.is_quoted:
                for source in value.content if isinstance(value.content, list) else [value]:
                    merged = source.mapping() | merged
            elif key.content in own:
                raise key.error(f"{key.content!r} is given twice: delete one")
            else:
                own[key.content] = value
        return merged | own

    def _members(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _count(self, setting: Setting, values: int) -> None:
        self.value_count += values
        if self.value_count > MAX_VALUES:
            raise setting.error(f"the file has more than {MAX_VALUES} values, counting those of its aliases")
