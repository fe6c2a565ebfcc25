from tensorflow import keras

layers = keras.layers


def rescale_and_normalize(d):
    x, pixels = d.floats(d.size(), 2, 3), d.ints(d.size(), 3, low=0, high=255, dtype="uint8")
    return [
        layers.Rescaling(1 / 255)(pixels),
        layers.Rescaling([1.0, 2.0, 3.0], -1)(x),
        layers.Normalization(d.each(1, (1, 2)))(x),
        layers.Normalization(None, invert=True)(x),
        layers.Normalization(mean=[1.0, 2.0, 3.0], variance=[0.5, 2.0, 4.0])(pixels),
    ]
