"""Convolution and pooling. In float64 they gather every window, then multiply or sum."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from graphferry.errors import GraphferryError
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.onnx.kernel_gaps.table import Table
from graphferry.ir.onnx.schemas import Schema

if TYPE_CHECKING:
    from graphferry.ir.onnx.emit.emitter import Emitter


@dataclass(frozen=True)
class _Axis:
    """How a window slides along one axis of the input."""

    op: Emitter
    size: Value
    kernel: Value | int
    stride: int
    dilation: int
    before: Value | int
    after: Value | int

    @property
    def reach(self) -> Value | int:
        return (self.kernel - 1) * self.dilation + 1

    def _grid(self, count: Value) -> tuple[Value, Value]:
        """Return the outputs' numbers as a column, and the taps' offsets as a row."""
        op = self.op
        return op.Unsqueeze(op.Range(0, count, 1), [1]), op.Range(0, self.kernel, 1) * self.dilation

    def positions(self, ceil_mode: int = 0) -> Value:
        """Return where each tap of each window lies."""
        room = self.size + self.before + self.after - self.reach
        count = (room + self.stride + (self.stride - 1) * ceil_mode) / self.stride
        if ceil_mode:  # No window may start in the padding at the end.
            count = self.op.Min(count, (self.size + self.before + self.stride - 1) / self.stride)
        outputs, taps = self._grid(count)
        return outputs * self.stride + taps - self.before

    def transposed_positions(self, extra: int) -> Value:
        """Return the input that reaches each output through each tap, or -1."""
        outputs, taps = self._grid(
            (self.size - 1) * self.stride + self.reach + extra - self.before - self.after
        )
        spread = outputs + self.before - taps
        return self.op.Where(self.op.Equal(self.op.Mod(spread, self.stride), 0), spread / self.stride, -1)


def with_stated_pads(
    op: Emitter, schema: Schema, count: int, inputs: Sequence[Value | None], attributes: Mapping[str, Any]
) -> list[Value] | None:
    """With `auto_pad`, a pool pads as if its window had no dilations. Return None if it has none."""
    x, auto_pad, dilations = inputs[0], str(attributes.get("auto_pad")), attributes.get("dilations") or [1]
    if x is None or not auto_pad.startswith("SAME") or max(dilations) <= 1:
        return None
    strides = attributes.get("strides") or [1] * len(dilations)
    totals = []
    for size, taps, stride, dilation in zip(
        x.shape[2:], attributes["kernel_shape"], strides, dilations, strict=True
    ):
        if stride != 1 and not isinstance(size, int):
            raise Unsupported(
                "pads a dilated window by a size that is not known", "Fix it:  --shape NAME=1,3,224,224"
            )
        last_start = (size - 1) % stride if isinstance(size, int) else 0  # counted back from the last pixel
        totals.append(max((taps - 1) * dilation - last_start, 0))
    smaller, larger = [total // 2 for total in totals], [total - total // 2 for total in totals]
    pads = smaller + larger if auto_pad == "SAME_UPPER" else larger + smaller
    return op.several(
        schema.name, count, x, **{**attributes, "auto_pad": None, "ceil_mode": None, "pads": pads}
    )


def without_idle_tail(
    op: Emitter, schema: Schema, count: int, inputs: Sequence[Value | None], attributes: Mapping[str, Any]
) -> list[Value] | None:
    """With `ceil_mode`, a pool leaves out a window that starts beyond the image, but inference counts it.

    So cut off what no window reaches. Return None if the two agree already.
    """
    x, window = inputs[0], attributes.get("kernel_shape", ())
    rank = len(window)
    if x is None or len(x.type.shape or ()) != rank + 2 or str(attributes.get("auto_pad")).count("SAME"):
        return None
    strides, dilations = (attributes.get(name) or [1] * rank for name in ("strides", "dilations"))
    pads = list(attributes.get("pads") or [0] * 2 * rank)
    if (len(strides), len(dilations), len(pads)) != (rank, rank, 2 * rank) or min(strides, default=0) < 1:
        return None  # for inference to refuse
    is_cut = False
    for axis, size in enumerate(x.shape[2:]):
        if not isinstance(size, int):
            continue
        room = pads[axis] + size + pads[rank + axis] - (window[axis] - 1) * dilations[axis] - 1
        tail = room % strides[axis]
        if room < 0 or not tail or room - tail + strides[axis] < pads[axis] + size:
            continue
        pixels = max(tail - pads[rank + axis], 0)
        if pixels and count > 1:  # Indices count the pixels of the whole image.
            continue
        pads[rank + axis] -= tail - pixels
        x = op.Slice(x, [0], [size - pixels], [axis + 2]) if pixels else x
        is_cut = True
    return (
        op.several(schema.name, count, x, **{**attributes, "auto_pad": None, "pads": pads})
        if is_cut
        else None
    )


def _axes(op: Emitter, x: Value, kernel: Sequence[Value | int], attributes: dict[str, Any]) -> list[_Axis]:
    count = len(kernel)
    auto_pad = attributes.get("auto_pad", "NOTSET")
    strides, dilations = (attributes.get(name, [1] * count) for name in ("strides", "dilations"))
    pads = attributes.get("pads", [0] * 2 * count)
    axes = []
    for i, (taps, stride, dilation) in enumerate(zip(kernel, strides, dilations, strict=True)):
        size = op.size(x, 2 + i)
        before = pads[i]
        after = pads[count + i]
        if auto_pad.startswith("SAME"):
            total = op.Max((size - 1) / stride * stride + (taps - 1) * dilation + 1 - size, 0)
            before = (total + int(auto_pad == "SAME_LOWER")) / 2
            after = total - before
        axes.append(_Axis(op, size, taps, stride, dilation, before, after))
    return axes


def _windows(op: Emitter, x: Value, positions: Sequence[Value]) -> Value:
    """Return [batch, channels, *taps, *outputs], with 0 for each position outside the input."""
    count = len(positions)
    x = op.Pad(x, [0] * (count + 4) + [1] * count)
    for axis, where in reversed(list(enumerate(positions, 2))):
        zero = op.size(x, axis) - 1
        x = op.Gather(x, op.Where((where >= 0) & (where < zero), where, zero), axis=axis)
    return op.Transpose(x, perm=[0, 1, *range(3, 2 + 2 * count, 2), *range(2, 2 + 2 * count, 2)])


def _filtered(op: Emitter, windows: Value, weight: Value, bias: Value | None, group: int) -> Value:
    batch = op.Shape(windows, end=1)
    outputs = op.Shape(windows, start=weight.rank)
    filters = op.Shape(weight, end=1)
    depth = op.ReduceProd(op.Shape(weight, start=1))
    columns = op.reshape(windows, batch, [group], depth, op.ReduceProd(outputs))
    y = op.reshape(op.reshape(weight, [group], filters / group, depth) @ columns, batch, filters, outputs)
    return y if bias is None else y + op.Reshape(bias, [-1] + [1] * (weight.rank - 2))


def _kernel(op: Emitter, weight: Value) -> list[Value]:
    return [op.size(weight, axis) for axis in range(2, weight.rank)]


def _conv(
    op: Emitter, x: Value, weight: Value, bias: Value | None = None, group: int = 1, **attributes: Any
) -> Value:
    positions = [axis.positions() for axis in _axes(op, x, _kernel(op, weight), attributes)]
    return _filtered(op, _windows(op, x, positions), weight, bias, group)


def _conv_transpose(
    op: Emitter, x: Value, weight: Value, bias: Value | None = None, group: int = 1, **attributes: Any
) -> Value:
    if "output_shape" in attributes or attributes.get("auto_pad", "").startswith("SAME"):
        raise GraphferryError("ConvTranspose in float64 needs its `pads`, not output_shape or auto_pad")
    axes = _axes(op, x, _kernel(op, weight), attributes)
    extras = attributes.get("output_padding", [0] * len(axes))
    positions = [axis.transposed_positions(extra) for axis, extra in zip(axes, extras, strict=True)]
    inputs = op.Shape(weight, end=1) / group
    outputs = op.Shape(weight, start=1, end=2)
    swapped = op.Transpose(op.reshape(weight, [group], inputs, outputs, [-1]), perm=[0, 2, 1, 3])
    weight = op.reshape(swapped, outputs * group, inputs, op.Shape(weight, start=2))
    return _filtered(op, _windows(op, x, positions), weight, bias, group)


def _window_sums(op: Emitter, x: Value, positions: Sequence[Value]) -> Value:
    return op.ReduceSum(_windows(op, x, positions), list(range(2, 2 + len(positions))), keepdims=0)


def _average_pool(
    op: Emitter,
    x: Value,
    kernel_shape: Sequence[int],
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    **attributes: Any,
) -> Value:
    axes = _axes(op, x, kernel_shape, attributes)
    positions = [axis.positions(ceil_mode) for axis in axes]
    y = _window_sums(op, x, positions)
    for i, (axis, where) in enumerate(zip(axes, positions, strict=True)):
        counted = where < axis.size + axis.after if count_include_pad else (where >= 0) & (where < axis.size)
        y = y / op.Reshape(op.ReduceSum(op.cast(counted, "float64"), [1]), [-1] + [1] * (len(axes) - 1 - i))
    return y


def _lp_pool(
    op: Emitter, x: Value, kernel_shape: Sequence[int], p: int = 2, ceil_mode: int = 0, **attributes: Any
) -> Value:
    positions = [axis.positions(ceil_mode) for axis in _axes(op, x, kernel_shape, attributes)]
    return op.Exp(op.Log(_window_sums(op, op.Pow(op.Abs(x), p), positions)) / p)


TABLE: Table = {
    ("AveragePool", "float64"): _average_pool,
    ("Conv", "float64"): _conv,
    ("ConvTranspose", "float64"): _conv_transpose,
    ("LpPool", "float64"): _lp_pool,
}
