"""Files over HTTP, base64 in JSON, and pipelines in batches."""

import base64
import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import graphferry
from graphferry import GraphferryError, custom_ops, ir
from graphferry.cli.bench import bench
from graphferry.custom_ops import CustomOp, catalog, python_bridge
from graphferry.pipelines.building import each_row
from graphferry.server import Client, Server, Settings
from support.native_build import need
from support.serving import PATIENCE_S, adder, http_call, metric, wait_until, write_model

GATE = threading.Event()
SEEN = []  # the rows of each run of `Hold`


def hold(x):
    SEEN.append(len(x))
    assert GATE.wait(PATIENCE_S)
    return x


def picture(grey, format="PNG", size=(4, 2)):
    file = io.BytesIO()
    Image.new("RGB", size, (grey,) * 3).save(file, format)
    return file.getvalue()


def brightness():
    """Labels each picture, and gives a mask of its bright pixels."""
    with ir.Program() as program:
        image, threshold = ir.data("image", ("batch",), "string"), ir.data("threshold", (), default=100)

        def measure(file):
            grey = ir.ops.cast(ir.ops.decode_picture(file)[:, :, :1], to="float32")
            mask = ir.ops.encode_png(ir.ops.cast(grey > threshold, to="uint8"))
            return ir.ops.reduce_mean(grey, keepdims=0), mask

        mean, mask = each_row([image], measure)
        is_bright = ir.ops.cast(ir.ops.hold(mean) > threshold, to="int64")
        ir.ops.gather(ir.constant(["暗", "明"]), is_bright, name="label")
        ir.ops.identity(mask, name="mask")
    return program


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    need(custom_ops.has_library(), "the native library")
    root = tmp_path_factory.mktemp("pictures")
    GATE.set()
    vector = "float32[rows]"
    custom_ops.register(
        CustomOp("Hold", {"x": vector}, {"y": vector}, domain="test", row_axis="rows", python=hold)
    )
    try:
        graphferry.export(brightness(), root / "bright/1", outputs=["label", "mask"])
        write_model(root / "echo/1/model.onnx", "g (string[N] x) => (string[N] y) { y = Identity(x) }")
        write_model(root / "add/1/model.onnx", adder(1))
        SEEN.clear()
        with Server(Settings(root, threads=1, grpc_port=0, http_port=0)) as server:
            assert SEEN  # warm-up got past the decoder
            yield server
    finally:
        del catalog.OPS["Hold"]
        python_bridge.offer_kernels()


def post(server, body, content_type=None, model="bright", query="", **headers):
    headers |= {"Content-Type": content_type} if content_type else {}
    status, text = http_call(server.http_address, f"/v2/models/{model}/infer{query}", body, headers)
    document = json.loads(text)
    if status != 200:
        return f"{status} {document['error']}"
    return {output["name"]: output["data"] for output in document["outputs"]}


def request(*elements, name="image", **fields):
    return {
        "inputs": [{"name": name, "datatype": "BYTES", "shape": [len(elements)], "data": elements, **fields}]
    }


def encoded(data):
    return base64.b64encode(data).decode()


def form(*fields):
    parts = [f"--edge\r\nContent-Disposition: form-data; {about}\r\n\r\n".encode() + x for about, x in fields]
    return b"\r\n".join([*parts, b"--edge--\r\n"]), 'multipart/form-data; boundary="edge"'


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "GIF", "WebP"])
def test_a_picture_is_the_whole_body_whatever_its_content_type(server, format):
    for content_type in (None, "application/x-www-form-urlencoded", "image/jpeg", "application/json"):
        assert post(server, picture(200, format), content_type)["label"] == ["明"]


