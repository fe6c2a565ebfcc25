from tensorflow import keras

layers = keras.layers


def reshape(d):
    x = d.floats(d.size(), 2, d.size(), 3)
    return [
        layers.Flatten()(x),
        layers.Flatten("channels_first")(x),
        layers.Flatten()(d.floats(d.size())),
        layers.Reshape((3, -1))(x),
        layers.Permute((3, 1, 2))(x),
        layers.RepeatVector(2)(d.floats(d.size(), 3)),
    ]


def crop_pad_and_repeat(d):
    data_format, results = d.each("channels_last", "channels_first"), []
    for rank in (1, 2, 3):
        x = d.floats(
            d.size(1, 2), 3, *(d.size(3, 4) for _ in range(rank - 1)), 3, dtype=d.pick("float32", "int32")
        )
        layout = {"data_format": data_format} if rank > 1 else {}
        for kind in ("Cropping", "ZeroPadding"):
            pairs = tuple((d.int(0, 1), d.int(0, 1)) for _ in range(rank))
            results.append(getattr(layers, f"{kind}{rank}D")(pairs if rank > 1 else pairs[0], **layout)(x))
        factors = [d.int(1, 3) for _ in range(rank)]
        results.append(
            getattr(layers, f"UpSampling{rank}D")(factors if rank > 1 else factors[0], **layout)(x)
        )
    return results


def interpolate(d):
    methods = ["bilinear", "bicubic", "lanczos3", "lanczos5"]
    methods += ["area", "gaussian", "mitchellcubic"] if d.generation == 2 else []
    x, data_format = d.floats(1, 2, d.size(2, 3), 2), d.each("channels_last", "channels_first")
    return [layers.UpSampling2D((d.int(1, 3), d.int(2, 3)), data_format, method)(x) for method in methods]
