"""JSON that is read and written a piece at a time, against the standard library's, which takes it whole."""

import base64
import json
import math
import random
import struct
import tracemalloc

import numpy as np
import pytest

from graphferry.server.core.datatypes import BY_NAME, BYTES
from graphferry.server.core.signature import TensorSpec
from graphferry.server.core.status import StatusError
from graphferry.server.protocols.open_inference.http_inference import HttpRequest
from graphferry.server.protocols.open_inference.http_response import Form, Outputs, Response
from graphferry.server.transport.json_bodies import reader, writer
from graphferry.server.transport.json_bodies.documents import parsing_cost, read_json
from graphferry.server.transport.json_bodies.elements import read_numbers, read_strings
from graphferry.server.transport.json_bodies.reader import LongArray, LongObject, parse

NUMERIC = [name for name in BY_NAME if name != "BYTES"]
SCALARS = [
    *"0 -0 -0.0 1e400 -1E-400 5e-324 0.1 2.2250738585072011e-308 9007199254740993 1e23".split(),
    *"NaN Infinity -Infinity null true false".split(),
    *map(str, [2**63 - 1, 2**63, 2**64 - 1, 2**64, -(2**63), -(2**63) - 1, 10**400]),
    *r'"" "a,b" "]}[{" "\"" "\\" "\\\",[" "\ud800" "\ud83d\ude00" "\u0000" "é明😀" "\\\\"'.split(),
]
DAMAGE = [*(bytes([byte]) for byte in b'[]{},:"\\ \n0-e.\0\xff'), "明".encode(), b""]


@pytest.fixture(params=[3, 16, 50, 1 << 15])
def rng(request, monkeypatch):
    """Makes pieces so short that small documents have many."""
    monkeypatch.setattr(reader, "PIECE_BYTES", request.param)
    monkeypatch.setattr(reader, "_let_others_run", lambda: None)
    monkeypatch.setattr(writer, "NUMBERS_IN_A_PIECE", request.param)
    monkeypatch.setattr(writer, "STRING_BYTES_IN_A_PIECE", 3 * request.param)
    return random.Random(request.param)


def some_json(rng, depth):
    def padded(text):
        return rng.choice(["", "", " ", "\r\n\t" * 3]) + text + rng.choice(["", "", " " * 7])

    kind = rng.choice("[[{ ") if depth else " "
    if kind == " ":
        return padded(rng.choice([*SCALARS, repr(struct.unpack("d", rng.randbytes(8))[0])]))
    members = [some_json(rng, depth - 1) for _ in range(rng.randrange(5))]
    if kind == "{":
        members = [padded(rng.choice(['""', '"a"', '"[,"', '"明"'])) + ":" + each for each in members]
    return padded(kind + padded(",".join(members)) + {"[": "]", "{": "}"}[kind])


def whole(value):
    if isinstance(value, LongArray | list):
        return [whole(element) for element in value]
    members = value.members() if isinstance(value, LongObject) else value
    return {key: whole(each) for key, each in members.items()} if isinstance(members, dict) else value


def outcome(read, text):
    try:
        return repr(whole(read(text)))  # which tells 1 from 1.0, and 0.0 from -0.0
    except ValueError as error:
        return f"refused: {error}"


def test_values_and_errors_are_those_of_the_standard_library(rng):
    refused = 0
    for _ in range(300):
        text = bytearray(rng.choice([b"", b"", b"\xef\xbb\xbf"]) + some_json(rng, 3).encode())
        for _ in range(rng.choice([0, 0, 1, 2])):
            place = rng.randrange(len(text) + 1)
            text[place : place + rng.choice([0, 1, 1, 1000])] = rng.choice(DAMAGE)
        expected = outcome(lambda text: json.loads(text.decode("utf-8-sig") or "{}"), bytes(text))
        assert outcome(parse, bytes(text)) == expected, text
        refused += expected.startswith("refused")
    assert 50 < refused < 250


