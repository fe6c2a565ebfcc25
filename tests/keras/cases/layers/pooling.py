from tensorflow import keras

from support.draws import keras_3_only

layers = keras.layers


def sliding_and_global(d):
    results = []
    for rank in (1, 2, 3):
        x = d.floats(d.size(1, 2), *(d.size(3, 5) for _ in range(rank)), 3)
        for kind in ("Max", "Average"):
            size, strides = [d.int(2, 3) for _ in range(rank)], d.pick(None, d.int(1, 3))
            data_format = d.pick("channels_last", "channels_first")
            pool = getattr(layers, f"{kind}Pooling{rank}D")
            results.append(
                pool(size, strides, d.pick("valid", "same"), data_format if d.generation == 3 else None)(x)
            )
            pool = getattr(layers, f"Global{kind}Pooling{rank}D")
            results.append(pool(data_format=data_format, keepdims=d.flag())(x))
    return results


@keras_3_only
def adaptive(d):
    data_format, results = d.each("channels_last", "channels_first"), []
    for rank in (1, 2, 3):
        x = d.floats(d.size(1, 2), *(d.int(4, 6) for _ in range(rank + 1)))
        for kind in ("Max", "Average"):
            size = d.pick(2, tuple(d.int(2, 3) for _ in range(rank)))
            results.append(getattr(layers, f"Adaptive{kind}Pooling{rank}D")(size, data_format=data_format)(x))
    return results


def average_under_a_mask(d):
    rows, steps = d.size(), d.size(2, 4)
    x, mask = d.floats(rows, steps, 3), d.bools(rows, steps)
    first = layers.GlobalAveragePooling1D("channels_first", keepdims=True)
    return [layers.GlobalAveragePooling1D()(x, mask=mask), first(layers.Permute((2, 1))(x), mask=mask)]
