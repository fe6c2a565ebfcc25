"""How TensorFlow spells the layouts of images, and the windows that slide over them."""

from collections.abc import Callable, Sequence

from graphferry.exporter.composites.nn.padding import Window
from graphferry.exporter.composites.tensor.layout import moved
from graphferry.exporter.lowering import Emitter, Unsupported, Value

Sizes = Sequence[int]


def is_channels_last(data_format: str) -> bool:
    if data_format not in ("NHWC", "NDHWC", "CHANNELS_LAST", "NCHW", "NCDHW", "CHANNELS_FIRST"):
        raise Unsupported(f"has data_format={data_format!r}")
    return data_format in ("NHWC", "NDHWC", "CHANNELS_LAST")


def with_rank(op: Emitter, x: Value, rank: int) -> Value:
    """An operator that takes one rank only tells that of its input."""
    return op.Reshape(x, [0] * rank) if x.type.shape is None else x


def to_nchw(op: Emitter, x: Value, data_format: str = "NHWC") -> Value:
    """Return an image with its channels first."""
    x = with_rank(op, x, len(data_format))
    return moved(op, x, -1, 1) if is_channels_last(data_format) else x


def from_nchw(op: Emitter, x: Value, data_format: str = "NHWC") -> Value:
    """Undo `to_nchw`."""
    return moved(op, x, 1, -1) if is_channels_last(data_format) else x


def in_nchw(op: Emitter, x: Value, data_format: str, compute: Callable[[Value], Value]) -> Value:
    """Run `compute` with the channels first, and return its result in the format of `x`."""
    return from_nchw(op, compute(to_nchw(op, x, data_format)), data_format)


def blank_nchw(op: Emitter, shape: Value, data_format: str) -> Value:
    """Return a channels-first stand-in for an image of which only the shape is given."""
    rank = len(data_format)
    order = [0, rank - 1, *range(1, rank - 1)] if is_channels_last(data_format) else list(range(rank))
    return op.Expand(False, op.Gather(shape, order))


def spatial(numbers: Sizes, data_format: str, neutral: int = 1) -> list[int]:
    """Drop the entries for the batch and the channels, which must do nothing."""
    batch, *rest = numbers
    channels = rest.pop(-1 if is_channels_last(data_format) else 0)
    if (batch, channels) != (neutral, neutral):
        raise Unsupported(f"slides over the batch or the channels: {list(numbers)}")
    return rest


def window_of(
    kernel: Sizes, strides: Sizes, padding: str, data_format: str, dilations: Sizes = (), explicit: Sizes = ()
) -> Window:
    """`kernel` is for the spatial axes, and the other lists are for all axes."""
    pads: list[int] | None = None if padding == "SAME" else [0] * 2 * len(kernel)
    if padding == "EXPLICIT":
        pads = spatial(explicit[::2], data_format, 0) + spatial(explicit[1::2], data_format, 0)
    rates = spatial(dilations, data_format) if dilations else [1] * len(kernel)
    return Window(kernel, spatial(strides, data_format), rates, pads)


def margins(op: Emitter, pairs: Value, rank: int) -> tuple[Value, Value]:
    """Split the paddings or the crops of `rank` axes into those before each axis, and those after."""
    pairs = op.Reshape(op.cast(pairs, "int64"), [rank, 2])
    return op.Gather(pairs, 0, axis=1), op.Gather(pairs, 1, axis=1)


def unambiguous(window: Window, x: Value) -> Window:
    """If SAME windows leave voxels over, one of TensorFlow's kernels centres them and the others do not."""
    if len(window.kernel) == 3 and window.pads is None:
        for size, span, stride in zip(x.shape[2:], window.spans, window.strides, strict=True):
            if ((size - 1) % stride + 1 if isinstance(size, int) else stride) - span > 1:
                raise Unsupported(
                    "may leave two or more voxels over, where TensorFlow's kernels disagree on SAME padding",
                    "Use VALID padding, and save the model again",
                )
    return window
