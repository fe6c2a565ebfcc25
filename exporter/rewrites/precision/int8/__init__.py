"""Run a model's layers on 8-bit integers, in standard ONNX."""

from __future__ import annotations

import re
from collections.abc import Collection

import onnx_ir
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import editing
from graphferry.exporter.rewrites.matching import operands
from graphferry.exporter.rewrites.precision.int8 import convolutions, products, regions, tables
from graphferry.exporter.rewrites.precision.int8.observing import Observations
from graphferry.runtime.optimizer.saturation import SAFE_LEVELS_KEY

_KINDS = {"Conv": convolutions, "Gather": tables, "Gemm": products, "MatMul": products}
_QUANTIZED = re.compile("uantize|Integer|^Q")


def candidates(model: onnx_ir.Model) -> list[Node]:
    """Return the layers that may be quantized. Whether a convolution is depends on observations."""
    with editing(model, model.graph) as editor:
        nodes = [node for node in editor.nodes_of(_KINDS) if not regions.is_pinned(node)]
        exact = editor.exact_values() if nodes else set()
        return [node for node in nodes if node.outputs[0] not in exact and _KINDS[node.op_type].suits(node)]


def values_to_observe(layers: Collection[Node]) -> list[Value]:
    values = regions.values_to_observe([node for node in layers if node.op_type == "Conv"])
    values += [operands(node)[0] for node in layers if _KINDS[node.op_type] is products]
    return values + [node.outputs[0] for node in layers]


def worthwhile(layers: Collection[Node], seen: Observations) -> list[Node]:
    """Return those of the candidates that gain time, if all others stay in float32."""
    in_regions = regions.worthwhile([node for node in layers if node.op_type == "Conv"], seen)
    return [
        node
        for node in layers
        if node in in_regions
        or node.op_type == "Gather"
        or (node.op_type != "Conv" and products.has_enough_rows(node, seen))
    ]


def noise(layer: Node, seen: Observations) -> float:
    """Estimate the power of the error that quantizing adds, as a share of the result's own."""
    result = seen.get(layer.outputs[0])
    if result is None or not result.mean_square:
        return 0
    return float(_KINDS[layer.op_type].error_power(layer, seen)) / result.mean_square


def use_int8(model: onnx_ir.Model) -> None:
    """Quantize the layers that need no samples."""
    quantize(model, worthwhile(candidates(model), {}), {})


def quantize(model: onnx_ir.Model, layers: Collection[Node], seen: Observations) -> None:
    """The nodes and the observations may be those of a model of which this one is a clone."""
    grids = regions.grids([node for node in layers if node.op_type == "Conv"], seen)
    names = {node.name for node in layers}
    if not any(
        _QUANTIZED.search(node.op_type) for node in model.graph.all_nodes()
    ):  # So all levels are ours.
        model.metadata_props[SAFE_LEVELS_KEY] = "1"
    with editing(model, model.graph) as editor:
        chosen = [node for node in editor.nodes() if node.name in names]
        calibrated = [node for node in editor.nodes() if node.name in grids]
        editor.rewrite(convolutions.Quantizer(grids).rewrite, calibrated)
        editor.rewrite(tables.Quantizer().rewrite, [x for x in chosen if _KINDS[x.op_type] is tables])
        dynamic = [x for x in chosen if _KINDS[x.op_type] is products]
        editor.rewrite(products.Quantizer(dynamic).rewrite, dynamic)
