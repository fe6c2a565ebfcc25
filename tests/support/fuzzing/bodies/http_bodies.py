"""Inference over HTTP in JSON, with base64 and with binary tensors, against the standard library's json."""

import base64
import contextlib
import functools
import json
import math
import re

import numpy as np

from support import mutation
from support.fuzzing.bodies import echo

JSON_LENGTH = "Inference-Header-Content-Length"
VALUES = [*map(str, mutation.NUMBERS), str(2**63), str(2**64 - 1), str(2**64), str(-(2**63) - 1), "9" * 5000]
VALUES += "-0 -0.0 1.0 1e2 1E+400 1e-400 65520 3.5e38 01 1. .5 +1 0x1 NaN -Infinity nan true null".split()
VALUES += ["0." + "3" * 70, "[]", "[[]]", "[1]", "{}", '"1"', "[" * 80 + "]" * 80, '{"b64": 1}']
VALUES += [f'"{text}"' for text in r"\ud800 \ud83d\ude00 \u0000 \\ \" \x QQ Q QQ=Q =".split()]
SYNTAX = [*'[]{},:"\\ \t\r\n\f\0\ufeff', " " * 40, "/**/", '"data": [],', '"shape": [1],', '"d\\u0061ta": 1,']
_TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"|[\w.+-]+|\S')
_SCALAR = re.compile(rb'"(?:[^"\\]|\\.)*"(?=[,\]])|(?<=[ \[,:])[\w.+-]+(?=[\s,\]}])|"[^"]*"\s*}')


def to_base64(random, data):
    text = random.choice([base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])(data).decode()
    return random.choice(["", "", "data:image/png;base64,"]) + random.choice([text, text.rstrip("=\n")])


def from_base64(text):
    digits = re.sub(r"(?is)\Adata:[^,]*;base64,|[ \t\r\n]", "", text).rstrip("=")
    assert re.fullmatch("[A-Za-z0-9+/_-]*", digits), "this is no base64"
    return base64.urlsafe_b64decode(digits + "==")


def _input(random, name, datatype, binaries):
    """Return an input's entry. Its contents go to `binaries`, unless that is None."""
    array = echo.any_tensor(random, datatype)
    entry = {"name": name, "datatype": datatype, "shape": list(array.shape)}
    if binaries is not None:
        binaries.append(echo.as_raw(array))
        return entry | {"parameters": {"binary_data_size": len(binaries[-1])}}
    values = array.ravel().tolist()
    if datatype == "BYTES" and random.random() < 0.3:
        values = [to_base64(random, value) for value in values]
        entry["parameters"] = {"content_type": "base64"}
    elif datatype == "BYTES":
        as_text = [value.decode(errors="ignore") for value in values]
        values = [
            random.choice([a, {"b64": to_base64(random, b)}]) for a, b in zip(as_text, values, strict=True)
        ]
    is_nested = array.ndim and random.random() < 0.5
    return entry | {"data": np.array(values, object).reshape(array.shape).tolist() if is_nested else values}


def _document(random, datatype, binaries):
    names = random.sample("ab", 2)
    document = {
        "inputs": [_input(random, x, datatype, random.choice([binaries] * 3 + [None])) for x in names]
    }
    forms = [{}, {"binary_data": True}, {"content_type": "base64"} if datatype == "BYTES" else {}]
    outputs = [{"name": name, "parameters": random.choice(forms)} for name in random.sample("xy", 2)]
    more = {
        "id": 'é"',
        "parameters": {"binary_data_output": True},
        "outputs": outputs[: random.randint(1, 2)],
    }
    return document | {key: value for key, value in more.items() if random.random() < 0.4}


def in_text(random, text):
    pattern, words = random.choice([(_TOKEN, SYNTAX), (_SCALAR, VALUES), (_SCALAR, VALUES)])
    found = random.choice(list(pattern.finditer(text) if pattern.search(text) else _TOKEN.finditer(text)))
    kept = found.start() if words is SYNTAX and random.random() < 0.7 else found.end()
    return text[: found.start()] + random.choice(words).encode() + text[kept:]


def damaged(random, document):
    if random.random() < 0.3:
        document = json.loads(mutation.in_json(random, json.dumps(document)))
    style = random.choice([{}, {"separators": (",", ":")}, {"indent": 1}, {"sort_keys": True}])
    text = json.dumps(document, ensure_ascii=random.random() < 0.5, **style).encode()
    match random.randrange(10):
        case 0:
            return b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")
        case 1 | 2:
            return mutation.in_bytes(random, text)
        case 3 | 4 | 5 | 6:
            return in_text(random, text)
    return text


