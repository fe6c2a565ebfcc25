"""Where the pixels of a resized image lie in the original."""

from typing import NamedTuple

from graphferry.exporter.composites.nn import resampling
from graphferry.exporter.composites.nn.resampling import Taps
from graphferry.exporter.lowering import Emitter, Unsupported, Value

_CUBIC_TABLE = 1024  # TensorFlow looks the weights up, at this many points between two pixels


class Axis(NamedTuple):
    """Where the new pixels lie along one axis, in TensorFlow's float32 arithmetic."""

    old: Value
    new: Value
    align_corners: bool
    half_pixel: bool

    def step(self, op: Emitter) -> Value:
        gaps = op.cast(op.Min(self.old, self.new) > 1, "int64") if self.align_corners else 0
        return op.cast(self.old - gaps, "float32") / op.cast(self.new - gaps, "float32")

    def sources(self, op: Emitter) -> Value:
        """With `half_pixel`, these count from the image's edge, not from the first pixel's centre."""
        pixels = op.cast(op.Range(0, self.new, 1), "float32")
        return (pixels + 0.5 if self.half_pixel else pixels) * self.step(op)

    def points(self, op: Emitter) -> Value:
        return self.sources(op) - 0.5 if self.half_pixel else self.sources(op)

    def neighbours(self, op: Emitter) -> tuple[Value, Value, Value]:
        """Return the old pixels before and after each new one, and how far it lies towards the second."""
        points = self.points(op)
        before, after = (op.cast(whole, "int64") for whole in (op.Floor(points), op.Ceil(points)))
        return op.Max(before, 0), op.Min(after, self.old - 1), points - op.Floor(points)

    def nearest(self, op: Emitter) -> Value:
        return op.cast(self.sources(op), "float64") + 0.5 if self.align_corners else self.sources(op)

    def nearest_taps(self, op: Emitter) -> Taps:
        return Taps(
            op.Unsqueeze(op.Min(op.cast(self.nearest(op), "int64"), self.old - 1), [1]), op.constant([[1]])
        )

    def linear_taps(self, op: Emitter) -> Taps:
        return resampling.around(op, self.points(op), self.old, resampling.TRIANGLE)

    def cubic_taps(self, op: Emitter) -> Taps:
        points = op.cast(op.Round(self.points(op) * _CUBIC_TABLE), "float64") / _CUBIC_TABLE
        kernel = resampling.KEYS_CUBIC if self.half_pixel else resampling.SHARP_CUBIC
        return resampling.around(op, points, self.old, kernel, repeat_edges=not self.half_pixel)


def resized_axes(
    op: Emitter, old: Value, new: Value, align_corners: bool, half_pixel: bool = False
) -> list[Axis]:
    if align_corners and half_pixel:
        raise Unsupported("has both align_corners and half_pixel_centers, which TensorFlow refuses")
    return [Axis(op.Gather(old, i), op.Gather(new, i), align_corners, half_pixel) for i in range(2)]
