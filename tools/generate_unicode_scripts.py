"""Write which code points tensorflow-text takes to be of one script. Needs tensorflow-text.

It has a version of Unicode of its own, and shows the scripts only by where its tokenizer splits.
"""

import json
from pathlib import Path

import numpy as np
from tensorflow_text.python.ops.unicode_script_tokenizer import gen_unicode_script_tokenizer as kernels

TABLE = Path(__file__).resolve().parents[1] / "exporter" / "tensorflow" / "text" / "scripts.json"


def token_counts(rows: np.ndarray) -> np.ndarray:
    splits = np.arange(len(rows) + 1) * rows.shape[1]
    tokens = kernels.unicode_script_tokenize_with_offsets(rows.ravel().astype(np.int32), splits)
    return np.diff(tokens.output_outer_splits)


def main() -> None:
    scripts = np.full(0x110000, -1)
    while (left := np.flatnonzero(scripts < 0)).size:
        # Whitespace is dropped from the tokens, but splits one if it is of another script.
        first = np.full_like(left, next(code for code in left if not chr(code).isspace()))
        scripts[left[token_counts(np.stack([first, left, first], 1)) <= 1]] = scripts.max() + 1
    starts = np.flatnonzero(np.diff(scripts, prepend=-1))
    TABLE.write_text(json.dumps({"starts": starts.tolist(), "scripts": scripts[starts].tolist()}) + "\n")


if __name__ == "__main__":
    main()
