"""Operators on LoD tensors. `paddle/lod.py` gives them the offsets, through slots such as "X.lod"."""

import math

from graphferry.exporter.composites.tensor import indexing
from graphferry.exporter.composites.tensor.layout import merge_axes, with_trailing_axes
from graphferry.exporter.composites.tensor.sequences import Sequences, runs
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.dtypes import Spelling, dtype_of
from graphferry.exporter.paddle.layers import embedding
from graphferry.exporter.paddle.sequences import sequences_in, sequences_or_rows

_CONTEXT = {
    "context_length": "contextLength",
    "context_start": "contextStart",
    "context_stride": "contextStride",
}


@pir.rule("sequence_mask")
@legacy.rule("sequence_mask", "X, MaxLenTensor|maxlen -> Y")
def sequence_mask(op: Emitter, lengths: Value, width: Ints | None = None, *, out_dtype: Spelling) -> Value:
    width = op.ints(-1) if width is None else width
    if width.constant is None or width.constant.item() < 0:
        width = op.Where(width < 0, op.ReduceMax(op.ints(lengths, 0)), width)
    steps = op.cast(op.Range(0, op.scalar(width), 1), lengths.dtype)
    return op.cast(steps < op.Unsqueeze(lengths, [-1]), dtype_of(out_dtype))


@legacy.rule("lod_reset", "X, Y -> Out, Out.lod")
def lod_reset(
    op: Emitter,
    x: Value,
    offsets: Value | None = None,
    *,
    target_lod: list[int] | None = None,
    append: bool = False,
) -> tuple[Value, Value]:
    return x, op.ints(target_lod or [] if offsets is None else offsets)


@pir.rule("sequence_pool", ignores="is_test")
@legacy.rule("sequence_pool", "X, X.lod -> Out, MaxIndex")
def sequence_pool(
    op: Emitter, x: Value, lod: Value | None, *, pooltype: str = "AVERAGE", pad_value: float = 0.0
) -> Value:
    sequences = sequences_in(op, x, lod)
    lengths = with_trailing_axes(op, sequences.lengths, x.rank - 1)
    match pooltype:
        case "SUM":
            pooled = sequences.reduced(x)
        case "AVERAGE":
            pooled = sequences.reduced(x) / op.cast(lengths, x.dtype)
        case "SQRT":
            pooled = sequences.reduced(x) / op.Sqrt(op.cast(lengths, x.dtype))
        case "MAX":
            pooled = sequences.reduced(x, "max", -math.inf)
        case "FIRST" | "LAST":
            rows = sequences.starts if pooltype == "FIRST" else sequences.ends - 1
            pooled = op.Gather(op.Pad(x, [0, 1], None, [0]), rows)
        case _:
            raise Unsupported(f"has pooltype={pooltype!r}")
    return op.Where(lengths > 0, pooled, pad_value)


@legacy.rule("fusion_seqpool_concat", "X, X.lod -> Out")
def pool_and_concat(
    op: Emitter, xs: list[Value], lods: list[Value], *, pooltype: str = "SUM", axis: int = 1
) -> Value:
    pooled = (sequence_pool(op, x, lod, pooltype=pooltype) for x, lod in zip(xs, lods, strict=True))
    return op.Concat(*pooled, axis=axis)


@legacy.rule("fused_embedding_seq_pool", "W, Ids, Ids.lod -> Out", ignores="grad_inplace is_sparse")
def embedding_sums(
    op: Emitter, table: Value, ids: Value, lod: Value | None, *, combiner: str = "sum", padding_idx: int = -1
) -> Value:
    if combiner != "sum":
        raise Unsupported(f"has combiner={combiner!r}")
    rows = embedding(op, op.Flatten(ids), table, padding_idx=padding_idx)
    return sequences_in(op, ids, lod).reduced(op.Flatten(rows))


@pir.rule("sequence_softmax")
@legacy.rule("sequence_softmax", "X, X.lod -> Out", ignores="data_format")
def sequence_softmax(op: Emitter, x: Value, lod: Value | None) -> Value:
    sequences = sequences_in(op, x, lod)
    powers = op.Exp(x - sequences.for_each_row(sequences.reduced(x, "max", -math.inf)))
    return powers / sequences.for_each_row(sequences.reduced(powers))


