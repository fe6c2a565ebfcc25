"""Keras's preprocessing of features. What has no "near_miss" in its name keeps the rows of a batch apart."""

import tensorflow as tf

raw = tf.raw_ops

WORDS = [b"", b"a", b"oslo", "é".encode()]


def _table():
    pairs = tf.lookup.KeyValueTensorInitializer(WORDS, tf.range(1, 5, dtype="int64"))
    return tf.lookup.StaticHashTable(pairs, 0)


def _encoded(ids, least, most, binary=True):
    return tf.math.bincount(
        ids, minlength=least, maxlength=most, axis=-1, binary_output=binary, dtype=ids.dtype
    )


def _crossed(columns, buckets=16):
    return tf.sparse.to_dense(tf.sparse.cross_hashed(columns, buckets))


def feature_space(d):
    """A lookup, buckets, their cross, and each of those as one-hot."""
    d.form, rows = "saved_model", d.size(2, 4)
    words, numbers = d.strings(rows, 1, choices=[*WORDS, "b"]), d.floats(rows, 1)
    ids, buckets = (
        _table().lookup(words),
        tf.cast(raw.Bucketize(input=numbers, boundaries=[-0.5, 0.5]), "int64"),
    )
    return tf.concat(
        [_encoded(ids, 5, 5), _encoded(buckets, 3, 3), _encoded(_crossed([ids, buckets]), 16, 16)], 1
    )


def counts(d):
    ids = d.ints(d.size(0, 3), d.size(1, 4), low=0, high=6, dtype=d.each("int32", "int64"))
    return _encoded(ids, 4, 4, binary=False), _encoded(ids, 5, 5)


def crosses(d):
    rows = d.size(0, 0) if d.number == 0 else d.size(2, 3)
    columns = [d.strings(rows, d.size(1, 2), choices=WORDS), d.ints(rows, d.each(2, 3)), d.ints(rows, 2)]
    return _crossed(columns, d.each(0, 100)), _crossed(columns[:1])


def near_miss_counts(d):
    ids = d.ints(d.size(1, 3), 2, low=0, high=6, dtype="int32")
    return _encoded(ids, 2, 9)


def near_miss_crosses(d):
    rows = d.size(1, 3)
    x, y = d.ints(rows, 2, low=0, high=2), d.ints(rows, 2)
    cross = tf.sparse.cross_hashed([x, y], 16)
    return d.each(
        lambda: _crossed([tf.sparse.from_dense(x), y]),
        lambda: tf.sparse.to_dense(cross.with_values(cross.values + 1)),
        lambda: tf.sparse.to_dense(tf.sparse.cross([x, y])),
    )()


def fixed_features(d):
    def record(**features):
        example = tf.train.Example()
        for name, (kind, values) in features.items():
            getattr(example.features.feature[name], kind).value.extend(values)
        return example.SerializeToString(deterministic=True)

    records = [
        record(id=("int64_list", [7]), box=("float_list", [1, 2, 3, 4]), tag=("bytes_list", [b"a", b"b"])),
        record(id=("int64_list", [-1]), age=("float_list", [30])),
        record(id=("int64_list", [2**40]), tag=("bytes_list", [b"", b"c"]), age=("float_list", [1.5])),
    ]
    features = {
        "id": tf.io.FixedLenFeature([], tf.int64),
        "age": tf.io.FixedLenFeature([1], tf.float32, [-1.0]),
        "box": tf.io.FixedLenFeature([2, 2], tf.float32, [[9, 8], [7, 6]]),
        "tag": tf.io.FixedLenFeature([2], tf.string, ["x", "y"]),
    }
    return tf.io.parse_example(d.strings(d.size(2, 4), choices=records), features)


def retrieval(d):
    """The best candidates for each user, as TensorFlow Recommenders finds them."""
    d.form, users = "saved_model", d.strings(d.size(2, 4), choices=[*WORDS, "b"])
    scores = tf.matmul(tf.gather(d.weight(5, 3), _table().lookup(users)), d.weight(3, 6))
    best, places = tf.math.top_k(scores, 2)
    return best, tf.gather([f"film {i}" for i in range(6)], places)
