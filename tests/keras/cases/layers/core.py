from tensorflow import keras

from support.draws import keras_3_only

layers = keras.layers


def dense(d):
    x = d.floats(d.size(), *d.each((3,), (2, 3)))
    return [layers.Dense(2, activation=d.pick(None, "tanh"), use_bias=flag)(x) for flag in (True, False)]


def einsum_dense(d):
    x = d.floats(d.size(), d.size(), 3)
    heads = layers.EinsumDense("abc,cde->abde", (None, 2, 2), bias_axes=d.each("de", "d"))(x)
    merged = layers.EinsumDense("abcd,cde->abe", (None, 3), activation="relu")(heads)
    return [merged, layers.EinsumDense("...x,xy->...y", 2, bias_axes="y")(x)]


@keras_3_only
def ternary_dense(d):
    x = d.floats(d.size(), 5)
    return [layers.TernaryDense(3, threshold=threshold)(x) for threshold in (None, 0.3)]


def identity(d):
    x = d.floats(d.size(), 3, 2)
    names = ["Dropout", "GaussianDropout", "GaussianNoise", "AlphaDropout", "SpatialDropout1D"]
    image, volume = d.floats(2, 2, 2, 2), d.floats(2, 2, 2, 2, 2)
    spatial = [layers.SpatialDropout2D(0.5)(image), layers.SpatialDropout3D(0.5)(volume)]
    others = [layers.Identity()(x), layers.ActivityRegularization(0.1, 0.2)(x)]
    return [*others, *(getattr(layers, name)(0.5)(x) for name in names), *spatial]


def policies(d):
    """16-bit floats are rounded less often here than in Keras."""
    policy, d.tolerance = d.each(
        ("mixed_float16", 5e-3), ("float64", 1e-6), ("mixed_bfloat16", 4e-2), ("float16", 5e-3)
    )
    y = d.floats(d.size(), 4, 4, 2, low=-1, high=1)
    for layer in [
        layers.Conv2D(2, 2, padding="same", activation="gelu", dtype=policy),
        layers.BatchNormalization(dtype=policy),
        layers.UpSampling2D(dtype=policy),
        layers.MaxPooling2D(3, dtype=policy),
        layers.LayerNormalization(epsilon=0.5, dtype=policy),
        layers.GlobalAveragePooling2D(dtype=policy),
        layers.Dense(3, "silu", dtype=policy),
    ]:
        y = layer(y)
    return layers.Activation("linear", dtype="float32")(y)


policies.draws = 4


ternary_dense.draws = identity.draws = 1
