"""Models in object storage, against a real S3 server."""

import os
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import pairwise
from threading import Event
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from graphferry import Client, GraphferryError, ir
from graphferry.server import Server, Settings, samples
from graphferry.server.repository import object_store
from graphferry.server.repository.bucket import Bucket
from graphferry.server.repository.config import ConfigReader
from graphferry.server.repository.object_store import ObjectStore, StoredObject
from graphferry.server.repository.storage import Unreachable
from support.s3 import BUCKET, S3Server
from support.serving import adder, metric, serve, wait_until, write_model

ZEROS = {"x": np.zeros((1, 2), np.float32)}


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    for name, value in s3_server.env.items():
        monkeypatch.setenv(name, value)
    return s3_server


@pytest.fixture
def put_adder(s3, tmp_path):
    return lambda key, amount: s3.put(key, write_model(tmp_path / "m.onnx", adder(amount)).read_bytes())


@contextmanager
def client_of(folder, **settings):
    settings = Settings(f"s3://{BUCKET}/{folder}", grpc_port=0, http_port=0, poll_seconds=0.05, **settings)
    with Server(settings) as server, Client(server.grpc_address) as client:
        yield client


def added(client, model="add", version=""):
    return client.infer(model, ZEROS, version=version)["y"][0, 0].item()


def test_new_versions_arrive_and_an_outage_fails_no_call(s3, put_adder, tmp_path):
    put_adder("live/add/1/model.onnx", 1)
    (scratch := tmp_path / "scratch").mkdir()
    answers, is_over = Counter(), Event()

    def call(client):
        while not is_over.wait(0.005):
            answers[added(client)] += 1

    with (
        serve(f"s3://{BUCKET}/live/", "--poll-seconds=0.1", env={"TMPDIR": str(scratch)}) as server,
        Client(server.grpc_address) as client,
        ThreadPoolExecutor() as threads,
    ):
        calls = threads.submit(call, client)
        try:
            wait_until(lambda: answers[1] or calls.done())
            put_adder("live/add/2/model.onnx", 2)
            wait_until(lambda: answers[2] or calls.done())

            s3.stop()
            try:
                server.wait_for_log("the models stay as they are.*cannot list s3://models/live")
                before = answers[2]
                wait_until(lambda: answers[2] > before + 200 or calls.done())
                assert server.http_status("/v2/health/ready") == 200
            finally:
                s3.start()

            s3.put("live/add/3/model.onnx", b"half a file")
            server.wait_for_log("cannot load model 'add' version 3")
            put_adder("live/add/3/model.onnx", 3)
            wait_until(lambda: answers[3] or calls.done())
        finally:
            is_over.set()
        calls.result()
        print(answers)
        assert metric(server, "graphferry_loads_total", outcome="success") == 3

        def left():  # `os.walk` does not mind a folder that has just gone
            return sorted(name for at, _, names in os.walk(scratch) if "graphferry-" in at for name in names)

        wait_until(lambda: left() == ["lock", "lock", "model.onnx"])  # for configs, and the served version


def test_a_version_is_whole_and_older_ones_stay_in_the_bucket(s3, put_adder, tmp_path, monkeypatch):
    weights = np.arange(5 << 20, dtype=np.int32)  # three parts
    graph = "pick (int64[N] ids) => (int32[N] y) <int32[1] table = {0}> { y = Gather(table, ids) }"
    model = onnx.load(write_model(tmp_path / "m.onnx", graph))
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(weights, "table"))
    (tmp_path / "7/sub folder").mkdir(parents=True)
    onnx.save(model, tmp_path / "7/model.onnx", save_as_external_data=True, location="sub folder/é%20#.bin")
    s3.upload(tmp_path / "7", "pick/7")
    s3.put("pick/7/empty", b"")
    put_adder("pick/6/model.onnx", 6)

    fetched, download = [], ObjectStore.download

    def spy(store, objects):
        fetched.extend(each.key[0] for each in objects.values())
        download(store, objects)

    monkeypatch.setattr(ObjectStore, "download", spy)
    with client_of("pick") as client:
        assert np.array_equal(client.infer("pick", {"ids": np.int64(weights[::97])})["y"], weights[::97])
    assert fetched == ["7"] * 3


def test_the_files_that_a_config_names_are_fetched_and_watched():
    contents = {"add/1/model.onnx": b"", "add/config.pbtxt": b'output { label_filename: "text/labels" }'}

    def listed():
        return [
            StoredObject(tuple(key.split("/")), len(data), data.hex(), None) for key, data in contents.items()
        ]

    def download(objects):
        for file, each in objects.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(contents["/".join(each.key)])

    reader, configs = ConfigReader(), []
    with closing(Bucket(SimpleNamespace(url="s3://models", list=listed, download=download), None)) as bucket:
        for change in ({}, {"add/text/labels": b"cat"}, {}, {"add/text/labels": b"dog"}):
            contents |= change
            configs.append(reader.of(bucket.scan()["add"]))
    assert [config.side_files.get("text/labels") for config in configs] == [None, b"cat", b"cat", b"dog"]
    assert [one.fingerprint == other.fingerprint for one, other in pairwise(configs)] == [False, True, False]