@pir.rule("sequence_conv")
@legacy.rule(
    "sequence_conv", "X, PaddingData, Filter, X.lod -> Out", padding_trainable="paddingTrainable", **_CONTEXT
)
def sequence_conv(
    op: Emitter,
    x: Value,
    padding: Value | None,
    weight: Value,
    lod: Value | None,
    *,
    context_length: int,
    context_start: int = 0,
    context_stride: int = 1,
    padding_trainable: bool = False,
) -> Value:
    """`padding` holds the rows that stand before each sequence, then those that stand after it."""
    if context_stride != 1:
        raise Unsupported(f"has context_stride={context_stride}")
    sequences, shifts = sequences_in(op, x, lod), range(context_start, context_start + context_length)
    fill: Value | float = 0
    if padding_trainable and padding is not None:
        places = op.Unsqueeze(sequences.positions, [1]) + op.ints(list(shifts))
        beyond = op.Max(
            places - op.Unsqueeze(sequences.for_each_row(sequences.lengths), [1]), op.Min(places, 0)
        )
        fill = op.Gather(op.Pad(padding, [0, 0, 1, 0]), beyond + max(-context_start, 0))
    return op.Flatten(sequences.windows(x, list(shifts), fill)) @ weight


@pir.rule("fusion_seqconv_eltadd_relu")
@legacy.rule("fusion_seqconv_eltadd_relu", "X, Filter, Bias, X.lod -> Out, ColMat", **_CONTEXT)
def sequence_conv_and_relu(
    op: Emitter,
    x: Value,
    weight: Value,
    bias: Value,
    lod: Value | None,
    *,
    context_length: int,
    context_start: int = 0,
    context_stride: int = 1,
) -> Value:
    y = sequence_conv(
        op,
        x,
        None,
        weight,
        lod,
        context_length=context_length,
        context_start=context_start,
        context_stride=context_stride,
    )
    return op.Relu(y + bias)


@pir.rule("row_conv")
@legacy.rule("row_conv", "X, Filter, X.lod -> Out")
def row_conv(op: Emitter, x: Value, weight: Value, lod: Value | None) -> Value:
    """Each channel looks ahead by as many steps as `weight` has rows."""
    reach = weight.shape[0]
    if not isinstance(reach, int):
        raise Unsupported("needs to know its filter's length")
    if x.rank == 3:
        batch = Sequences(op, op.Range(0, op.size(x, 0) + 1, 1) * op.size(x, 1))
        return op.reshape(row_conv(op, merge_axes(op, x, 0, 2), weight, batch.offsets), op.Shape(x))
    return op.ReduceSum(sequences_in(op, x, lod).windows(x, list(range(reach))) * weight, [1], keepdims=0)


@legacy.rule("sequence_enumerate", "X, X.lod -> Out")
def sequence_enumerate(
    op: Emitter, x: Value, lod: Value | None, *, win_size: int, pad_value: int = 0
) -> Value:
    return sequences_in(op, x, lod).windows(op.Reshape(x, [-1]), list(range(win_size)), pad_value)


@pir.rule("sequence_expand")
@legacy.rule("sequence_expand", "X, Y, X.lod, Y.lod, Y.lod2 -> Out, Out.lod")
def sequence_expand(
    op: Emitter,
    x: Value,
    reference: Value,
    lod: Value | None,
    inner: Value | None,
    outer: Value | None,
    *,
    ref_level: int = -1,
) -> tuple[Value, Value]:
    """Repeat each sequence of `x` as often as the reference's sequence is long."""
    repeats = sequences_in(op, reference, inner)
    if ref_level == 0 and outer is not None:
        repeats = sequences_in(op, repeats.starts, outer)
    rows, expanded = sequences_or_rows(op, x, lod).picked(x, repeats.segment_ids)
    return rows, expanded.offsets


@legacy.rule("sequence_expand_as", "X, Y, Y.lod -> Out")
def sequence_expand_as(op: Emitter, x: Value, reference: Value, lod: Value | None) -> Value:
    return sequences_in(op, reference, lod).for_each_row(x)


@legacy.rule("sequence_concat", "X, X.lod -> Out, Out.lod")
def sequence_concat(op: Emitter, xs: list[Value], lods: list[Value]) -> tuple[Value, Value]:
    """Join the first sequences of all inputs, then their second ones, and so on."""
    if len(lods) != len(xs):
        raise Unsupported("takes a tensor that has no LoD")
    parts = [Sequences(op, lod) for lod in lods]
    in_turn = Sequences.of_lengths(op, op.ints(*(part.lengths for part in parts)))
    order = op.Transpose(op.reshape(op.Range(0, in_turn.count, 1), len(xs), parts[0].count))
    rows, _ = in_turn.picked(op.Concat(*xs, axis=0), op.ints(order))
    return rows, sum(lods[1:], lods[0])


@legacy.rule("sequence_reverse", "X, X.lod -> Y")
def sequence_reverse(op: Emitter, x: Value, lod: Value | None) -> Value:
    return sequences_in(op, x, lod).reversed(x)


@legacy.rule("sequence_pad", "X, PadValue, X.lod -> Out, Length")
def sequence_pad(
    op: Emitter, x: Value, fill: Value, lod: Value | None, *, padded_length: int = -1
) -> tuple[Value, Value]:
    sequences = sequences_in(op, x, lod)
    steps = sequences.longest if padded_length == -1 else padded_length
    fill = op.scalar(fill) if fill.type.element_count == 1 else fill
    return sequences.padded(x, steps, fill), sequences.lengths


