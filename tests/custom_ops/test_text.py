"""The text kernels under the address sanitizer. TensorFlow's recorded answers check their results."""

import re

import numpy as np
import pytest

from graphferry.custom_ops import binary_strings
from graphferry.custom_ops.catalog import OPS
from graphferry.custom_ops.declaration import DOMAIN
from graphferry.exporter.composites.text import regex
from graphferry.ir import ops
from support.native_host import CPU

# {"n": [5, -1], "x": [1.0], "s": ["hi"]}, from protobuf's encoder.
EXAMPLE = bytes.fromhex(
    "0a320a140a016e120f1a0d0a0b05ffffffffffffffffff010a0b0a017312060a040a0268690a0d0a0178120812060a040000803f"
)
AWKWARD = [
    b"",
    b"a",
    b",",
    b'"',
    b" ",
    b"\n",
    b"\0",
    b"1",
    b"e",
    b"-",
    b".",
    b"\xc3",
    b"\xa9",
    b"\xf0\x9f",
    b"\xe0\x80",
]


def strings(*items):
    return np.array(items, object)


def awkward(rng):
    return strings(
        *(b"".join(rng.choice(strings(*AWKWARD), rng.integers(9))) for _ in range(rng.integers(4)))
    )


def damaged(rng):
    record = bytearray(EXAMPLE)
    for position in rng.integers(len(record), size=rng.integers(3)):
        record[position] = rng.choice([0, 1, 2, 8, 10, 13, 18, 26, 0x7F, 0x80, 0xFF])
    return strings(bytes(record[: rng.choice([len(record), rng.integers(len(record))])]))


def program(rng):
    """A real program, half of the time with one number changed."""
    steps, ranges, *_ = regex.compiled(rng.choice([r"(a|,)+\b", r"^.*?(\C)$", r"[^a]?", r"(?:(1)|(e)){2,}"]))
    if rng.random() < 0.5:
        steps.flat[rng.integers(steps.size)] = rng.choice([-1, 0, 1, 2, 3, 4, 7, 2**31 - 1])
    return steps, ranges


def trie(rng):
    """Units whose labels are bytes of `AWKWARD`, with near bases and small values, so that walks go on."""
    units = (
        rng.choice([0, 1, 2, *b"a, 1e"], 128)
        | rng.integers(2, size=128) << 8
        | rng.integers(128, size=128) << 10
    )
    return np.where(rng.random(128) < 0.3, rng.integers(4, size=128), units).astype("int32")[
        : rng.choice([0, 99, 128])
    ]


def odd_integers(rng, count):
    return rng.choice(np.int64([0, 0, 1, 1, 2, 5, -1, 2**63 - 1, -(2**63)]), count)


