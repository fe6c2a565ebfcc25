import tensorflow as tf

raw = tf.raw_ops


def atrous(d):
    x, rate = d.floats(d.size(1, 2), d.size(7, 9), 8, 2), d.int(2, 3)
    return tf.nn.atrous_conv2d(x, d.weight(3, 2, 2, 3), rate, d.each("SAME", "VALID"))


def along_time(d):
    x, weight = d.floats(d.size(1, 2), d.size(7, 9), 2), d.weight(3, 2, 2)
    return tf.nn.convolution(x, weight, padding=d.each("SAME", "VALID"), dilations=d.int(2, 3))


def depthwise(d):
    x, weight = d.floats(2, 6, d.size(6, 8), 6), d.weight(2, 2, 6, 1)
    return tf.nn.depthwise_conv2d(x, weight, [1] * 4, "SAME", dilations=[d.int(1, 3), 2])


def by_hand(d):
    """Only the first two of these are dilated convolutions."""
    flaw = d.each(None, "deep crop", "padding", "stride", "other block", "swapped axes")
    x = raw.SpaceToBatchND(input=d.floats(1, 7, 11, 2), block_shape=[2, 3], paddings=[[1, 0], [0, 1]])
    x = tf.transpose(x, [0, 2, 1, 3]) if flaw == "swapped axes" else x
    y = tf.nn.conv2d(
        x, d.weight(2, 2, 2, 2), 1 + (flaw == "stride"), "SAME" if flaw == "padding" else "VALID"
    )
    crops = [[2, 1], [0, 3]] if flaw == "deep crop" else [[0, 0], [0, 1]]
    return raw.BatchToSpaceND(input=y, block_shape=[3, 2] if flaw == "other block" else [2, 3], crops=crops)


by_hand.draws = 6
