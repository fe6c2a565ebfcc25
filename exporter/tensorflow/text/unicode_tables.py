"""What tensorflow-text's version of Unicode says of a code point."""

import functools
import json
from importlib.resources import files

import numpy as np

from graphferry.ir.types import Array

WHITESPACE = np.r_[0x9:0xE, 0x20, 0x85, 0xA0, 0x1680, 0x2000:0x200B, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000]


@functools.cache
def script_ranges() -> tuple[Array, Array]:
    """Return where the script changes, and a number for each of the ranges that this leaves.

    The first and the last hold what is no code point. tools/generate_unicode_scripts.py writes the rest.
    """
    table = json.loads((files(__package__) / "scripts.json").read_bytes())
    return np.array([*table["starts"], 0x110000], np.int32), np.array([-1, *table["scripts"], -1], np.int32)
