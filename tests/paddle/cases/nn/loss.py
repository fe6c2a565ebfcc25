import paddle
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


def _reduction(d):
    return d.pick("none", "sum", "mean")


def negative_log_likelihood(d):
    """One to a program, because Paddle 3 can hang on several."""
    rows, space = d.size(), d.pick([], [2, 2])
    x, label = d.floats(rows, 3, *space), d.ints(rows, *space, low=0, high=2)
    weight = d.floats(3, low=0) if d.flag() else None
    return F.nll_loss(x, label, weight, d.pick(-100, 1), d.each("none", "sum", "mean"))


negative_log_likelihood.draws = 3


def binary(d):
    rows = d.size()
    x, (p, label) = d.floats(rows, 5, low=-30, high=30), (d.floats(rows, 5, low=0, high=1) for _ in range(2))
    return (
        F.binary_cross_entropy(p, label, reduction=_reduction(d)),
        F.binary_cross_entropy_with_logits(x, label, reduction=_reduction(d)),
        F.binary_cross_entropy_with_logits(x, label, reduction="none", pos_weight=d.floats(rows, 5, low=0)),
        F.sigmoid_focal_loss(x, label),
        F.log_loss(p[:, :1], label[:, :1], 0.01),
    )


def ignored_labels(d):
    x, label = d.floats(2, 4), d.fed([[0, 1, 2, 1], [2, 0, 0, 1]], "float32")
    normalize, weight = d.each(True, False), d.floats(2, 4, low=0)
    if d.pir:
        return paddle._C_ops.sigmoid_cross_entropy_with_logits(x, label, weight, normalize, 2)
    inputs = {"X": x, "Label": label, "pos_weight": weight}
    return d.legacy_op(
        "sigmoid_cross_entropy_with_logits", inputs, {"Out": "float32"}, normalize=normalize, ignore_index=2
    )


def regression(d):
    rows = d.size()
    x, y = d.floats(rows, 4), d.floats(rows, 4)
    logs = [F.kl_div(x, y, _reduction(d), log_target=True)] if d.pir else []
    divergences = [F.kl_div(x, y, reduction) for reduction in ("batchmean", _reduction(d))]
    identity = paddle.incubate.identity_loss(x, _reduction(d))
    return F.smooth_l1_loss(x, y, _reduction(d), d.float(0.5, 3)), identity, *divergences, *logs


def hierarchical_sigmoid(d):
    classes, x = d.int(2, 9), d.floats(3, 2)
    label, weight, bias = (
        d.ints(3, 1, low=0, high=classes - 1),
        d.floats(classes - 1, 2),
        d.floats(classes - 1, 1),
    )
    path, code = d.ints(3, 3, low=-1, high=classes - 2), d.ints(3, 3, low=0, high=1)
    return F.hsigmoid_loss(x, label, classes, weight, bias), F.hsigmoid_loss(
        x, label, classes, weight, None, path, code
    )


def labels(d):
    rows = d.size(3, 6)
    scores, label = (
        d.floats(rows, 4) + paddle.arange(4, dtype="float32") / 999,
        d.ints(rows, 1, low=0, high=3),
    )
    smoothed = [F.label_smooth(scores, prior, d.float(0, 1)) for prior in (None, d.floats(1, 4))]
    return paddle.static.accuracy(scores, label, d.int(1, 3)), *smoothed


def without_functions(d):
    rows = d.size(3, 6)
    x, label = d.floats(rows, 1), d.ints(rows, 1, low=0, high=1, dtype="float32")
    if d.pir:
        return paddle._C_ops.hinge_loss(x, label)
    y, p, index = (
        d.floats(rows, 1, low=-2, high=2),
        d.floats(rows, 4, low=0, high=1),
        d.ints(rows, 1, low=0, high=3),
    )

    def loss(op_type, inputs, outputs, **attributes):
        return d.legacy_op(op_type, inputs, dict.fromkeys(outputs.split(), "float32"), **attributes)[0]

    return [
        loss("hinge_loss", {"Logits": x, "Labels": label}, "Loss"),
        loss("modified_huber_loss", {"X": x, "Y": label}, "Out IntermediateVal"),
        loss("rank_loss", {"Label": label, "Left": x, "Right": y}, "Out"),
        loss("bpr_loss", {"X": p, "Label": index}, "Y"),
        loss("teacher_student_sigmoid_loss", {"X": x, "Label": y}, "Y"),
        loss("cross_entropy", {"X": p, "Label": p * p}, "Y", soft_label=True),
        loss("cross_entropy", {"X": p, "Label": index.flatten()}, "Y", ignore_index=1),
        loss("cross_entropy2", {"X": p, "Label": index}, "Y XShape MatchX", ignore_index=2),
    ]
