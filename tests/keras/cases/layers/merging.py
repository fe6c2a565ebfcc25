from tensorflow import keras

from support.draws import keras_3_only

layers = keras.layers


def elementwise(d):
    rows = d.size(3, 3)
    x, y, low = d.floats(rows, 3, 3), d.floats(rows, 1, 3), d.floats(rows, 3)
    many = [layers.Add, layers.Average, layers.Maximum, layers.Minimum, layers.Multiply]
    return [
        *(layer()([x, y, low]) for layer in many),
        layers.Subtract()([low, x]),
        layers.Concatenate(1)([x, y]),
        layers.Concatenate()([x, x]),
    ]


@keras_3_only
def integers_among_floats(d):
    rows = d.size()
    x, n = d.floats(rows, 2), d.ints(rows, 2, dtype="int32")
    return [
        layers.Concatenate()([n, x]),
        layers.Multiply()([n, x]),
        layers.Average()([n, n]),
        layers.Add()([n, n]),
    ]


def dot(d):
    rows = d.size()
    vector, matrix, cube = d.floats(rows, 3), d.floats(rows, 3, 3), d.floats(rows, 3, 2, 3)
    pairs = [
        (vector, vector, 1),
        (vector, matrix, -1),
        (matrix, vector, 1),
        (matrix, cube, (2, 1)),
        (cube, cube, (1, -1)),
    ]
    return [layers.Dot(axes, normalize=d.flag())([x, y]) for x, y, axes in pairs]
