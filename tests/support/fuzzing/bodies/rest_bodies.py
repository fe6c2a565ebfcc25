"""TensorFlow Serving's REST calls, against a plain reading of the whole body by the standard library."""

import json
import math

import numpy as np

from graphferry.protos.tensorflow import Example
from support.fuzzing.bodies import echo
from support.fuzzing.bodies.http_bodies import damaged, from_base64, means, to_base64

FEATURES = [0, -1, 2**63 - 1, -(2**63), 2**64, True, 0.1, 1.0, -0.0, 1e39, math.inf, "", "é", {"b64": "/w=="}]


def _is_binary(value):
    return isinstance(value, dict) and list(value) == ["b64"] and isinstance(value["b64"], str)


def _string(value):
    return from_base64(value["b64"]) if _is_binary(value) else value.encode()


def _element(value, datatype):
    dtype = echo.DTYPES[datatype]
    if datatype == "BYTES":
        return _string(value)
    assert type(value) in {"b": [bool], "i": [int], "u": [int]}.get(dtype.kind, [int, float])
    with np.errstate(over="ignore"):
        return np.array(value if dtype.kind in "biu" else float(value), dtype).item()


def _tensor(value, datatype):
    """Return the shape and the elements, in a form in which NaN equals NaN and 0.0 is not -0.0."""
    if not isinstance(value, list):
        return [], [repr(_element(value, datatype))]
    rows = [_tensor(row, datatype) for row in value]
    assert all(shape == rows[0][0] for shape, _ in rows)
    return [len(rows), *(rows[0][0] if rows else [])], [each for _, elements in rows for each in elements]


def _tensors(document, key, names, datatype):
    """With one name, the values may go without it."""
    values = document[key]
    is_by_rows = key in ("instances", "predictions")
    first = values[0] if is_by_rows else values
    if not isinstance(first, dict) or _is_binary(first):
        [_] = names
        return [_tensor(values, datatype)]
    if not is_by_rows:
        return [_tensor(values[name], datatype) for name in names]
    assert all(set(row) == set(names) for row in values)
    return [_tensor([row[name] for row in values], datatype) for name in names]


def _in_json(random, array):
    def either(value):
        return random.choice([value.decode(errors="ignore"), {"b64": to_base64(random, value)}])

    if array.dtype == object:
        return np.array([either(value) for value in array.flat], object).reshape(array.shape).tolist()
    return array.tolist()


def _prediction(random, datatype, names):
    arrays = {name: echo.any_tensor(random, datatype) for name in names}
    is_named = len(names) > 1 or random.random() < 0.5
    if random.random() < 0.5:
        columns = {name: _in_json(random, array) for name, array in arrays.items()}
        return {"inputs": columns if is_named else columns["a"]}
    rows = []
    for position in range(random.randint(1, 4)):
        order = random.sample(names, len(names))
        rows.append({name: _in_json(random, np.roll(arrays[name], position)) for name in order})
    return {"instances": rows if is_named else [row["a"] for row in rows]}


def _post(random, route, document):
    """Return what was sent, and the answer."""
    document |= random.choice([{}, {}, {"signature_name": "serving_default"}, {"other": [None, {}]}])
    text = damaged(random, document)
    try:
        with echo.server(random) as server:
            _, answer = server.over_http("POST", f"/v1/models/{route}", text, {})
    except echo.Refused as refusal:
        assert json.loads(str(refusal))["error"]
        assert not means(text, document), f"a good request is refused: {refusal}"
        raise
    request = json.loads(text.decode("utf-8-sig"))
    assert request.get("signature_name", "") in ("", "serving_default")
    return request, json.loads(answer)


def predict(random, folder):
    if random.random() < 0.4:
        datatype = random.choice(echo.SINGLE)
        model, inputs, outputs = f"single_{datatype}", "a", "x"
    else:
        model = datatype = random.choice([*echo.DTYPES, *["BYTES"] * 4])
        inputs, outputs = "ab", "xy"
    request, answer = _post(random, f"{model}:predict", _prediction(random, datatype, inputs))
    [key] = request.keys() & {"instances", "inputs"}
    answer_key = "predictions" if key == "instances" else "outputs"
    assert list(answer) == [answer_key]
    assert _tensors(answer, answer_key, outputs, datatype) == _tensors(request, key, inputs, datatype)


def _feature_value(value):
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        assert value < 2**63
        return "int64_list", int(value)
    if isinstance(value, int | float):
        return "float_list", repr(_element(value, "FP32"))
    return "bytes_list", _string(value)


def _features(example):
    lists = {name: values if isinstance(values, list) else [values] for name, values in example.items()}
    return {name: list(map(_feature_value, values)) for name, values in lists.items()}


def _parsed_features(serialized):
    features = {}
    for name, feature in Example.FromString(serialized).features.feature.items():
        kind = feature.WhichOneof("kind")
        values = getattr(feature, kind).value if kind else []
        features[name] = [(kind, repr(value) if kind == "float_list" else value) for value in values]
    return features


def _any_example(random):
    def values():
        first = random.choice(FEATURES)
        alike = [each for each in FEATURES if _feature_value(each)[0] == _feature_value(first)[0]]
        return random.choice([first, random.choices(alike, k=random.randrange(6))])

    return {name: values() for name in random.sample(["a", "b", "b64", "", "é"], random.randrange(4))}


def classify(random, folder):
    document = {"examples": [_any_example(random) for _ in range(random.randint(1, 4))]}
    document |= random.choice([{}, {"context": _any_example(random)}])
    request, answer = _post(random, "examples:classify", document)
    expected = [_features(request.get("context", {})) | _features(each) for each in request["examples"]]
    assert [_parsed_features(_string(label)) for [(label, _)] in answer["results"]] == expected


TARGETS = {"rest-predict": predict, "rest-examples": classify}
