"""Our own memory on a card and pinned on the host, and the copies between them."""

import ctypes
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnxruntime.capi import _pybind_state as native

from graphferry.runtime.conversion import Array
from graphferry.runtime.cuda import driver, memory
from graphferry.runtime.cuda.streams import Direction, Stream, created

_MOST_PINNED_BYTES = 256 << 20  # for one instance. What does not fit is copied from where it lies
_MOST_KEPT_BYTES = 512 << 20  # on the card, between its runs
_FEWEST_BYTES = 256  # onnxruntime wants an address even for an empty tensor


class _Memory:
    def __init__(self, size: int, *, is_pinned: bool = False) -> None:
        self.size = max(size, _FEWEST_BYTES)
        if not is_pinned:
            memory.count_buffer(self, driver.current_card(), self.size)
        functions = ("cudaMallocHost", "cudaFreeHost") if is_pinned else ("cudaMalloc", "cudaFree")
        self.address = created(self, *functions, ctypes.c_size_t(self.size)).value or 0


@dataclass(frozen=True)
class DeviceArray:
    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    owner: object  # of the memory

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def new_like(self) -> "DeviceArray":
        buffer = _Memory(self.nbytes)
        return DeviceArray(buffer.address, self.dtype, self.shape, buffer)


def device_of(card: int) -> Any:
    return native.OrtDevice(native.OrtDevice.cuda(), native.OrtDevice.default_memory(), card)


def is_on_card(place: Any) -> bool:
    """Take an `OrtMemoryInfo`."""
    return bool(place.name == "Cuda")


def as_ort_values(arrays: Iterable[DeviceArray], card: int) -> Any:
    """Return an `OrtValueVector` that points into the arrays. Unlike `IOBinding`, it waits for nothing."""
    values = native.OrtValueVector()
    for x in arrays:
        values.push_back_batch([x], [x.address], [x.dtype], [x.shape], [device_of(card)])
    return values


class Staging:
    """An instance's stream, and a buffer on each side for each named value. The next run overwrites them."""

    def __init__(self) -> None:
        self.stream = Stream()
        self._pinned: dict[str, _Memory] = {}
        self._on_device: dict[str, _Memory] = {}

    def free_device_buffers(self, *, if_large: bool = False) -> None:
        if not if_large or sum(x.size for x in self._on_device.values()) > _MOST_KEPT_BYTES:
            self._on_device.clear()

    def on_device_like(self, name: str, like: Array | DeviceArray) -> DeviceArray:
        if name not in self._on_device or self._on_device[name].size < like.nbytes:
            self._on_device.pop(name, None)
            self._on_device[name] = _Memory(_with_room_to_grow(like.nbytes))
        buffer = self._on_device[name]
        return DeviceArray(buffer.address, like.dtype, like.shape, buffer)

    def upload(self, name: str, array: Array) -> DeviceArray:
        """Start a copy. CUDA has read an array that is not pinned by the time this returns."""
        target, source = self.on_device_like(name, array), self._pinned_like(name, array)
        if source is None:
            source = np.asarray(array, order="C")
        else:
            np.copyto(source, array)
        self.stream.copy(target.address, source.ctypes.data, array.nbytes, Direction.UP)
        return target

    def download(self, arrays: Mapping[str, DeviceArray]) -> dict[str, Array]:
        """Return arrays that own their memory."""
        results = {}
        for name, array in arrays.items():
            pinned = self._pinned_like(name, array)
            target = results[name] = np.empty(array.shape, array.dtype) if pinned is None else pinned
            self.stream.copy(target.ctypes.data, array.address, array.nbytes, Direction.DOWN)
        self.stream.finish()
        return {name: array if array.flags.owndata else array.copy() for name, array in results.items()}

    def _pinned_like(self, name: str, like: Array | DeviceArray) -> Array | None:
        if name not in self._pinned or self._pinned[name].size < like.nbytes:
            size = _with_room_to_grow(like.nbytes)
            if size + sum(x.size for key, x in self._pinned.items() if key != name) > _MOST_PINNED_BYTES:
                return None
            self._pinned[name] = _Memory(size, is_pinned=True)
        contents = (ctypes.c_byte * self._pinned[name].size).from_address(self._pinned[name].address)
        return np.ndarray(like.shape, like.dtype, memoryview(contents))


def _with_room_to_grow(size: int) -> int:
    """Round up by a quarter at most. Buffers should seldom grow, since freeing one waits for the card."""
    step = 1 << max(size.bit_length() - 3, 0)
    return -(-size // step) * step
