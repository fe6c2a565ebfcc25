"""Sampling images at the points of a grid."""

from graphferry.exporter.composites.math.elementary import round_half_away
from graphferry.exporter.composites.tensor.layout import along, swap_last_axes
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir, release


@pir.rule("affine_grid")
@legacy.rule("affine_grid", "Theta, OutputShape|output_shape -> Output")
def affine_grid(op: Emitter, theta: Value, shape: Ints, *, align_corners: bool = True) -> Value:
    rank = theta.shape[1]
    if not isinstance(rank, int):
        raise Unsupported("needs to know whether its grid has two dimensions or three")
    sizes = op.Slice(shape, [2], [2 + rank])
    columns = []
    for axis in reversed(range(rank)):  # x comes first
        count = op.cast(op.Gather(sizes, axis), theta.dtype)
        steps = op.cast(op.Range(0, op.Gather(sizes, axis), 1), theta.dtype)
        points = steps * 2 / (count - 1) - 1 if align_corners else (steps * 2 + 1) / count - 1
        columns.append(along(op, points, axis, rank + 1))
    base = op.Concat(
        *(op.Expand(c, op.ints(sizes, 1)) for c in [*columns, op.constant(1, theta.dtype)]), axis=-1
    )
    return op.reshape(op.Flatten(base, axis=rank) @ swap_last_axes(op, theta), op.size(theta, 0), sizes, rank)


@pir.rule("grid_sample")
@legacy.rule("grid_sampler", "X, Grid -> Output")
def grid_sample(
    op: Emitter,
    x: Value,
    grid: Value,
    *,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
) -> Value:
    if mode == "bilinear":
        return op.GridSample(x, grid, mode="linear", padding_mode=padding_mode, align_corners=align_corners)
    if mode != "nearest":
        raise Unsupported(f"has mode={mode!r}")
    # Pick the pixels here, because Paddle and ONNX round halves differently.
    sizes = op.cast(op.Gather(op.Shape(x), list(range(x.rank - 1, 1, -1))), grid.dtype)
    span, margin = (sizes - 1, 0.0) if align_corners else (sizes, 0.5)
    unrolled = (grid + 1) * 0.5 * span
    if padding_mode == "reflection":
        folded = op.Mod(op.Abs(unrolled), op.Max(2 * span, 1), fmod=1)
        unrolled = op.Min(folded, 2 * span - folded)
    pixels = unrolled - margin if padding_mode == "zeros" else op.Max(op.Min(unrolled - margin, sizes - 1), 0)
    nearest = op.Round(pixels) if release(op) >= (3, 2) else round_half_away(op, pixels)
    if x.rank == 5 and release(op) < (3, 2):  # These releases check the bounds before they round.
        nearest = op.Where((pixels < 0) | (pixels > sizes - 1), -1, nearest)
    return op.GridSample(x, (2 * nearest + 1) / sizes - 1, mode="nearest")
