"""Losses and metrics, for programs where one is asked for as an output."""

import numpy as np

from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir, release
from graphferry.exporter.paddle.layers import clipped_logits


def _finite_log(op: Emitter, x: Value) -> Value:
    return op.Max(op.Log(x), -1e20)  # Paddle's stand-in for the logarithm of 0


def _reduced(op: Emitter, losses: Value, reduction: str) -> Value:
    if reduction not in ("none", "sum", "mean"):
        raise Unsupported(f"has reduction={reduction!r:.40}")
    return (
        losses
        if reduction == "none"
        else Over(op).sum(losses)
        if reduction == "sum"
        else Over(op).mean(losses)
    )


@pir.rule("cross_entropy_with_softmax", ignores="numeric_stable_mode")
@legacy.rule("softmax_with_cross_entropy", "Logits, Label -> Softmax, Loss", ignores="numeric_stable_mode")
def cross_entropy_with_softmax(
    op: Emitter,
    logits: Value,
    label: Value,
    *,
    soft_label: bool = False,
    use_softmax: bool = True,
    ignore_index: int = -100,
    axis: int = -1,
) -> tuple[Value, Value]:
    if not use_softmax:
        logs = _finite_log(op, logits)
        probabilities = logits
    else:
        shifted = clipped_logits(op, logits, axis)
        logs, probabilities = op.LogSoftmax(shifted, axis=axis), op.Softmax(shifted, axis=axis)
    if soft_label:
        return probabilities, -op.ReduceSum(label * logs, [axis])
    if label.rank != logits.rank:
        raise Unsupported(f"has labels of rank {label.rank} for logits of rank {logits.rank}")
    label = op.cast(label, "int64")
    is_ignored = op.Equal(label, ignore_index)
    picked = op.GatherElements(logs, op.Where(is_ignored, 0, label), axis=axis)
    return probabilities, op.Where(is_ignored, 0, -picked)


@legacy.rule("cross_entropy cross_entropy2", "X, Label -> Y")
def cross_entropy(
    op: Emitter, x: Value, label: Value, *, soft_label: bool = False, ignore_index: int = -100
) -> Value:
    column = label if label.rank == x.rank else op.Unsqueeze(label, [-1])
    _, loss = cross_entropy_with_softmax(
        op, x, column, soft_label=soft_label, use_softmax=False, ignore_index=ignore_index
    )
    return loss if label.rank == x.rank else op.Squeeze(loss, [-1])


