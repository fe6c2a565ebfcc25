import numpy as np
import tensorflow as tf
from tensorflow import keras

layers = keras.layers
WORDS = ["", "ferry", "quay", "two words", "żagiel", "船"]


def encode_and_discretize(d):
    rows = d.size()
    few, column = d.ints(rows, 3, low=0, high=3), d.ints(rows, 1, low=0, high=3, dtype="int32")
    weights, x = (
        d.floats(rows, 3),
        d.tensor(lambda s: d.random.integers(-4, 5, s) / 2, rows, 3, dtype="float32"),
    )
    adapted = layers.Discretization(num_bins=d.int(3, 7))
    adapted.adapt(d.random.normal(size=(d.pick(3, 300), 1)).astype("float32"))
    d.keeps = [adapted]
    d.load = lambda model, file: model  # Keras 2 forgets the boundaries as it loads a .keras file.
    results = [
        *(layers.CategoryEncoding(4, mode)(few) for mode in ("multi_hot", "count")),
        layers.CategoryEncoding(5, "one_hot")(column),
        layers.CategoryEncoding(4, "count")(few, count_weights=weights),
        *(layers.Discretization([-1.0, 0.0, 1.5], output_mode=m)(x) for m in ("int", "multi_hot", "count")),
        layers.Discretization([0.5, 2.0], output_mode="one_hot")(column),
        adapted(x),
    ]
    if d.generation == 3:
        cube = d.ints(rows, 2, 3, low=-1, high=4)
        results += [layers.CategoryEncoding(4, mode)(cube) for mode in ("one_hot", "multi_hot", "count")]
    return results


def hash_and_cross(d):
    rows = d.size()
    words, word = d.strings(rows, 3, choices=WORDS), d.strings(rows, 1, choices=WORDS)
    numbers, number = d.ints(rows, 3, low=-2, high=2), d.ints(rows, 1, dtype="int32")
    results = [
        layers.Hashing(d.int(2, 99), mask_value="")(words),
        layers.Hashing(9, salt=d.each(7, [3, 2**40]), output_mode=d.each("count", "multi_hot"))(words),
        layers.Hashing(7, mask_value=0, dtype="int32")(numbers),
        layers.Hashing(5, output_mode="one_hot")(number),
        layers.HashedCrossing(97)((word, number)),
        layers.HashedCrossing(5, "one_hot")([number, word]),
    ]
    return [*results, layers.Hashing(50)(d.floats(rows, 2))] if d.generation == 3 else results


def feature_space(d):
    rows, space = d.size(), keras.utils.FeatureSpace
    features = {
        "age": "float_normalized",
        "fare": space.float_discretized(3),
        "deck": "integer_categorical",
        "port": "string_categorical",
        "name": space.string_hashed(4),
        "speed": "float",
    }
    features = space(features, crosses=[("deck", "port")], crossing_dim=3)
    numbers, words = d.random.normal(size=(3, 20)).astype("float32"), np.array(WORDS[1:] * 4)
    seen = dict(zip(["age", "fare", "speed"], numbers, strict=True))
    features.adapt(
        tf.data.Dataset.from_tensor_slices({**seen, "deck": np.arange(20) % 3, "port": words, "name": words})
    )
    model = keras.Model(features.get_inputs(), features.get_encoded_features())
    d.keeps, d.container = [model], "keras"
    d.load = lambda model, file: model  # as above
    given = {name: d.floats(rows, 1) for name in seen} | {
        name: d.strings(rows, 1, choices=WORDS) for name in ("port", "name")
    }
    return model(given | {"deck": d.ints(rows, 1, low=0, high=4, dtype="int32")})


feature_space.draws = 1
