import paddle.nn.functional as F


def cross_entropy(d):
    rows = d.size(2, 5)
    logits, labels = d.floats(rows, 4, low=-60, high=60), d.ints(rows, 1, low=0, high=3)
    soft = F.softmax(d.floats(rows, 4))
    return [
        *F.softmax_with_cross_entropy(logits, labels, ignore_index=d.pick(-100, 1), return_softmax=True),
        F.softmax_with_cross_entropy(logits, soft, soft_label=True),
        F.cross_entropy(soft, labels, reduction="none", use_softmax=False),
        F.softmax_with_cross_entropy(d.floats(rows, 4, 2), d.ints(rows, 1, 2, low=0, high=3), axis=1),
    ]
