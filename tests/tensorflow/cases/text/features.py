"""What feature columns are made of: hashes, crosses, lookups and tf.Example records."""

import numpy as np
import tensorflow as tf

raw = tf.raw_ops

WORDS = [b"", b"a", b"oslo", "é".encode(), b"a\0b", b"\xff\xfe", b"a much longer word than the others"]


def hash_buckets(d):
    """FarmHash has a way for each range of lengths."""
    lengths = [0, 1, 2, 3, 4, 7, 8, 9, 16, 17, 32, 33, 64, 65, 128, 129, d.int(0, 70), d.int(70, 400)]
    strings = np.array([d.random.bytes(size) for size in lengths], object).reshape(-1, 2)
    x, buckets = d.fed(strings, object), d.each(2**63 - 1, 1000, 1)
    return [
        tf.strings.to_hash_bucket_fast(x, buckets),
        tf.strings.to_hash_bucket(x, buckets),
        tf.strings.to_hash_bucket_strong(x, buckets, d.random.integers(-(2**63), 2**63, 2).tolist()),
        tf.strings.to_hash_bucket_fast(d.strings(*[d.size(0, 2)] * d.int(0, 2), choices=WORDS), 7),
    ]


def fingerprints(d):
    shape = [d.size(0, 3), *(d.size(1, 2) for _ in range(d.int(0, 2)))]
    numbers = d.ints(*shape, dtype=d.each("int32", "float32", "int64", "uint8", "bool", "float64"))
    return tf.fingerprint(d.strings(*shape, choices=WORDS)), tf.fingerprint(numbers)


def _values(d, *shape):
    return d.strings(*shape, choices=WORDS) if d.flag() else d.ints(*shape, low=-(2**40), high=2**40)


def _ragged(d, rows):
    lengths = [d.pick(0, 1, 2, 2, 3) for _ in range(rows)]
    return _values(d, sum(lengths)), lengths


def _columns(d, rows):
    sparse = [_ragged(d, rows) for _ in range(d.int(0, 2))]
    places = [
        [(row, i) for row, length in enumerate(lengths) for i in range(length)] for _, lengths in sparse
    ]
    return {
        "indices": [d.fed(np.reshape(indices, (-1, 2))) for indices in places],
        "values": [values for values, _ in sparse],
        "shapes": [d.fed([rows, 3]) for _ in sparse],
        "dense_inputs": [_values(d, rows, d.int(1, 2)) for _ in range(d.int(not sparse, 2))],
    }


def sparse_crosses(d):
    columns, buckets = _columns(d, d.pick(0, 1, 3, 3, 4)), d.each(0, 100)
    common = columns | {"num_buckets": buckets, "hash_key": d.pick(0xDECAFCAFFE, -5)}
    return [
        raw.SparseCross(**common, hashed_output=True, out_type=tf.int64, internal_type=tf.int64),
        raw.SparseCross(**common, hashed_output=False, out_type=tf.string, internal_type=tf.int64),
        raw.SparseCrossV2(**columns, sep=d.strings(choices=["", "-"])),
        raw.SparseCrossHashed(**columns, num_buckets=d.fed(buckets), strong_hash=False, salt=d.ints(2)),
    ]


def strong_cross(d):
    columns = _columns(d, 3) | {"dense_inputs": [d.strings(3, 2, choices=WORDS)]}
    return raw.SparseCrossHashed(**columns, num_buckets=d.pick(0, 50), strong_hash=True, salt=d.ints(2))


def ragged_cross(d):
    rows, splits_type = d.int(1, 4), d.pick("int32", "int64")
    (values, lengths), columns = _ragged(d, rows), _columns(d, rows)
    inputs = [
        tf.RaggedTensor.from_row_splits(values, d.fed(np.cumsum([0, *lengths]), splits_type), validate=False)
    ]
    inputs += map(tf.SparseTensor, columns["indices"], columns["values"], columns["shapes"])
    inputs += columns["dense_inputs"]
    inputs = [inputs[i] for i in d.random.permutation(len(inputs))]
    return tf.ragged.cross(inputs), tf.ragged.cross_hashed(inputs, d.pick(0, 9), d.pick(None, 77))


