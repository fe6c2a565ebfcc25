"""Fourier transforms and complex numbers."""

import math
from collections.abc import Callable

from graphferry.exporter.composites.math import elementary, fourier
from graphferry.exporter.composites.nn import patches
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir


@pir.rule("as_complex")
@legacy.rule("as_complex", "X -> Out")
def as_complex(op: Emitter, pairs: Value) -> Complex:
    return Complex(op.Gather(pairs, 0, axis=-1), op.Gather(pairs, 1, axis=-1))


@pir.rule("as_real")
@legacy.rule("as_real", "X -> Out")
def as_real(op: Emitter, z: Complex) -> Value:
    return op.Concat(op.Unsqueeze(z.real, [-1]), op.Unsqueeze(z.imaginary, [-1]), axis=-1)


@pir.rule("real")
@legacy.rule("real", "X -> Out")
def real(op: Emitter, z: Complex) -> Value:
    return z.real


@pir.rule("imag")
@legacy.rule("imag", "X -> Out")
def imaginary(op: Emitter, z: Complex) -> Value:
    return z.imaginary


def _normalizer(
    op: Emitter, signal: Value, axes: list[int], normalization: str, forward: bool
) -> Callable[[Value], Value]:
    if normalization not in ("ortho", "forward", "backward"):
        raise Unsupported(f"has normalization={normalization!r}")
    if normalization == ("backward" if forward else "forward"):
        return lambda part: part
    count = op.cast(op.ReduceProd(op.Gather(op.Shape(signal), axes), keepdims=0), signal.dtype)
    return lambda part: part / (op.Sqrt(count) if normalization == "ortho" else count)


@pir.rule("fft_c2c")
@legacy.rule("fft_c2c", "X -> Out")
def fft_c2c(op: Emitter, z: Complex, *, axes: list[int], normalization: str, forward: bool) -> Complex:
    y = fourier.transform(op, z, axes, inverse=not forward)
    return y.map(_normalizer(op, z.real, axes, normalization, forward))


@pir.rule("fft_r2c")
@legacy.rule("fft_r2c", "X -> Out")
def fft_r2c(
    op: Emitter, x: Value, *, axes: list[int], normalization: str, forward: bool, onesided: bool
) -> Complex:
    y = fourier.from_real(op, x, axes, inverse=not forward, onesided=onesided)
    return y.map(_normalizer(op, x, axes, normalization, forward))


@pir.rule("fft_c2r")
@legacy.rule("fft_c2r", "X -> Out")
def fft_c2r(
    op: Emitter, z: Complex, *, axes: list[int], normalization: str, forward: bool, last_dim_size: int = 0
) -> Value:
    length = op.constant(last_dim_size) if last_dim_size else 2 * op.size(z.real, axes[-1]) - 2
    y = fourier.to_real(op, z, axes, length, inverse=not forward)
    return _normalizer(op, y, axes, normalization, forward)(y)


@pir.rule("stft")
@legacy.rule("stft", "X, Window -> Out")
def stft(
    op: Emitter, x: Value, window: Value, *, n_fft: int, hop_length: int, normalized: bool, onesided: bool
) -> Complex:
    frames = patches.frames(op, x, n_fft, hop_length, axis=-1) * op.Unsqueeze(window, [1])
    normalization = "ortho" if normalized else "backward"
    return fft_r2c(op, frames, axes=[1], normalization=normalization, forward=True, onesided=onesided)


@pir.rule("complex")
@legacy.rule("complex", "X, Y -> Out")
def from_parts(op: Emitter, real: Value, imaginary: Value) -> Complex:
    return Complex(op.Expand(real, op.Shape(imaginary)), op.Expand(imaginary, op.Shape(real)))


@pir.rule("conj")
@legacy.rule("conj", "X -> Out")
def conjugate(op: Emitter, z: Value | Complex) -> Value | Complex:
    return z.conjugate() if isinstance(z, Complex) else z


@pir.rule("angle")
@legacy.rule("angle", "X -> Out")
def angle(op: Emitter, z: Value | Complex) -> Value:
    if isinstance(z, Complex):
        return elementary.atan2(op, z.imaginary, z.real)
    return op.cast(z < 0, z.dtype) * math.pi
