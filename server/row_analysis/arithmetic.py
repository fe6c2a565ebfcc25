"""Rules for operators that compute."""

from collections.abc import Sequence

from graphferry.server.row_analysis.facts import (
    ONE,
    Fact,
    NotBatchable,
    Size,
    broadcast,
    common,
    or_unknown,
)
from graphferry.server.row_analysis.node import Node, rule


@rule(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Clip Cos Cosh Elu Erf Exp Floor Gelu "
    "HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu Shrink Sigmoid "
    "RegexFullMatch Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu"
)
def each_element(node: Node) -> Fact:
    return Fact(node.data().shape)


@rule("And BitShift BitwiseAnd BitwiseOr BitwiseXor Mean Mod Or Pow PRelu StringConcat Sum Xor")
def element_by_element(node: Node) -> Fact:
    return Fact(broadcast(*(node.data(index).shape for index in node.given())))


@rule("CastLike")
def cast_like(node: Node) -> Fact:
    node.moved(1)  # only its type matters
    return Fact(node.data().shape)


@rule("Dropout")
def dropout(node: Node) -> list[Fact]:
    if node.has(2):
        raise NotBatchable("may draw random numbers")
    return [Fact(node.data().shape)] * 2


@rule("QuantizeLinear DequantizeLinear")
def quantize(node: Node) -> Fact:
    x = node.data()
    if node.integer("block_size", 0):
        node.shared(0)
    elif node.shared(1).shape not in ((), (ONE,)):
        x.axis(node.integer("axis", 1))
    return Fact(x.shape)


@rule("MatMul")
def matmul(node: Node) -> Fact:
    a, b = node.data(0), node.data(1)
    a.axis(-1)
    b.axis(-min(b.rank, 2))
    columns = b.shape[-1:] if b.rank > 1 else ()
    return Fact(broadcast(a.shape[:-2], b.shape[:-2]) + a.shape[-2:-1] + columns)


@rule("MatMulInteger")
def integer_matmul(node: Node) -> Fact | list[Fact]:
    for matrix, zero_point in ((0, 2), (1, 3)):
        if node.has(zero_point) and node.shared(zero_point).shape not in ((), (ONE,)):
            node.shared(matrix)  # it has a zero point for each of its rows or columns
    return matmul(node)


@rule("Gemm")
def gemm(node: Node) -> Fact:
    a, b = node.data(0), node.data(1)
    summed_a, summed_b = (
        a.axis(0 if node.integer("transA", 0) else 1),
        b.axis(1 if node.integer("transB", 0) else 0),
    )
    shape = (a.shape[1 - summed_a], b.shape[1 - summed_b])
    return Fact(broadcast(shape, node.data(2).shape) if node.has(2) else shape)


@rule("Einsum")
def einsum(node: Node) -> Fact:
    operands, arrow, result = node.text("equation", "").replace(" ", "").partition("->")
    if not arrow or "." in operands:
        raise NotBatchable("has an equation that does not name every axis")
    sizes: dict[str, list[Size]] = {}
    for index, letters in enumerate(operands.split(",")):
        for letter, size in zip(letters, node.data(index).shape, strict=True):
            sizes.setdefault(letter, []).append(size)
    if any(size.counts_rows for letter in sizes.keys() - set(result) for size in sizes[letter]):
        raise NotBatchable("sums over the rows")
    return Fact(tuple(broadcast(*((size,) for size in sizes[letter]))[0] for letter in result))


@rule(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare"
)
def reduce(node: Node) -> Fact:
    x, axes = node.data(), node.constants("axes", 1)
    return _reduced(node, x, axes if axes or node.integer("noop_with_empty_axes", 0) else range(x.rank))


@rule("ArgMax ArgMin")
def arg_extreme(node: Node) -> Fact:
    return _reduced(node, node.data(), [node.integer("axis", 0)])


def _reduced(node: Node, x: Fact, axes: Sequence[int]) -> Fact:
    gone = set(map(x.axis, axes))
    if node.integer("keepdims", 1):
        return x.resized(dict.fromkeys(gone, ONE))
    return Fact(tuple(size for axis, size in enumerate(x.shape) if axis not in gone))


@rule("Softmax LogSoftmax Hardmax")
def softmax(node: Node) -> Fact:
    if node.opset < 13:  # it used to flatten every axis from `axis` on
        return _along_trailing_axes(node.data(), node.integer("axis", 1))
    return _along(node.data(), node.integer("axis", -1))


@rule("LpNormalization")
def lp_normalization(node: Node) -> Fact:
    return _along(node.data(), node.integer("axis", -1))


@rule("CumSum")
def cumulative_sum(node: Node) -> Fact:
    return _along(node.data(), *node.constants("axes", 1))


@rule("ReverseSequence")
def reverse_sequence(node: Node) -> Fact:
    x, lengths = node.data(0), node.data(1)
    common([x.shape[node.integer("batch_axis", 1)], *lengths.shape])
    return _along(x, node.integer("time_axis", 0))


@rule("Trilu")
def triangle(node: Node) -> Fact:
    return _along(node.data(), -2, -1)


@rule("LayerNormalization RMSNormalization")
def layer_normalization(node: Node) -> Fact:
    x = _along_trailing_axes(node.data(), node.integer("axis", -1))
    return Fact(broadcast(x.shape, *(node.data(index).shape for index in node.given())))


@rule("TopK")
def top_k(node: Node) -> list[Fact]:
    x = node.data()
    (k,) = node.numbers("", 1) or [node.integer("k", 0)]
    return [x.resized({x.axis(node.integer("axis", -1)): or_unknown(k)})] * 2


@rule("LSTM GRU RNN")
def recurrent(node: Node) -> list[Fact]:
    x = node.data()
    if node.integer("layout", 0):
        raise NotBatchable("has its batch first")
    steps, _ = x.shape[x.axis(0)], x.axis(2)
    # Lengths and initial states, with the axis of each that goes with the batch.
    starts = [node.data(i).shape[axis] for i, axis in ((4, 0), (5, 1), (6, 1)) if node.has(i)]
    batch = common([x.shape[1], *starts])
    if not batch.counts_rows:
        node.unread.update(node.given())
    state = (node.shared(1).shape[0], batch, node.shared(2).shape[2])
    return [Fact((steps, *state)), Fact(state), Fact(state)]


def _along(x: Fact, *axes: int) -> Fact:
    for axis in axes:
        x.axis(axis)
    return Fact(x.shape)


def _along_trailing_axes(x: Fact, first: int) -> Fact:
    return _along(x, *range(x.axis(first), x.rank))