REQUESTS = {
    "UnpackStrings": lambda rng: ([awkward(rng)], {}),
    "PackStrings": lambda rng: ([np.zeros(5, "uint8"), odd_integers(rng, 1), odd_integers(rng, 1)], {}),
    "HashStrings": lambda rng: (
        [strings(rng.bytes(rng.integers(140))), odd_integers(rng, 2)],
        {"method": rng.choice(["farmhash", "farmhash", "murmur", "siphash", "xxhash", "md5"])},
    ),
    "SplitStrings": lambda rng: (
        [awkward(rng), np.array(rng.choice(strings(*AWKWARD)), object)],
        {"at_any_byte": rng.integers(2), "skip_empty": rng.integers(2), "max_splits": rng.integers(-2, 3)},
    ),
    "SplitCsv": lambda rng: (
        [awkward(rng)],
        {
            "columns": rng.integers(3),
            "allow_more": rng.integers(2),
            "delimiter": rng.choice([",", '"', ""]),
            "quotes": 1,
        },
    ),
    "DecodeUtf8": lambda rng: ([awkward(rng)], {}),
    "SplitAtMatches": lambda rng: ([awkward(rng), *program(rng)], {}),
    "SplitUnigrams": lambda rng: (
        [awkward(rng), trie(rng), np.float32([-1, np.nan, 2]), trie(rng), np.uint8([32, 0, 97])],
        {
            "add_space": rng.integers(2),
            "merge_spaces": rng.integers(2),
            "unknown_score": -9.0,
            "escape_spaces": rng.integers(2),
            "unknown_id": rng.integers(-1, 2),
        },
    ),
    "ReplaceMatches": lambda rng: (
        [awkward(rng), *program(rng)],
        {"rewrite": rng.choice(["", r"\0\1\2\9", "\\"]), "every": rng.integers(2)},
    ),
    "ParseNumbers": lambda rng: ([awkward(rng), np.zeros((), rng.choice(["f4", "f8", "i8", "u8"]))], {}),
    "FormatNumbers": lambda rng: (
        [np.float64([-1.7e308, 5e-324, np.nan]) if rng.integers(2) else odd_integers(rng, 2)],
        {
            "flag": rng.choice(["", "+", "#", "n"]),
            "width": rng.choice([0, 400, -1, 2**31 - 1]),
            "precision": rng.choice([-1, 0, 400, 2**31 - 1]),
            "notation": rng.choice([*"efgs"]),
        },
    ),
    "ReadFeatures": lambda rng: (
        [damaged(rng), strings(b"s", b"x", b"n")],
        {"kinds": (1, 2, rng.choice([3, 3, 3, 4])), "dense": 1, "sequences": int(rng.random() < 0.2)},
    ),
    "ReadFixedFeatures": lambda rng: (
        [damaged(rng), strings(b"s", b"x", b"n")],
        {
            "kinds": (1, 2, 3),
            "sizes": tuple(rng.choice([0, 1, 1, 2, 2, 3, -1, 2**40], rng.choice([3, 3, 2]))),
        },
    ),
}


def test_every_text_op_has_requests():
    native = [op for op in OPS.values() if op.domain == DOMAIN and not op.python]
    assert set(REQUESTS) == {op.name for op in native if op.has_strings}


@pytest.mark.parametrize("name", REQUESTS)
def test_hostile_requests_get_the_declared_shapes_or_a_refusal(name, sanitized):
    rng = np.random.default_rng(0)
    cases = [REQUESTS[name](rng) for _ in range(500)]
    replies = sanitized("address").run(name, CPU, cases)
    assert sum(not reply.error for reply in replies) >= 40
    for (inputs, attributes), reply in zip(cases, replies, strict=True):
        assert reply.outputs or reply.error.startswith(f"{name}: ")
        declared = OPS[name].output_shapes([x.shape for x in inputs], attributes)
        for output, shape in zip(reply.outputs, declared, strict=False):
            assert all(size in (None, actual) for size, actual in zip(shape, output.shape, strict=True))


def test_an_example_is_read_by_feature():
    records = strings(EXAMPLE, b"", EXAMPLE)
    outputs = ops.read_features(records, ["n", "s", "x"], kinds=[3, 1, 2])
    steps, lengths, texts, floats, integers = (x.tolist() for x in outputs)
    assert steps == [[1, -1, 1]] * 3
    assert lengths == [2, 0, 2, 1, 0, 1, 1, 0, 1]
    assert (texts, floats, integers) == (["hi", "hi"], [1, 1], [5, -1, 5, -1])


def test_siphash_gives_the_vector_of_its_paper():
    key = np.frombuffer(bytes(range(16)), "<i8")
    assert ops.hash_strings(strings(bytes(range(15))), key, method="siphash") == [0xA129CA6149BE45E5]


@pytest.mark.parametrize("pattern", [r"(a|aa)+b", r"(?:a+)+b", r"a*b|a", r"(.*)(.*)(.*)b"])
def test_matching_takes_linear_time_and_no_stack(pattern):
    """A plain backtracker would never finish, or would overflow its stack."""
    steps, ranges, *_ = regex.compiled(pattern)
    (replaced,) = ops.replace_matches(["a" * 300_000], steps, ranges, rewrite="x")
    assert replaced == re.sub(pattern, "x", "a") * 300_000


@pytest.mark.parametrize(
    "elements",
    [strings([b"\xff\0", b""], [b"\0", "é".encode()]), np.array(b"\x80", object), np.empty((2, 0), object)],
)
def test_any_bytes_pass_through_onnxruntime(elements):
    returned = binary_strings.elements_of(binary_strings.string_tensor(elements))
    np.testing.assert_array_equal(returned, elements, strict=True)
