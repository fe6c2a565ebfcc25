"""What ONNX cannot do with strings. TensorFlow's many string operators are made of these few."""

from graphferry.custom_ops.declaration import CustomOp

UNPACK_STRINGS = CustomOp(
    name="UnpackStrings",
    inputs={"strings": "string[count]"},
    outputs={"bytes": "uint8[total]", "lengths": "int64[count]"},
)

PACK_STRINGS = CustomOp(
    name="PackStrings",
    inputs={"bytes": "uint8[total]", "starts": "int64[count]", "lengths": "int64[count]"},
    outputs={"strings": "string[count]"},
)

HASH_STRINGS = CustomOp(
    name="HashStrings",
    inputs={"strings": "string[count]", "key": "int64[2]"},
    outputs={"hashes": "uint64[count]"},
    attributes={"method": "farmhash"},  # or "siphash"; or "murmur" or "xxhash", whose seed is key[0]
    row_axis="count",
)

SPLIT_STRINGS = CustomOp(
    name="SplitStrings",
    inputs={"strings": "string[count]", "separator": "string[]"},
    outputs={"tokens": "string[total]", "token_counts": "int64[count]"},
    attributes={"at_any_byte": False, "skip_empty": False, "max_splits": -1},
)

SPLIT_CSV = CustomOp(
    name="SplitCsv",
    inputs={"records": "string[count]"},
    outputs={"fields": "string[count, columns]"},
    attributes={"columns": 1, "allow_more": False, "delimiter": ",", "quotes": True},
    row_axis="count",
)

DECODE_UTF8 = CustomOp(
    name="DecodeUtf8",
    inputs={"strings": "string[count]"},
    outputs={"codes": "int32[total]", "offsets": "int64[total]", "lengths": "int64[count]"},
)

REPLACE_MATCHES = CustomOp(
    name="ReplaceMatches",
    inputs={"strings": "string[count]", "program": "int32[steps, 3]", "ranges": "int32[bounds]"},
    outputs={"replaced": "string[count]"},
    attributes={"rewrite": "", "every": True},
    row_axis="count",
)

SPLIT_AT_MATCHES = CustomOp(
    name="SplitAtMatches",
    inputs={"strings": "string[count]", "program": "int32[steps, 3]", "ranges": "int32[bounds]"},
    outputs={
        "parts": "string[total]",
        "is_match": "bool[total]",
        "starts": "int64[total]",
        "ends": "int64[total]",
        "part_counts": "int64[count]",
    },
)

PARSE_NUMBERS = CustomOp(
    name="ParseNumbers",
    inputs={"strings": "string[count]", "like": "float32|float64|int64|uint64[]"},
    outputs={"numbers": "float32|float64|int64|uint64[count]"},
    row_axis="count",
)

FORMAT_NUMBERS = CustomOp(
    name="FormatNumbers",
    inputs={"numbers": "float64|int64|uint64[count]"},
    outputs={"strings": "string[count]"},
    attributes={"flag": "", "width": 0, "precision": -1, "notation": "f"},
    row_axis="count",
)

READ_FEATURES = CustomOp(
    name="ReadFeatures",
    inputs={"records": "string[count]", "keys": "string[features]"},
    outputs={
        "steps": "int64[features, count]",
        "lengths": "int64[length_count]",
        "strings": "string[string_count]",
        "floats": "float32[float_count]",
        "integers": "int64[integer_count]",
    },
    attributes={"kinds": (), "dense": 0, "sequences": False},
)

READ_FIXED_FEATURES = CustomOp(
    name="ReadFixedFeatures",
    inputs={"records": "string[count]", "keys": "string[features]"},
    outputs={
        "lengths": "int64[count, features]",
        "strings": "string[count, string_width]",
        "floats": "float32[count, float_width]",
        "integers": "int64[count, integer_width]",
    },
    attributes={"kinds": (), "sizes": ()},
    row_axis="count",
)
