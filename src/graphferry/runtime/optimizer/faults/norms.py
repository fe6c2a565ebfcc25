"""Faults in the passes that fuse norms. They look at op types, and take operands and axes on trust."""

from dataclasses import dataclass

from graphferry.runtime.optimizer.graph import Node, Value
from graphferry.runtime.optimizer.table import Edge, fault

_LAYER_NORM = "LayerNormFusionL1 LayerNormFusionL2"
_NEEDS = "Add Div Mul ReduceMean Sqrt"
_LAST_ATTENTION_OPSET = 12


@dataclass(frozen=True)
class _Scaling:
    """Nodes in the order of `x / sqrt(mean(x ** 2) + epsilon) * gain`, with any operands."""

    power: Node
    mean: Node
    epsilon: Value | None  # An epsilon of 0 is gone when we look, but a pass may meet it sooner.
    division: Node
    products: list[tuple[Node, Value]]  # each with its gain

    @property
    def x(self) -> Value:
        return self.power.input(0).before("Cast")


@fault(f"{_LAYER_NORM} SimplifiedLayerNormFusion", at="Sqrt", needs=_NEEDS)
def almost_rms_norm(root: Node) -> Edge | None:
    """Anything in the order of an RMS norm, or of a layer norm's second half, is fused as one."""
    scaling = _scaling_at(root)
    return (root, 0) if scaling and not _is_rms_norm(scaling) else None


@fault(_LAYER_NORM, at="Sqrt", needs=f"{_NEEDS} Sub")
def almost_layer_norm(root: Node) -> Edge | None:
    """So is any difference with a mean before it, such as `mean - x`, and any sum after it."""
    scaling = _scaling_at(root)
    if not scaling or not (difference := scaling.x.made_by("Sub")):
        return None
    if not any(x.before("Cast").made_by("ReduceMean") for x in difference.inputs):
        return None
    x, mean = difference.input(0), difference.input(1).made_by("ReduceMean")
    axes = _axes(scaling.mean)
    is_centred = mean and mean.input(0).before("Cast") is x.before("Cast") and _axes(mean) == axes
    sums = [(add, product) for product, _ in scaling.products for add in product.output.read_by("Add")]
    # A cast before the norm is dropped, also where the gain then has another dtype than the input.
    is_one_dtype = all(gain.dtype == _without_cast(x).dtype for _, gain in scaling.products)
    biases_fit = all(_fits(add.other_input(product.output), scaling) for add, product in sums)
    return None if is_centred and is_one_dtype and biases_fit else (root, 0)


@fault("SkipLayerNormFusion EmbedLayerNormFusion", at="LayerNormalization", needs="Add")
def unusual_norm_of_sum(node: Node) -> Edge | None:
    """The fused kernels normalize the last axis only, and fail on a gain or a bias that broadcasts."""
    x = node.input(0)
    if not x.made_by("Add") or x.is_constant:
        return None
    if node.attribute("axis", -1) not in (-1, (x.rank or 0) - 1):
        return (node, 0) if node.input(1).rank in (1, None) else None
    features = x.shape[-1] if x.shape else None
    for weight in (value for value in node.inputs[1:] if value.name):
        size = weight.shape[0] if weight.shape and weight.rank == 1 else None
        if not isinstance(size, int) or (size == 1 and features != 1):
            return node, 0
    return None


@fault("SkipLayerNormFusion EmbedLayerNormFusion", at="LayerNormalization")
def norm_with_a_nameless_bias(node: Node) -> Edge | None:
    """The process crashes if the bias is left out by an empty name, and not by a shorter list of inputs."""
    return (node, 0) if len(node.inputs) > 2 and not node.input(2).name else None


