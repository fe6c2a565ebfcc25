import paddle.nn.functional as F


def warpctc(d):
    count, blank = d.size(), d.each(0, 3)
    labels = d.ints(count, 3, low=1, high=2, dtype="int32")
    lengths, label_counts = d.ints(count, low=3, high=6), d.ints(count, low=0, high=3)
    return F.ctc_loss(d.floats(6, count, 4), labels, lengths, label_counts, blank, "none", d.flag())
