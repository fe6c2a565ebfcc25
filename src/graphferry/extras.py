"""Libraries that only an extra installs."""

import importlib
from types import ModuleType

from graphferry.errors import GraphferryError


def missing_extra(purpose: str, library: str, extra: str) -> GraphferryError:
    return GraphferryError(
        f"{purpose} needs {library}. To install it, run this in graphferry's folder:  "
        f'pip install ".[{extra}]"'
    )


def import_extra(name: str, extra: str, purpose: str, since: str) -> ModuleType:
    """Import a library, whose release must be `since` or later: another package may have brought it."""
    try:
        module = importlib.import_module(name)
    except ImportError:
        raise missing_extra(purpose, f"the library {name}", extra) from None
    if _release(module.__version__) < _release(since):
        raise missing_extra(purpose, f"{name} {since} or later, not {module.__version__}", extra)
    return module


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]
