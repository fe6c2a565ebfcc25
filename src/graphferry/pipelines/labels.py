"""The names of a model's classes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.ir.variable import Variable
from graphferry.pipelines.settings import Setting
from graphferry.pipelines.small_files import read_small_text


def labels_of(index: Variable, labels: Sequence[str] | None) -> Variable:
    """Look up each class. With no list, a class's label is its number."""
    if not labels:
        return ir.ops.cast(index, to="string")
    table = ir.constant(np.array([label.encode() for label in labels], object))
    return table[index]


def read_class_id_map(setting: Setting, delimiter: str, *, may_leave_folder: bool) -> list[str]:
    """Read the file of PaddleClas that `setting` names. Each line is a class's number and its label."""
    file = _find(Path(setting.read(str)), setting.file.parent, may_leave_folder)
    text = read_small_text(file)
    labels: dict[int, str] = {}
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), start=1):
        if not line.strip():
            continue
        index, found, label = line.partition(delimiter)
        if not (found and index.strip().isdecimal() and len(index) < 10):
            raise GraphferryError(f"{file}, line {number}: expected a number, {delimiter!r} and a label")
        if int(index) in labels:
            raise GraphferryError(f"{file}, line {number}: class {int(index)} is given twice")
        labels[int(index)] = label.strip()
    if missing := set(range(max(len(labels), 1))).difference(labels):
        raise GraphferryError(f"{file} has no line for class {min(missing)}")
    return [labels[index] for index in range(len(labels))]


def _find(path: Path, folder: Path, may_leave_folder: bool) -> Path:
    """PaddleClas starts from the working folder. A file that came with a model may name only a neighbour."""
    places = [path, folder / path] if may_leave_folder else []
    for place in [*places, folder / path.name]:
        if os.path.isfile(place):  # noqa: PTH113 (unlike Path's, it raises nothing for an impossible name)
            return place
    raise GraphferryError(f"put {path.name!r:.80} beside this file, or list the labels as `label_list`")
