from tensorflow import keras

layers = keras.layers


def dense(d):
    x = d.floats(d.size(), *d.each((3,), (2, 3)))
    return [layers.Dense(2, activation=d.pick(None, "tanh"), use_bias=flag)(x) for flag in (True, False)]


def identity(d):
    x = d.floats(d.size(), 3, 2)
    names = ["Dropout", "GaussianDropout", "GaussianNoise", "AlphaDropout", "SpatialDropout1D"]
    image, volume = d.floats(2, 2, 2, 2), d.floats(2, 2, 2, 2, 2)
    spatial = [layers.SpatialDropout2D(0.5)(image), layers.SpatialDropout3D(0.5)(volume)]
    return [layers.Identity()(x), *(getattr(layers, name)(0.5)(x) for name in names), *spatial]
