import tensorflow as tf

raw = tf.raw_ops
_RANKS = {"": 1, "2D": 2, "3D": 3}


def _parts(*spectra):
    return [part(z) for z in spectra for part in (tf.math.real, tf.math.imag)]


def _signal(d):
    shape, dtype = (2, d.size(3, 4), 3, d.size(4, 7)), d.pick("float32", "float64")
    return tf.complex(d.floats(*shape, dtype=dtype), d.floats(*shape, dtype=dtype))


def of_complex_signals(d):
    z = _signal(d)
    return _parts(*(getattr(raw, name + suffix)(input=z) for name in ("FFT", "IFFT") for suffix in _RANKS))


def of_real_signals(d):
    z, results = _signal(d), []
    for suffix, rank in _RANKS.items():
        lengths = [d.int(1, 3), d.int(2, 3), d.int(1, 4)][-rank:]
        lengths = d.fed(lengths, "int32") if d.flag() else lengths
        results += _parts(
            getattr(raw, f"RFFT{suffix}")(input=tf.math.real(z), fft_length=lengths, Tcomplex=z.dtype)
        )
        results.append(getattr(raw, f"IRFFT{suffix}")(input=z, fft_length=lengths, Treal=z.dtype.real_dtype))
    return results


def long_signals(d):
    d.tolerance = 1e-3
    length = d.each(1024, 600)
    z = tf.signal.rfft(tf.tile(d.floats(d.size(1, 2), 7), [1, 150]), [length])
    return tf.abs(z)[:, ::37], tf.signal.irfft(z, [length])[:, ::41]


def sound(d):
    x, size = d.floats(d.size(40, 70), d.int(1, 2)), d.pick(32, 25, 20)
    power = raw.AudioSpectrogram(input=x, window_size=size, stride=d.int(8, 20), magnitude_squared=True)
    options = {"lower_frequency_limit": d.pick(20, 300), "upper_frequency_limit": d.pick(4000, 3000)}
    options |= {"filterbank_channel_count": d.int(5, 12), "dct_coefficient_count": d.int(1, 5)}
    rate = d.fed(8000, "int32") if d.flag() else 16000
    return (
        power,
        raw.AudioSpectrogram(input=x, window_size=d.pick(9, 48), stride=16),
        raw.Mfcc(spectrogram=power, sample_rate=rate, **options),
    )
