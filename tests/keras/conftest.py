import pytest

from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.keras.reading import hdf5, hdf5_listing


@pytest.fixture
def listed_here(monkeypatch):
    """List sound HDF5 files in this process: a child for each would take most of the tests' time."""
    monkeypatch.setattr(hdf5, "list_in_a_child", hdf5_listing.answer)


@pytest.fixture
def plugins(monkeypatch):
    """Forget what a test registers."""
    keras = find_dialect("keras")
    monkeypatch.setattr(keras, "rules", dict(keras.rules))
    monkeypatch.setattr("graphferry.exporter.lowering.rules.users_rules", [])
