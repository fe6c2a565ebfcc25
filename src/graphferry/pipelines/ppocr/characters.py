"""A recogniser's character list, and the text that each of its classes stands for."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.pipelines.small_files import read_small_text


def read_characters(file: Path) -> list[str]:
    """Return the file's lines as they are. A space is a character, and so is U+2028."""
    text = read_small_text(file)
    lines = re.split(r"\r\n|\r|\n", text.rstrip("\r\n"))
    if lines == [""]:
        raise GraphferryError(f"{file} is empty: it should have one character on each line")
    # A few of the zoo's own lists have one such line, which must stay.
    padded = [number for number, line in enumerate(lines, 1) if line.strip(" \t") not in (line, "")]
    if len(padded) > 1:
        raise GraphferryError(
            f"{file}: lines {padded[0]} and {padded[1]} have spaces or tabs beside a character: remove them"
        )
    return lines


def class_texts(characters: Sequence[str], class_count: int) -> list[str]:
    """Class 0 is CTC's blank. The characters follow, and then a space if the model was trained with one."""
    if (
        sum(unicodedata.bidirectional(each[:1] or " ") in ("R", "AL") for each in characters)
        > len(characters) / 10
    ):
        raise GraphferryError(
            "scripts that run from right to left, such as Arabic, are not supported: their text would come "
            "out backwards. Export the recogniser alone, with `graphferry export`"
        )
    if class_count == len(characters) + 2:
        return ["", *characters, " "]
    if class_count == len(characters) + 1 and not _may_have_a_stray_line(characters):
        return ["", *characters]
    raise GraphferryError(
        f"the list has {len(characters)} characters, but the recogniser has {class_count} classes: "
        f"{class_count - 2} characters, a space and the blank. Use the list that it was trained with"
    )


def _may_have_a_stray_line(characters: Sequence[str]) -> bool:
    """A title or an empty line would fill the space's place, and move the characters after it by one."""
    ends = [*characters[:1], *characters[-1:]]
    is_repeated = len(set(characters)) < len(characters)
    return is_repeated or "" in characters or any(len(end) > 1 for end in ends)
