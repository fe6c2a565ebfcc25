"""The signatures of one of our own exports."""

from __future__ import annotations

from pathlib import Path

import onnx

from graphferry.errors import GraphferryError, suggest
from graphferry.exporter.onnx.reading import tensors
from graphferry.runtime.signature_index import SignatureIndex


def metadata_of(model: onnx.ModelProto) -> dict[str, str]:
    return {
        entry.key: entry.value
        for entry in model.metadata_props
        if isinstance(entry.key, str) and isinstance(entry.value, str)
    }


def index_of(file: Path) -> SignatureIndex | None:
    try:
        return SignatureIndex.from_metadata(metadata_of(tensors.parse(file)))
    except GraphferryError as error:
        raise GraphferryError(f"cannot read {file}: {error}") from None


def refuse_later_format(file: Path) -> None:
    """Whatever else is wrong with the file, onnxruntime will say."""
    try:
        metadata = metadata_of(tensors.parse(file))
    except (GraphferryError, OSError):
        return
    try:
        SignatureIndex.from_metadata(metadata)
    except GraphferryError as error:
        raise GraphferryError(f"cannot load {file}: {error}") from None


def file_of(index: SignatureIndex, signature: str, main_file: Path) -> Path:
    """Return the file that holds a signature's graph."""
    names = index.callable_names()
    if signature not in names:
        raise GraphferryError(
            f"{main_file} has no signature {signature!r}.{suggest(signature, names)} "
            f"It has: {', '.join(names)}"
        )
    entry = index.entries[signature]
    if entry.file is None:
        raise GraphferryError(f"the signature {signature!r} of {main_file} was not exported: {entry.problem}")
    return beside(main_file, entry.file)


def beside(main_file: Path, name: str) -> Path:
    """The index calls its own file `model.onnx`, even after that has been renamed."""
    return main_file if name == "model.onnx" else main_file.with_name(name)


def signature_in_main_file(index: SignatureIndex) -> str | None:
    names = [name for name, entry in index.entries.items() if entry.file == "model.onnx"]
    return index.default if index.default in names else next(iter(names), None)
