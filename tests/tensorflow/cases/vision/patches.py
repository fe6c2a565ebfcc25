import tensorflow as tf

raw = tf.raw_ops


def _sizes(d, high, rank):
    return [1, *(d.int(1, high) for _ in range(rank)), 1]


def patches(d):
    dtype, padding = d.pick("float32", "int32", "uint8"), d.each("SAME", "VALID")
    image, volume = (
        d.ints(d.size(1, 2), d.size(5, 7), 5, 2, dtype=dtype),
        d.ints(1, 3, d.size(2, 4), 3, 2, dtype=dtype),
    )
    return (
        raw.ExtractImagePatches(
            images=image,
            ksizes=_sizes(d, 3, 2),
            strides=_sizes(d, 3, 2),
            rates=_sizes(d, 2, 2),
            padding=padding,
        ),
        raw.ExtractVolumePatches(
            input=volume, ksizes=_sizes(d, 2, 3), strides=_sizes(d, 2, 3), padding=padding
        ),
    )


patches.draws = 4


def depth(d):
    x = d.ints(d.size(0, 2), 2, 4, 8, dtype=d.each("float32", "int64", "bool"))
    return raw.SpaceToDepth(input=x, block_size=2), raw.DepthToSpace(input=x, block_size=2)


def batch(d):
    rank = d.int(1, 3)
    block, pads = [d.int(1, 3) for _ in range(rank)], [[d.int(0, 2), 0] for _ in range(rank)]
    for size, pair in zip(block, pads, strict=True):
        pair[1] = -(3 + pair[0]) % size
    x = d.ints(d.size(1, 2), *[3] * rank, *[2, 1][: d.int(0, 2)], dtype=d.pick("float32", "int32"))
    block, pads = (d.fed(given, "int32") if d.flag() else given for given in (block, pads))
    y = raw.SpaceToBatchND(input=x, block_shape=block, paddings=pads)
    return y, raw.BatchToSpaceND(input=y, block_shape=block, crops=pads)


batch.draws = 4


def batch_of_squares(d):
    y = raw.SpaceToBatch(input=d.floats(d.size(), 3, 4, 2), paddings=[[1, 0], [1, 1]], block_size=2)
    return y, raw.BatchToSpace(input=y, crops=[[0, d.int(0, 2)], [1, 2]], block_size=2)


def data_formats(d):
    source, wanted = d.each(("NHWC", "NCHW"), ("NDHWC", "WCNDH"), ("NCHW", "HWNC"))
    formats, rank = {"src_format": source, "dst_format": wanted}, len(source)
    vectors = d.ints(rank, dtype="int32"), d.ints(rank - 2), d.ints(rank, 2)
    axes = raw.DataFormatDimMap(x=d.ints(d.size(), low=-rank, high=rank - 1), **formats)
    return axes, *(raw.DataFormatVecPermute(x=x, **formats) for x in vectors)