def test_the_config_samples_and_deletions_are_followed(s3, put_adder, tmp_path, caplog):
    for version in (1, 2):
        put_adder(f"follow/add/{version}/model.onnx", version)
    with client_of("follow") as client:
        with pytest.raises(GraphferryError, match="NOT_FOUND"):
            added(client, version="1")
        caplog.set_level("INFO")
        s3.put("follow/add/config.pbtxt", b"version_policy { all {} }")
        wait_until(lambda: "retiring model 'add' version 2" in caplog.text)
        assert (added(client, version="1"), added(client)) == (1, 2)

        run = samples.Run(ZEROS, {"y": ZEROS["x"]})
        samples.write(file := tmp_path / "samples.npz", samples.Samples([run], 0, 0))
        s3.put("follow/add/3/samples.npz", file.read_bytes())
        put_adder("follow/add/3/model.onnx", 3)
        wait_until(lambda: "output 'y' differs" in caplog.text)
        s3.delete("follow/add/2/model.onnx")
        wait_until(lambda: added(client) == 1)


def test_a_model_that_needs_exporting(s3, tmp_path):
    with ir.Program() as program:
        ir.ops.identity(ir.data("x", ("batch", 2)) + 4.0, name="y")
    program.prune(outputs=["y"]).save(tmp_path / "net.gfp")
    s3.upload(tmp_path, "program")
    with serve(f"s3://{BUCKET}/program", "--name=add") as server, Client(server.grpc_address) as client:
        assert added(client) == 4


def test_a_failed_download_is_tried_again(s3, put_adder, monkeypatch, caplog):
    put_adder("again/1/model.onnx", 1)
    with client_of("again", name="add") as client:
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
            put_adder("again/2/model.onnx", 2)
            wait_until(lambda: "has no room for" in caplog.text)
            assert added(client) == 1
        wait_until(lambda: added(client) == 2)


def test_an_object_that_changes_after_the_listing_is_not_mixed_in(s3, tmp_path):
    s3.put("race/weights", b"old")
    (listed,) = (store := ObjectStore(f"s3://{BUCKET}/race")).list()
    s3.put("race/weights", b"new")
    with pytest.raises(Unreachable, match="412"):
        store.download({tmp_path / "weights": listed})


def test_a_download_ends_when_the_server_stops(s3, tmp_path):
    s3.put("stopping/weights", b"some bytes")
    store = ObjectStore(f"s3://{BUCKET}/stopping", stopped := Event())
    (listed,) = store.list()
    stopped.set()
    with pytest.raises(Unreachable, match="the server is stopping"):
        store.download({tmp_path / "weights": listed})


def test_keys_cannot_leave_the_download_folder(s3, put_adder):
    put_adder("keys/1/model.onnx", 1)
    store = ObjectStore(f"s3://{BUCKET}/keys")
    (real,) = store.list()
    # This S3 server tidies such keys away, and Amazon's does not.
    keys = [
        "1/../../x",
        "1//tmp/x",
        "/1/x",
        "1/..\\..\\x",
        "1/C:x",
        "1/a\0",
        "1/.hidden",
        "1/@eaDir/model.onnx",
        "__MACOSX/1/model.onnx",
        "1",
        "../2/model.onnx",
    ]
    store.list = lambda: [real, *(replace(real, key=tuple(key.split("/"))) for key in keys)]
    with closing(Bucket(store, None)) as bucket:
        (version,) = bucket.scan()["keys"].versions(None).values()
        with version.on_disk() as source:
            scratch = source.path.parent.parent
            assert [file for file in scratch.rglob("*") if file.is_file()] == [source.path]
    assert not scratch.exists()


@pytest.mark.parametrize(
    ("url", "env", "message"),
    [
        ("s3://models/nothing", {}, "there is nothing under s3://models/nothing/"),
        ("s3://missing/x", {}, "cannot list s3://missing/x: .*NoSuchBucket"),
        ("s3://models/x", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch"),
        ("s3://models/x", {"AWS_ALLOW_HTTP": "false"}, "needs AWS_ALLOW_HTTP=true"),
        ("ftp://models/x", {}, "begins with one of s3://, gs://, az://$"),
        (
            "s3://key:secret@models/x",
            {},
            "^expected a URL such as s3://BUCKET/FOLDER, with no credentials or query$",
        ),
        ("s3://models/notes", {}, "s3://models/notes is not an ONNX model"),
    ],
)
def test_a_mistake_stops_the_start(s3, monkeypatch, url, env, message):
    s3.put("notes/README", b"no model here")
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(GraphferryError, match=message), Server(Settings(url, grpc_port=0, http_port=0)):
        pass


def test_a_listing_has_a_limit(s3, monkeypatch):
    monkeypatch.setattr(object_store, "MAX_OBJECTS", 1)
    s3.put("second", b"")
    with pytest.raises(GraphferryError, match="more than 1 objects"):
        list(ObjectStore(f"s3://{BUCKET}").list())


def test_the_extra_is_named(s3, monkeypatch):
    monkeypatch.setitem(sys.modules, object_store.__name__, None)
    with pytest.raises(GraphferryError, match=r'pip install "\.\[storage\]"'), client_of("any"):
        pass


def test_a_models_config_is_read_from_a_bucket_and_followed(s3, put_adder):
    def list_models(name):
        text = f'model_config_list {{ config {{ name: "add" base_path: "s3://{BUCKET}/listed/{name}" }} }}'
        s3.put("listed/models.config", text.encode())

    put_adder("listed/a/1/model.onnx", 1)
    put_adder("listed/b/1/model.onnx", 2)
    list_models("a")
    with client_of("listed/models.config", model_config=True, in_process=True) as client:
        assert added(client) == 1
        list_models("b")
        wait_until(lambda: added(client) == 2)
    missing = pytest.raises(GraphferryError, match=r"cannot read s3://models/listed/other\.config")
    with missing, client_of("listed/other.config", model_config=True, in_process=True):
        pass
