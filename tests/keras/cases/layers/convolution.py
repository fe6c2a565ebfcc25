from tensorflow import keras

from support.draws import keras_2_only

layers = keras.layers


def _image(d, rank, channels, data_format):
    sizes = [d.size(5, 7) for _ in range(rank)]
    return d.floats(
        d.size(1, 2), *([*sizes, channels] if data_format == "channels_last" else [channels, *sizes])
    )


def _data_format(d):
    """On a CPU, Keras 2 has few kernels for channels first."""
    return d.each("channels_last", "channels_first") if d.generation == 3 else "channels_last"


def _window(d, rank, *, is_square=False):
    def numbers(high):
        return [d.int(1, high)] * rank if is_square else [d.int(1, high) for _ in range(rank)]

    step = (
        {"dilation_rate": numbers(2)} if d.flag() and rank < 3 else {"strides": numbers(3 if rank < 3 else 2)}
    )
    return {"kernel_size": [d.int(1, 3) for _ in range(rank)], "use_bias": d.flag(), **step}


def conv(d):
    data_format, results = _data_format(d), []
    for rank, layer in enumerate([layers.Conv1D, layers.Conv2D, layers.Conv3D], 1):
        x = _image(d, rank, 2, data_format)
        for padding in ["valid", "same", "causal"][: 3 if rank == 1 else 2]:
            settings = {"padding": padding, "data_format": data_format, **_window(d, rank)}
            results.append(layer(2, activation=d.pick(None, "softmax"), **settings)(x))
    return results


def grouped(d):
    x = _image(d, 2, 4, "channels_last")
    return layers.Conv2D(4, groups=d.each(2, 4), padding="same", **_window(d, 2))(x)


@keras_2_only
def several_batch_axes(d):
    return layers.Conv1D(2, 2, padding="causal")(d.floats(d.size(), 2, d.size(), 3))


def depthwise_and_separable(d):
    data_format, results = _data_format(d), []
    for rank in (1, 2):
        x = _image(d, rank, 2, data_format)
        for padding in ("valid", "same"):
            settings = {"padding": padding, "data_format": data_format, "depth_multiplier": d.int(1, 2)}
            depthwise, separable = (
                getattr(layers, f"{kind}Conv{rank}D") for kind in ("Depthwise", "Separable")
            )
            results.append(depthwise(**settings, **_window(d, rank, is_square=True))(x))
            results.append(separable(3, activation="relu", **settings, **_window(d, rank, is_square=True))(x))
    return results


def transposed(d):
    results = []
    for rank in (1, 2, 3):
        x = d.floats(d.size(1, 2), *(d.size(1, 3) for _ in range(rank)), 2)
        for padding in ("valid", "same"):
            strides = [d.int(1, 3) for _ in range(rank)]
            added = d.pick(None, [d.int(0, stride - 1) for stride in strides])
            size = [d.int(1 if rank < 3 else 2, 4) for _ in range(rank)]
            if (
                added and padding == "same"
            ):  # TensorFlow demands a result that strides back to the input's size.
                added = [max(amount, 1 - taps % 2) for amount, taps in zip(added, size, strict=True)]
                added = added if all(map(int.__lt__, added, strides)) else None
            layer = getattr(layers, f"Conv{rank}DTranspose")
            results.append(layer(1, size, strides, padding, output_padding=added, use_bias=d.flag())(x))
    return results


@keras_2_only
def transposed_and_dilated(d):
    x = d.floats(d.size(1, 2), 3, 4, 2)
    return [layers.Conv2DTranspose(1, (2, 3), padding=p, dilation_rate=2)(x) for p in ("valid", "same")]


@keras_2_only
def locally_connected(d):
    data_format, results = d.each("channels_last", "channels_first"), []
    for rank, layer in enumerate([layers.LocallyConnected1D, layers.LocallyConnected2D], 1):
        x = d.floats(d.size(1, 2), *[3, 4, 3][: rank + 1])
        for implementation in (1, 2, 3):
            size, strides = ([d.int(1, high) for _ in range(rank)] for high in (3, 2))
            padding = "valid" if implementation == 1 else d.pick("valid", "same")
            results.append(layer(2, size, strides, padding, data_format, implementation=implementation)(x))
    return results