@fault("AttentionFusion", at="Softmax", needs="Mul Sub Unsqueeze")
def attention_with_soft_mask(node: Node) -> Edge | None:
    """A mask of floats is cast to integers, so whatever is under 1 is hidden entirely."""
    scores = node.input(0).made_by("Add")
    penalty = scores and scores.input(1).made_by("Mul")
    hidden = penalty and penalty.input(0).made_by("Sub")
    if not hidden or node.opset > _LAST_ATTENTION_OPSET:
        return None
    kept = hidden.input(1).before("Cast")
    is_soft = kept.before("Cast Unsqueeze").dtype not in ("bool", "int32", "int64")
    return (node, 0) if kept.made_by("Unsqueeze") and is_soft else None


@fault("EmbedLayerNormFusion", at="Gather", needs="Add Softmax")
def token_ids_of_any_rank(node: Node) -> Edge | None:
    """The pass reads the ids' shape, and the process crashes if they have none."""
    is_embedding = node.input(0).rank == 2 and node.input(0).is_constant and node.output.read_by("Add")
    has_no_shape = node.input(1).rank is None and node.opset <= _LAST_ATTENTION_OPSET
    return (node, 1) if is_embedding and has_no_shape else None


def _scaling_at(root: Node) -> _Scaling | None:
    add = root.input(0).made_by("Add")
    terms = add.inputs if add else root.inputs
    mean = next((term.producer for term in terms if term.made_by("ReduceMean")), None)
    power = mean and mean.input(0).made_by("Pow Mul")
    divisions = [node for node in root.output.read_by("Div") if not node.input(0).is_constant]
    if not (mean and power and divisions) or root.output.is_constant:
        return None
    quotients = divisions[0].output.after("Cast")
    products = [(product, product.other_input(y)) for y in quotients for product in y.read_by("Mul")]
    # The passes want a vector as the gain, and a mean over the last axis.
    products = [(product, gain) for product, gain in products if {x.rank for x in product.inputs} & {1, None}]
    if not products or _spares_last_axis(mean):
        return None
    return _Scaling(power, mean, add.other_input(mean.output) if add else None, divisions[0], products)


def _spares_last_axis(mean: Node) -> bool:
    axes, rank = mean.ints("axes", 1), mean.input(0).rank
    if not axes or -1 in axes:
        return False
    return rank is None or rank - 1 not in axes


def _without_cast(value: Value) -> Value:
    cast = value.made_by("Cast")
    return cast.input(0) if cast else value


def _is_rms_norm(scaling: _Scaling) -> bool:
    power, epsilon, axes = scaling.power, scaling.epsilon, _axes(scaling.mean)
    is_square = power.input(1).scalar == 2 if power.op_type == "Pow" else power.input(0) is power.input(1)
    rank = scaling.x.rank or 1
    return (
        is_square
        and scaling.x.rank != 1  # or the quotient may be taken for the gain
        and (power.op_type == "Mul" or (power.input(1).rank or 0) <= rank)
        and axes is not None
        and axes == list(range(-len(axes), 0))
        and (epsilon is None or (epsilon.scalar is not None and (epsilon.rank or 0) <= rank))
        and scaling.division.input(0).before("Cast") is scaling.x
        and all(_fits(gain, scaling) for _, gain in scaling.products)
    )


def _axes(mean: Node) -> list[int] | None:
    """Return a mean's axes in order, counted from the end. None if they are unknown, or not kept."""
    axes, rank = mean.ints("axes", 1), mean.input(0).rank
    if not axes or not mean.attribute("keepdims", 1) or (rank is None and max(axes) >= 0):
        return None
    return sorted(axis if axis < 0 else axis - (rank or 0) for axis in axes)


def _fits(weight: Value, scaling: _Scaling) -> bool:
    """Whether a gain or a bias has the shape of the axes that are normalized."""
    axes, shape = _axes(scaling.mean), scaling.x.shape
    if axes is None or weight.shape is None or len(weight.shape) != len(axes):
        return False
    # A size that is unknown is taken not to be 1, since a norm of one element is of no use.
    sizes = shape[-len(axes) :] if shape else [None] * len(axes)
    pairs = zip(weight.shape, sizes, strict=False)
    return all(ours == theirs if isinstance(theirs, int) else ours != 1 for ours, theirs in pairs)
