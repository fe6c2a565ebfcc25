from tensorflow import keras

from support.draws import keras_3_only

layers = keras.layers


@keras_3_only
def mel_spectrogram(d):
    x = d.floats(d.size(1, 2), d.size(20, 40))
    options = {"sequence_stride": d.int(3, 8), "num_mel_bins": 3, "sampling_rate": 8000}
    d.tolerance = 1e-3
    return [
        layers.MelSpectrogram(16, sequence_length=d.each(11, 16), top_db=15, ref_power=2.0, **options)(x),
        layers.MelSpectrogram(12, window=d.each("hamming", None), power_to_db=False, mag_exp=1, **options)(x),
    ]


@keras_3_only
def stft_spectrogram(d):
    data_format, length = d.each("channels_last", "channels_first"), d.size(9, 14)
    x = d.floats(d.size(1, 2), *((length, 2) if data_format == "channels_last" else (2, length)))
    return [
        layers.STFTSpectrogram(
            mode,
            4,
            d.pick(None, 3),
            padding=d.pick("valid", "same"),
            expand_dims=d.flag(),
            data_format=data_format,
            window=None,
        )(x)
        for mode in ("log", "magnitude", "psd", "real", "imag", "angle", "stft")
    ]
