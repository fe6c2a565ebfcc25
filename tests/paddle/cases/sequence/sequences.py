import paddle
from paddle.static import nn
from translation import old_op

from support.draws import legacy_only


def _layout(y):
    """Results that show where the sequences of `y` lie."""
    y.desc.set_lod_level(1)
    return y, nn.sequence_pool(y.astype("float32"), "sum")


def mask(d):
    lengths = d.ints(*d.pick([d.size()], [2, d.size()]), low=0, high=5, dtype=d.each("int64", "int32"))
    widths = None, 3, d.fed([6], "int32")
    return [
        paddle.nn.functional.sequence_mask(lengths, w, d.pick("int64", "float32", "bool")) for w in widths
    ]


def pool(d):
    x = d.floats(d.sequences(low=0), *d.pick([3], [2, 2]))
    kinds = "AVERAGE", "SUM", "SQRT", "MAX", "FIRST", "LAST"
    if d.pir:
        return [paddle._C_ops.sequence_pool(x, True, kind, 1.5) for kind in kinds]
    return [nn.sequence_pool(x.tanh() * 2, kind, pad_value=1.5) for kind in kinds]


@legacy_only
def nested(d):
    x = d.floats(d.sequences(nested=True), 2)
    return nn.sequence_pool(nn.sequence_pool(x, "max"), "sum")


def softmax(d):
    x = d.floats(d.sequences(), 1)
    return paddle._C_ops.sequence_softmax(x) if d.pir else nn.sequence_softmax(x)


def convolution(d):
    length, start, learnt = d.int(2, 4), d.int(-3, 1), d.each(True, False)
    x, weight = d.floats(d.sequences(), 2), d.weight(2 * length, 3)
    padding = d.weight(max(-start, 0) + max(start + length - 1, 0), 2) if learnt else None
    if d.pir:
        return paddle._C_ops.sequence_conv(x, padding, weight, length, learnt, start, 1)
    inputs = {"X": x, "Filter": weight} | ({"PaddingData": padding} if learnt else {})
    context = {"contextLength": length, "contextStart": start, "paddingTrainable": learnt}
    return d.legacy_op("sequence_conv", inputs, {"Out": "float32"}, **context)


def fused_convolution(d):
    length, start = d.int(2, 3), d.int(-1, 0)
    x, weight, bias = d.floats(d.sequences(), 2), d.weight(2 * length, 3), d.weight(1, 3)
    if d.pir:
        return paddle._C_ops.fusion_seqconv_eltadd_relu(x, weight, bias, length, start, 1)
    inputs, outputs = {"X": x, "Filter": weight, "Bias": bias}, {"Out": "float32", "ColMat": "float32"}
    return d.legacy_op(
        "fusion_seqconv_eltadd_relu", inputs, outputs, contextLength=length, contextStart=start
    )[0]


@legacy_only
def fused_pool(d):
    rows = d.sequences()
    xs = [d.floats(rows, 2), d.floats(d.sequences(like=rows), 2)]
    return d.legacy_op(
        "fusion_seqpool_concat", {"X": xs}, {"Out": "float32"}, pooltype=d.pick("SUM", "AVERAGE", "SQRT")
    )


def lookahead(d):
    x = d.floats(d.sequences(), 3) if d.each(True, False) else d.floats(2, d.size(), 3)
    return old_op(d, "row_conv", {"X": x, "Filter": d.weight(d.int(1, 3), 3)}, {"Out": "float32"})


def expand(d):
    rows = d.sequences(low=0)
    reference = d.floats(rows, 1)
    if d.pir:
        return paddle._C_ops.sequence_expand(d.floats(d.sequences(like=rows), 2), reference, -1)
    inputs = d.floats(rows.count, 2), d.floats(d.sequences(like=rows), 2)
    by_row, by_sequence = (nn.sequence_expand(x, reference) for x in inputs)
    return by_row, *_layout(by_sequence), *_layout(nn.sequence_expand_as(inputs[0], reference))


