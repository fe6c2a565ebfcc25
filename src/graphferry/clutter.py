"""What systems and tools put among a model's files."""

from pathlib import Path

# In lower case, since Windows has spelt its own both ways.
_NAMES = frozenset(
    {
        "lost+found",
        "__macosx",  # from a zip that macOS made
        "__pycache__",
        "@eadir",  # Synology
        "#recycle",
        "#snapshot",
        "@recycle",  # QNAP
        "@recently-snapshot",
        "$recycle.bin",  # Windows
        "system volume information",
        "desktop.ini",
        "thumbs.db",
    }
)


def is_clutter(name: str) -> bool:
    """Hidden names are too: those of version control, unfinished copies, and macOS's `._model.onnx`."""
    return name.startswith(".") or name.lower() in _NAMES


def visible(folder: Path) -> list[Path]:
    """Return what else a folder holds, in order."""
    return sorted(path for path in folder.iterdir() if not is_clutter(path.name))
