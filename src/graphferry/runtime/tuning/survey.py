"""What a model's own file says about whether to tune it, and on what inputs."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graphferry.protos import onnx_outline as pb
from graphferry.runtime.optimizer.graph import DTYPES
from graphferry.runtime.optimizer.skeleton import all_graphs, read
from graphferry.runtime.optimizer.trial import Feeds, made_up_input
from graphferry.samples.generate import concrete_shape, generate_input
from graphferry.samples.pictures import made_up_picture, picture_inputs

MAX_INPUT_ELEMENTS = 1 << 23

_STRING = 8
_PICTURE_RANK = 4
_PICTURE_SIZES = (224, 256, 32)  # Most networks take a multiple of 32, and the rest one of 64 or 128.
_OTHER_SIZES = (64, 32, 1)
_COLOURS = 3


class Survey:
    def __init__(self, file: Path) -> None:
        model = read(file)
        graphs = list(all_graphs(model))
        nodes = [node for graph in graphs for node in graph.node]
        tensors = [tensor for graph in graphs for tensor in graph.initializer]
        tensors += [attribute.t for node in nodes for attribute in node.attribute]
        places = {entry.value for x in tensors for entry in x.external_data if entry.key == "location"}
        stored = {tensor.name for tensor in model.graph.initializer}

        self.op_types = frozenset(node.op_type for node in nodes)
        self.files = [file, *(file.parent / place for place in sorted(places))]
        self.size = sum(each.stat().st_size for each in self.files)
        self.pictures = picture_inputs(model)
        # Plain numbers, since any part of a message keeps all the weights in memory.
        self._inputs = {
            x.name: _declared(x.type.tensor_type) for x in model.graph.input if x.name not in stored
        }

    @property
    def is_random(self) -> bool:
        return any(op_type.startswith(("Random", "Bernoulli", "Multinomial")) for op_type in self.op_types)

    @property
    def is_quantized(self) -> bool:
        return not self.op_types.isdisjoint(["QuantizeLinear", "DynamicQuantizeLinear"])

    def made_up_inputs(self) -> Iterator[Feeds]:
        """Yield one row of each input, with different guesses at the sizes that the model leaves open."""
        if any(dtype not in DTYPES and dtype != _STRING for dtype, _ in self._inputs.values()):
            return
        random, tried = np.random.default_rng(0), []
        for guess, colour_axis in itertools.product(range(len(_PICTURE_SIZES)), (1, 3)):
            shapes = {name: _shape(sizes, guess, colour_axis) for name, (_, sizes) in self._inputs.items()}
            if shapes not in tried and sum(map(math.prod, shapes.values())) <= MAX_INPUT_ELEMENTS:
                tried.append(shapes)
                yield {name: self._made_up(name, shape, random) for name, shape in shapes.items()}

    def _made_up(self, name: str, shape: Sequence[int], random: np.random.Generator) -> Any:
        number, _ = self._inputs[name]
        if name in self.pictures:
            return np.full(shape, np.array(made_up_picture(), object))
        dtype = np.dtype(object if number == _STRING else DTYPES[number][0])
        return (generate_input if dtype in (object, np.uint8) else made_up_input)(dtype, shape, random)


def _declared(tensor: pb.TensorType) -> tuple[int, list[int | None]]:
    is_fixed = [dim.HasField("dim_value") and dim.dim_value >= 0 for dim in tensor.shape.dim]
    sizes = [dim.dim_value if fixed else None for dim, fixed in zip(tensor.shape.dim, is_fixed, strict=True)]
    return tensor.elem_type, sizes


def _shape(sizes: Sequence[int | None], guess: int, colour_axis: int) -> list[int]:
    if len(sizes) != _PICTURE_RANK:
        return concrete_shape(sizes, rows=1, size=_OTHER_SIZES[guess])
    shape = concrete_shape(sizes, rows=1, size=_PICTURE_SIZES[guess])
    if sizes[1] is None and sizes[3] is None:
        shape[colour_axis] = _COLOURS
    return shape