def _flat(data):
    return [leaf for item in data for leaf in _flat(item)] if isinstance(data, list) else [data]


def _raw_of(entry, is_base64):
    values, dtype = _flat(entry.get("data", [])), echo.DTYPES[entry["datatype"]]
    assert len(values) == math.prod(entry["shape"])
    if entry["datatype"] == "BYTES":
        plain = from_base64 if is_base64 else str.encode
        values = [from_base64(value["b64"]) if isinstance(value, dict) else plain(value) for value in values]
        return echo.as_raw(np.array(values, object))
    kinds = {"b": {bool}, "i": {int}, "u": {int}}.get(dtype.kind, {int, float})
    assert set(map(type, values)) <= kinds
    if float not in kinds:
        return np.array(values, dtype).tobytes()
    exact = np.array(values, np.float64)
    rounded = np.where(np.isnan(exact), np.nan, exact).astype(dtype)
    assert np.array_equal(np.isinf(rounded), np.isinf(exact))
    return rounded.tobytes()


def _with_one_nan(datatype, raw):
    """JSON has no way to tell NaNs apart."""
    if datatype[:2] not in ("FP", "BF"):
        return raw
    array = np.frombuffer(raw, echo.DTYPES[datatype]).copy()
    with np.errstate(invalid="ignore"):
        array[np.isnan(array)] = np.nan
    return array.tobytes()


def read_tensors(body, json_length, side, in_base64=()):
    """Return a request's or an answer's JSON, and the datatype, shape and raw contents of its tensors."""
    end = len(body) if json_length is None else int(json_length)
    document, tensors = json.loads(body[:end].decode("utf-8-sig")), {}
    for entry in document[side]:
        parameters = entry.get("parameters") or {}
        if "binary_data_size" in parameters:
            start, end = end, end + parameters["binary_data_size"]
            raw = body[start:end]
        else:
            raw = _raw_of(entry, parameters.get("content_type") == "base64" or entry["name"] in in_base64)
        tensors[entry["name"]] = entry["datatype"], entry["shape"], _with_one_nan(entry["datatype"], raw)
    assert end == len(body)
    return document, tensors


def _check(body, json_length, answer, answer_json_length):
    request, inputs = read_tensors(body, json_length, "inputs")
    asked = {x["name"]: x.get("parameters") or {} for x in request.get("outputs") or []}
    in_base64 = [name for name, parameters in asked.items() if parameters.get("content_type") == "base64"]
    response, outputs = read_tensors(answer, answer_json_length, "outputs", in_base64)
    assert response.get("id", "") == (request.get("id") or "")
    assert outputs == {name: inputs[echo.INPUT_OF[name]] for name in asked or echo.INPUT_OF}


def means(text, document):
    with contextlib.suppress(ValueError):
        return json.dumps(json.loads(text.decode("utf-8-sig")), sort_keys=True) == json.dumps(
            document, sort_keys=True
        )
    return False


def infer(is_binary, random, folder):
    datatype, binaries = random.choice([*echo.DTYPES, *["BYTES"] * 4]), [] if is_binary else None
    document = _document(random, datatype, binaries)
    text = damaged(random, document)
    headers, tail = {}, b"".join(binaries or [])
    is_good = means(text, document)
    if is_binary:
        headers[JSON_LENGTH] = str(len(text))
        if random.random() < 0.1:
            lengths = [
                len(text) - 1,
                len(text) + 1,
                f"+{len(text)}",
                "",
                "1e2",
                "9" * 5000,
                *mutation.NUMBERS[1:],
            ]
            headers[JSON_LENGTH], is_good = str(random.choice(lengths)), False
        if random.random() < 0.2:
            tail, is_good = mutation.in_bytes(random, tail), False
    body = sent = text + tail
    if random.random() < 0.05:
        sent, body = echo.compressed(random, body)
        headers["Content-Encoding"], is_good = "gzip", False
    if random.random() < 0.1:
        cut, headers["Transfer-Encoding"] = random.randint(0, len(sent)), "chunked"
        chunks = [*filter(None, [sent[:cut], sent[cut:]]), b""]
        sent = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)

    try:
        with echo.server(random) as server:
            their_headers, answer = server.over_http("POST", f"/v2/models/{datatype}/infer", sent, headers)
    except echo.Refused as refusal:
        assert json.loads(str(refusal))["error"]
        assert not is_good, f"a good request is refused: {refusal}"
        raise
    assert body is not None, "zlib refuses this body"
    _check(body, headers.get(JSON_LENGTH), answer, their_headers[JSON_LENGTH])


TARGETS = {"http-json": functools.partial(infer, False), "http-binary": functools.partial(infer, True)}
