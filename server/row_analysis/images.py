"""Rules for operators on batches of images, or of anything laid out as [batch, channels, ...]."""

from collections.abc import Sequence

from graphferry.server.row_analysis.facts import ONE, Fact, NotBatchable, Size, common, or_unknown
from graphferry.server.row_analysis.node import Node, rule

# With these, an axis that keeps its size keeps its values.
_PLAIN_COORDINATES = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
)


@rule("Conv QLinearConv")
def convolution(node: Node) -> Fact:
    x, weights = _images(node), node.shared(1 if node.type == "Conv" else 3)
    return Fact((x.shape[0], weights.shape[0], *_slide(node, x, [size.number for size in weights.shape[2:]])))


@rule("ConvTranspose")
def transposed_convolution(node: Node) -> Fact:
    x, channels = _images(node), node.shared(1).shape[1] * Size(node.integer("group", 1))
    return Fact((x.shape[0], channels, *(Size.unknown() for _ in x.shape[2:])))


@rule("AveragePool LpPool MaxPool")  # not MaxPool's indices, which count from the start of the batch
def pool(node: Node) -> Fact:
    x = _images(node)
    return Fact((*x.shape[:2], *_slide(node, x, node.integers("kernel_shape", ()))))


@rule("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def global_pool(node: Node) -> Fact:
    x = _images(node)
    return x.resized(dict.fromkeys(range(2, x.rank), ONE))


@rule("BatchNormalization GroupNormalization InstanceNormalization LRN")
def normalization(node: Node) -> Fact:
    if node.integer("training_mode", 0) or node.output_count > 1:
        raise NotBatchable("uses the statistics of the batch")
    return Fact(_images(node).shape)


@rule("DepthToSpace SpaceToDepth")
def move_pixels(node: Node) -> Fact:
    x = _images(node)
    return x.resized({axis: Size.unknown() for axis in range(1, x.rank)})


@rule("GridSample")
def grid_sample(node: Node) -> Fact:
    x, grid = _images(node, 0), _images(node, 1)
    return Fact((common([x.shape[0], grid.shape[0]]), x.shape[1], *grid.shape[1:-1]))


@rule("Resize")
def resize(node: Node) -> Fact:
    x = node.data()
    if node.text("coordinate_transformation_mode", "half_pixel") not in _PLAIN_COORDINATES:
        raise NotBatchable("may shift values along the axis of the rows")
    if node.text("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise NotBatchable("derives one size from another")
    if (
        node.text("mode", "nearest") != "nearest"
        and x.row_axis is not None
        and (x.rank < 4 or x.row_axis > 0)
    ):
        raise NotBatchable("gives the next row a weight of 0, which lets its NaNs through")
    axes = [axis % x.rank for axis in node.integers("axes", range(x.rank))]
    if node.has(3):
        sizes = dict(zip(axes, map(or_unknown, node.sizes(3)), strict=True))
    else:
        scales = zip(axes, node.numbers("scales", 1 if node.opset < 11 else 2) or (), strict=True)
        sizes = {axis: x.shape[axis] * or_unknown(scale) for axis, scale in scales}
    for axis, size in sizes.items():
        if size != x.shape[axis] and (size.counts_rows or x.shape[axis].counts_rows):
            raise NotBatchable("may resize the axis of the rows")
    return x.resized(sizes)


def _images(node: Node, index: int = 0) -> Fact:
    if (x := node.data(index)).row_axis not in (None, 0):
        raise NotBatchable("works along the axis of the rows")
    return x


def _slide(node: Node, x: Fact, kernel: Sequence[int | None]) -> list[Size]:
    """Return how many places a window takes along each spatial axis."""
    count = x.rank - 2
    is_plain = node.text("auto_pad", "NOTSET") == "NOTSET" and not node.integer("ceil_mode", 0)
    pads = node.integers("pads", [0] * 2 * count)
    strides, dilations = node.integers("strides", [1] * count), node.integers("dilations", [1] * count)
    sizes = []
    for axis, (size, width) in enumerate(zip(x.shape[2:], kernel, strict=True)):
        places = None
        if is_plain and size.number is not None and width is not None:
            room = size.number + pads[axis] + pads[axis + count] - (width - 1) * dilations[axis] - 1
            places = room // strides[axis] + 1 if room >= 0 else None
        sizes.append(or_unknown(places))
    return sizes
