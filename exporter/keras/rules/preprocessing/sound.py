"""Spectrograms."""

import math
from typing import Any

import numpy as np

from graphferry.exporter.composites.math.elementary import atan2
from graphferry.exporter.composites.tensor.layout import merge_axes, moved, swap_last_axes
from graphferry.exporter.keras.dialect import Layer, keras
from graphferry.exporter.keras.serialized import Config
from graphferry.exporter.keras.windows import convolve, is_channels_last
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import Array, DType

_EPSILON = 1e-7


def _mel_matrix(frequencies: int, bands: int, sampling_rate: float, low: float, high: float) -> Array:
    """Each band is a triangle on the mel scale. The constant frequency counts for none."""

    def mel(hertz: Any) -> Any:
        return 1127 * np.log1p(hertz / 700)

    mels = mel(np.linspace(0, sampling_rate / 2, frequencies))[:, None]
    edges = np.linspace(mel(low), mel(high), bands + 2)
    matrix: Array = np.maximum(1 - np.abs(mels - edges[1:-1]) / (edges[1] - edges[0]), 0)
    matrix[0] = 0
    return matrix


@keras.layer("MelSpectrogram")
def mel_spectrogram(
    op: Emitter,
    x: Value,
    *,
    dtype: DType,
    fft_length: int,
    sequence_stride: int,
    sequence_length: int,
    window: Any,
    sampling_rate: float,
    num_mel_bins: int,
    min_freq: float,
    max_freq: float,
    power_to_db: bool,
    top_db: float,
    mag_exp: float,
    min_power: float,
    ref_power: float,
) -> Value:
    framing = {
        "sequence_length": sequence_length,
        "sequence_stride": sequence_stride,
        "fft_length": fft_length,
    }
    real, imaginary = Layer("ops.STFT", framing, {})(op, op.cast(x, dtype), window=window)
    power = real * real + imaginary * imaginary
    power = power if mag_exp == 2 else op.Pow(op.Sqrt(power), op.constant(mag_exp, dtype))
    y = power @ op.constant(
        _mel_matrix(fft_length // 2 + 1, num_mel_bins, sampling_rate, min_freq, max_freq), dtype
    )
    if power_to_db:
        y = op.Log(op.Max(y, min_power)) * (10 / math.log(10)) - 10 * math.log10(
            max(abs(ref_power), min_power)
        )
        y = op.Max(y, op.ReduceMax(y, keepdims=0) - top_db)  # of the whole batch, as in Keras
    return swap_last_axes(op, y)


def _kernels(config: Config) -> str:
    return {"real": "real_kernel", "imag": "imag_kernel"}.get(config["mode"], "real_kernel imag_kernel")


# The kernels hold the window and the scaling.
@keras.layer("STFTSpectrogram", weights=_kernels, ignores="fft_length periodic scaling window")
def stft_spectrogram(
    op: Emitter,
    x: Value,
    *,
    real_kernel: Value | None,
    imag_kernel: Value | None,
    mode: str,
    frame_length: int,
    frame_step: int | None,
    padding: str,
    expand_dims: bool,
    data_format: str | None,
) -> Value:
    channels = moved(op, x, -1, 1) if is_channels_last(data_format) else x
    signals = op.Unsqueeze(merge_axes(op, channels, 0, 2), [1])
    kernels = [kernel for kernel in (real_kernel, imag_kernel) if kernel is not None]
    parts = [
        convolve(op, signals, kernel, None, frame_step or frame_length // 2, padding) for kernel in kernels
    ]
    y = _in_mode(op, parts, mode)
    y = op.reshape(y, op.Shape(channels, end=2), op.Shape(y, start=1))  # [row, channel, frequency, time]
    if expand_dims:
        return op.Transpose(y, perm=[0, 3, 2, 1] if is_channels_last(data_format) else [0, 1, 3, 2])
    y = merge_axes(op, y, 1, 3)
    return swap_last_axes(op, y) if is_channels_last(data_format) else y


def _in_mode(op: Emitter, parts: list[Value], mode: str) -> Value:
    """Each part is [signal, frequency, time]."""
    if mode in ("real", "imag", "stft"):
        return op.Concat(*parts, axis=1)
    real, imaginary = parts
    if mode == "angle":
        return atan2(op, imaginary, real)
    power = real * real + imaginary * imaginary
    if mode == "psd":  # All but the first and the last frequency stand for two.
        return power + op.Pad(op.Slice(power, [1], [-1], [1]), [1, 1], None, [1])
    if mode not in ("magnitude", "log"):
        raise Unsupported(f"has mode={mode!r:.60}")
    magnitude = op.Sqrt(op.Max(power, _EPSILON))
    return magnitude if mode == "magnitude" else op.Log(magnitude)