def test_the_answer_has_readable_text_and_a_mask_that_is_whole(server):
    _, text = http_call(server.http_address, "/v2/models/bright/infer", picture(200, size=(5, 3)))
    assert "明".encode() in text
    (mask,) = json.loads(text)["outputs"][1]["data"]
    assert np.asarray(Image.open(io.BytesIO(base64.b64decode(mask["b64"])))).tolist() == [[1] * 5] * 3
    asked = request(encoded(picture(200, size=(5, 3))))
    asked["outputs"] = [{"name": "mask", "parameters": {"content_type": "base64"}}]
    assert post(server, asked) == {"mask": [mask["b64"]]}


def test_the_protocols_own_json_is_answered_in_ascii(server):
    _, text = http_call(server.http_address, "/v2/models/echo/infer", request("明", name="x"))
    assert rb'["\u660e"]' in text


def test_every_spelling_of_base64(server):
    file = picture(200, "JPEG")
    spellings = [
        {"b64": encoded(file)},
        encoded(file),
        f"data:image/jpeg;base64,{encoded(file)}",
        base64.encodebytes(file).decode(),
        base64.urlsafe_b64encode(file).decode().rstrip("="),
    ]
    for element in spellings:
        assert post(server, request(element))["label"] == ["明"]
    assert "not base64. Send a file's contents" in post(server, request("page.jpg"))


def test_base64_is_text_to_an_input_that_is_no_picture_unless_it_is_marked(server):
    assert post(server, request("aGk=", {"b64": "aGk="}, name="x"), model="echo") == {"y": ["aGk=", "hi"]}
    marked = request("aGk=", "/w==", name="x", parameters={"content_type": "base64"})
    assert post(server, marked, model="echo") == {"y": ["hi", {"b64": "/w=="}]}
    assert "is not base64" in post(server, request({"b64": "é!"}, name="x"), model="echo")
    assert "which is not BYTES" in post(server, request({"base64": "aGk="}, name="x"), model="echo")


def test_text_is_a_file_only_if_its_content_type_says_so(server):
    assert post(server, "déjà vu".encode(), "text/plain; charset=utf-8", "echo") == {"y": ["déjà vu"]}
    assert post(server, b"{a}", model="echo", **{"Inference-Header-Content-Length": "0"}) == {"y": ["{a}"]}
    assert post(server, json.dumps(request("a", name="x")).encode(), "text/plain", "echo") == {"y": ["a"]}
    assert "Content-Type: text/plain" in post(server, b"a sentence", model="echo")
    for mistyped in (b"'{inputs: []}'", b"request.json", '{"inputs": []}'.encode("utf-16")):
        assert post(server, mistyped, "application/x-www-form-urlencoded", "echo").startswith(
            "400 the body is not JSON"
        )
    assert "has no BYTES input" in post(server, picture(0), model="add")


def test_another_method_is_told_the_right_one(server):
    status, text = http_call(server.http_address, "/v2/models/bright/infer")
    assert (status, b"takes POST" in text) == (405, True)


def test_a_form_has_a_row_for_each_file(server):
    files = [('name="image"; filename="a.png"', picture(50)), ('name="file"; filename="图.png"', picture(9))]
    assert post(server, *form(*files, ('name="threshold"', b"20")))["label"] == ["明", "暗"]
    ends = b"\r\n\r\n\xff--edge\r\n"
    assert post(server, *form(('name="x"', ends)), model="echo") == {"y": [{"b64": encoded(ends)}]}
    body, content_type = form(*files)
    assert "cut short" in post(server, body[:-20], content_type)
    assert "over 1024 fields" in post(server, *form(*[('name="x"', b"")] * 1025), model="echo")
    assert "has no name" in post(server, *form(("", b"")))