def test_the_limit_on_nesting_is_exact_and_ignores_strings(rng):
    def nested(depth):
        return b'{"a": "\\"' + b"[" * 99 + b'\\\\", "b":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    assert whole(read_json(nested(72))) == json.loads(nested(72))
    with pytest.raises(StatusError, match="nested more than 72 deep"):
        read_json(nested(73))


def any_numbers(rng, name, shape):
    """Return any bit patterns, and the values that are easily lost."""
    dtype = BY_NAME[name].dtype
    count = math.prod(shape)
    if name == "BOOL":
        return np.array([rng.random() < 0.5 for _ in range(count)], bool).reshape(shape)
    numbers = np.frombuffer(rng.randbytes(count * dtype.itemsize), dtype).copy()
    if dtype.kind in "iu":
        edges = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    else:
        edges = [np.nan, np.inf, -np.inf, -0.0, 1]
    for place in rng.sample(range(count), count // 4):
        numbers[place] = rng.choice(edges)
    return numbers.reshape(shape)


def written(datatype, shape, raw, **style):
    answer = Outputs("1", [TensorSpec("y", datatype, None)], [tuple(shape)], [raw])
    return b"".join(Response("m", **style).json_pieces(answer))


def test_numbers_are_written_and_read_exactly(rng):
    for name in NUMERIC * 4:
        datatype = BY_NAME[name]
        shape = [rng.choice([0, 1, 2, 3, 3, 7]) for _ in range(rng.randrange(4))]
        numbers = any_numbers(rng, name, shape)
        expected = repr(numbers.ravel().tolist())
        [output] = json.loads(written(datatype, shape, numbers.tobytes()))["outputs"]
        assert (repr(output["data"]), output["shape"]) == (expected, shape)
        for data in (numbers.tolist(), output["data"]):
            raw = read_numbers("x", read_json(json.dumps({"data": data}).encode())["data"], datatype, shape)
            assert repr(np.frombuffer(raw, datatype.dtype).tolist()) == expected


@pytest.mark.parametrize("name", ["FP16", "BF16", "FP32"])
def test_doubles_are_rounded_as_numpy_rounds_them(name):
    datatype, rng = BY_NAME[name], np.random.default_rng(0)
    doubles = rng.integers(-(2**12), 2**12, 5000) * 2.0 ** rng.integers(-40, 3, 5000)  # with many ties
    doubles = np.concatenate([doubles, doubles * (1 + 2**-24), doubles * (1 + 2**-50), doubles * 2**-130])
    raw = read_numbers("x", doubles.tolist(), datatype, doubles.shape)
    assert raw == doubles.astype(datatype.dtype).tobytes()


def test_strings_are_written_and_read_exactly(rng):
    def in_base64(element):
        return base64.b64encode(element).decode()

    def in_json(element):
        is_text = element.decode(errors="ignore").encode() == element
        return element.decode() if is_text else {"b64": in_base64(element)}

    for _ in range(40):
        texts = [
            "".join(rng.choices('a"\\\0\x7f,é明😀', k=rng.randrange(40))) for _ in range(rng.randrange(6))
        ]
        elements = [text.encode() + rng.choice([b"", b"", b"\xe6", b"\xed\xa0\x80"]) for text in texts]
        raw = b"".join(struct.pack("<I", len(element)) + element for element in elements)
        shape, is_readable, is_base64 = [len(elements)], rng.random() < 0.5, rng.random() < 0.3
        output = {"name": "y", "datatype": "BYTES", "shape": shape}
        output |= {"parameters": {"content_type": "base64"}} if is_base64 else {}
        output["data"] = list(map(in_base64 if is_base64 else in_json, elements))
        document = {"model_name": "m", "model_version": "1", "outputs": [output], "id": "明\n" * 9}

        form = Form.BASE64 if is_base64 else Form.JSON
        text = written(
            BYTES, shape, raw, id=document["id"].encode(), is_readable=is_readable, usual_form=form
        )
        assert text == json.dumps(document, ensure_ascii=not is_readable).encode()
        data = read_json(json.dumps(output).encode())["data"]
        assert read_strings("x", data, shape, is_base64=is_base64)[0] == raw


@pytest.mark.parametrize(
    ("name", "data", "explanation"),
    [
        ("FP32", [[1, 2, 3]] * 9 + [[1, 2]], "has the element '[1, 2, 3]', which is not FP32"),
        ("FP32", [[[1], [2]]] * 9 + [[[1], 2]], "has data of shape [10, 2]; expected [10]"),
        ("FP32", [1] * 9 + [{"a": "b" * 60}], f"""has the element '{{"a": "{"b" * 60}"}}'"""),
        ("FP16", [1e9] + [1] * 8 + [None], "has the element 'null'"),
        ("FP16", [65519] * 9 + [65520], "out of range for FP16"),
        ("BF16", [1] * 9 + [3.4e38], "out of range for BF16"),
        ("FP32", [1] * 9 + [10**39], "out of range for FP32"),
        ("FP64", [1] * 9 + [10**400], "out of range for FP64"),
        ("UINT64", [1] * 9 + [2**64], "out of range for UINT64"),
        ("INT64", [1] * 9 + [-(2**63) - 1], "out of range for INT64"),
        ("BYTES", ["a"] * 9 + ["\ud800"], "the protocol cannot carry"),
        ("BYTES", ["a"] * 9 + [{"b64": "aGk=" * 20, "c": 1}], "which is not BYTES"),
    ],
)
def test_a_mistake_in_a_late_piece_is_named(rng, name, data, explanation):
    body = json.dumps({"inputs": [{"data": data, "name": "x", "datatype": name, "shape": [10]}]})
    with pytest.raises(StatusError) as refusal:
        HttpRequest("m", "", body.encode(), None)
    assert explanation in str(refusal.value)


def tensor(name, shape, data):
    return f'{{"inputs": [{{"name": "x", "datatype": "{name}", "shape": {shape}, "data": {data}}}]}}'


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        (
            lambda: json.dumps({"inputs": [{"name": "x", "datatype": "", "shape": [0] * 70_000}]}),
            "over 65536",
        ),
        (lambda: json.dumps({f"key {number}": [] for number in range(30_000)}), "over 262144 bytes"),
    ],
    ids=["items", "members"],
)
def test_what_cannot_be_read_in_pieces_is_limited(body, refusal):
    with pytest.raises(StatusError, match=refusal):
        HttpRequest("m", "", body().encode(), None)


