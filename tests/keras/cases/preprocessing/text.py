import numpy as np
from tensorflow import keras

layers = keras.layers
WORDS = ["", "ferry", "quay", "two words", " ", "żagiel", "船", "[UNK]", "gull", "tide"]
TEXTS = [
    "The ferry leaves at dawn, the FERRY!",
    "",
    "  tabs\tand\nlines  ",
    "Żagiel's 船 at-dawn",
    "the",
    "leaves at dawn with cargo and crew and the ferry [UNK]",
]


def _adapted(d, layer, data):
    layer.adapt(np.array(data))
    d.keeps, d.container = [*d.keeps, layer], "keras"
    return layer


def listed_lookups(d):
    rows, known = d.size(), WORDS[1:7]
    words, word = d.strings(rows, 4, choices=WORDS), d.strings(rows, 1, choices=known)
    numbers = d.ints(rows, 4, low=-3, high=9, dtype=d.pick("int32", "int64"))
    weighted = layers.StringLookup(vocabulary=known, idf_weights=[1, 2, 3, 4, 5, 6.5], output_mode="tf_idf")
    d.keeps = [weighted]
    results = [
        layers.StringLookup(vocabulary=known, mask_token="", num_oov_indices=3)(words),
        layers.StringLookup(vocabulary=["[UNK]", *known], mask_token="tide", output_mode="count")(words),
        layers.StringLookup(9, 0, vocabulary=known, output_mode="one_hot", pad_to_max_tokens=True)(word),
        layers.StringLookup(vocabulary=known, mask_token="", oov_token="?", invert=True)(numbers),
        weighted(words),
        layers.IntegerLookup(vocabulary=[7, -2, 2**40], mask_token=0, num_oov_indices=2)(numbers),
        layers.IntegerLookup(vocabulary=(3, 4, 5), output_mode="multi_hot")(numbers),
        layers.IntegerLookup(vocabulary=[50, 40, 30], invert=True)(numbers),
    ]
    if hasattr(weighted, "salt"):
        results += [
            layers.StringLookup(vocabulary=known[:1], num_oov_indices=5, salt=3)(words),
            layers.IntegerLookup(vocabulary=[1], num_oov_indices=5, oov_method="farmhash")(numbers),
        ]
    return results


def adapted_lookups(d):
    rows = d.size()
    words, numbers = d.strings(rows, 4, choices=WORDS), d.ints(rows, 4, low=-1, high=6)
    shared = _adapted(
        d, layers.StringLookup(num_oov_indices=2), ["", "", *WORDS[:7], *WORDS[1:7], "", "tide"]
    )
    inner = keras.Sequential(
        [keras.Input((4,), dtype="string"), _adapted(d, layers.StringLookup(), WORDS[1:5])]
    )
    d.load = lambda model, file: model  # Keras cannot load a layer that two models share.
    again = keras.Sequential([keras.Input((4,), dtype="string"), shared, layers.Hashing(99)])
    return [
        again(words),
        shared(words),
        shared(d.strings(rows, 2, choices=WORDS)),
        inner(words),
        _adapted(d, layers.IntegerLookup(mask_token=0), [0, 5, 5, 2, -7])(numbers),
        _adapted(d, layers.IntegerLookup(output_mode="tf_idf"), [[1, 2], [2, 3], [2, 1]])(numbers),
    ]


def vectorize(d):
    texts, vectorizer = d.strings(d.size(2, 5), *d.each((1,), ()), choices=TEXTS), layers.TextVectorization
    d.load = lambda model, file: model  # Keras 2 cannot load a tuple of ngrams.
    mode = d.each("tf_idf", "count", "multi_hot")
    whole = vectorizer(split=None, standardize=d.each("lower", None), vocabulary=["the", TEXTS[0].lower()])
    return [
        _adapted(d, vectorizer(9, output_sequence_length=6), TEXTS)(texts),
        _adapted(d, vectorizer(standardize=d.pick(None, "strip_punctuation"), ngrams=(3, 1)), TEXTS[:5])(
            texts
        ),
        _adapted(d, vectorizer(20, ngrams=2, output_mode=mode), TEXTS)(texts),
        _adapted(d, vectorizer(split="character", output_sequence_length=12), TEXTS[3:])(texts),
        whole(texts),
    ]
