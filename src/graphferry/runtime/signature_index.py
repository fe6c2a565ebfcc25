"""The signatures of an exported folder, which the metadata of its `model.onnx` lists as JSON."""

import base64
import json
from dataclasses import dataclass
from typing import Self

from graphferry.errors import GraphferryError

FORMAT_KEY = "graphferry.format"
FORMAT = 2  # the first with an index, and the latest
METADATA_KEY = "graphferry.signatures"


def is_callable(name: str) -> bool:
    """TensorFlow lists the nodes that load or train a model among its signatures."""
    return not name.startswith("__saved_model_")


@dataclass(frozen=True)
class Entry:
    """Files lie in the folder, and entries may share them. An entry has a `file` or a `problem`."""

    definition: bytes  # TensorFlow's SignatureDef
    file: str | None = None
    lenient_file: str | None = None  # the same signature, for inputs of other shapes than it declares
    problem: str | None = None


@dataclass(frozen=True)
class SignatureIndex:
    default: str | None  # for a call that names no signature
    entries: dict[str, Entry]

    def callable_names(self) -> list[str]:
        return list(filter(is_callable, self.entries))

    def as_json(self) -> str:
        entries = {
            name: vars(entry) | {"definition": base64.b64encode(entry.definition).decode()}
            for name, entry in self.entries.items()
        }
        return json.dumps({"default": self.default, "signatures": entries})

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            fields = json.loads(text)
            entries = {
                name: Entry(**entry | {"definition": base64.b64decode(entry["definition"])})
                for name, entry in fields["signatures"].items()
            }
            return cls(fields["default"], entries)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise GraphferryError("its list of signatures is damaged") from None
