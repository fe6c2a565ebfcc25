"""Cutting, splitting, joining and matching strings, their encodings, and numbers as text."""

import base64

import numpy as np
import tensorflow as tf

raw = tf.raw_ops

TEXT = [*"abABz01_,.;- ", "  ", "\t", "\n", "ab", "<>", "\0", "é", "É", "ß", "中", "😀", "\u212a"]
MALFORMED = [
    b"\xff",
    b"\x80",
    b"\xc3",
    b"\xe4\xb8",
    b"\xf0\x9f\x98",
    b"\xed\xa0\x80",
    b"\xe0\x80\x80",
    b"\xf4\x90\x80\x80",
]


def _sample(d, pieces, shortest, longest):
    chosen = (d.pick(*pieces) for _ in range(d.int(shortest, longest)))
    return b"".join(piece if isinstance(piece, bytes) else piece.encode() for piece in chosen)


def _text(d, *shape, pieces=(*TEXT, *TEXT, *MALFORMED), shortest=0, longest=8):
    return d.strings(*shape, choices=[_sample(d, pieces, shortest, longest) for _ in range(12)])


def _shape(d):
    return [d.size(d.pick(0, 1, 2, 2), 3) for _ in range(d.pick(0, 1, 1, 2, 3))]


def _splits(d, total, dtype="int64"):
    return d.fed([0, *sorted(d.int(0, total) for _ in range(d.int(0, 4))), total], dtype)


def measure_and_strip(d):
    x = _text(d, *_shape(d))
    return tf.strings.length(x), tf.strings.length(x, "UTF8_CHAR"), tf.strings.strip(x)


def substrings(d):
    rows, dtype = d.size(0, 3), d.each("int32", "int64")
    x, results = _text(d, rows, 3, pieces=TEXT, shortest=3), []
    for unit in ("BYTE", "UTF8_CHAR"):
        for shape in [(), (3,), (rows, 3)]:
            position, length = d.ints(*shape, low=-3, high=3, dtype=dtype), d.ints(*shape, low=0, dtype=dtype)
            results.append(tf.strings.substr(x, position, length, unit=unit))
        results.append(tf.strings.substr(_text(d, rows), 0, d.pick(-1, 2, 2**31 - 1), unit=unit))
    return results


def split(d):
    x = _text(d, d.size(0, 5), pieces=["a", "bc", ",", ",", " ", " ", "\t", "<>", "é", "\0"])
    delimiters = ["", ",", " ,", "é"]
    return [
        *(raw.StringSplit(input=x, delimiter=text, skip_empty=d.flag()) for text in delimiters),
        *(
            raw.StringSplitV2(input=x, sep=text, maxsplit=d.pick(-1, -1, 0, 1, 2))
            for text in ["", ",", "<>", ",,"]
        ),
        raw.StringSplitV2(input=x, sep=d.strings(choices=["", " ", "c"]), maxsplit=d.int(-2, 3)),
    ]


def portable(d):
    """All of this has a form in standard ONNX."""
    x = _text(d, d.size(0, 5), pieces=["a", "bc", ",", ",", ",,", "<>", "é", " "])
    words = tf.strings.split(x, ",")
    return [
        *(raw.StringSplit(input=x, delimiter=",", skip_empty=skip) for skip in (False, True)),
        *(raw.StringSplitV2(input=x, sep=text, maxsplit=d.pick(-1, 0, 1, 2)) for text in (",,", "<>", " ")),
        tf.strings.ngrams(words, [1, 2], pad_values="#"),
        tf.strings.reduce_join(tf.strings.join([x, tf.as_string(tf.size(x))]), separator="/"),
        tf.strings.regex_full_match(x, "[a-c,]*"),
    ]


def join(d):
    shape, separator = _shape(d), d.pick("", ", ", "é")
    x, axes = _text(d, *shape, longest=2), d.random.permutation(len(shape))[: d.int(0, len(shape))]
    axes = tf.constant([axis - d.pick(0, len(shape)) for axis in axes.tolist()], tf.int32)
    segments = d.ints(*shape[: d.int(1, 2)], low=0, high=2, dtype=d.pick("int32", "int64"))
    return [
        tf.strings.join([x, _text(d), _text(d, *shape)][: d.int(1, 3)], separator),
        raw.ReduceJoin(inputs=x, reduction_indices=axes, keep_dims=d.flag(), separator=separator),
        tf.strings.reduce_join(_text(d, 2, d.size(0, 11), longest=2), -1, separator=separator),
        tf.strings.unsorted_segment_join(x, segments, d.pick(3, 4), separator) if shape else x,
    ]


def ngrams(d):
    def draw(widths):
        total = d.pick(0, 3, 7, 9)
        return raw.StringNGrams(
            data=_text(d, total, longest=2),
            data_splits=_splits(d, total, d.pick("int32", "int64")),
            separator=d.pick(" ", "", "||"),
            ngram_widths=widths,
            left_pad=d.pick("", "<"),
            right_pad=d.pick("", ">"),
            pad_width=d.pick(0, 0, 1, 2, -1 if widths else 3),
            preserve_short_sequences=d.flag(),
        )

    return draw([2]), draw([d.int(1, 6) for _ in range(d.int(0, 3))]), draw([5, 4])


