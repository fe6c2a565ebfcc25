"""Shrink onnxruntime's CUDA provider to the GPU code of one architecture, in place.

The library holds a fat binary for each source file, and that holds an image for each architecture. Every fat
binary stays at its address, with one image and then zeros, which compress to nothing.
"""

import mmap
import re
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# Five sixths of the code is for language models' operators in `com.microsoft`. Of these kernels, the
# optimizer can bring in only flash attention, for float16, and `WITHOUT_THEM` has it choose another.
LANGUAGE_MODELS = re.compile(
    rb"onnxruntime5flash|onnxruntime3llm|fpA_intB|Mo[eE]|GroupProblemShape|[Xx]qa"
    rb"|gated_delta_net|linear_attention|sparse_attention|hyper_connection"
)
WITHOUT_THEM = {"ORT_DISABLE_FLASH_ATTENTION": "1"}

_MAGIC = b"\x50\xed\x55\xba\x01\x00\x10\x00"
_FAT_HEADER = struct.Struct("<8sQ")  # the magic, and the size of the images
_IMAGE_HEADER = struct.Struct(
    "<4xIQI8xI"
)  # its own size, the code's with and without padding, the architecture


class Image(NamedTuple):
    architecture: int
    whole: bytes

    def kernels(self) -> set[bytes]:
        header, _, size, _ = _IMAGE_HEADER.unpack_from(self.whole)
        code = self.whole[header:]
        if size:  # which is 0 for code that is not compressed
            code = subprocess.run(["zstd", "-dc"], input=code[:size], capture_output=True, check=True).stdout
        names = set(re.findall(rb"\0\.text\.(\w+)", code))
        return {name for name in names if b"EmptyKernel" not in name}  # CUB puts that one in every file

    def is_for_language_models(self) -> bool:
        kernels = self.kernels()
        return bool(kernels) and all(map(LANGUAGE_MODELS.search, kernels))


def fat_binaries(library: mmap.mmap | bytes) -> Iterator[tuple[int, list[Image]]]:
    """Yield where each one starts, and its images."""
    end = 0
    while (start := library.find(_MAGIC, end)) >= 0:
        at = start + _FAT_HEADER.size
        end, images = at + _FAT_HEADER.unpack_from(library, start)[1], []
        while at < end:
            header, padded, _, architecture = _IMAGE_HEADER.unpack_from(library, at)
            if header < _IMAGE_HEADER.size or at + header + padded > end:
                raise ValueError(f"the fat binary at {start} has an unknown layout")
            images.append(Image(architecture, library[at : at + header + padded]))
            at += header + padded
        yield start, images


def slim(path: Path, architecture: int) -> None:
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as library:
        found = list(fat_binaries(library))
        every_image = [image for _, images in found for image in images]
        if all(image.architecture != architecture for image in every_image):
            known = sorted({image.architecture for image in every_image})
            raise ValueError(f"{path.name} has no code for architecture {architecture}, only for {known}")
        # Some fat binaries are shipped with nothing for a given card, so a driver is known to accept that.
        foreign = min((x.whole for x in every_image if x.architecture != architecture), key=len)
        for start, images in found:
            own = [x for x in images if x.architecture == architecture and not x.is_for_language_models()]
            kept = b"".join(image.whole for image in own) or foreign
            room = sum(len(image.whole) for image in images)
            if len(kept) < room:
                slimmed = _FAT_HEADER.pack(_MAGIC, len(kept)) + kept.ljust(room, b"\0")
                library[start : start + len(slimmed)] = slimmed
