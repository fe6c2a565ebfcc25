"""The files that `graphferry op new` writes."""

import re
from importlib import resources
from pathlib import Path
from string import Template

import onnx

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.building.builder import snake_case
from graphferry.ir.building.op_functions import python_name
from graphferry.scratch import scratch_folder

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*")
_LONGEST_NAME = 64
_CPP_NAMES = {"Attributes", "Axis", "Call", "InputType", "StringOutput", "Strings"}  # in declarations.h


def write_starter(name: str) -> list[Path]:
    """Write a working op into the folder `name`, and return its files."""
    op_name = _op_name(name)
    words = {"Name": op_name, "name": snake_case(op_name), "function": python_name(op_name)}
    templates = (resources.files(__package__) / "templates").iterdir()
    texts = {
        file.name.removesuffix(".in"): Template(file.read_text()).substitute(words) for file in templates
    }
    folder = Path(name)
    try:
        if folder.is_symlink() or (folder.exists() and (not folder.is_dir() or any(folder.iterdir()))):
            raise GraphferryError(f"{folder} already exists, and is left as it is: choose another name")
        with scratch_folder(folder.parent) as staged:
            for file, text in texts.items():
                (staged / file).write_text(text)
            staged.rename(folder)
    except OSError as error:
        raise GraphferryError(f"cannot write {folder}: {error.strerror}") from None
    return [folder / file for file in sorted(texts)]


def _op_name(name: str) -> str:
    """Return SoftClip for soft_clip or SoftClip, if ONNX, C++ and `ir.ops` can all take it."""
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise GraphferryError(
            f"{name!r:.80} cannot name an op. Start with a letter, and use at most {_LONGEST_NAME} ASCII "
            "letters, digits and single underscores, as in SoftClip or soft_clip"
        )
    op_name = "".join(word[0].upper() + word[1:] for word in name.split("_"))
    if op_name.isupper() or op_name in _CPP_NAMES:
        reason = "keeps names in capitals for macros" if op_name.isupper() else "has another use for it"
        raise GraphferryError(f"{op_name} cannot name an op, since C++ {reason}: try My{op_name.title()}")
    if onnx.defs.has(op_name) or hasattr(ops, python_name(op_name)):
        raise GraphferryError(f"there is already an op named {op_name}: try My{op_name}")
    return op_name
