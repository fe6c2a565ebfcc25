"""The constants of a model that is being tuned."""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphferry.protos import onnx_outline as pb
from graphferry.runtime.optimizer.graph import DTYPES, elements
from graphferry.runtime.optimizer.skeleton import blocks

_NUMBERS = {name: number for number, (name, _) in DTYPES.items()}
_MOST_EMBEDDED = 1024  # bytes. onnxruntime infers shapes only from constants that are in the model's file.
_ALIGNMENT = 64  # a cache line, and the widest vector
_EXTERNAL = 1


class Weights:
    """Reads the tensors whose data lies in `folder`, and holds the new ones until they are written."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, NDArray[np.uint8]] = {}
        self._new: dict[str, NDArray[Any]] = {}

    def add(self, name: str, array: NDArray[Any]) -> pb.Tensor:
        tensor = pb.Tensor(name=name, dims=array.shape, data_type=_NUMBERS[array.dtype.name])
        if array.nbytes <= _MOST_EMBEDDED:
            tensor.raw_data = array.tobytes()
        else:
            self._new[name] = np.ascontiguousarray(array).view()
            self._new[name].flags.writeable = False
        return tensor

    def read(self, tensor: pb.Tensor) -> NDArray[Any] | None:
        """Return None for a dtype that NumPy lacks."""
        if tensor.name in self._new:
            return self._new[tensor.name]
        if not tensor.external_data or tensor.data_type not in DTYPES:
            return elements(tensor)
        dtype = DTYPES[tensor.data_type][0]
        return np.frombuffer(self._bytes(tensor), dtype, math.prod(tensor.dims)).reshape(tensor.dims)

    def write(self, model: pb.Model, data_file: Path) -> None:
        """Gather the large constants that the model still has in one file, and point the model to it."""
        tensors = itertools.chain.from_iterable(graph.initializer for graph in blocks(model.graph))
        with data_file.open("wb") as file:
            for tensor in tensors:
                if tensor.name in self._new or tensor.external_data:
                    data = self._new[tensor.name] if tensor.name in self._new else self._bytes(tensor)
                    file.write(bytes(-file.tell() % _ALIGNMENT))
                    place = {"location": data_file.name, "offset": file.tell(), "length": data.nbytes}
                    file.write(data.data)
                    tensor.data_location = _EXTERNAL
                    del tensor.external_data[:]
                    tensor.external_data.extend(
                        pb.Tensor.Entry(key=k, value=str(v)) for k, v in place.items()
                    )

    def close(self) -> None:
        """Let go of them now. Nodes and values refer to each other, and so wait for the garbage collector."""
        self._files.clear()
        self._new.clear()

    def _bytes(self, tensor: pb.Tensor) -> NDArray[np.uint8]:
        place = {entry.key: entry.value for entry in tensor.external_data}
        name, start = place["location"], int(place.get("offset", 0))
        if name not in self._files:
            self._files[name] = np.asarray(np.memmap(self._folder / name, np.uint8, "r"))
        return self._files[name][start : start + int(place["length"])]
