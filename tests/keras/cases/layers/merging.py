import numpy as np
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


def _masked_steps(d, rows, steps):
    """About a third of the steps are masked, and they are not zero by the time that they are merged."""

    def draw(shape):
        return np.round(d.random.uniform(1, 4, shape) * 8) / 8 * (d.random.random((*shape[:2], 1)) > 0.35)

    return layers.Dense(2)(layers.Masking()(d.tensor(draw, rows, steps, 2, dtype="float32")))


def with_masks(d):
    """The average over the steps shows the mask of each result."""
    rows, steps = d.size(3, 4), d.size(4, 5)
    x, y, plain = _masked_steps(d, rows, steps), _masked_steps(d, rows, steps), d.floats(rows, steps, 2)
    kinds = [layers.Add, layers.Multiply, layers.Maximum, layers.Concatenate]
    merged = [kind()(parts) for kind in kinds for parts in ([x, y], [y, plain, x])]
    merged.append(layers.Concatenate(1)([x, y]))
    return [*merged[2:6], *(layers.GlobalAveragePooling1D()(each) for each in merged)]


def which_layers_pass_masks(d):
    x = _masked_steps(d, d.size(3, 4), 4)
    between = [
        layers.Identity(),
        layers.Dropout(0.5),
        layers.ReLU(negative_slope=0.5),
        layers.BatchNormalization(),
        layers.LayerNormalization(),
        layers.EinsumDense("abc,cd->abd", (4, 2)),
        layers.Conv1D(2, 1),
        layers.Cropping1D(0),
        layers.Reshape((4, 2)),
    ]
    return [layers.GlobalAveragePooling1D()(layer(x)) for layer in between]


integers_among_floats.draws = dot.draws = which_layers_pass_masks.draws = 1