def _pattern(d, depth=0):
    """Return a random pattern, which cannot match nothing."""
    atoms = [
        *"abAz0_ é中.",
        r"\d",
        r"\w",
        r"\W",
        r"\s",
        r"\S",
        "[a-z]",
        "[^a]",
        "[]a-]",
        "[^]]",
        r"[\d,é-ü]",
        r"\.",
    ]
    atoms += [
        "[[:punct:]]",
        "[[:^alpha:]1]",
        r"\x61",
        r"\x{e9}",
        r"\141",
        r"\Q.,\E",
        r"\C",
        r"\n",
        "{",
        "a{,2}",
        "k",
    ]
    parts = []
    for _ in range(d.int(1, 2)):
        atom = d.pick(*atoms)
        if depth < 2 and d.int(0, 2) == 0:
            opening = d.pick("(", "(", "(?:", "(?i:", "(?s:", "(?U:", "(?m-i:")
            atom = opening + "|".join(_pattern(d, depth + 1) for _ in range(d.int(1, 3))) + ")"
        repeats = ["", "", "+", "+?", "{1,2}", "{2}", "{1,}", "{1,3}?"] + [
            "*",
            "?",
            "*?",
            "??",
            "{0,2}",
        ] * bool(parts)
        parts.append(atom + ("" if atom[0] == "{" else d.pick(*repeats)))
    parts.insert(
        d.int(0, len(parts)),
        d.pick(*[""] * 12, "^", "$", r"\b", r"\B", r"\A", r"\z", "(?i)", "(?m)$", "(?m)^"),
    )
    return "".join(parts)


def regex_replace(d):
    x = _text(d, d.size(4, 8), longest=12)
    patterns = [_pattern(d) for _ in range(8)] + [
        f"({_pattern(d)}){d.pick('*', '?', '|', '*?')}",
        d.pick("", r"\b", r"\B"),
    ]
    rewrites = ["", "<>", r"[\0]", r"[\0]", r"\1\\", r"\2-\1"]
    return [
        tf.strings.regex_replace(x, pattern, d.pick(*rewrites), d.pick(True, True, False))
        for pattern in patterns
    ]


def regex_forms(d):
    x = _text(d, *_shape(d), longest=3)
    pattern = d.each(r"(?P<letters>\p{L}+)", r"[^\p{Han}\pN]", r"(?i)\P{Lu}")
    return [
        raw.RegexReplace(input=x, pattern=pattern, rewrite=r"<\0>", replace_global=d.flag()),
        tf.strings.regex_replace(x, r'[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']', ""),
        raw.RegexFullMatch(input=x, pattern=r"\w*"),
        tf.strings.regex_full_match(x, _pattern(d) + ".*"),
    ]


def letter_case(d):
    letters = [*"aZ .'ΣΣΣΑσßİıŉǅﬃᾳΐ\u0301\u00ad\u02b0𐐀𐐨中", "\0", b"\xff", b"\xe4\xb8"]
    x = _text(d, d.size(0, 8), 2, pieces=letters, longest=6)
    return [
        change(x, encoding) for change in (tf.strings.lower, tf.strings.upper) for encoding in ("", "utf-8")
    ]


def decode_unicode(d):
    def options():
        errors = d.pick("replace", "ignore", "strict")
        return {
            "input": _text(d, *_shape(d), pieces=TEXT if errors == "strict" else TEXT + MALFORMED * 2),
            "input_encoding": d.pick("UTF-8", "utf8"),
            "errors": errors,
            "replacement_char": d.pick(0xFFFD, 63, 0x1F600),
            "replace_control_characters": d.flag(),
        }

    return [
        raw.UnicodeDecode(**options(), Tsplits=d.pick("int32", "int64")),
        raw.UnicodeDecodeWithOffsets(**options()),
        raw.UnicodeTranscode(**options(), output_encoding=d.each("UTF-8", "UTF-16-BE", "UTF-32-BE")),
    ]


def encode_unicode(d):
    valid = [0, 65, 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x1F600, 0x10FFFF]
    results = []
    for encoding in ("UTF-8", "UTF-16-BE", "UTF-32-BE"):
        errors, total = d.pick("replace", "ignore", "strict"), d.pick(0, 9, 9)
        choices = valid + [-1, 0xD800, 0xDFFF, 0x110000] * (errors != "strict")
        codes = d.fed([d.pick(*choices) for _ in range(total)], "int32")
        splits = _splits(d, total, d.pick("int32", "int64"))
        results.append(
            raw.UnicodeEncode(
                input_values=codes,
                input_splits=splits,
                errors=errors,
                output_encoding=encoding,
                replacement_char=0xE9,
            )
        )
    return results


