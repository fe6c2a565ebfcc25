"""The preprocessing layers whose answers differ between releases of Keras 3."""

from tensorflow import keras

from support.draws import keras_3_only

layers = keras.layers


@keras_3_only
def by_release(d):
    pixels, column = d.ints(2, 5, 9, 1, low=0, high=255, dtype="uint8"), d.ints(3, 1, low=0, high=3)
    x, cube = d.floats(3, 1), d.ints(2, 2, 3, low=0, high=3)
    d.container = "keras"
    return [
        layers.Resizing(3, 4)(pixels),
        layers.RandomCrop(3, 4)(pixels),
        layers.RandomContrast(0.1)(pixels),
        layers.CategoryEncoding(4, "one_hot")(column),
        layers.CategoryEncoding(4, "count")(cube),
        layers.Discretization([-0.5, 1.5])(x),
        layers.Discretization([0.5, 1.5], output_mode="multi_hot")(cube),
    ]


by_release.draws = 1
