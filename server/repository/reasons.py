"""Why a signature cannot be served, in words that may go to a caller."""

import re
from pathlib import Path

_FOLDERS = re.compile(r"""(?<![^\s'"(\[=,])/(?:[^\s/'"]+/)+""")  # of an absolute path


def without_paths(reason: str, *folders: Path) -> str:
    """Leave only the last parts of each path. `folders` are the likely ones, which may hold a space."""
    for folder in folders:
        if folder.is_absolute() and folder.name:
            reason = reason.replace(f"{folder}/", "")
    return _FOLDERS.sub("", reason)
