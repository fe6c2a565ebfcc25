"""A samples.npz whose zip records or array headers are wrong."""

import io
import zipfile

import numpy as np
import pytest

from graphferry import GraphferryError
from graphferry.samples.file import read, read_inputs
from graphferry.server.repository.retrying import may_pass

GOOD = {"format": 1, "rtol": 0, "atol": 0, "0/out/y": np.ones(2), "0/out/z": np.ones(2)}


def npy(dtype, shape, data):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
    return file.getvalue() + data


@pytest.fixture
def file(tmp_path):
    np.savez(tmp_path / "samples.npz", **GOOD)
    return tmp_path / "samples.npz"


def add(file, name, data, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(name, data, compression)


ONE = npy("|u1", (1,), b"\1")
MEMBERS = {
    "has 0 bytes, which are not <f8 of shape": ("0/in/x.npy", npy("<f8", (2**50,), b"")),
    "has 0 bytes, which are not <U0 of shape": ("0/in/x.npy", npy("<U0", (2**27,), b"")),
    "has 2 bytes": ("0/in/x.npy", ONE + b"\1"),
    "the key '0/out/y' twice": ("0/out/y", ONE),
    "another compression": ("0/in/x.npy", ONE, zipfile.ZIP_BZIP2),
    "magic string": ("0/in/x.npy", b"some text"),
}


@pytest.mark.parametrize("reader", [read, read_inputs])
@pytest.mark.parametrize("message", MEMBERS)
def test_a_wrong_member_is_refused_for_good(file, reader, message):
    add(file, *MEMBERS[message])
    with pytest.raises(GraphferryError, match=message) as refusal:
        reader(file)
    assert not may_pass(refusal.value)


def test_a_wrong_length_cannot_hide_an_output(file):
    data = bytearray(file.read_bytes())
    entry = data.rindex(b"PK\1\2", 0, data.rindex(b"0/out/y"))
    data[entry + 32] = 255  # the length of its comment
    file.write_bytes(data)
    assert "0/out/z" not in np.load(file)
    with pytest.raises(GraphferryError, match="its list of contents is damaged"):
        read(file)


@pytest.mark.parametrize("code_point", [0xD800, 0x110000])
def test_text_that_is_no_text(file, code_point):
    add(file, "0/in/s.npy", npy("<U1", (1,), code_point.to_bytes(4, "little")))
    with pytest.raises(GraphferryError, match="'0/in/s' holds a code point that is no character"):
        read(file)


def test_too_many_strings(file):
    add(file, "0/in/s.npy", npy("<U1", (2**22 + 1,), bytes(2**24 + 4)))
    with pytest.raises(GraphferryError, match="more than 4194304 strings"):
        read(file)
