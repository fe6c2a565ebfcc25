"""Fourier transforms, and the features of sound that are made from them."""

import numpy as np

from graphferry.exporter.composites.math import fourier
from graphferry.exporter.composites.nn import patches
from graphferry.exporter.lowering import Complex, Emitter, Ints, Value
from graphferry.exporter.tensorflow.dialect import tf


def _mean_over(op: Emitter, total: Value, axes: list[int]) -> Value:
    return total / op.cast(op.ReduceProd(op.Gather(op.Shape(total), axes), keepdims=0), total.dtype)


def _cut(op: Emitter, x: Value, axes: list[int], lengths: Value) -> Value:
    for i, axis in enumerate(axes):  # one by one, so that each known length is kept
        length = op.Gather(lengths, i)
        if length.constant is None or x.shape[axis] != length.constant:
            x = op.Gather(x, op.Range(0, length, 1), axis=axis)
    return x


def _rules(suffix: str, axes: list[int]) -> None:
    @tf.rule(f"FFT{suffix}")
    def forward(op: Emitter, z: Complex) -> Complex:
        return fourier.transform(op, z, axes, inverse=False)

    @tf.rule(f"IFFT{suffix}")
    def inverse(op: Emitter, z: Complex) -> Complex:
        return fourier.transform(op, z, axes, inverse=True).map(lambda part: _mean_over(op, part, axes))

    @tf.rule(f"RFFT{suffix}", ignores="Tcomplex")
    def from_real(op: Emitter, x: Value, lengths: Ints) -> Complex:
        return fourier.from_real(op, _cut(op, x, axes, lengths), axes)

    @tf.rule(f"IRFFT{suffix}", ignores="Treal")
    def to_real(op: Emitter, z: Complex, lengths: Ints) -> Value:
        half = z.map(lambda part: _cut(op, part, axes[:-1], lengths))
        return _mean_over(op, fourier.to_real(op, half, axes, op.Gather(lengths, len(axes) - 1)), axes)


_rules("", [-1])
_rules("2D", [-2, -1])
_rules("3D", [-3, -2, -1])


@tf.rule("AudioSpectrogram")
def spectrogram(
    op: Emitter, sound: Value, *, window_size: int, stride: int, magnitude_squared: bool
) -> Value:
    """[samples, channels] becomes [channels, frames, frequencies]."""
    count = patches.piece_count(op.size(sound, 0), window_size, stride)
    positions = op.Transpose(patches.tap_positions(op, window_size, count, stride), perm=[1, 0])
    frames = op.Gather(op.cast(op.Transpose(sound, perm=[1, 0]), "float64"), positions, axis=1)
    hann = op.constant(np.hanning(window_size + 1)[:-1])
    spare = 2 ** (window_size - 1).bit_length() - window_size
    z = fourier.from_real(op, op.Pad(frames * hann, [0, 0, 0, 0, 0, spare]), [-1])
    power = op.cast(z.real * z.real + z.imaginary * z.imaginary, "float32")
    return power if magnitude_squared else op.Sqrt(power)


@tf.rule("Mfcc")
def cepstrum(
    op: Emitter,
    power: Value,
    sample_rate: Value,
    *,
    lower_frequency_limit: float,
    upper_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Value:
    bands, limits = filterbank_channel_count, (lower_frequency_limit, upper_frequency_limit)
    filters = _mel_filters(op, op.size(power, -1), op.scalar(sample_rate, "float64"), bands, *limits)
    loudness = op.Log(op.Max(op.Sqrt(op.cast(power, "float64")) @ filters, 1e-12))
    angles = np.outer(np.arange(bands) + 0.5, np.arange(dct_coefficient_count)) * np.pi / bands
    return op.cast(loudness @ op.constant(np.cos(angles) * np.sqrt(2 / bands)), "float32")


def _mel_filters(op: Emitter, count: Value, rate: Value, bands: int, low: float, high: float) -> Value:
    """Return [frequencies, bands]: triangles that are evenly spaced in mels."""
    corners, width = np.linspace(np.log1p(low / 700), np.log1p(high / 700), bands + 2, retstep=True)
    bins = op.Unsqueeze(op.cast(op.Range(0, count, 1), "float64"), [1])
    hertz = rate / 2 / op.cast(count - 1, "float64")
    triangles = op.Relu(
        1 - op.Abs(op.Log(bins * hertz / 700 + 1) - op.constant(corners[1:-1])) / float(width)
    )
    return op.Where((bins >= op.Floor(low / hertz + 1.5)) & (bins <= high / hertz), triangles, 0)