@legacy.rule("sequence_unpad", "X, Length -> Out, Out.lod")
def sequence_unpad(op: Emitter, x: Value, lengths: Ints) -> tuple[Value, Value]:
    sequences = Sequences.of_lengths(op, lengths)
    return sequences.unpadded(op.Unsqueeze(x, [2]) if x.rank == 2 else x), sequences.offsets


@legacy.rule("sequence_reshape", "X, X.lod -> Out, Out.lod")
def sequence_reshape(op: Emitter, x: Value, lod: Value | None, *, new_dim: int) -> tuple[Value, Value]:
    return op.Reshape(x, [-1, new_dim]), sequences_in(op, x, lod).offsets * op.size(x, 1) / new_dim


@legacy.rule("sequence_slice", "X, Offset, Length, X.lod -> Out, Out.lod")
def sequence_slice(
    op: Emitter, x: Value, skipped: Ints, lengths: Ints, lod: Value | None
) -> tuple[Value, Value]:
    rows, slices = runs(op, x, sequences_in(op, x, lod).starts + skipped, lengths)
    return rows, slices.offsets


@legacy.rule("sequence_erase", "X, X.lod -> Out, Out.lod")
def sequence_erase(op: Emitter, x: Value, lod: Value | None, *, tokens: list[int]) -> tuple[Value, Value]:
    x = op.Reshape(x, [-1, 1])
    matches = op.cast(op.Equal(x, op.constant(tokens, x.dtype)), "int32")
    keep = op.Equal(op.ReduceSum(matches, [1], keepdims=0), 0)
    return op.Compress(x, keep, axis=0), sequences_in(op, x, lod).filtered(keep).offsets


@legacy.rule("sequence_scatter", "X, Ids, Updates, Ids.lod -> Out")
def sequence_scatter(op: Emitter, x: Value, columns: Ints, updates: Value, lod: Value | None) -> Value:
    """Add each sequence of updates into one row of `x`."""
    places = sequences_in(op, updates, lod).segment_ids * op.size(x, 1) + columns
    sums = indexing.combine_at(op, op.Reshape(updates, [-1]), 0, places, op.Size(x))
    return x + op.reshape(sums, op.Shape(x))


@pir.rule("im2sequence")
@legacy.rule("im2sequence", "X, Y -> Out, Out.lod")
def image_to_sequence(
    op: Emitter,
    x: Value,
    real_sizes: Value | None = None,
    *,
    kernels: list[int],
    strides: list[int] | None = None,
    paddings: list[int] | None = None,
    out_stride: list[int] | None = None,
) -> tuple[Value, Value]:
    """Each image becomes the sequence of its patches. With `real_sizes`, only its top left part does."""
    strides, paddings, out_stride = strides or [1, 1], paddings or [0] * 4, out_stride or [1, 1]
    margins = op.ints([paddings[0] + paddings[2] - kernels[0], paddings[1] + paddings[3] - kernels[1]])
    sizes = op.Expand(op.Shape(x, start=2), op.ints(op.size(x, 0), 2))
    if real_sizes is not None:  # Paddle ignores them for a single image.
        shrunk = (op.cast(real_sizes, "int64") + op.ints(out_stride) - 1) / op.ints(out_stride)
        sizes = op.Where(op.size(x, 0) > 1, shrunk, sizes)
    places = (sizes + margins) / op.ints(strides) + 1
    heights, widths = (op.Gather(places, axis, axis=1) for axis in (0, 1))
    patches = Sequences.of_lengths(op, heights * widths)

    padded = op.Pad(x, paddings, None, [2, 3])
    height, width = op.size(padded, 2), op.size(padded, 3)
    row = patches.positions / patches.for_each_row(widths)
    column = patches.positions - row * patches.for_each_row(widths)
    corners = (patches.segment_ids * height + row * strides[0]) * width + column * strides[1]
    taps = op.ints(op.Unsqueeze(op.Range(0, kernels[0], 1), [1]) * width + op.Range(0, kernels[1], 1))
    pixels = op.Flatten(op.Transpose(padded, perm=[0, 2, 3, 1]), axis=3)
    by_tap = op.Gather(pixels, op.Unsqueeze(corners, [1]) + taps)
    return op.Flatten(op.Transpose(by_tap, perm=[0, 2, 1])), patches.offsets


@pir.rule("cvm")
@legacy.rule("cvm", "X, CVM -> Y")
def click_features(op: Emitter, x: Value, for_training: Value, *, use_cvm: bool = True) -> Value:
    """The first two columns count shows and clicks."""
    shows, clicks = (op.Log(op.Slice(x, [column], [column + 1], [1]) + 1) for column in (0, 1))
    rest = op.Slice(x, [2], [2**62], [1])
    return op.Concat(shows, clicks - shows, rest, axis=1) if use_cvm else rest
