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
    return lambda sanitizer: emulated_host(folder / f"{sanitizer}_host", sanitizer, sources)
