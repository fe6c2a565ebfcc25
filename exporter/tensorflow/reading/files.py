"""Which files make a TensorFlow model. Its graph files have no mark, so their first bytes must tell."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass
from pathlib import Path

from graphferry.errors import GraphferryError

_SNIFFED_BYTES = 4096
_SIZE = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
_NAME = rb"\n[\x80-\xff]?[\x00-\x7f][\w.][\w./>-]*"


class Form(enum.Enum):
    SAVED_MODEL = enum.auto()
    META_GRAPH = enum.auto()
    GRAPH = enum.auto()


# A graph opens with a node: a name, then an operator. A meta graph opens with its operators, tags or graph.
_GRAPH = rb"\n" + _SIZE + _NAME + rb"\x12[\x01-\x7f]\w"
_META_INFO = rb"\n" + _SIZE + rb"(\n[\x01-\x7f][ -~]*)?(\x12" + _SIZE + rb"\n|[\x22\x2a][\x01-\x1f]\w)"
_META_GRAPH = rb"(" + _META_INFO + rb"|\x12" + _SIZE + _GRAPH + rb")"
_BINARY = {
    Form.GRAPH: _GRAPH,
    Form.META_GRAPH: _META_GRAPH,
    Form.SAVED_MODEL: rb"\x08\x01\x12|\x12" + _SIZE + _META_GRAPH,
}
_TEXT = {
    Form.GRAPH: rb"(node|library|versions)\s*:?\s*[{<\[]",
    Form.META_GRAPH: rb"(meta_info_def|graph_def)\s*:?\s*[{<]",
    Form.SAVED_MODEL: rb"saved_model_schema_version\s*:|meta_graphs\s*:?\s*[{<]",
}
_USUAL_NAMES = {"saved_model.pb": Form.SAVED_MODEL, ".meta": Form.META_GRAPH, ".pb": Form.GRAPH}
_FIRST_BYTES = [bytes([number << 3 | 2]) for number in range(1, 8)]
_BESIDE_A_MODEL = ("checkpoint", "fingerprint.pb", "keras_metadata.pb")
_CHECKPOINT_PART = re.compile(r"(.*)\.(index|data-\d+-of-\d+)")
_STEP = re.compile(r"(.*)-(\d+)\.meta")


@dataclass(frozen=True)
class ModelFiles:
    graph: Path
    form: Form
    is_text: bool

    @property
    def index(self) -> Path:
        """Where its checkpoint would be."""
        if self.form is Form.SAVED_MODEL:
            return self.graph.parent / "variables" / "variables.index"
        return self.graph.with_name(f"{re.sub(r'[.][^.]*$', '', self.graph.name)}.index")


def find(path: Path) -> ModelFiles | None:
    """Return the model that `path` is a file, the folder or the checkpoint prefix of."""
    if path.is_dir():
        return _in_folder(path) or (_in_folder(path.parent) if path.name == "variables" else None)
    if found := _sniffed(path):
        return found
    part = _CHECKPOINT_PART.fullmatch(path.name)
    prefix = part[1] if part else path.name
    if prefix == "variables" and path.parent.name == "variables":
        return _in_folder(path.parent.parent)
    if path.is_file() and path.name in _BESIDE_A_MODEL:
        return _in_folder(path.parent)
    suffixes = (".meta",) if path.exists() else (".meta", ".pb", ".pbtxt")
    return next(filter(None, (_sniffed(path.parent / f"{prefix}{suffix}") for suffix in suffixes)), None)


def _in_folder(folder: Path) -> ModelFiles | None:
    found = [model for file in sorted(folder.iterdir()) if (model := _sniffed(file))]
    for form in Form:  # A training folder also holds its bare graph, which has no weights.
        if models := [model for model in found if model.form is form]:
            return _the_one(folder, models)
    return None


def _the_one(folder: Path, models: list[ModelFiles]) -> ModelFiles:
    steps = [_STEP.fullmatch(model.graph.name) for model in models]
    if all(steps) and len({step[1] for step in steps if step}) == 1:
        return max(zip(steps, models, strict=True), key=lambda pair: int(pair[0][2]) if pair[0] else 0)[1]
    usual = [model for model in models if model.graph.stem == "saved_model"] or models
    if len({model.graph.stem for model in usual}) > 1:
        names = ", ".join(model.graph.name for model in usual)
        raise GraphferryError(f"{folder} holds several models; name one: {names}")
    return min(usual, key=lambda model: model.is_text)


def _sniffed(file: Path) -> ModelFiles | None:
    if not file.is_file() or file.name in _BESIDE_A_MODEL:
        return None
    with file.open("rb") as stream:
        head = stream.read(_SNIFFED_BYTES)
    # Without the marks and the zeros of UTF-16, and without comments.
    words = re.sub(rb"#[^\r\n]*", b"", head.lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\0", b"")).lstrip()
    for patterns, start, is_text in ((_TEXT, words, True), (_BINARY, head, False)):
        for form, pattern in patterns.items():
            if re.match(pattern, start):
                return ModelFiles(file, form, is_text)
    # Fields may come in any order, so a usual name will do too.
    named = _USUAL_NAMES.get(file.name) or _USUAL_NAMES.get(f".{file.name.rpartition('.')[2]}")
    return ModelFiles(file, named, False) if named and head[:1] in _FIRST_BYTES else None
