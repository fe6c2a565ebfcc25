"""Which files make a Paddle model. Content decides; names only pair a program with its weights."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graphferry.errors import GraphferryError

_WEIGHT_SUFFIXES = (".pdiparams", ".pdparams", ".pdopt", ".pdiparams.info")
_OLD_WEIGHTS = ("__params__", "params")
_PIR = re.compile(rb'"magic"\s*:\s*"pir"')
_LEGACY = re.compile(rb"\n[\x80-\xff]{0,4}[\x00-\x7f]\x08\x00\x10[\x00\xff]")  # block 0, which has no parent
_RECORD = re.compile(rb"\0{16}[^\0]\0{3}\x08")  # two versions, no LoD, and a description's size and dtype
_PICKLE = re.compile(rb"\x80[\x02-\x05]")
_SNIFFED_BYTES = 4096


@dataclass(frozen=True)
class ModelFiles:
    program: Path
    is_pir: bool
    combined: Path | None  # tensor records, back to back
    pickles: tuple[Path, ...]  # of a training program
    # With neither, each weight is a file of its own name beside the program.


def find(path: Path) -> ModelFiles | None:
    """Return the files of the model that `path` is a file, the folder or the prefix of."""
    if _is_program(path):
        return _with_weights(path, _files_in(path.parent))
    if path.is_dir():
        files = _files_in(path)
        program = _the_one(path, [file for file in files if _is_program(file)])
        return _with_weights(program, files) if program else None
    files = _files_in(path.parent)
    stem = next((path.name.removesuffix(s) for s in _WEIGHT_SUFFIXES if path.name.endswith(s)), path.name)
    if program := _the_one(path.parent, [file for file in files if file.stem == stem and _is_program(file)]):
        return _with_weights(program, files)
    if not is_weights(path):
        return None
    program = _the_one(path.parent, [file for file in files if _is_program(file)])
    if program is None:
        return None
    found = _with_weights(program, files, given=path)
    return found if found.combined in (path, None) else None  # or those are another model's weights


def is_weights(file: Path) -> bool:
    return bool(_RECORD.match(_head(file)))


def is_pickle(file: Path) -> bool:
    return bool(_PICKLE.match(_head(file)))


def _files_in(folder: Path) -> list[Path]:
    # macOS writes a `._` file beside each one that it copies.
    listed = sorted(folder.iterdir()) if folder.is_dir() else []
    return [file for file in listed if file.is_file() and not file.name.startswith("._")]


def _the_one(folder: Path, programs: Sequence[Path]) -> Path | None:
    usual = [file for file in programs if file.suffix.lower() in (".json", ".pdmodel", "")] or programs
    if len({file.stem for file in usual}) > 1:
        raise GraphferryError(f"{folder} holds several models; name one: {', '.join(f.name for f in usual)}")
    # One model saved in both formats shares its weights, and either program will do.
    return next(iter(usual), None)


def _head(file: Path) -> bytes:
    if not file.is_file():
        return b""
    with file.open("rb") as stream:
        return stream.read(_SNIFFED_BYTES)


def _is_program(file: Path) -> bool:
    return bool(_LEGACY.match(_head(file))) or _is_pir(file)


def _is_pir(file: Path) -> bool:
    """Paddle writes the mark first; a tool that sorts keys another way leaves it last."""
    head = _head(file).replace(b"\0", b"")  # UTF-16 pads ASCII with zeros
    if not head.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"{"):
        return False
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - _SNIFFED_BYTES))
        return bool(_PIR.search(head + stream.read().replace(b"\0", b"")))


def _with_weights(program: Path, files: Sequence[Path], given: Path | None = None) -> ModelFiles:
    def named(*suffixes: str) -> list[Path]:
        return [
            file
            for suffix in suffixes
            for file in files
            if file.stem == program.stem and file.suffix.lower() == suffix
        ]

    combined, pickles = named(".pdiparams"), named(".pdparams", ".pdopt")
    combined = [file for file in combined if file != program]
    if not program.suffix:
        combined += [file for name in _OLD_WEIGHTS for file in files if file.name == name]
    if not combined and not pickles:
        combined = _unclaimed_weights(program, files, given)
    return ModelFiles(
        program, _is_pir(program), next(iter(combined), None), () if combined else tuple(pickles)
    )


def _unclaimed_weights(program: Path, files: Sequence[Path], given: Path | None) -> list[Path]:
    """Return the one weights file that no other program has the stem of, if it is not one weight of many."""
    claimed = {file.stem for file in files if file.stem != program.stem and _is_program(file)}
    weights = [file for file in files if file.stem not in claimed and is_weights(file)]
    usual = [file for file in weights if file.suffix.lower() == ".pdiparams"]
    if given in usual:
        return [given]
    if len(usual) > 1:
        names = ", ".join(file.name for file in usual)
        raise GraphferryError(f"the weights of {program} may be any of {names}: name that file as the model")
    return usual or (weights if len(weights) == 1 else [])
