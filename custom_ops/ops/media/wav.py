"""WAV files of 16-bit samples, as numbers from -1 to 1."""

import io
import wave

import numpy as np
import numpy.typing as npt

from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.media.files import describe
from graphferry.errors import GraphferryError

Sound = npt.NDArray[np.float32]

MAX_SAMPLES = 1 << 27  # in all channels together: 23 minutes of stereo at 48 kHz
MAX_CHANNELS = (1 << 15) - 1  # a header has 16 bits for the bytes of one sample in all channels
MAX_HEADER_BYTES = 1 << 22
_FULL_SCALE = 1 << 15


def decode_wav(data: npt.NDArray[np.object_], *, samples: int, channels: int) -> tuple[Sound, int]:
    stored, rate = _read(data.item())
    samples = len(stored) if samples < 0 else samples
    channels = stored.shape[1] if channels < 0 else channels
    if channels > MAX_CHANNELS:
        raise GraphferryError(f"the sound has {channels:,} channels, and the limit is {MAX_CHANNELS:,}")
    if samples * channels > MAX_SAMPLES:
        raise GraphferryError(
            f"the sound has {samples * channels:,} samples, and the limit is {MAX_SAMPLES:,}"
        )
    sound = np.zeros((samples, channels), np.float32)
    sound[: len(stored)] = stored[:samples].take(np.arange(channels), axis=1, mode="clip")
    sound /= _FULL_SCALE
    return sound, rate


def encode_wav(sound: Sound, rate: npt.NDArray[np.int32]) -> bytes:
    if rate <= 0 or not sound.shape[1]:
        raise GraphferryError(
            f"a WAV file needs channels and a positive rate, not {sound.shape[1]} and {rate}"
        )
    if sound.shape[1] > MAX_CHANNELS or 2 * sound.shape[1] * int(rate) >= 1 << 32:
        raise GraphferryError(f"a WAV file cannot hold {sound.shape[1]} channels at a rate of {rate}")
    scaled = np.clip(np.nan_to_num(sound).astype(np.float64) * _FULL_SCALE, -_FULL_SCALE, _FULL_SCALE - 1)
    rounded = np.trunc(scaled + np.copysign(0.5, scaled))  # halves go away from zero
    stream = io.BytesIO()
    with wave.open(stream, "wb") as file:
        file.setparams((sound.shape[1], 2, int(rate), len(sound), "NONE", ""))
        file.writeframes(rounded.astype(np.int16).tobytes())
    return stream.getvalue()


def _read(data: bytes) -> tuple[npt.NDArray[np.int16], int]:
    if data[:4] != b"RIFF" or data[8:12] != b"WAVE":
        raise GraphferryError(f"expected a WAV file, but {describe(data)}")
    # Recorders often leave the length of the whole file wrong, so it is ignored.
    header = io.BytesIO(b"RIFF\xff\xff\xff\xff" + data[8:MAX_HEADER_BYTES])
    try:
        with wave.open(header) as file:  # which stops where the samples start
            channels, width, rate, count, *_ = file.getparams()
    except (EOFError, RuntimeError) as error:  # The second is for a chunk that ends past the file.
        raise GraphferryError("cannot decode the WAV file: it is cut short") from error
    except wave.Error as error:
        raise GraphferryError(f"cannot decode the WAV file as plain 16-bit PCM: {error}") from error
    if width != 2:
        raise GraphferryError(f"the WAV file has {8 * width} bits to a sample, and only 16 are supported")
    if len(data) < header.tell() + count * channels * width:
        raise GraphferryError("cannot decode the WAV file: it has fewer samples than its header says")
    return np.frombuffer(data, "<i2", count * channels, header.tell()).reshape(count, channels), rate


# The sound is cut or padded with silence to `samples`, and its last channel repeated up to `channels`.
# -1 leaves either as it is.
DECODE_WAV = CustomOp(
    name="DecodeWav",
    inputs={"data": "string[]"},
    outputs={"sound": "float32[length, width]", "rate": "int32[]"},
    attributes={"samples": -1, "channels": -1},
    python=decode_wav,
)

ENCODE_WAV = CustomOp(
    name="EncodeWav",
    inputs={"sound": "float32[samples, channels]", "rate": "int32[]"},
    outputs={"data": "string[]"},
    python=encode_wav,
)
