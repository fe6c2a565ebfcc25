"""The preprocessing layers whose answers differ between releases."""

from tensorflow import keras

layers = keras.layers


def by_release(d):
    pixels, column = d.ints(2, 5, 9, 1, low=0, high=255, dtype="uint8"), d.ints(2, 1, low=0, high=3)
    results = [
        layers.Resizing(3, 4)(pixels),
        layers.RandomCrop(3, 4)(d.floats(2, 5, 9, 1)),
        layers.RandomContrast(0.1)(pixels if d.release >= (2, 8) else d.floats(2, 2, 2, 1)),
        layers.CategoryEncoding(4, "one_hot")(column),
        layers.Discretization([-0.5, 1.5])(d.floats(2, 3)),
    ]
    if d.release < (2, 8):
        words = d.strings(2, 2, choices=["", "ferry", "quay"])
        results.append(layers.experimental.preprocessing.CategoryCrossing(2)([words, column, words]))
    if d.release >= (3, 0):
        cube, d.container = d.ints(2, 2, 3, low=0, high=3), "keras"
        results.append(layers.CategoryEncoding(4, "count")(cube))
        results.append(layers.Discretization([0.5, 1.5], output_mode="multi_hot")(cube))
    return results


by_release.draws = 1
