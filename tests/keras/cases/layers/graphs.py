"""The ways in which a file can join its layers, and list their weights."""

from tensorflow import keras

from support.draws import keras_2_only

layers = keras.layers


def _two_towers(structure):
    a, b = keras.Input((3,), name="b"), keras.Input((2,), name="a")
    y, z = layers.Dense(2)(a), layers.Dense(3)(layers.Concatenate()([a, b]))
    return keras.Model(structure(a, b), structure(y, z))


def dicts_and_tuples(d):
    x, y = d.floats(d.size(2, 2), 3), d.floats(2, 2)
    by_key = _two_towers(lambda p, q: {"z": p, "y": q})({"y": y, "z": x})
    by_place = _two_towers(lambda p, q: (p, q))((by_key["y"], by_key["z"]))
    by_name = _two_towers(lambda p, q: [p, q])(
        {"a": y, "b": x} if d.release >= (3, 10) or d.generation == 2 else [x, y]
    )
    if d.each(True, False):
        return keras.Model({"q": x, "p": y}, {"b": by_place[0], "a": by_name[1], "c": by_key["z"]})
    return keras.Model((y, x), (by_place[1], by_name[0], by_name[0]))


def _frozen(d, layer):
    """Some are frozen as they are made, and more are once they are built."""
    d.parts.append(made := layer(trainable=d.pick(True, True, False)))
    return made


def _block(d, depth):
    x = y = keras.Input((2, 2))
    for _ in range(d.int(2, 3)):
        kind = d.pick("dense", "dense", "norm", "both", "heads", "steps", *["model"] * 3 * (depth < 2))
        if kind == "model":
            y = _block(d, depth + 1)(y)
        elif kind == "heads":
            y = _frozen(d, lambda **k: layers.MultiHeadAttention(1, 2, **k))(y, y)
        elif kind == "both":
            y = _frozen(
                d, lambda **k: layers.Bidirectional(layers.GRU(2, return_sequences=True), "sum", **k)
            )(y)
        elif kind == "steps":
            y = layers.TimeDistributed(_frozen(d, lambda **k: layers.Dense(2, **k)))(y)
        elif kind == "norm":
            y = _frozen(d, layers.BatchNormalization)(y)
        else:
            steps = [_frozen(d, lambda **k: layers.Dense(2, "tanh", **k)) for _ in range(2)]
            d.parts.append(model := keras.Sequential(steps))
            y = model(y)
    d.parts.append(model := keras.Model(x, y))
    return model


def frozen_parts(d):
    """Keras may load such a file wrongly, so the answers are those of the model that it saved."""
    d.container, d.parts, d.load = "h5", [], lambda model, _: model
    y = _block(d, 0)(d.floats(d.size(), 2, 2, low=-1, high=1))
    for _ in range(d.int(1, 4)):
        d.pick(*d.parts).trainable = d.pick(False, False, True)
    return y


def _towers(d):
    """Keras cannot load these."""
    d.load = lambda model, _: model
    shared, inner = layers.Dense(2, "tanh"), keras.Input((2,))
    block = keras.Sequential([keras.Input((2,)), layers.Dense(2), shared, layers.BatchNormalization()])
    return shared, block, keras.Model(inner, layers.Dense(2)(shared(block(layers.Dense(2)(inner)))))


def shared_across_levels(d):
    (shared, block, tower), x = _towers(d), d.floats(d.size(), 2)
    return layers.Dense(2)(shared(block(tower(x))))


def shared_before_nesting(d):
    """Keras 2 writes the inner model's call over the outer one's, and here the result is a valid graph."""
    (shared, block, tower), x = _towers(d), d.floats(d.size(), 2)
    d.container, d.may_refuse = "h5", "has saved only that model's calls" * (d.generation == 2)
    return [layers.Dense(2)(tower(shared(x))), block(x)]


def nested_calls(d):
    """A model that was called before, one that is called twice, and one whose results are the outputs."""
    x, inner = d.floats(d.size(), 2), keras.Input((2,))
    model = keras.Model(inner, [layers.Dense(2)(inner), layers.Dense(2, "tanh")(inner)])
    steps = keras.Sequential([layers.Dense(2), layers.Dense(2)])
    if d.release >= (3, 5) or d.generation == 2:
        steps(model(keras.Input((2,)))[0])
    return [*model(steps(steps(model(x)[1]))), steps(x)]


def steps_as_rows(d):
    x = d.floats(d.size(), d.size(), 3, 2)
    model = keras.Sequential([layers.Conv1D(2, 2), layers.GRU(2)])
    return layers.TimeDistributed(layers.Dense(2))(layers.TimeDistributed(model)(x))


def training_modes(d):
    x, inner = d.floats(3, 2), keras.Input((2,))
    norms = [layers.BatchNormalization(momentum=1.0) for _ in range(4)]
    model = keras.Model(inner, norms[1](norms[0](inner), training=False))
    other = keras.Sequential([keras.Input((2,)), norms[2]])
    return norms[3](layers.Dense(2, "tanh")(other(model(x, training=True), training=d.each(True, False))))


def sequential_without_input(d):
    ids = d.ints(d.size(), 3, low=0, high=3, dtype="float32")
    if d.each(True, False):
        model = keras.Sequential([layers.Embedding(4, 2, mask_zero=True), layers.GRU(2)])
        model.build((None, 3))
    else:
        model = keras.Sequential([keras.Sequential([layers.Dense(2, input_shape=(3,))]), layers.Dense(2)])
        model.build((None, 3))
    d.inputs[d.inputs.index(ids)] = model.inputs[0]
    return model


@keras_2_only
def added_loss(d):
    x = d.floats(d.size(), 3)
    hidden = layers.Dense(2)(x)
    model = keras.Model(x, layers.Dense(3)(hidden))
    extra = layers.Dense(1)(hidden)
    model.add_loss(keras.backend.mean(extra))
    model.add_metric(extra, name="extra")
    return model


added_loss.draws = shared_before_nesting.draws = 1
