import os

import pytest

from support.native_build import emulated_host
from support.native_host import SOURCES


@pytest.fixture(scope="session")
def sanitized(tmp_path_factory):
    """Return a function from a sanitizer's name to the whole library under it. Workers share the builds."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    sources = [*sorted(SOURCES.rglob("*.cc")), *sorted(SOURCES.rglob("*.cu"))]
    if only := os.environ.get("GF_ONLY_SOURCES"):  # a folder of src, for a quick build while working on it
        sources = [
            SOURCES / "library.cc",
            *(source for source in sources if source.is_relative_to(SOURCES / only)),
        ]
    return lambda sanitizer: emulated_host(folder / f"{sanitizer}_host", sanitizer, sources)
