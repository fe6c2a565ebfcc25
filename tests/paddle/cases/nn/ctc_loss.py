import paddle.nn.functional as F


def warpctc(d):
    count, blank = d.size(), d.each(0, 3)
    labels = d.ints(count, 3, low=1, high=2, dtype="int32")
    lengths = d.ints(count, low=3, high=6)
    # Paddle crashes on a batch without any label.
    label_counts = d.tensor(lambda s: [3, *d.random.integers(0, 4, s[0] - 1)], count, dtype="int64")
    return F.ctc_loss(d.floats(6, count, 4), labels, lengths, label_counts, blank, "none", d.flag())