@legacy_only
def expand_by_level(d):
    rows, level = d.sequences(nested=True), d.each(0, 1)
    return nn.sequence_expand(d.floats(rows.count if level else rows.groups, 2), d.floats(rows, 1), level)


@legacy_only
def rearrange(d):
    rows = d.sequences(low=0)
    x, y = d.floats(rows, 4), d.floats(d.sequences(like=rows), 4)
    results = nn.sequence_concat([x, y, x]), nn.sequence_reverse(x), nn.sequence_reshape(x, 2)
    return [part for result in results for part in _layout(result)]


@legacy_only
def pad_and_unpad(d):
    x, fill = d.floats(d.sequences(), 2), d.floats(d.each(1, 2))
    padded, lengths = nn.sequence_pad(x, fill, d.pick(None, 6))
    return (
        padded,
        lengths,
        *_layout(nn.sequence_unpad(padded * 2, lengths)),
        nn.sequence_unpad(padded[:, :, 0], lengths),
    )


@legacy_only
def slices(d):
    rows = d.sequences(low=3, high=5)
    offset, length = d.ints(rows.count, 1, low=0, high=1), d.ints(rows.count, 1, low=1, high=2)
    return _layout(nn.sequence_slice(d.floats(rows, 2), offset, length))


@legacy_only
def tokens(d):
    x = d.ints(d.sequences(low=3, high=6), 1, low=0, high=5, dtype=d.each("int64", "int32"))
    (erased,) = d.legacy_op("sequence_erase", {"X": x}, {"Out": x.dtype}, tokens=[0, 3])
    return nn.sequence_enumerate(x, d.int(2, 4), d.int(0, 9)), *_layout(erased)


@legacy_only
def scatter(d):
    rows = d.sequences()
    columns, updates = d.ints(rows, 1, low=0, high=2), d.floats(rows, 1)
    return nn.sequence_scatter(d.floats(rows.count, 3), columns, updates), nn.sequence_pool(updates, "sum")


@legacy_only
def reset(d):
    def with_lod(inputs, **attributes):
        (y,) = d.legacy_op("lod_reset", inputs, {"Out": "float32"}, **attributes)
        return nn.sequence_pool(y, "sum")

    rows, x = d.sequences(), d.floats(5, 2)
    copied = with_lod({"X": d.floats(rows.total, 2), "Y": d.floats(rows, 1)})
    return (
        copied,
        with_lod({"X": x}, target_lod=[0, 2, 5]),
        with_lod({"X": x, "Y": d.fed([0, 1, 1, 5], "int32")}),
    )


@legacy_only
def batch_size(d):
    inputs = {"Input": d.floats(d.sequences(), 2)}
    return d.legacy_op(
        "fill_constant_batch_size_like", inputs, {"Out": "float32"}, shape=[-1, 3], value=2.0, dtype=5
    )


def image_patches(d):
    images = d.size(1, 3)
    x = d.floats(images, 2, d.size(4, 5), d.size(4, 6))
    kernels, strides = [d.int(1, 2), d.int(1, 2)], [d.int(1, 2), d.int(1, 2)]
    paddings = [d.int(0, 1) for _ in range(4)]
    sizes = (
        d.tensor(lambda s: d.random.integers(4, 9, s), images, 2, dtype="float32") if d.each(0, 1) else None
    )
    if d.pir:
        y = paddle._C_ops.im2sequence(x, sizes, kernels, strides, paddings, [2, 2])
        return y, paddle._C_ops.sequence_pool(y, True, "SUM", 0.0)
    inputs = {"X": x} | ({} if sizes is None else {"Y": sizes})
    window = {"kernels": kernels, "strides": strides, "paddings": paddings, "out_stride": [2, 2]}
    (y,) = d.legacy_op("im2sequence", inputs, {"Out": "float32"}, **window)
    return _layout(y)


def click_features(d):
    rows, kept = d.size(), d.each(True, False)
    x, counts = d.floats(rows, 4, low=0), d.floats(rows, 2)
    if d.pir:
        return paddle._C_ops.cvm(x, counts, kept)
    return d.legacy_op("cvm", {"X": x, "CVM": counts}, {"Y": "float32"}, use_cvm=kept)