def test_a_threshold_is_optional_and_is_listed_as_such(server):
    assert post(server, picture(50))["label"] == ["暗"]
    assert post(server, picture(50), query="?threshold=.5")["label"] == ["明"]
    assert "expected 'image', 'threshold'" in post(server, picture(50), query="?treshold=1")
    assert "is 'low'; expected a number" in post(server, picture(50), query="?threshold=low")
    with Client(server.grpc_address) as client:
        image = np.array([picture(50)], object)
        for threshold in (np.float32(1), np.float32([1])):
            assert client.infer("bright", {"image": image, "threshold": threshold})["label"] == "明".encode()
    metadata, config = (
        json.loads(http_call(server.http_address, f"/v2/models/bright{route}")[1])
        for route in ("", "/config")
    )
    assert [x["name"] for x in metadata["inputs"]] == ["image"]
    assert [(x["name"], x["optional"]) for x in config["input"]] == [("image", False), ("threshold", True)]


@pytest.fixture
def no_time_limit(monkeypatch):
    monkeypatch.setattr("graphferry.server.core.pace._BATCH_BUDGET_NS", 10**18)


def held_up(server, calls):
    """Queue calls behind one that is running, and return their answers and the rows of their runs."""
    SEEN.clear()
    GATE.clear()
    with ThreadPoolExecutor(len(calls) + 1) as pool:
        try:
            pool.submit(post, server, picture(0))
            wait_until(lambda: SEEN)
            answers = [pool.submit(post, server, body, query=query) for body, query in calls]
            wait_until(lambda: metric(server, "graphferry_queued_calls") == len(calls) + 1)
        finally:
            GATE.set()
        return [answer.result() for answer in answers], sorted(SEEN[1:])


def test_only_calls_with_equal_thresholds_share_a_batch(server, no_time_limit):
    queries = ["", "?threshold=10", "?threshold=90", "?threshold=10", "", "?threshold=10"]
    answers, rows = held_up(server, [(picture(50), query) for query in queries])
    assert "".join(answer["label"][0] for answer in answers) == "暗明暗明暗明"
    assert rows == [1, 2, 3]


def test_a_damaged_picture_fails_only_its_own_call(server, no_time_limit):
    files = [picture(200), picture(200)[:40], picture(0, size=(2, 4)), picture(200, "JPEG")]
    (first, damaged, *others), _ = held_up(server, [(file, "") for file in files])
    assert [answer["label"] for answer in (first, *others)] == [["明"], ["暗"], ["明"]]
    assert damaged.startswith("400 ")
    with (
        Client(server.grpc_address) as client,
        pytest.raises(GraphferryError, match=r"INVALID_ARGUMENT.*PNG"),
    ):
        client.infer("bright", {"image": np.array(files[:2], object)})


def test_a_file_in_a_list_keeps_its_final_zeros(server):
    file = picture(0, "BMP")
    assert file.endswith(b"\0")
    with Client(server.grpc_address) as client:
        assert client.infer("echo", {"x": [file]})["y"].tolist() == [file]
    assert graphferry.Session(brightness()).run({"image": [file]}, ["label"])[0].tolist() == ["暗"]


def test_bench_finds_that_it_needs_a_picture(server, tmp_path):
    command = ["bright", f"--address={server.grpc_address}", "--seconds=0.01", "--concurrency=1"]
    result = CliRunner().invoke(bench, command)
    assert (result.exit_code, "made-up picture" in result.output) == (0, True)
    (tmp_path / "own.bmp").write_bytes(picture(0, "BMP"))  # which ends in zeros
    result = CliRunner().invoke(bench, [*command, f"--file={tmp_path / 'own.bmp'}"])
    assert (result.exit_code, "made-up picture" in result.output) == (0, False)


def test_tensorflow_servings_predict_takes_pictures_and_settings(server):
    def labels(**body):
        status, text = http_call(server.http_address, "/v1/models/bright:predict", body)
        assert status == 200, text
        return json.loads(text)

    dark, light = (base64.b64encode(picture(grey)).decode() for grey in (50, 200))
    assert [row["label"] for row in labels(instances=[{"b64": dark}, light])["predictions"]] == ["暗", "明"]
    assert labels(inputs={"image": [{"b64": dark}], "threshold": 10})["outputs"]["label"] == ["明"]
