from tensorflow import keras

layers = keras.layers


def nested_and_shared(d):
    x, y = d.floats(d.size(), 3), d.floats(2, 3)
    inner = keras.Input((3,))
    block = keras.Sequential(
        [keras.Input((3,)), layers.Dense(3, trainable=d.flag()), layers.Dense(3, "tanh")]
    )
    tower = keras.Model(
        inner, [layers.Dense(3)(block(layers.Dense(3, trainable=False)(inner))), block(inner)]
    )
    shared = layers.Dense(3, "tanh")
    first, second = tower(shared(x))
    return [shared(second), *tower(y), first]


def time_distributed(d):
    x = d.floats(d.size(), d.size(), 2, 3)
    model = keras.Sequential([keras.Input((2, 3)), layers.Dense(2), layers.Dense(4)])
    return [layers.TimeDistributed(layers.Dense(2))(x), layers.TimeDistributed(model)(x)]


def sequential(d):
    return keras.Sequential(
        [d.floats(d.size(), 3), layers.Dense(3, name="dense_1"), layers.Dense(2, name="dense")]
    )
