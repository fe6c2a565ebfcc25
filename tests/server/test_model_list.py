"""models.config and ModelService. In these models, version N adds N."""

import shutil
from contextlib import contextmanager

import grpc
import numpy as np
import pytest
from google.protobuf import text_format

from graphferry import GraphferryError
from graphferry.protos import tf_serving as pb
from graphferry.server import Server, Settings
from graphferry.server.repository import model_list
from support.serving import adder, serve, wait_until, write_model
from support.tf_serving import Stub, model_spec, refusal

X = {"x": np.zeros((1, 2), np.float32)}


@pytest.fixture
def folder(tmp_path):
    for version in (1, 2, 3):
        write_model(tmp_path / f"models/add/{version:04}/model.onnx", adder(version))
    write_model(tmp_path / "elsewhere/7/model.onnx", adder(7))
    return tmp_path


def entry(name, base_path, more=""):
    return f'config {{ name: "{name}" base_path: "{base_path}" model_platform: "tensorflow" {more} }}'


def listing(*entries):
    return f"model_config_list {{ {' '.join(entries)} }}"


def specific(*versions, **labels):
    pairs = " ".join(f'version_labels {{ key: "{label}" value: {n} }}' for label, n in labels.items())
    return f"model_version_policy {{ specific {{ versions: {list(versions)} }} }} {pairs}"


@contextmanager
def serving(path, **settings):
    usual = {"grpc_port": 0, "http_port": 0, "in_process": True, "threads": 1, "poll_seconds": 0}
    with (
        Server(Settings(path, **usual | settings)) as server,
        grpc.insecure_channel(server.grpc_address) as channel,
    ):
        yield Stub(channel)


def serving_list(folder, text, **settings):
    (folder / "models.config").write_text(text)
    return serving(folder / "models.config", model_config=True, model_control=True, **settings)


def added(stub, name, **spec):
    return stub.predict(name, X, **spec)["y"][0, 0]


def reload(stub, *entries):
    config = text_format.Parse(listing(*entries), pb.ModelServerConfig())
    return stub.HandleReloadConfigRequest(pb.ReloadConfigRequest(config=config))


def states(stub, name, **spec):
    answer = stub.GetModelStatus(pb.GetModelStatusRequest(model_spec=model_spec(name, **spec)))
    return [
        (each.version, each.State.Name(each.state), each.status.Code.Name(each.status.error_code))
        for each in answer.model_version_status
    ]


def test_names_places_policies_and_labels(folder):
    add = folder / "models/add"
    text = listing(
        entry("pinned", add, specific(1, 2, stable=1, canary=2)),
        entry("newest", add),
        entry("two", add, "model_version_policy { latest { num_versions: 2 } }"),
        entry("all", f"file://{add}", "model_version_policy { all {} }"),
        entry("a/b", folder / "elsewhere"),
    )
    with serving_list(folder, text) as stub:
        served = {
            name: [state[0] for state in states(stub, name)] for name in ("pinned", "newest", "two", "all")
        }
        assert served == {"pinned": [2, 1], "newest": [3], "two": [3, 2], "all": [3, 2, 1]}
        assert [added(stub, "pinned", label=label) for label in (None, "stable", "canary")] == [2, 1, 2]
        assert added(stub, "a/b") == 7
        assert states(stub, "all", version=2) == [(2, "AVAILABLE", "OK")]
        assert refusal(added, stub, "pinned", version=3)[0] == "NOT_FOUND"
        assert refusal(added, stub, "add")[0] == "NOT_FOUND"
        assert refusal(added, stub, "pinned", label="beta")[0] == "INVALID_ARGUMENT"
        assert refusal(states, stub, "add") == ("NOT_FOUND", "Could not find any versions of model add")
        assert refusal(states, stub, "two", version=1) == (
            "NOT_FOUND",
            "Could not find version 1 of model two",
        )
        assert refusal(stub.GetModelStatus, pb.GetModelStatusRequest())[0] == "INVALID_ARGUMENT"


def test_a_caller_replaces_the_list(folder):
    add = folder / "models/add"
    with serving_list(folder, listing()) as stub:
        assert reload(stub, entry("m", add, specific(1, stable=1)), entry("n", add)).HasField("status")
        assert (added(stub, "m", label="stable"), added(stub, "n")) == (1, 3)

        reload(stub, entry("m", add, specific(2, stable=2)))
        assert added(stub, "m", label="stable") == 2
        assert states(stub, "m") == [(2, "AVAILABLE", "OK"), (1, "END", "OK")]
        assert states(stub, "n") == [(3, "END", "OK")]
        assert refusal(added, stub, "n")[0] == "NOT_FOUND"

        reload(stub, entry("m", folder / "elsewhere"))
        assert added(stub, "m") == 7
        assert refusal(added, stub, "m", label="stable")[0] == "INVALID_ARGUMENT"


def test_a_list_that_is_refused_changes_nothing(folder):
    add = folder / "models/add"
    with serving_list(folder, listing(entry("m", add, specific(1)))) as stub:
        code, details = refusal(reload, stub, entry("n", add, specific(2, stable=1)))
        assert (code, "label 'stable' to version 1" in details) == ("FAILED_PRECONDITION", True)
        assert refusal(reload, stub, entry("n", add), entry("n", add))[0] == "INVALID_ARGUMENT"
        assert refusal(stub.HandleReloadConfigRequest, pb.ReloadConfigRequest())[0] == "INVALID_ARGUMENT"
        assert added(stub, "m") == 1
        assert refusal(states, stub, "n")[0] == "NOT_FOUND"


