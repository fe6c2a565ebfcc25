import pytest

from graphferry.exporter.keras.reading import hdf5, hdf5_listing


@pytest.fixture
def listed_here(monkeypatch):
    """List sound HDF5 files in this process: a child for each would take most of the tests' time."""
    monkeypatch.setattr(hdf5, "list_in_a_child", hdf5_listing.answer)
