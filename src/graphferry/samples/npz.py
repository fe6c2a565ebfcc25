"""Reading an .npz file. `numpy.load` believes every size in it, and may skip its checksums."""

import math
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy.typing as npt
from numpy.lib import format as npy

from graphferry.errors import GraphferryError

Array = npt.NDArray[Any]

# zipfile unpacks the others with no limit, whatever size the file states.
_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DIRECTORY_ENTRY = b"PK\1\2"


class NotPlainArrays(GraphferryError):
    """The file is damaged, or is no .npz file, or holds a pickle."""


def read_arrays(file: Path, max_bytes: float = math.inf) -> dict[str, Array]:
    """`max_bytes` is for the unpacked arrays."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = _members(archive)
            if sum(member.file_size for member in members.values()) > max_bytes:
                raise GraphferryError(f"it unpacks to more than {max_bytes / 2**20:.0f} MiB")
            arrays = {}
            for key, member in members.items():
                with archive.open(member) as stream:
                    _check_header(key, stream, member.file_size)
                    stream.seek(0)
                    arrays[key] = npy.read_array(stream, allow_pickle=False)
            return arrays
    except GraphferryError:
        raise
    except Exception as error:  # the errors of zipfile, zlib and NumPy share no other base
        raise NotPlainArrays(f"{error!s:.300}" or type(error).__name__) from None


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    members = {}
    for member in archive.infolist():
        key = member.filename.removesuffix(".npy")
        if key in members:
            raise NotPlainArrays(f"it has the key {key!r:.200} twice")
        if member.compress_type not in _COMPRESSIONS:
            raise NotPlainArrays(f"{key!r:.200} has another compression than NumPy's, which is deflate")
        if _DIRECTORY_ENTRY in member.extra + member.comment:  # a wrong length has swallowed later members
            raise NotPlainArrays("its list of contents is damaged")
        members[key] = member
    return members


def _check_header(key: str, stream: IO[bytes], size: int) -> None:
    """The array must fill its member: its memory is then bounded, and reading it reaches the checksum."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:  # NumPy refuses it
        return
    held = size - stream.tell()
    if not dtype.itemsize or math.prod(shape) * dtype.itemsize != held:
        raise NotPlainArrays(
            f"{key!r:.100} has {held} bytes, which are not {dtype.str} of shape {shape!s:.100}"
        )
