"""Triton's config.pbtxt."""

import contextlib
import logging
import re
from pathlib import Path
from unittest import mock

import pytest
import tritonclient.grpc as triton
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

from graphferry import GraphferryError
from graphferry.server import Server, Settings
from graphferry.server.repository.config import Config, ConfigReader
from support.serving import adder, write_model

SAMPLE = Path(__file__).with_name("sample.pbtxt").read_text()


@pytest.fixture
def described(tmp_path, caplog):
    """Serve three versions under a config, and return the versions served and the config in effect."""
    caplog.set_level(logging.INFO)

    def describe(text, file_name="model.onnx"):
        for version in (1, 2, 3):
            write_model(tmp_path / f"add/{version}" / file_name, adder(version))
        (tmp_path / "add/config.pbtxt").write_text(text)
        settings = Settings(tmp_path, grpc_port=0, http_port=0)
        with Server(settings) as server, triton.InferenceServerClient(server.grpc_address) as client:
            return client.get_model_metadata("add").versions, client.get_model_config("add").config

    return describe


def test_the_sample(described, caplog):
    text_format.Parse(SAMPLE, ModelConfig())  # Triton's own schema takes it
    versions, config = described(SAMPLE)
    assert (versions, config.max_batch_size, config.instance_group[0].count) == (["2", "3"], 8, 3)
    assert re.search("have no effect: (.*)", caplog.text)[1].split(", ") == [
        "dynamic_batching.max_queue_delay_microseconds",
        "model_warmup",
        "optimization.graph",
        "parameters",
    ]


def test_a_file_from_windows(tmp_path):
    (tmp_path / "plain").write_text(SAMPLE)
    (tmp_path / "windows").write_text(SAMPLE, "utf-8-sig", newline="\r\n")
    assert ConfigReader().read(tmp_path / "windows") == ConfigReader().read(tmp_path / "plain")


@pytest.mark.parametrize(
    ("text", "versions", "max_rows"),
    [
        ("", ["3"], 64),
        ("version_policy { all {} } max_batch_size: 0", ["1", "2", "3"], 0),
        ("version_policy { specific { versions: [2, 1, 7] } }", ["1", "2"], 64),
    ],
)
def test_versions_and_batch_size(described, text, versions, max_rows):
    served, config = described(text)
    assert (served, config.max_batch_size) == (versions, max_rows)


def test_another_file_name(described):
    assert described('default_model_filename: "net.onnx"', "net.onnx")[0] == ["3"]


def test_a_batch_size_alone_does_not_vouch_for_rows(repository, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    (tmp_path / "model.onnx").write_bytes((repository / "center/1/model.onnx").read_bytes())
    for text, verdict in {
        "": "batching is off: ",
        "dynamic_batching {}": "config.pbtxt says so, although ",
    }.items():
        (tmp_path / "config.pbtxt").write_text(f"max_batch_size: 8 {text}")
        with Server(Settings(tmp_path, grpc_port=0, http_port=0)):
            assert f"{verdict}ReduceMean" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('input { name: "z" }', "has the input 'z', but the model does not"),
        ('output { name: "y" data_type: TYPE_INT32 }', "output 'y' is TYPE_INT32, but it is TYPE_FP32"),
        (
            'max_batch_size: 8 input { name: "x" dims: 2 reshape { shape: [1, 2] } }',
            r"reshapes input 'x' to \[-1, 1, 2\], with the batch axis, but the model has \[-1, 2\]",
        ),
        (
            'backend: "tensorflow" parameters { key: "TF_SIGNATURE_DEF" value { string_value: "other" } }',
            "has a TF_SIGNATURE_DEF, but model 'add' has no signature 'other'",
        ),
    ],
)
def test_a_config_of_another_model(described, text, message):
    with pytest.raises(GraphferryError, match=message):
        described(text)


