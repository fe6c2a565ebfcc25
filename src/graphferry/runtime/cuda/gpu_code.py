"""Which cards a shared library has kernels for, as its file says."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_SECTION = b".nv_fatbin\0"
_MAGIC = bytes.fromhex("50ed55ba01001000")  # with the version, and the header's size
_PTX = 1  # as an entry's kind
_FOR_ONE_CARD = 1 << 20  # among its flags


class Target(NamedTuple):
    capability: int  # 86 is 8.6
    is_exact: bool = False  # as sm_90a, whose instructions later cards lack
    is_ptx: bool = False  # which the driver compiles

    def __str__(self) -> str:
        return f"{'compute' if self.is_ptx else 'sm'}_{self.capability}{'a' if self.is_exact else ''}"

    def runs_on(self, capability: int) -> bool:
        if self.is_exact:
            return capability == self.capability
        is_same_generation = capability // 10 == self.capability // 10
        return capability >= self.capability and (self.is_ptx or is_same_generation)


def targets(library: Path) -> list[Target]:
    """Return none for a library without kernels, and for a file in a form that we do not know."""
    try:
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return sorted(set(_entries(data, *_section(data))))
    except (OSError, ValueError, OverflowError, IndexError, struct.error):
        return []


def _section(elf: mmap.mmap) -> tuple[int, int]:
    """Return where the fat binaries start and end."""
    table, entry_size, count, names_index = struct.unpack_from("<40xQ10xHHH", elf)
    sections = [struct.unpack_from("<I20xQQ", elf, table + index * entry_size) for index in range(count)]
    names = sections[names_index][1]
    for name, start, size in sections:
        if elf[names + name : names + name + len(_SECTION)] == _SECTION:
            return start, start + size
    return 0, 0


def _entries(data: mmap.mmap, position: int, end: int) -> Iterator[Target]:
    """Each source file gave one fat binary, with an entry for each target."""
    while (position := data.find(_MAGIC, position, end)) >= 0:
        (size,) = struct.unpack_from("<8xQ", data, position)
        entry = position + 16
        position = entry + size
        while entry < position:
            kind, header_size, size, capability, flags = struct.unpack_from("<H2xIQ12xI8xQ", data, entry)
            if not header_size:
                raise ValueError
            yield Target(capability, bool(flags & _FOR_ONE_CARD), kind == _PTX)
            entry += header_size + size
