"""Unicode's normal forms, with the tables of Python's version of Unicode."""

import functools
import itertools
import re
import unicodedata
from typing import Any

from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.python_kernel import Array
from graphferry.errors import GraphferryError

# Default_Ignorable_Code_Point, which unicodedata does not show.
_IGNORABLE = re.compile(
    r"[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    r"\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_MAY_BE_MARKS = re.compile(
    r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){64,}"
)  # those two letters decompose into marks
FORMS = ("NFC", "NFD", "NFKC", "NFKD", "NFKC_Casefold")


def normalize_strings(strings: Array, *, form: str) -> list[bytes]:
    if form not in FORMS:
        raise GraphferryError(f"`form` is one of {', '.join(FORMS)}, not {form!r:.40}")
    return [normalized(string, form) for string in strings]


def normalized(string: bytes, form: Any) -> bytes:
    if string.isascii():
        return string.lower() if form == "NFKC_Casefold" else string
    # As in ICU, malformed bytes stay where characters are composed, and are replaced where they are not.
    errors = "replace" if form in ("NFD", "NFKD") else "surrogateescape"
    text = string.decode(errors=errors)
    if form == "NFKC_Casefold":
        text, form = "".join(map(_folded, text)), "NFC"
    return unicodedata.normalize(form, _with_marks_in_order(text, form)).encode(errors=errors)


@functools.lru_cache(maxsize=1 << 14)
def _folded(character: str) -> str:
    """NFKC_Casefold is defined for each character, as what these three steps no longer change."""
    before, text = None, character
    while text != before:
        before, text = text, _IGNORABLE.sub("", unicodedata.normalize("NFKC", text.casefold()))
    return text


def _with_marks_in_order(text: str, form: str) -> str:
    """unicodedata takes quadratic time to sort a run of combining marks, so sort the long ones here."""

    def in_order(run: re.Match[str]) -> str:
        apart = "".join(unicodedata.normalize("NFKD" if "K" in form else "NFD", c) for c in run[0])
        parts = itertools.groupby(apart, lambda c: unicodedata.combining(c) > 0)
        return "".join(c for _, part in parts for c in sorted(part, key=unicodedata.combining))

    return _MAY_BE_MARKS.sub(in_order, text)


NORMALIZE_STRINGS = CustomOp(
    name="NormalizeStrings",
    inputs={"strings": "string[count]"},
    outputs={"normalized": "string[count]"},
    attributes={"form": "NFKC"},
    python=normalize_strings,
    row_axis="count",
)