def lookups(d):
    d.form, shape = "saved_model", [d.size(0, 3) for _ in range(d.int(0, 2))]
    words, numbers = d.strings(*shape, choices=[*WORDS, "b", "c"]), d.ints(*shape, low=-2, high=8)
    positions = np.arange(len(WORDS))

    def table(keys, values, default):
        return tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(tf.constant(keys), tf.constant(values)), default
        )

    by_word = table(WORDS, (positions * 3).astype(d.pick("int32", "int64", "float32", "float64")), 99)
    by_int32 = table(positions.astype("int32"), positions.astype("float32") / 2, -1.0)
    return [
        by_word.lookup(words),
        by_word.lookup(tf.constant(["oslo", "b"])),
        by_word.size(),
        tf.sort(by_word.export()[1]),
        table(WORDS, positions % 2 == 0, True).lookup(words),
        table(positions - 1, WORDS, "?").lookup(numbers),
        table(WORDS, WORDS[::-1], "").lookup(words),
        by_int32.lookup(tf.cast(numbers, "int32")),
    ]


def lookups_in_fed_tables(d):
    """Each run fills the table anew. Its values are vectors, and each key may have a default of its own."""
    dtype, count, wanted = d.each("float32", "string"), d.size(0, 5), d.size(0, 5)

    def keys(*shape):
        return d.ints(*shape, low=0, high=5) if dtype == "string" else d.strings(*shape, choices=WORDS)

    def vectors(*shape):
        return d.floats(*shape, 2) if dtype == "float32" else d.strings(*shape, 2, choices=WORDS)

    first, added, unwanted, asked = keys(count), keys(2), keys(d.size(0, 2)), keys(wanted)
    new_values, default = vectors(2), vectors(*d.pick([], [wanted]))
    table = raw.MutableHashTableOfTensorsV2(key_dtype=first.dtype, value_dtype=dtype, value_shape=[2])
    done = raw.LookupTableImportV2(table_handle=table, keys=first, values=vectors(count))
    with tf.control_dependencies([done]):
        done = raw.LookupTableInsertV2(table_handle=table, keys=added, values=new_values)
    with tf.control_dependencies([done]):
        done = raw.LookupTableRemoveV2(table_handle=table, keys=unwanted)
    with tf.control_dependencies([done]):
        found = raw.LookupTableFindV2(table_handle=table, keys=asked, default_value=default)
        return found, raw.LookupTableSizeV2(table_handle=table)


def old_mutable_lookups(d):
    table = raw.MutableHashTable(key_dtype=tf.string, value_dtype=tf.int64)
    first, second, default = d.ints(1), d.ints(1), d.ints()
    with tf.control_dependencies([raw.LookupTableImport(table_handle=table, keys=["c"], values=first)]):
        done = raw.LookupTableInsert(table_handle=table, keys=["a"], values=second)
    with tf.control_dependencies([done]):
        return raw.LookupTableFind(table_handle=table, keys=["a", "b", "c"], default_value=default)


def old_lookups(d):
    d.form = "saved_model"
    table = raw.HashTable(key_dtype=tf.string, value_dtype=tf.int64)
    filled = raw.InitializeTable(table_handle=table, keys=["a", "é", "a"], values=np.int64([4, 5, 4]))
    tf.compat.v1.add_to_collection(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS, filled)
    return [
        raw.LookupTableFind(
            table_handle=table, keys=d.strings(d.size(), choices=WORDS), default_value=d.ints()
        ),
        raw.LookupTableSize(table_handle=table),
        tf.sort(raw.LookupTableExport(table_handle=table, Tkeys=tf.string, Tvalues=tf.int64).values),
    ]


def _feature(d, dtype, count):
    if dtype == tf.string:
        return tf.train.Feature(bytes_list={"value": [d.pick(*WORDS) for _ in range(count)]})
    if dtype == tf.float32:
        return tf.train.Feature(float_list={"value": [d.float(-9, 9) for _ in range(count)]})
    return tf.train.Feature(int64_list={"value": [d.pick(0, -1, 300, 2**63 - 1) for _ in range(count)]})


