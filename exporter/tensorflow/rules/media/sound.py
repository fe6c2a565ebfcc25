"""WAV files."""

from __future__ import annotations

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf


@tf.rule("DecodeWav")
def decode_wav(
    op: Emitter, contents: Value, *, desired_channels: int, desired_samples: int
) -> tuple[Value, Value]:
    sound, rate = op.custom(
        "DecodeWav", op.reshape(contents, []), samples=desired_samples, channels=desired_channels
    )
    desired = (desired_samples, desired_channels)
    sizes = [op.size(sound, axis) if size < 0 else size for axis, size in enumerate(desired)]
    return op.reshape(sound, *sizes), rate


@tf.rule("EncodeWav")
def encode_wav(op: Emitter, sound: Value, rate: Value) -> Value:
    return op.custom("EncodeWav", sound, op.reshape(rate, []))[0]
