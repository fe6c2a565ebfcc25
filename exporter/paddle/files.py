"""Which files make a Paddle model."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from graphferry.errors import GraphferryError

_WEIGHT_SUFFIXES = (".pdiparams", ".pdparams", ".pdopt", ".pdiparams.info")
_OLD_PROGRAM = "__model__"
_OLD_WEIGHTS = ("__params__", "params")
_PIR_MAGIC = re.compile(rb'"magic"\s*:\s*"pir"')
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
    if path.is_dir():
        candidates = sorted(path.iterdir())
    elif _is_program(path):
        candidates = [path]
    elif path.name in _OLD_WEIGHTS:
        candidates = [path.with_name(_OLD_PROGRAM), path.with_name("model")]
    else:
        stem = next((path.name.removesuffix(s) for s in _WEIGHT_SUFFIXES if path.name.endswith(s)), path.name)
        candidates = [path.with_name(stem + suffix) for suffix in (".json", ".pdmodel")]
    programs = [file for file in candidates if _is_program(file)]
    if len({file.stem for file in programs}) > 1:
        raise GraphferryError(
            f"{path} holds several models; name one: {', '.join(file.name for file in programs)}"
        )
    # One model saved in both formats shares its weights, and either program will do.
    return _with_weights(programs[0]) if programs else None


def _is_program(file: Path) -> bool:
    if not file.is_file():
        return False
    suffix = file.suffix.lower()
    is_old = file.name == _OLD_PROGRAM or (file.name == "model" and file.with_name("params").is_file())
    return is_old or suffix == ".pdmodel" or (suffix == ".json" and _is_pir(file))


def _is_pir(file: Path) -> bool:
    """Paddle writes the mark first; a tool that sorts keys another way leaves it last."""
    with file.open("rb") as stream:
        head = stream.read(_SNIFFED_BYTES)
        stream.seek(max(0, file.stat().st_size - _SNIFFED_BYTES))
        ends = head + stream.read()
    return bool(_PIR_MAGIC.search(ends.replace(b"\0", b"")))  # UTF-16 pads ASCII with zeros


def _with_weights(program: Path) -> ModelFiles:
    def existing(*files: Path) -> list[Path]:
        return [file for file in files if file.is_file()]

    combined = existing(program.with_suffix(".pdiparams"))
    pickles = existing(program.with_suffix(".pdparams"), program.with_suffix(".pdopt"))
    if not program.suffix:
        combined += existing(*map(program.with_name, _OLD_WEIGHTS))
    return ModelFiles(
        program, _is_pir(program), next(iter(combined), None), () if combined else tuple(pickles)
    )
