"""The front end of keyword spotters, which TFLite has taken over from TensorFlow."""

from __future__ import annotations

from typing import Any

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.exporter.tflite.dialect import tflite


@tflite.rule("AudioSpectrogram")
def spectrogram(
    op: Emitter, sound: Value, *, window_size: int, stride: int, magnitude_squared: bool = False
) -> Any:
    settings = {"window_size": window_size, "stride": stride, "magnitude_squared": bool(magnitude_squared)}
    return raw_op(op, "AudioSpectrogram", sound, **settings)


@tflite.rule("Mfcc")
def cepstrum(
    op: Emitter,
    power: Value,
    sample_rate: Value,
    *,
    lower_frequency_limit: float,
    upper_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Any:
    """TFLite reads the two limits as integers."""
    return raw_op(
        op,
        "Mfcc",
        power,
        sample_rate,
        lower_frequency_limit=float(int(lower_frequency_limit)),
        upper_frequency_limit=float(int(upper_frequency_limit)),
        filterbank_channel_count=filterbank_channel_count,
        dct_coefficient_count=dct_coefficient_count,
    )
