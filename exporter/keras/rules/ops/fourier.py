"""Fourier transforms. `keras.ops` holds a complex tensor as a pair of real ones."""

from typing import Any

import numpy as np

from graphferry.exporter.composites.nn import patches
from graphferry.exporter.keras.functions import alike, function, tensor, wrappers
from graphferry.exporter.lowering import Complex, Const, Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.images import mirror_pad
from graphferry.exporter.tensorflow.raw_ops import raw_op

_COSINES = {"hann": (0.5, 0.5), "hamming": (0.54, 0.46)}

wrappers(
    {
        "tf.math.angle": "Angle input",
        "tf.math.conj": "Conj x",
        "tf.math.imag": "Imag input",
        "tf.math.real": "Real input",
        "tf.signal.fft": "FFT input",
        "tf.signal.fft2d": "FFT2D input",
        "tf.signal.ifft": "IFFT input",
        "tf.signal.ifft2d": "IFFT2D input",
    }
)
function("tf.dtypes.complex")(lambda op, real, imag: raw_op(op, "Complex", *alike(op, real, imag)))


def _pair(z: Complex) -> tuple[Value, Value]:
    return z.real, z.imaginary


def _on_pairs(name: str, op_type: str) -> None:
    """Before 3.11, FFT had an `axis` that it never used."""
    function(f"ops.{name}", ignores="axis")(lambda op, x: _pair(raw_op(op, op_type, Complex(*alike(op, *x)))))


_on_pairs("FFT", "FFT")
_on_pairs("FFT2", "FFT2D")
_on_pairs("IFFT2", "IFFT2D")


def _padded(op: Emitter, x: Value, before: Value | int, after: Value | int, fill: Any = None) -> Value:
    """Pad the last axis."""
    others = [0] * (x.rank - 1)
    return op.Pad(x, op.ints(others, before, others, after), fill)


@function("tf.signal.rfft")
def from_real(op: Emitter, x: Value, fft_length: Any = None) -> Any:
    size = op.ints(op.size(x, -1))
    length = size if fft_length is None else op.ints(tensor(op, fft_length))
    return raw_op(op, "RFFT", _padded(op, x, 0, op.Max(length - size, 0)), length)


@function("tf.signal.irfft")
def to_real(op: Emitter, z: Complex, fft_length: Any = None) -> Any:
    size = op.ints(op.size(z.real, -1))
    length = 2 * (size - 1) if fft_length is None else op.ints(tensor(op, fft_length))
    missing = op.Max(length / 2 + 1 - size, 0)
    return raw_op(op, "IRFFT", z.map(lambda part: _padded(op, part, 0, missing)), length)


function("ops.RFFT")(lambda op, x, *, fft_length=None: _pair(from_real(op, x, fft_length)))
function("ops.IRFFT")(lambda op, x, *, fft_length=None: to_real(op, Complex(*alike(op, *x)), fft_length))


@function("ops.ExtractSequences", frame_length="sequence_length", frame_step="sequence_stride")
@function("tf.signal.frame")
def frames(
    op: Emitter,
    x: Value,
    frame_length: Const[int],
    frame_step: Const[int],
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: int = -1,
) -> Value:
    axis, size = x.axis(axis), op.size(x, axis)
    count = patches.piece_count(size, frame_length, frame_step)
    if pad_end:
        count = (size + frame_step - 1) / frame_step
        missing = op.Max((count - 1) * frame_step + frame_length - size, 0)
        x = op.Pad(x, op.ints(0, missing), tensor(op, pad_value, x.dtype), [axis])
    taps = patches.tap_positions(op, frame_length, count, frame_step)
    return op.Gather(x, op.Transpose(taps, perm=[1, 0]), axis=axis)


def _window(op: Emitter, name: str, length: int, like: Value) -> Value:
    """TensorFlow's periodic windows are so only at an even length."""
    if name not in _COSINES:
        raise Unsupported(f"has the window {name!r:.60}")
    a, b = _COSINES[name]
    angles = 2 * np.pi * np.arange(length) / max(length - length % 2, 1)
    return op.constant(a - b * np.cos(angles) if length > 1 else [1], like.dtype)


@function("tf.signal.stft")
def tf_stft(
    op: Emitter,
    x: Value,
    frame_length: Const[int],
    frame_step: Const[int],
    fft_length: Const[int] | None = None,
    pad_end: bool = False,
) -> Any:
    pieces = frames(op, x, frame_length, frame_step, pad_end) * _window(op, "hann", frame_length, x)
    return from_real(op, pieces, fft_length or 2 ** (frame_length - 1).bit_length())


@function("ops.STFT")
def stft(
    op: Emitter,
    x: Value,
    *,
    sequence_length: int,
    sequence_stride: int,
    fft_length: int,
    window: Any = "hann",
    center: bool = True,
) -> tuple[Value, Value]:
    if center:
        x = mirror_pad(op, x, op.ints([0, 0] * (x.rank - 1), [fft_length // 2] * 2), mode="REFLECT")
    pieces = frames(op, x, fft_length, sequence_stride)
    if window is not None:
        weights = (
            _window(op, window, sequence_length, x)
            if isinstance(window, str)
            else tensor(op, window, x.dtype)
        )
        spare = fft_length - sequence_length
        pieces = pieces * _padded(op, weights, spare // 2, spare - spare // 2)
    return _pair(from_real(op, pieces))
