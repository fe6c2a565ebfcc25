"""The signatures of an exported folder, which the metadata of its `model.onnx` lists as JSON."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from graphferry.errors import GraphferryError

FORMAT_KEY = "graphferry.format"
FORMAT = 2  # the first with an index, and the latest
METADATA_KEY = "graphferry.signatures"
MAX_SIGNATURES = 1024
MAX_CHARACTERS = 1 << 26  # of the JSON
_FILE_NAME = re.compile(r"\w[\w.-]{0,200}[.]onnx", re.ASCII)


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

    def check_size(self) -> None:
        if len(self.entries) > MAX_SIGNATURES:
            raise GraphferryError(
                f"it has {len(self.entries):,} signatures, and the limit is {MAX_SIGNATURES:,}"
            )

    def as_json(self) -> str:
        entries = {
            name: vars(entry) | {"definition": base64.b64encode(entry.definition).decode()}
            for name, entry in self.entries.items()
        }
        return _within_limit(json.dumps({"default": self.default, "signatures": entries}))

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            match json.loads(_within_limit(text)):
                case {"default": str() | None as default, "signatures": dict(entries), **rest} if not rest:
                    index = cls(default, {name: _entry(name, fields) for name, fields in entries.items()})
                case _:
                    raise ValueError("it must have `default` and `signatures`, and nothing else")
            if index.default is not None and index.default not in index.entries:
                raise ValueError(f"its default, {index.default!r:.80}, is not in it")
            if not any(entry.file for entry in index.entries.values()):
                raise ValueError("none of them has a file")
        except (ValueError, RecursionError) as error:
            raise GraphferryError(f"its list of signatures is damaged: {error}") from None
        index.check_size()
        return index

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self | None:
        """Return the index in an ONNX file's metadata, if any. Refuse a format that a later release wrote."""
        version = metadata.get(FORMAT_KEY, "1")
        if version not in ("1", str(FORMAT)):
            raise GraphferryError(
                f"it is an export of format {version:.20}, and this release reads up to {FORMAT}. "
                "Upgrade graphferry, or export the model again"
            )
        return cls.from_json(metadata.get(METADATA_KEY, "")) if version == str(FORMAT) else None


def _within_limit(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise GraphferryError(f"its list of signatures is over {MAX_CHARACTERS:,} characters long, the limit")
    return text


def _entry(name: str, fields: Any) -> Entry:
    which = f"the entry {name!r:.80}"
    if not isinstance(fields, dict) or not all(isinstance(text, str | None) for text in fields.values()):
        raise ValueError(f"{which} must hold only text")
    if fields.keys() - Entry.__annotations__.keys() or fields.get("definition") is None:
        raise ValueError(f"{which} has an unknown field, or no definition")
    # JSON can spell half of a surrogate pair, which no message can carry.
    "".join(filter(None, [name, *fields.values()])).encode()
    entry = Entry(base64.b64decode(fields.pop("definition"), validate=True), **fields)
    files = [file for file in (entry.file, entry.lenient_file) if file is not None]
    if not (entry.file or entry.problem) or (files and entry.problem is not None):
        raise ValueError(f"{which} must have a file or else a problem")
    for file in files:
        if not _FILE_NAME.fullmatch(file):
            raise ValueError(f"{file!r:.80} is not the plain name of an ONNX file")
    return entry
