"""The state of a model that `export --stateful` wrote, which the metadata of its ONNX file lists as JSON.

The file holds the saved values itself, and takes them in place of the state inputs while `start` is true.
"""

import json
from dataclasses import dataclass
from typing import NamedTuple, Self

from graphferry.errors import GraphferryError

METADATA_KEY = "graphferry.state"
IDLE_MICROSECONDS = 60_000_000  # after which the server drops a sequence, unless config.pbtxt says otherwise
_VERSION = 1


class StatePair(NamedTuple):
    input: str
    output: str
    weight: str  # that it was in the source


@dataclass(frozen=True)
class StateMark:
    start: str  # an input of one bool
    pairs: tuple[StatePair, ...]

    def as_json(self) -> str:
        state = [pair._asdict() for pair in self.pairs]
        return json.dumps({"version": _VERSION, "start": self.start, "state": state})

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            fields = json.loads(text)
            if fields["version"] != _VERSION:
                raise GraphferryError("its list of state is in a newer format: upgrade graphferry")
            mark = cls(fields["start"], tuple(StatePair(**pair) for pair in fields["state"]))
        except (ValueError, TypeError, KeyError, RecursionError):
            mark = None
        if not mark or not all(
            isinstance(name, str) for names in ([mark.start], *mark.pairs) for name in names
        ):
            raise GraphferryError("its list of state is damaged")
        return mark