REFUSED = {
    "sequence_batching {} dynamic_batching {}": "another member of oneof",
    'input { name: "x" dims: 2 reshape { shape: [] } }': "of input 'x' must have as many elements",
    "output { dims: [2, -1] reshape { shape: [-1, 2] } }": "as many before and after each -1",
    "output { dims: [-1, -1] reshape { shape: -1 } }": "as many before and after each",
    "input { dims: 0 reshape { shape: 0 } }": "of -1 or at least 1",
    'input { name: "x" } input { name: "x" reshape {} }': "input 'x' is listed more than once",
    'parameters { key: "TF_INIT_OPS_FILE" }': "`parameters.TF_INIT_OPS_FILE` is not supported",
    'platform: "tensorrt_plan"': "`platform` is 'tensorrt_plan'; expected 'onnxruntime_onnx', 'tensorflow_s",
    'platform: "tensorflow_graphdef" backend: "paddle"': "`backend` is 'paddle'; expected 'tensorflow'$",
    'platform: "ensemble"': "needs `ensemble_scheduling`",
    'platform: "onnxruntime_onnx" ensemble_scheduling {}': "expected 'ensemble'$",
    'input { name: "x" allow_ragged_batch: true }': "`input.allow_ragged_batch` is not supported",
    "model_transaction_policy { decoupled: true }": "`model_transaction_policy.decoupled` is not",
    'model_operations { op_library_filename: "ops.so" }': "never runs code",
    'backend: "python"': "`backend` is 'python'",
    'default_model_filename: "../../secret.onnx"': "must be a name inside",
    "\nmax_batch_sise: 8": '2:1 .* no field named "max_batch_sise"',
    "max_batch_size: 8 max_batch_size: 4": "should not have multiple",
    "max_batch_size: -1": "cannot be negative",
    "instance_group { count: 1000 }": "between 1 and 64",
    "a {" * 2000: 'no field named "a"',
    "#" * 2**20 + "\n": "at most 1048576 bytes",
    "#\n" * 50_000: "fewer than 50000 lines",
    "input {}" * 16_667: "at most 50000 tokens",
    'name: "' + "\\" * 34 + '"': "at most 32 backslashes in a row",
    "input { data_type: 99 }": "no `data_type` with the number 99",
    "instance_group { kind: 4294967296 }": "out of range: 4294967296",
    r'default_model_filename: "a\0"': "`default_model_filename` must be a name",
    f'default_model_filename: "{"é" * 128}"': "must be a name inside the version",
    "input {} " * 99 + "max_batch_size: many": "1:908 : Couldn't parse integer: many$",
    "max_batch_size: \x1b": r"Couldn't parse integer: \\x1b$",
}


@pytest.mark.parametrize("text", REFUSED, ids=REFUSED.values())
def test_refusals(tmp_path, text):
    (tmp_path / "config.pbtxt").write_text(text)
    with pytest.raises(GraphferryError, match=REFUSED[text]):
        ConfigReader().read(tmp_path / "config.pbtxt")


def test_a_long_file_within_the_limits(tmp_path):
    inputs = "".join(f'input {{ name: "x{n}" data_type: TYPE_FP32 dims: [1, 2] }}\n' for n in range(2000))
    (tmp_path / "config.pbtxt").write_text("#" + "\\" * 80 + "\n" + inputs)
    assert len(ConfigReader().read(tmp_path / "config.pbtxt").message.input) == 2000


def test_the_schema_has_every_field_of_tritons():
    def outline(kind):
        return {
            field.name: (
                field.number,
                field.type,
                field.is_repeated,
                bool(field.containing_oneof and len(field.containing_oneof.fields) > 1),
                field.enum_type and {value.name: value.number for value in field.enum_type.values},
                field.message_type and outline(field.message_type),
            )
            for field in kind.fields
        }

    ours, theirs = outline(Config().message.DESCRIPTOR), outline(ModelConfig.DESCRIPTOR)
    assert ours == theirs


def test_the_schema_bounds_the_nesting():
    def depth(kind):
        return 1 + max((depth(field.message_type) for field in kind.fields if field.message_type), default=0)

    assert depth(Config().message.DESCRIPTOR) == 7


def test_a_file_is_parsed_once_for_each_change(tmp_path):
    reader, file, sizes = ConfigReader(), tmp_path / "config.pbtxt", []
    with mock.patch.object(text_format, "Parse", wraps=text_format.Parse) as parse:
        for size in (1, 1, "many", "many", 2, 2):
            file.write_text(f"max_batch_size: {size}")
            with contextlib.suppress(GraphferryError):
                sizes.append(reader.read(file).max_batch_size)
    assert (sizes, parse.call_count) == ([1, 1, 2, 2], 3)
    assert reader.read(None) == Config()
