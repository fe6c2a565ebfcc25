from tensorflow import keras

from support.draws import keras_2_only, keras_3_only

layers = keras.layers


def _affine(d):
    return {"center": d.flag(), "scale": d.flag(), "epsilon": d.pick(1e-3, 0.1)}


def batch(d):
    image, rows = d.floats(d.size(), 2, 2, 2), d.floats(d.size(), *d.each((3,), (2, 3)))
    return [
        *(layers.BatchNormalization(axis, **_affine(d))(image) for axis in (1, 2, -1)),
        *(layers.BatchNormalization(axis, **_affine(d))(rows) for axis in (1, -1)),
        layers.BatchNormalization(renorm=True)(image),
    ]


def batch_called_in_training(d):
    rows = d.size(3, 4)
    x, mask = d.floats(rows, 3, 2), d.bools(rows, 3)
    return [
        layers.BatchNormalization(d.pick(1, -1), **_affine(d))(x, training=True),
        layers.BatchNormalization(trainable=False)(x, training=True),
        layers.BatchNormalization()(x, training=True, mask=mask),
    ]


@keras_2_only
def batch_in_older_forms(d):
    d.container = "h5"
    old = type("BatchNormalizationV1", (layers.BatchNormalization,), {})  # its name in TensorFlow 1.13
    keras.utils.get_custom_objects()[old.__name__] = old
    x = d.floats(d.size(), 2, 3, 2)
    return [old()(x), layers.experimental.SyncBatchNormalization()(x), layers.BatchNormalization([1, 3])(x)]


def within_rows(d):
    x = d.floats(d.size(), 4, 2, 4)
    return [
        *(layers.LayerNormalization(axis, **_affine(d))(x) for axis in (-1, 1, [2, 3], [1, 3])),
        *(layers.GroupNormalization(d.pick(1, 2, -1), axis, **_affine(d))(x) for axis in (-1, 1)),
        layers.GroupNormalization(2)(d.floats(d.size(), *d.each((4,), (d.size(), 4)))),
        *(layers.UnitNormalization(axis)(x) for axis in (-1, [1, 2])),
    ]


def unit_length_of_tiny_rows(d):
    return layers.UnitNormalization()(d.fed([[0, 0], [3e-8, 4e-8]], "float32"))


unit_length_of_tiny_rows.draws = 1


@keras_2_only
def groups_under_a_mask(d):
    rows = d.size()
    return layers.GroupNormalization(2)(d.floats(rows, 5, 4), mask=d.bools(rows, 5, 1))


@keras_3_only
def root_mean_square(d):
    x = d.floats(d.size(), 3, 3)
    return [
        *(layers.RMSNormalization(axis, epsilon=0.1)(x) for axis in (-1, 1, [1, 2])),
        layers.LayerNormalization(d.pick(1, -1), rms_scaling=True)(x),
    ]


def spectral(d):
    keras.utils.get_custom_objects()["SpectralNormalization"] = layers.SpectralNormalization  # for Keras 2
    x = d.floats(d.size(), 3, 3)
    wrapped = [layers.Dense(3, "tanh"), layers.Conv1D(2, 2, use_bias=False), layers.Dense(3)]
    wrappers = [layers.SpectralNormalization(layer) for layer in wrapped]
    results = [wrapper(x) for wrapper in wrappers]
    wrappers[-1].trainable = False
    return results
