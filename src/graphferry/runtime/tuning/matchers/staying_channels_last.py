"""Drop the transposes that onnxruntime leaves between its blocked layout and [N, H, W, C]."""

from graphferry.runtime.optimizer.graph import Size
from graphferry.runtime.tuning.editor import Editor
from graphferry.runtime.tuning.graph import BLOCKED, FUSED, Node, Value
from graphferry.runtime.tuning.matcher import matcher
from graphferry.runtime.tuning.matchers.blocked_values import ENTER, LEAVE, blocked_source, reduced_axes

_TO_FIRST, _TO_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


@matcher("Add", "Transpose", ENTER)
def channels_last_sum(edit: Editor, node: Node) -> None:
    """ConvNeXt's blocks add up channels-last results, which onnxruntime transposes one at a time."""
    x = _before_transpose(node.input(0))
    if node.op_type == "Add":
        _add_before_transposing(edit, node)
    elif x and node.op_type == ENTER and not node.attribute("channels_last", 0):
        edit.replace(node.output, edit.add(ENTER, [x], channels_last=1))
    elif x and node.attribute("perm") == _TO_LAST:
        edit.replace(node.output, x)


@matcher("ReduceMean")
def channels_last_mean(edit: Editor, mean: Node) -> None:
    """Keras pools a network's last activation after the copy out of the blocked layout."""
    x = mean.input(0)
    activation = x.made_by("Relu", "Sigmoid", FUSED + "QuickGelu")
    copy = (activation.input(0) if activation else x).made_by(LEAVE)
    if not copy or not copy.attribute("channels_last") or reduced_axes(mean) != [1, 2] or not x.only_reader:
        return
    y = copy.input(0)
    if activation:
        y = edit.add(activation.op_type, [y], **activation.attributes)
    y = edit.add(LEAVE, [edit.add(BLOCKED + "GlobalAveragePool", [y])], **copy.attributes)
    edit.replace(mean.output, y if mean.attribute("keepdims", 1) else edit.add("Flatten", [y], axis=1))


def _add_before_transposing(edit: Editor, total: Node) -> None:
    if not any(_before_transpose(x) and x.only_reader for x in total.inputs):
        return
    if not all(_before_transpose(x) or (blocked_source(x) and x.only_reader) for x in total.inputs):
        return
    y = edit.add("Add", [_before_transpose(x) or _copied_out_last(edit, x) for x in total.inputs])
    y.dtype, y.shape = total.output.dtype, _shape_when_last(total.output)
    edit.replace(total.output, edit.add("Transpose", [y], perm=_TO_FIRST))


def _copied_out_last(edit: Editor, x: Value) -> Value:
    assert x.producer
    copy = edit.add(LEAVE, x.producer.inputs, **x.producer.attributes | {"channels_last": 1})
    copy.dtype, copy.shape = x.dtype, _shape_when_last(x)
    return copy


def _before_transpose(x: Value) -> Value | None:
    transpose = x.made_by("Transpose")
    return transpose.input(0) if transpose and transpose.attribute("perm") == _TO_FIRST else None


def _shape_when_last(x: Value) -> tuple[Size, ...] | None:
    return tuple(x.shape[axis] for axis in _TO_LAST) if x.shape and x.rank == 4 else None
