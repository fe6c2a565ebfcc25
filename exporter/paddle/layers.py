"""The layers that Paddle's fused operators and losses are made of."""

from graphferry.exporter.composites.tensor import indexing
from graphferry.exporter.composites.tensor.layout import merge_axes
from graphferry.exporter.composites.tensor.slicing import split_evenly
from graphferry.exporter.lowering import Emitter, Unsupported, Value


def activated(op: Emitter, x: Value, name: str) -> Value:
    if name in ("swiglu", "geglu"):
        gate, values = split_evenly(op, x, x.rank - 1, 2)
        return (gate * op.Sigmoid(gate) if name == "swiglu" else op.Gelu(gate)) * values
    if name not in ("", "none", "relu", "gelu"):
        raise Unsupported(f"has the activation {name!r}")
    if name == "relu":
        return op.Relu(x)
    return op.Gelu(x) if name == "gelu" else x


def biased(op: Emitter, x: Value, bias: Value | None) -> Value:
    return x if bias is None else x + op.Reshape(bias, [-1])


def check_not_quantized(quant_scale: float) -> None:
    if quant_scale > 0:
        raise Unsupported("quantizes its result", "Save the model without `quant_scale`")


def check_not_random(rate: float, is_test: bool) -> None:
    if rate and not is_test:
        raise Unsupported("drops values at random, as in training", "Prune the program first")


def clipped_logits(op: Emitter, x: Value, axis: int) -> Value:
    """Paddle's kernels let no logit lie more than 64 below the largest."""
    return op.Max(x - op.ReduceMax(x, [axis]), -64)


def fully_connected(
    op: Emitter,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    in_num_col_dims: int = 1,
    activation_type: str = "",
    padding_weights: bool = False,
) -> Value:
    if activation_type not in ("", "relu"):
        raise Unsupported(f"has activation_type={activation_type!r}")
    if padding_weights:  # four more rows and columns, for the processor's caches
        weight = op.Slice(weight, [0, 0], [-4, -4])
    product = merge_axes(op, x, in_num_col_dims, x.rank) @ weight
    return activated(op, biased(op, product, bias), activation_type)


def embedding(op: Emitter, ids: Value, table: Value, *, padding_idx: int = -1) -> Value:
    rows = op.Gather(table, indexing.from_the_front(op, ids))
    if padding_idx == -1:
        return rows
    return op.Where(op.Unsqueeze(op.Equal(op.cast(ids, "int64"), padding_idx), [-1]), 0, rows)
