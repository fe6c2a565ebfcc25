from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """The folder of what record_signatures.py saved."""
    folder = tmp_path_factory.mktemp("signatures")
    with np.load(Path(__file__).with_name("recorded.npz")) as files:
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            data.tofile(folder / name)
    return folder
