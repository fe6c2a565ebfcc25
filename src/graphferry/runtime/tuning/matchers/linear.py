"""Multiply by a constant matrix, and add a bias, an activation and a residual sum on the way."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphferry.runtime.tuning.activations import NO_ACTIVATION, Activation, activation_after
from graphferry.runtime.tuning.editor import Editor
from graphferry.runtime.tuning.graph import FUSED, TUNED, Node, Value
from graphferry.runtime.tuning.matcher import matcher
from graphferry.runtime.tuning.panels import as_panels

_PRODUCTS = ("MatMul", "Gemm", FUSED + "FusedMatMul", FUSED + "FusedGemm")
_GELUS_WITH_BIAS = {FUSED + "BiasGelu": "Gelu", FUSED + "FastGelu": "TanhGelu"}

# onnxruntime is as fast while all stays in a cache, which a picture's many rows do not, and its GELU is slow.
_FEWEST_WEIGHTS = 1 << 17
_FEWEST_WEIGHTS_FOR_PICTURES = 1 << 15
_FEWEST_WEIGHTS_WITH_GELU = 1 << 12
_FEWEST_BLOCKS = 4


@dataclass
class _Layer:
    """A product, and what has been found to follow it."""

    x: Value
    bias: NDArray[Any]
    activation: Activation
    result: Value
    reshape: Node | None = None  # which comes after the bias and the activation instead of before them
    addend: Value | None = None


@matcher(*_PRODUCTS, given=["MatMul", "Gemm"])
def linear(edit: Editor, product: Node) -> None:
    weights = product.input(1)
    matrix = weights.array
    if matrix is None or matrix.dtype != np.float32 or matrix.ndim != 2:
        return
    if product.attribute("transB"):
        matrix = matrix.T
    columns = matrix.shape[1]
    if columns < _FEWEST_BLOCKS * edit.block:
        return
    # All products with these weights go at once, so that they share one copy.
    packed = None
    for twin in weights.read_by(*_PRODUCTS):
        if twin.input(1) is not weights or _use_of_weights(twin) != _use_of_weights(product):
            continue
        layer = _layer_at(twin, columns)
        if layer and _pays(layer, matrix.size):
            if packed is None:
                panels = as_panels(matrix, edit.block)
                panels *= product.attribute("alpha", 1)
                packed = edit.constant(panels)
            _replace(edit, layer, packed)


def _use_of_weights(product: Node) -> tuple[bool, float]:
    return bool(product.attribute("transB")), product.attribute("alpha", 1)


def _pays(layer: _Layer, weights: int) -> bool:
    if layer.activation["activation"] in _GELUS_WITH_BIAS.values():
        return weights >= _FEWEST_WEIGHTS_WITH_GELU
    return weights >= (_FEWEST_WEIGHTS_FOR_PICTURES if layer.x.rank == 4 else _FEWEST_WEIGHTS)


def _layer_at(product: Node, columns: int) -> _Layer | None:
    if any(map(product.attribute, ("transA", "transBatchA", "transBatchB"))):
        return None
    layer = _Layer(product.input(0), np.zeros(columns, np.float32), NO_ACTIVATION, product.output)
    if product.input(2).name:
        bias = product.input(2).array
        if bias is None or bias.shape not in ((), (1,), (1, 1), (columns,), (1, columns)):
            if product.op_type != "Gemm" or product.attribute("beta", 1) != 1:
                return None
            layer.addend = product.input(2)
            return layer
        if beta := product.attribute("beta", 1):
            layer.bias = layer.bias + np.float32(beta) * bias.ravel()
    if activation := product.attribute("activation"):
        if activation not in ("Relu", "Sigmoid"):
            return None
        layer.activation = {"activation": activation}
    else:
        _take_bias(layer)
    if layer.activation == NO_ACTIVATION:
        layer.activation, layer.result = activation_after(layer.result)
    if not layer.reshape and (add := layer.result.read_only_by("Add")):
        layer.addend, layer.result = add.other_input(layer.result), add.output
    return layer


def _take_bias(layer: _Layer) -> None:
    """Keras's layers reshape a product before they add their bias."""
    reshape = layer.result.read_only_by("Reshape")
    biased = reshape.output if reshape else layer.result
    add = biased.read_only_by("Add", *_GELUS_WITH_BIAS)
    if add is None or (add.op_type != "Add" and add.input(0) is not biased):
        return
    bias = add.other_input(biased).array
    if bias is None or bias.size != layer.bias.size:
        return
    if reshape:
        fits = _last_sizes(reshape)[-bias.ndim :] == bias.shape
    else:
        fits = bias.shape[-1] == bias.size and bias.ndim <= (layer.x.rank or 1)
    if fits:
        layer.bias, layer.result, layer.reshape = layer.bias + bias.ravel(), add.output, reshape
        if add.op_type != "Add":
            layer.activation = {"activation": _GELUS_WITH_BIAS[add.op_type]}


def _last_sizes(reshape: Node) -> tuple[int, ...]:
    """Return the constant end of the shape that a Reshape is given."""
    shape = reshape.input(1)
    while (cast := shape.made_by("Cast")) and cast.input(0).dtype in ("int32", "int64"):
        shape = cast.input(0)
    if concat := shape.made_by("Concat"):
        shape = concat.inputs[-1]
    return () if shape.array is None else tuple(shape.array.tolist())


def _replace(edit: Editor, layer: _Layer, packed: Value) -> None:
    columns = layer.bias.size
    bias = edit.constant(np.pad(layer.bias, (0, -columns % edit.block)))
    inputs = [layer.x, packed, bias, layer.addend or edit.constant([])]
    attributes = {"block": edit.block, "columns": columns, "has_sum": layer.addend is not None}
    y = edit.add(TUNED + "Linear", inputs, **attributes, **layer.activation)
    if layer.reshape:
        y = edit.add("Reshape", [y, layer.reshape.input(1)], **layer.reshape.attributes)
    edit.replace(layer.result, y)