class _Schema:
    """Features of every layout, with random dtypes, and records that have them."""

    def __init__(self, d):
        self.d = d
        names = ["required", "fixed", "padded", "sparse", "other sparse", "ragged", "unread"]
        self.types = {name: d.pick(tf.string, tf.float32, tf.int64) for name in names}
        self.fixed_shape = d.pick([], [2], [2, 1, 2])

    def default(self, name, shape):
        values = np.arange(np.prod(shape, dtype=int)).reshape(shape) + 5
        return tf.constant(values.astype(str) if self.types[name] == tf.string else values, self.types[name])

    def feature(self, name):
        counts = {
            "required": 1,
            "fixed": np.prod(self.fixed_shape, dtype=int),
            "padded": 2 * self.d.int(0, 3),
        }
        return _feature(self.d, self.types[name], counts.get(name, self.d.int(0, 3)))

    def _names(self):
        return [name for name in self.types if name == "required" or self.d.int(0, 3)]

    def features(self, *, kindless):
        features = {name: self.feature(name) for name in self._names()}
        if kindless:
            features[self.d.pick("fixed", "padded", "sparse", "ragged")] = tf.train.Feature()
        return tf.train.Features(feature=features)

    def example(self):
        """Records that are joined end to end are merged."""
        parts = (
            tf.train.Example(features=self.features(kindless=self.d.int(0, 3)))
            for _ in range(self.d.pick(1, 2))
        )
        return b"".join(part.SerializeToString(deterministic=True) for part in parts)

    def sequence_example(self):
        lists = {
            name: {"feature": [self.feature(name) for _ in range(self.d.int(name == "required", 3))]}
            for name in self._names()
        }
        record = tf.train.SequenceExample(
            context=self.features(kindless=False), feature_lists={"feature_list": lists}
        )
        return record.SerializeToString(deterministic=True)

    def arguments(self, *, padded=True):
        dense = ["required", "fixed", "padded"][: 2 + padded]
        defaults = [
            self.default("required", [0]),
            self.default("fixed", self.fixed_shape),
            self.default("padded", []),
        ]
        return {
            "sparse_keys": ["sparse", "other sparse"],
            "sparse_types": [self.types["sparse"], self.types["other sparse"]],
            "dense_keys": dense,
            "dense_defaults": defaults[: len(dense)],
            "dense_shapes": [[1], self.fixed_shape, [None, 2]][: len(dense)],
        }

    def ragged(self):
        return {
            "ragged_keys": ["ragged"],
            "ragged_value_types": [self.types["ragged"]],
            "ragged_split_types": [self.d.pick(tf.int32, tf.int64)],
        }

    def sequence_arguments(self):
        return {f"context_{name}": value for name, value in self.arguments(padded=False).items()} | {
            "feature_list_sparse_keys": ["sparse"],
            "feature_list_sparse_types": [self.types["sparse"]],
            "feature_list_dense_keys": ["required", "fixed"],
            "feature_list_dense_types": [self.types["required"], self.types["fixed"]],
            "feature_list_dense_shapes": [[], self.fixed_shape],
        }


def examples(d):
    schema = _Schema(d)
    records = [schema.example() for _ in range(4)]
    batch, one = d.strings(d.size(0, 4), choices=records), d.strings(choices=records)
    arguments = schema.arguments() | {"num_sparse": 2}
    return [
        raw.ParseExample(serialized=batch, names=[], **schema.arguments()),
        raw.ParseExampleV2(serialized=batch, names=[], **arguments, **schema.ragged()),
        raw.ParseExampleV2(serialized=one, names=[], **arguments, **schema.ragged()),
        raw.ParseSingleExample(serialized=one, **arguments),
    ]


def sequence_examples(d):
    schema = _Schema(d)
    records, arguments = [schema.sequence_example() for _ in range(3)], schema.sequence_arguments()
    batch, one = d.strings(d.size(1, 3), choices=records), d.strings(choices=records)
    counts = {"Ncontext_sparse": 2, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 2}
    ragged = {
        f"{part}_{name}": value
        for part in ("context", "feature_list")
        for name, value in schema.ragged().items()
    }
    by_name = arguments | {"feature_list_dense_missing_assumed_empty": ["fixed"]}
    by_flag = arguments | ragged | {"feature_list_dense_missing_assumed_empty": [False, True]}
    parsed = raw.ParseSequenceExampleV2(serialized=d.each(batch, one), debug_name=[], **by_flag, **counts)
    if d.number % 2:  # For a single record, TensorFlow leaves these uninitialised.
        parsed = parsed._replace(context_ragged_row_splits=[], feature_list_ragged_outer_splits=[])
    return [
        parsed,
        raw.ParseSequenceExample(serialized=batch, debug_name=[], **by_name, **counts, Ncontext_dense=2),
        raw.ParseSingleSequenceExample(serialized=one, debug_name="", **by_name),
    ]