def test_a_label_stays_on_its_old_version_until_the_new_one_loads(folder):
    add = folder / "models/add"
    (add / "0002/model.onnx").write_text("half copied")
    with serving_list(folder, listing(entry("m", add, specific(1, stable=1)))) as stub:
        moved = entry("m", add, specific(2, 3, stable=2))
        code, details = refusal(reload, stub, moved, entry("n", folder / "nowhere"))
        assert (code, "version 2" in details, "nowhere does not exist" in details) == ("UNKNOWN", True, True)
        assert (added(stub, "m", label="stable"), added(stub, "m")) == (1, 3)
        assert states(stub, "m", version=2) == [(2, "END", "UNKNOWN")]

        write_model(add / "0002/model.onnx", adder(2))
        reload(stub, moved)
        assert added(stub, "m", label="stable") == 2
        assert states(stub, "m", version=1) == [(1, "END", "OK")]


def test_a_label_may_wait_for_its_version(folder):
    text = listing(entry("m", folder / "models/add", 'version_labels { key: "next" value: 7 }'))
    with pytest.raises(GraphferryError, match="label 'next' to version 7"), serving_list(folder, text):
        pass
    with serving_list(folder, text, labels_before_loading=True, poll_seconds=0.02) as stub:
        assert refusal(added, stub, "m", label="next")[0] == "NOT_FOUND"
        (folder / "elsewhere/7").rename(folder / "models/add/7")
        wait_until(lambda: states(stub, "m")[0] == (7, "AVAILABLE", "OK"))
        assert added(stub, "m", label="next") == 7


def test_a_base_path_may_begin_empty_and_may_hold_other_folders(folder):
    (folder / "early").mkdir()
    with serving_list(folder, listing(entry("m", folder / "early")), poll_seconds=0.02) as stub:
        assert refusal(added, stub, "m")[0] == "NOT_FOUND"
        (folder / "elsewhere/7").rename(folder / "early/7")
        wait_until(lambda: states(stub, "m")[0] == (7, "AVAILABLE", "OK"))

        (folder / "models/add").rename(folder / "early/old")
        reload(stub, entry("n", folder / "early"))
        assert added(stub, "n") == 7


def test_the_file_is_followed_and_a_broken_one_changes_nothing(folder, caplog):
    add, file = folder / "models/add", folder / "models.config"
    with serving_list(folder, listing(entry("m", add, specific(1))), config_poll_seconds=0.02) as stub:
        for text, logged in (("", "is empty"), ("model_config_list { config {", "Error parsing")):
            file.write_text(text)
            wait_until(lambda logged=logged: logged in caplog.text)
            assert added(stub, "m") == 1
        file.write_text(listing(entry("m", add, specific(2))))
        wait_until(lambda: added(stub, "m") == 2)


def test_plain_serve_says_that_it_does_not_read_the_file(folder):
    (folder / "models/models.config").write_text(listing(entry("add", folder / "models/add", specific(1))))
    with serve(folder / "models") as server, grpc.insecure_channel(server.grpc_address) as channel:
        assert "models.config is not being read" in server.log
        assert f"graphferry serve --model-config {folder}/models/models.config" in server.log
        code, details = refusal(reload, Stub(channel), entry("m", folder / "models/add"))
        assert (code, "--model-control" in details) == ("PERMISSION_DENIED", True)


def test_callers_of_a_server_that_was_given_a_folder_stay_inside_it(folder):
    shutil.copytree(folder / "elsewhere", folder / "models-2")
    with serving(folder / "models", model_control=True) as stub:
        (folder / "models/link").symlink_to(folder / "elsewhere")
        for outside in ("elsewhere", "models/../elsewhere", "models/link", "models-2"):
            assert refusal(reload, stub, entry("m", f"{folder}/{outside}"))[0] == "PERMISSION_DENIED"
        reload(stub, entry("add", folder / "models/add", specific(1)))
        assert added(stub, "add") == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("improperly formatted", "Error parsing text-format tensorflow.serving.ModelServerConfig"),
        (listing(entry("m", "models/m")), "model 'm': base_path is 'models/m'; expected an absolute path"),
        (listing(entry("m", "")), "base_path is ''"),
        (listing(entry("m", "/a\\0b")), "printable"),
        (listing(entry("", "/m")), "a model's name is ''"),
        (listing(entry("m", "/m").replace("tensorflow", "caffe")), "model_platform is 'caffe'"),
        (listing(entry("m", "/m", "model_version_polcy { all {} }")), "model_version_polcy"),
        (listing(entry("m", "/m", specific(*range(1001)))), "at most 1000"),
        (listing() + listing(), "model_config_list"),
        ("custom_model_config {}", "expected a model_config_list"),
    ],
    ids=range(10),
)
def test_a_wrong_file_is_refused_with_the_cause(text, words):
    with pytest.raises(GraphferryError, match=words):
        model_list.parse(text, "models.config")


def test_a_missing_file_is_called_missing(tmp_path):
    missing = pytest.raises(GraphferryError, match=r"models\.config does not exist")
    with missing, serving(tmp_path / "models.config", model_config=True):
        pass
