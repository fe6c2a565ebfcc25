import inspect
import os
import shutil

import pytest

from support.cuda_stand_in import StandIn, building
from support.native_build import need


def pytest_configure(config):
    config.addinivalue_line("markers", "on_gpu(**settings): runs in another process, over the CUDA stand-in")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since the tests of servers and clusters mostly wait."""
    return os.cpu_count() + 1


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "sanitized" in item.fixturenames:
            item.add_marker("slow")
        if item.get_closest_marker("on_gpu") and "gpu" not in item.fixturenames:
            item.fixturenames.append("gpu")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not pyfuncitem.get_closest_marker("on_gpu"):
        return None
    gpu = pyfuncitem.funcargs["gpu"]
    parameters = inspect.signature(pyfuncitem.function).parameters
    gpu.call(pyfuncitem.function, **{name: pyfuncitem.funcargs[name] for name in parameters})
    return True


@pytest.fixture(scope="session")
def cuda_libraries():
    if not building.PROVIDER.exists():
        pytest.skip("this platform's onnxruntime has no CUDA provider")
    need(shutil.which("g++"), "g++")
    return building.built()


@pytest.fixture
def gpu(request, cuda_libraries, tmp_path_factory):
    """A machine with a pretend GPU, and counters of its own."""
    marker = request.node.get_closest_marker("on_gpu")
    return StandIn(
        cuda_libraries, tmp_path_factory.mktemp("gpu") / "ledger", **(marker.kwargs if marker else {})
    )
