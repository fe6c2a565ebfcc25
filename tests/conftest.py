import os

import pytest


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since the tests of servers and clusters mostly wait."""
    return os.cpu_count() + 1