@pir.rule("nll_loss")
@legacy.rule("nll_loss", "X, Label, Weight -> Out, Total_weight")
def negative_log_likelihood(
    op: Emitter,
    x: Value,
    label: Value,
    weight: Value | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> tuple[Value, Value]:
    counts = ~op.Equal(label, ignore_index)
    label = op.Where(counts, label, 0)
    weights = op.cast(counts, x.dtype) if weight is None else op.Where(counts, op.Gather(weight, label), 0)
    picked = op.Squeeze(op.GatherElements(x, op.Unsqueeze(label, [1]), axis=1), [1])
    losses = op.Where(counts, -picked * weights, 0)
    if reduction == "none":
        return losses, op.constant(0, x.dtype)
    total, total_weight = Over(op).sum(losses), Over(op).sum(weights)
    return total if reduction == "sum" else total / op.Where(
        op.Equal(total_weight, 0), 1, total_weight
    ), total_weight


@pir.rule("bce_loss")
@legacy.rule("bce_loss", "X, Label -> Out")
def binary_cross_entropy(op: Emitter, x: Value, label: Value) -> Value:
    return (label - 1) * op.Max(op.Log(1 - x), -100) - label * op.Max(op.Log(x), -100)


@pir.rule("sigmoid_cross_entropy_with_logits")
@legacy.rule("sigmoid_cross_entropy_with_logits", "X, Label, pos_weight -> Out")
def sigmoid_cross_entropy(
    op: Emitter,
    x: Value,
    label: Value,
    pos_weight: Value | None = None,
    *,
    normalize: bool = False,
    ignore_index: int = -100,
) -> Value:
    if pos_weight is None:
        losses = op.Softplus(x) - x * label
    elif release(op) < (3, 0):  # which weighed the wrong term
        losses = op.Relu(x) - x * label + op.Softplus(-op.Abs(x)) * pos_weight
    else:
        losses = (1 - label) * x + op.Softplus(-x) * pos_weight
    losses = op.Where(op.Equal(op.cast(label, "int64"), ignore_index), 0, losses)
    return (
        losses / Over(op).sum(op.cast(op.Abs(label - ignore_index) > 1e-6, x.dtype)) if normalize else losses
    )


@pir.rule("log_loss")
@legacy.rule("log_loss", "Predicted, Labels -> Loss")
def log_loss(op: Emitter, x: Value, label: Value, *, epsilon: float) -> Value:
    return (label - 1) * op.Log(1 - x + epsilon) - label * op.Log(x + epsilon)


@pir.rule("kldiv_loss")
@legacy.rule("kldiv_loss", "X, Target -> Loss")
def kl_divergence(
    op: Emitter, x: Value, target: Value, *, reduction: str = "mean", log_target: bool = False
) -> Value:
    losses = (
        op.Exp(target) * (target - x)
        if log_target
        else op.Where(target <= 0, 0, target * (op.Log(target) - x))
    )
    if reduction == "batchmean":
        return Over(op).sum(losses) / op.cast(op.size(x, 0), x.dtype)
    return _reduced(op, losses, reduction)


@pir.rule("huber_loss")
@legacy.rule("huber_loss", "X, Y -> Out, Residual")
def huber_loss(op: Emitter, x: Value, label: Value, *, delta: float) -> tuple[Value, Value]:
    size = op.Abs(label - x)
    return op.Where(size <= delta, size * size * 0.5, (size - delta / 2) * delta), label - x


@legacy.rule("modified_huber_loss", "X, Y -> Out, IntermediateVal")
def modified_huber_loss(op: Emitter, x: Value, label: Value) -> tuple[Value, Value]:
    margin = x * (label * 2 - 1)
    return op.Where(margin < -1, margin * -4, op.Relu(1 - margin) * (1 - margin)), margin


@pir.rule("hinge_loss")
@legacy.rule("hinge_loss", "Logits, Labels -> Loss")
def hinge_loss(op: Emitter, x: Value, label: Value) -> Value:
    return op.Relu(1 - x * (label * 2 - 1))


@legacy.rule("rank_loss", "Label, Left, Right -> Out")
def rank_loss(op: Emitter, label: Value, left: Value, right: Value) -> Value:
    return op.Softplus(left - right) - label * (left - right)


@legacy.rule("bpr_loss", "X, Label -> Y")
def personalized_ranking_loss(op: Emitter, x: Value, label: Value) -> Value:
    losses, classes = op.Softplus(x - op.GatherElements(x, label, axis=-1)), op.size(x, -1)
    others = op.Where(op.Equal(op.Range(0, classes, 1), label), 0, losses)
    return op.ReduceSum(others, [-1]) / op.cast(classes - 1, x.dtype)


@legacy.rule(
    "teacher_student_sigmoid_loss", "X, Label -> Y", ignores="soft_max_up_bound soft_max_lower_bound"
)
def teacher_student_loss(op: Emitter, x: Value, label: Value) -> Value:
    """A label is a click plus the teacher's score, or the click minus 2 where there is no score."""
    return op.Where(label < 0, op.Softplus(x) - op.Where(label < -1, 0, x), op.Softplus(x) * 2 - x * label)


@pir.rule("hsigmoid_loss", ignores="is_sparse")
@legacy.rule(
    "hierarchical_sigmoid",
    "X, Label, W, Bias, PathTable, PathCode -> Out, PreOut, W_Out",
    ignores="epmap height_sections is_sparse remote_prefetch table_names trainer_id",
)
def hierarchical_sigmoid(
    op: Emitter,
    x: Value,
    label: Value,
    weight: Value,
    bias: Value | None = None,
    path: Value | None = None,
    code: Value | None = None,
    *,
    num_classes: int = 2,
) -> tuple[Value, None, Value]:
    """A path ends at its first negative node. Paddle counts each step past the end as a logit of 0."""
    if path is None or code is None:
        climb = (op.Reshape(label, [-1, 1]) + num_classes) / 2 ** np.arange((num_classes - 1).bit_length())
        path, code = climb / 2 - 1, op.Mod(climb, 2)
    is_on_path, nodes = op.CumSum(op.cast(path < 0, "int64"), 1) < 1, op.Max(path, 0)
    logits = op.ReduceSum(op.Gather(weight, nodes) * op.Unsqueeze(x, [1]), [2], keepdims=0)
    logits = logits if bias is None else logits + op.Gather(op.Reshape(bias, [-1]), nodes)
    logits = op.Where(is_on_path, op.Clip(logits, -40, 40), 0)
    return op.ReduceSum(op.Softplus(logits) - op.Where(op.Equal(code, 0), 0, logits), [1]), None, weight


@pir.rule("identity_loss")
@legacy.rule("identity_loss", "X -> Out")
def identity_loss(op: Emitter, x: Value, *, reduction: int = 1) -> Value:
    return _reduced(op, x, {0: "sum", 1: "mean", 2: "none"}.get(reduction, str(reduction)))


@pir.rule("label_smooth")
@legacy.rule("label_smooth", "X, PriorDist -> Out")
def label_smooth(op: Emitter, label: Value, prior: Value | None = None, *, epsilon: float = 0.0) -> Value:
    distribution = 1 / op.cast(op.size(label, -1), label.dtype) if prior is None else op.Reshape(prior, [-1])
    return label * (1 - epsilon) + distribution * epsilon


@pir.rule("accuracy")
@legacy.rule("accuracy", "Out, Indices, Label -> Accuracy, Correct, Total")
def accuracy(op: Emitter, scores: Value, best: Value, label: Value) -> tuple[Value, Value, Value]:
    is_right = Over(op, [1]).any(op.Equal(best, op.Reshape(op.cast(label, best.dtype), [-1, 1])))
    correct, total = Over(op).sum(op.cast(is_right, "int32")), op.cast(op.size(best, 0), "int32")
    return op.cast(correct, "float32") / op.cast(op.Max(total, 1), "float32"), correct, total
