"""Discrete Fourier transforms, without normalization."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphferry.exporter.composites.tensor.layout import along, moved
from graphferry.exporter.lowering import Complex, Emitter, Value

_LONGEST_BY_MATRIX = 512  # up to here a matrix product is the faster way in onnxruntime


def transform(op: Emitter, z: Complex, axes: Sequence[int], *, inverse: bool) -> Complex:
    for axis in axes:
        z = _along(op, z, z.real.axis(axis), inverse=inverse)
    return z


def from_real(
    op: Emitter, x: Value, axes: Sequence[int], *, inverse: bool = False, onesided: bool = True
) -> Complex:
    """`onesided` keeps the first n / 2 + 1 frequencies along the last of the axes."""
    z = _along(op, x, x.axis(axes[-1]), inverse=inverse, onesided=onesided)
    return transform(op, z, axes[:-1], inverse=inverse)


def to_real(op: Emitter, half: Complex, axes: Sequence[int], length: Value, *, inverse: bool = True) -> Value:
    """Transform a one-sided spectrum. The last of the axes gets this length."""
    axis = half.real.axis(axes[-1])
    whole = _whole_spectrum(op, transform(op, half, axes[:-1], inverse=inverse), axis, length)
    return _along(op, whole, axis, inverse=inverse).real


def _along(op: Emitter, x: Value | Complex, axis: int, *, inverse: bool, onesided: bool = False) -> Complex:
    real = x.real if isinstance(x, Complex) else x
    length = real.shape[axis]
    if isinstance(length, int) and length <= _LONGEST_BY_MATRIX:
        turns = (
            np.outer(np.arange(length), np.arange(length // 2 + 1 if onesided else length)) % length / length
        )
        waves = np.exp((2j if inverse else -2j) * np.pi * turns)
        matrix = Complex(*(op.constant(part, real.dtype) for part in (waves.real, waves.imag)))

        def times(part: Value, factors: Value) -> Value:
            return moved(op, moved(op, part, axis, -1) @ factors, -1, axis)

        return (
            x.product(matrix, times) if isinstance(x, Complex) else matrix.map(lambda part: times(real, part))
        )

    # onnxruntime's float32 transform loses digits at lengths other than powers of two.
    z = Complex.of(x).conjugate() if inverse else Complex.of(x)
    pairs = op.Concat(
        *(op.Unsqueeze(op.cast(part, "float64"), [-1]) for part in (z.real, z.imaginary)), axis=-1
    )
    result = op.cast(op.DFT(pairs, None, axis), real.dtype)
    if onesided:
        result = op.Slice(result, [0], op.ints(op.size(real, axis) / 2 + 1), [axis])
    y = Complex(op.Gather(result, 0, axis=-1), op.Gather(result, 1, axis=-1))
    return y.conjugate() if inverse else y


def _whole_spectrum(op: Emitter, half: Complex, axis: int, length: Value) -> Complex:
    """Return all `length` frequencies of a real signal, given the first length / 2 + 1."""
    frequencies = op.Range(0, length, 1)
    mirrored = op.Min(frequencies, length - frequencies)
    z = half.map(lambda part: op.Gather(part, mirrored, axis=axis))
    return Complex(
        z.real, op.Where(along(op, mirrored < frequencies, axis, z.real.rank), -z.imaginary, z.imaginary)
    )