def peak_memory(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_stays_near_the_size_of_the_tensor(monkeypatch):
    monkeypatch.setattr(reader, "PIECE_BYTES", 2048)
    monkeypatch.setattr(writer, "NUMBERS_IN_A_PIECE", 256)
    numbers = np.full((30_000, 4), 0.5, np.float32)
    body = tensor("FP32", list(numbers.shape), numbers.tolist()).encode()
    assert peak_memory(lambda: HttpRequest("m", "", body, None)) < 4 * numbers.nbytes
    answer = Outputs("1", [TensorSpec("y", BY_NAME["FP32"], None)], [numbers.shape], [numbers.tobytes()])
    assert peak_memory(lambda: sum(map(len, Response("m").json_pieces(answer)))) < numbers.nbytes


@pytest.mark.parametrize(
    "body",
    [
        lambda: tensor("INT64", [200_000], "[" + "0," * 199_999 + "0]"),
        lambda: tensor("BYTES", [1], '["😀' + "a" * 8_000_000 + '"]'),
        lambda: '{"inputs": [], "unknown": [' + ("[" * 60 + "]" * 60 + ",") * 250 + "0]}",
    ],
    ids=["zeros", "emoji", "arrays"],
)
def test_the_cost_of_parsing_is_a_bound(body):
    text = body().encode()
    assert peak_memory(lambda: HttpRequest("m", "", text, None)) < parsing_cost(len(text))