def _odd_floats(d, dtype, *shape):
    choices = [0, -0.0, 0.5, 2.5, -1 / 3, 1e-7, 1234.5, 60000, np.inf, -np.inf, np.nan]
    return d.tensor(lambda sizes: d.random.choice(choices, sizes), *shape, dtype=dtype)


def _whole_range(d, dtype, *shape):
    limits = np.iinfo(dtype)
    return d.tensor(
        lambda sizes: d.random.integers(limits.min, limits.max, sizes, dtype, True), *shape, dtype=dtype
    )


def as_string(d):
    def padding():
        return {"width": d.pick(-1, 0, 3, 12), "fill": d.pick("", *" +-0#")}

    def style():
        return (
            padding() | {"precision": d.pick(-1, 0, 3)} | d.pick({}, {"scientific": True}, {"shortest": True})
        )

    shape = _shape(d)
    integers = _whole_range(d, d.each("int64", "int8", "int32", "uint8", "int16", "uint64", "uint32"), *shape)
    return [
        tf.as_string(integers),
        tf.as_string(integers, **padding()),
        tf.as_string(d.bools(*shape), **padding()),
        tf.as_string(_odd_floats(d, d.each("float32", "float64", "float16"), 6), **style()),
        tf.as_string(d.complex(*shape), **style()),
        tf.as_string(_text(d, *shape), precision=d.pick(-1, 2), **padding()),
    ]


def to_number(d):
    naturals = ["0", "007", " 12 ", "+3", "2147483647", "\t5\n"]
    integers = [*naturals, "-0", "-2147483648"]
    reals = [
        *integers,
        "1.5",
        ".5e1",
        "5.",
        "1e400",
        "1e-46",
        "-inf",
        "NaN",
        "Infinity",
        "0x1p-2",
        "16777217.0000000001",
    ]
    choices = {"float32": reals, "float64": reals, "int32": integers, "uint32": [*naturals, "4294967295"]}
    choices |= {"int64": [*integers, str(-(2**63)), str(2**63 - 1)], "uint64": [*naturals, str(2**64 - 1)]}
    d.tolerance = 0
    return [
        tf.strings.to_number(d.strings(*_shape(d), choices=texts), dtype) for dtype, texts in choices.items()
    ]


def csv(d):
    delimiter, quotes = d.pick(",", "\t"), d.each(True, False)
    words = ["", "NA", "a b", *(['"x,\t""y""\n"', '""'] if quotes else ['"q'])]
    fields = [["1", "", "NA", " -7"], words, ["1.5", "", "2e3"], ["9007199254740993", "0"], words]
    records = [delimiter.join(d.pick(*choices) for choices in fields) for _ in range(12)]
    defaults = [
        [3],
        ["none"],
        tf.constant(0.25, d.pick("float32", "float64")),
        tf.constant([], tf.int64),
        [""],
    ]
    x, chosen = d.strings(*_shape(d), choices=records), sorted(d.random.permutation(5)[:2].tolist())
    return [
        tf.io.decode_csv(x, defaults, delimiter, quotes, "NA"),
        tf.io.decode_csv(x, [defaults[i] for i in chosen], delimiter, quotes, "NA", chosen),
    ]


def raw_bytes(d):
    shape, length, d.tolerance = _shape(d), d.pick(0, 16, 16, 32), 0
    x = d.strings(*shape, choices=[d.random.bytes(length) for _ in range(5)])
    uneven = d.strings(*shape, choices=[d.random.bytes(size) for size in (0, 3, 8, 13, 20)])
    dtypes = ["uint8", "int16", "uint16", "int32", "int64", "float32", "float64"]
    return [
        raw.DecodeRaw(
            bytes=x,
            out_type=d.each("float32", "int8", "float16", *dtypes, "complex64"),
            little_endian=d.flag(),
        ),
        raw.DecodeRaw(bytes=d.strings(2, choices=[b"\0\1", b"\1\1"]), out_type=tf.bool),
        raw.DecodePaddedRaw(
            input_bytes=uneven, fixed_length=d.pick(8, 16), out_type=d.pick(*dtypes), little_endian=d.flag()
        ),
    ]


def base_64(d):
    data = [d.random.bytes(size) for size in range(9)]
    encoded = [base64.urlsafe_b64encode(item).rstrip(d.pick(b"=", b" ")) for item in data]
    return [
        tf.io.encode_base64(d.strings(*_shape(d), choices=data), pad=d.each(True, False)),
        tf.io.decode_base64(d.strings(*_shape(d), choices=encoded)),
    ]


def string_format(d):
    shape = [d.int(1, 5) for _ in range(d.int(0, 3))]
    tensors = [d.ints(*shape), _odd_floats(d, d.pick("float32", "float64", "float16"), 4), d.bools()]
    words = _text(d, 2, pieces=[*TEXT, *"\"'\\\r\x7f\x01", b"\xff"])
    d.may_refuse = "a scalar with summarize=0"
    return tf.strings.format("{} and {}: {}{}.", [*tensors, words], summarize=d.each(3, 1, -1, 2, 0))
