"""`graphferry tf-serving`: what its flags mean, and servers that they describe."""

import http.client
import json
import logging
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import grpc
import numpy as np
import pytest
import trustme
from click.testing import CliRunner
from grpc_health.v1 import health_pb2, health_pb2_grpc

from graphferry import GraphferryError
from graphferry.cli import main
from graphferry.cli.tf_serving import command
from graphferry.server import Server, Settings
from graphferry.server.telemetry import logs
from support.processes import free_ports
from support.serving import COUNTER, FOREVER, PATIENCE_S, RunningServer, adder, http_call, write_model
from support.tensorflow_files import constant, node, placeholder, write_saved_model
from support.tf_serving import Stub, predict_request, refusal

ZEROS = {"x": np.zeros((1, 2), np.float32)}

# Every flag of tensorflow_model_server that does not act, with a value that changes something there.
WITHOUT_EFFECT = """
    --enable_batching --enable_grpc_healthcheck_service --enable_profiler=false --flush_filesystem_caches=0
    --grpc_max_threads=9 --load_retry_interval_micros=-1 --max_num_load_retries=0 --num_load_threads=2
    --num_request_iterations_for_warmup=3 --num_tflite_interpreters_per_pool=2 --num_tflite_pools=2
    --num_unload_threads=2 --remove_unused_fields_from_bundle_metagraph=0
    --rest_api_num_threads=48 --skip_initialize_tpu --tensorflow_inter_op_parallelism=2
    --thread_pool_factory_config_file=f --xla_cpu_compilation_enabled --xla_gpu_compilation_enabled
""".split()
REFUSED = """
    --enable_per_model_batching_parameters --mixed_precision=bfloat16
    --platform_config_file=f --use_alts_credentials=1
""".split()


class Refused(Exception):
    pass


@pytest.fixture
def settings_of(monkeypatch, caplog, tmp_path):
    """Return what the command would serve. A keyword is a flag that names a file, with that file's text."""
    made = []
    monkeypatch.setattr(command, "run_server", lambda pipeline, **settings: made.append(Settings(**settings)))
    monkeypatch.setattr(logs, "log_to_stderr", lambda _: None)
    caplog.set_level(logging.INFO, "graphferry")

    def settings_of(*flags, env=(), **files):
        for name, text in files.items():
            (tmp_path / name).write_text(text, newline="")
        flags = [*flags, *(f"--{name}={tmp_path / name}" for name in files)]
        unset = {"MODEL_NAME": None, "MODEL_BASE_PATH": None}
        result = CliRunner().invoke(
            main, ["tf-serving", *flags], env=unset | dict(env), catch_exceptions=False
        )
        if result.exit_code:
            raise Refused(result.output)
        return made.pop()

    return settings_of


@pytest.fixture
def server_of(settings_of, tmp_path):
    """Return a server of the model `m`, on free ports, that is yet to be entered."""

    def server_of(*flags, graph=None, **files):
        write_model(tmp_path / "m/7/model.onnx", graph or adder(1))
        model = "--model_name=m", f"--model_base_path={tmp_path / 'm'}", "--in-process"
        env = {"GRAPHFERRY_GRPC_PORT": "0", "GRAPHFERRY_HTTP_PORT": "0"}
        return Server(settings_of(*model, *flags, env=env, **files))

    return server_of


@pytest.fixture
def socket_path():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are too long for a socket
        yield Path(folder, "grpc.sock")


def predict(address, credentials=None, name="m"):
    channel = grpc.secure_channel(address, credentials) if credentials else grpc.insecure_channel(address)
    with channel:
        return Stub(channel).predict(name, ZEROS)["y"].tolist()


@contextmanager
def command_running(folder, *flags):
    """Run the command as its image would, on the model `m` in `folder`, until it is ready."""
    env = os.environ | {"MODEL_NAME": "m", "MODEL_BASE_PATH": str(folder)}
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "graphferry", "tf-serving", *flags], env=env, stderr=log
        )
    try:
        server = RunningServer(process, folder / "log")
        server.wait_for_log("INFO ready")
        yield server
        process.terminate()
        assert process.wait(PATIENCE_S) == 0
        assert "Traceback" not in server.log
    finally:
        process.kill()
        process.wait()


def write_tagged_adders(folder, amounts):
    """Write a SavedModel with a graph for each tag, which adds that tag's amount."""
    graphs = []
    for tag, amount in amounts.items():
        parts = (
            placeholder("x", -1, 2),
            constant("c", f"float_val: {amount}"),
            node("y", "AddV2", "x", "c", T="type: DT_FLOAT"),
        )
        file = (
            write_saved_model(folder, *parts, inputs={"x": "x:0"}, outputs={"y": "y:0"}) / "saved_model.pbtxt"
        )
        graphs.append(file.read_text().replace('tags: "serve"', f'tags: "{tag}"'))
    file.write_text("\n".join(graphs))


def ssl_config(**pems):
    return "".join(f"{name}: {json.dumps(pem.bytes().decode())}\n" for name, pem in pems.items())


def test_the_defaults_are_the_images_but_for_the_host(settings_of, caplog):
    settings = settings_of(env={"GRAPHFERRY_PORT": "tcp://a-service:8001"})
    assert (settings.path, settings.name, settings.poll_seconds) == ("/models/model", "model", 1)
    assert (settings.host, settings.grpc_port, settings.http_port) == ("127.0.0.1", 8500, 8501)
    assert settings.tf_serving.http_answer_seconds == 30
    assert "--host=0.0.0.0" in caplog.text


@pytest.mark.parametrize(
    ("flags", "env", "path", "name"),
    [
        ([], {"MODEL_NAME": "a"}, "/models/a", "a"),
        ([], {"MODEL_NAME": "a", "MODEL_BASE_PATH": "gs://b/"}, "gs://b/a", "a"),
        (["--model_name=b"], {"MODEL_NAME": "a"}, "/models/a", "b"),
        (["--model_base_path=/p"], {"MODEL_NAME": "a"}, "/p", "a"),
        (["--model_base_path=/p"], {}, "/p", "default"),
        (["--model_name=b", "--model_config_file=/c"], {"MODEL_NAME": "a"}, "/c", None),
        (["--model_config_file=/c", "--model_config_file="], {}, "/models/model", "model"),
    ],
)
def test_which_model_is_served(settings_of, flags, env, path, name):
    settings = settings_of(*flags, env=env)
    assert (settings.path, settings.name, settings.model_config) == (path, name, name is None)


@pytest.mark.parametrize(
    ("flags", "setting", "value"),
    [
        ("--port=8500 --port=9000", "grpc_port", 9000),
        ("--enable_model_warmup=FALSE", "warm_up_requests", False),
        ("--enable_model_warmup=0 --enable_model_warmup --port=1", "warm_up_requests", True),
        ("--allow_version_labels_for_unavailable_models=1", "labels_before_loading", True),
        ("--file_system_poll_wait_seconds=0", "poll_seconds", 0),
        ("--file_system_poll_wait_seconds=-1", "poll_seconds", 0),
        ("--model_config_file=c", "config_poll_seconds", 0),
        ("--model_config_file=c --model_config_file_poll_wait_seconds=60", "config_poll_seconds", 60),
        ("--model_config_file=c --model_config_file_poll_wait_seconds=-1", "config_poll_seconds", 0),
        ("--tensorflow_intra_op_parallelism=0", "threads", None),
        ("--tensorflow_session_parallelism=3", "threads", 3),
        ("--tensorflow_session_parallelism=3 --tensorflow_intra_op_parallelism=2", "threads", 2),
        ("--tensorflow_session_parallelism=3 --tensorflow_inter_op_parallelism=2", "threads", None),
        ("--grpc_channel_arguments=grpc.max_receive_message_length=-1", "max_request_bytes", 2**31 - 1),
        ("--use_alts_credentials=false --mixed_precision= --model-control", "model_control", True),
    ],
)
def test_a_flag_acts(settings_of, flags, setting, value):
    assert getattr(settings_of(*flags.split()), setting) == value


def test_their_flag_comes_before_our_variable(settings_of, caplog):
    env = {"GRAPHFERRY_GRPC_PORT": "1", "GRAPHFERRY_HTTP_PORT": "2", "GRAPHFERRY_HOST": "::1"}
    settings = settings_of("--port=3", env=env)
    assert (settings.grpc_port, settings.http_port, settings.host) == (3, 2, "::1")
    assert "loopback" not in caplog.text


def test_each_flag_without_effect_is_named(settings_of, caplog):
    arguments = "--grpc_channel_arguments=grpc.per_message_decompression=1,grpc.a=b,grpc.c=-2"
    settings = settings_of(*WITHOUT_EFFECT, arguments, tensorflow_session_config_file="gpu_options {}")
    for flag in [*WITHOUT_EFFECT, "--tensorflow_session_config_file"]:
        assert f"{flag.partition('=')[0]} has no effect: " in caplog.text
    assert "grpc.per_message_decompression in --grpc_channel_arguments has no effect" in caplog.text
    assert settings.tf_serving.grpc_options == [("grpc.a", "b"), ("grpc.c", -2)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        *((flag, f"{flag.partition('=')[0]} is refused: ") for flag in REFUSED),
        ("--model_nmae=a", "No such option"),
        ("/models", "unexpected extra argument"),
        ("--use_alts_credentials=", "is not true, false, 1 or 0"),
        ("--port=0", "needs --grpc_socket_path"),
        ("--port=1 --grpc-port=2", "give --port or --grpc-port"),
        ("--grpc_channel_arguments=grpc.a", "takes NAME=VALUE"),
        ("--batching_parameters_file=f", "needs --enable_batching"),
        ("--ssl_config_file=missing", "cannot read missing"),
    ],
)
def test_a_flag_is_refused(settings_of, flags, message):
    with pytest.raises(Refused, match=message):
        settings_of(*flags.split())


@pytest.mark.parametrize(
    ("flag", "text", "message"),
    [
        ("batching_parameters_file", "pad_variable_length_inputs: true", "`pad_variable_length_inputs` is"),
        ("batching_parameters_file", "max_batch_size {}", "at least 1"),
        ("batching_parameters_file", "\nmax_batch { value: 1 }", '2:1 .*"max_batch"'),
        ("monitoring_config_file", 'prometheus_config { enable: true path: "/{a}" }', "`path` must be"),
        ("tensorflow_session_config_file", "a { auto_mixed_precision: ON }", "`auto_mixed_precision` is"),
        ("ssl_config_file", 'server_key: "server.key"', "`server_key` must hold the text of a PEM"),
        (
            "ssl_config_file",
            'server_key: "-----BEGIN " server_cert: "-----BEGIN " client_verify: true',
            "_ca`",
        ),
    ],
)
def test_a_file_is_refused(settings_of, flag, text, message):
    with pytest.raises(Refused, match=message):
        settings_of("--enable_batching", **{flag: text})


@pytest.mark.parametrize(
    "text", ['#\nserver_key: "SECRET\nSECRET"', "#\nSECRET", '#\nclient_verify: "SECRET"']
)
def test_no_message_quotes_the_key(settings_of, text):
    with pytest.raises(Refused, match="line 2 does not fit") as raised:
        settings_of(ssl_config_file=text)
    assert "SECRET" not in str(raised.value)


def test_batching_parameters_as_windows_saves_them(settings_of, caplog):
    text = "\ufeffmax_batch_size { value: 128 }\r\nnum_batch_threads { value: 8 } # cores\r\n"
    assert settings_of("--enable_batching", batching_parameters_file=text).tf_serving.max_batch_rows == 128
    assert "num_batch_threads in " in caplog.text
    text += "enable_large_batch_splitting { value: true } max_execution_batch_size { value: 16 }"
    assert settings_of("--enable_batching", batching_parameters_file=text).tf_serving.max_batch_rows == 16


def test_when_there_is_an_http_port(settings_of, caplog):
    def has_port(*flags, **files):
        return settings_of(*flags, **files).tf_serving.has_http_port

    tls = 'server_key: "-----BEGIN " server_cert: "-----BEGIN "'
    assert not has_port("--rest_api_port=0")
    assert not has_port("--port=8501")
    assert not has_port(ssl_config_file=tls)
    assert has_port("--rest_api_port=8501", ssl_config_file=tls)
    assert "leaves HTTP plain" in caplog.text
    with pytest.raises(Refused, match="or --tls-cert"):
        has_port("--tls-cert=a", "--tls-key=b", ssl_config_file=tls)


def test_the_version():
    result = CliRunner().invoke(main, ["tf-serving", "--port=8500", "--version"])
    assert (result.exit_code, result.output.split()[0]) == (0, "graphferry")


def test_the_command_serves_the_tagged_graph_and_opens_its_ports_last(tmp_path, socket_path):
    write_tagged_adders(tmp_path / "m/7", {"serve": 1, "other": 5})
    grpc_port, http_port = free_ports(2)
    flags = [f"--port={grpc_port}", f"--rest_api_port={http_port}", f"--grpc_socket_path={socket_path}"]
    flags += ["--in-process", f"--cache-dir={tmp_path / 'cache'}"]
    with command_running(tmp_path, *flags) as server:
        server.wait_for_log(rf"(?s)loaded model 'm' version 7.*listening for gRPC on 127.0.0.1:{grpc_port} ")
        assert predict(f"127.0.0.1:{grpc_port}") == predict(f"unix:{socket_path}") == [[1, 1]]
    with command_running(tmp_path, *flags, "--saved_model_tags=other"):  # The cache has the first graph.
        answer = http_call(f"127.0.0.1:{http_port}", "/v1/models/m:predict", {"instances": [[1, 2]]})[1]
        assert json.loads(answer) == {"predictions": [[6, 7]]}


def test_answers_in_tensor_content_the_size_of_batches_and_health(server_of, caplog):
    flags = "--enable_serialization_as_tensor_content", "--enable_batching"
    with (
        server_of(*flags, batching_parameters_file="max_batch_size { value: 3 }") as server,
        grpc.insecure_channel(server.grpc_address) as channel,
    ):
        y = Stub(channel).Predict(predict_request("m", ZEROS)).outputs["y"]
        health = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service="PredictionService")
        )
    assert (y.tensor_content, y.float_val) == (np.ones(2, "<f4").tobytes(), [])
    assert health.status == health.SERVING
    assert "batching up to 3 rows" in caplog.text


def test_a_socket_alone_with_grpcs_own_arguments(server_of, socket_path):
    flags = "--port=0", "--rest_api_port=0", "--grpc_channel_arguments=grpc.max_send_message_length=10"
    with server_of(*flags, f"--grpc_socket_path={socket_path}") as server:
        assert (server.grpc_address, server.http_address) == (f"unix:{socket_path}", "")
        assert refusal(predict, server.grpc_address)[0] == "RESOURCE_EXHAUSTED"


def test_a_socket_never_replaces_a_file(server_of, socket_path):
    socket_path.write_text("mine")
    with (
        pytest.raises(GraphferryError, match="something else"),
        server_of(f"--grpc_socket_path={socket_path}"),
    ):
        pass
    assert socket_path.read_text() == "mine"


def test_mutual_tls_for_grpc(server_of):
    servers, callers = trustme.CA(), trustme.CA()
    ours, theirs = servers.issue_cert("127.0.0.1"), callers.issue_cert("caller")
    certificate = {"server_cert": ours.cert_chain_pems[0], "custom_ca": callers.cert_pem}
    text = ssl_config(server_key=ours.private_key_pem, **certificate) + "client_verify: true"
    trust = servers.cert_pem.bytes()
    known = grpc.ssl_channel_credentials(
        trust, theirs.private_key_pem.bytes(), theirs.cert_chain_pems[0].bytes()
    )
    with server_of(ssl_config_file=text) as server:
        assert predict(server.grpc_address, known) == [[1, 1]]
        for credentials in (None, grpc.ssl_channel_credentials(trust)):
            assert refusal(predict, server.grpc_address, credentials)[0] == "UNAVAILABLE"
        assert http_call(server.http_address, "/v1/models/m")[0] == 200

    text = ssl_config(server_key=theirs.private_key_pem, **certificate)
    with pytest.raises(GraphferryError, match="of one pair"), server_of(ssl_config_file=text):
        pass


def test_cors_the_metrics_and_the_time_out_behind_a_token(server_of, tmp_path):
    def call(method, route, body=None, **headers):
        connection = http.client.HTTPConnection(server.http_address, timeout=PATIENCE_S)
        connection.request(method, route, json.dumps(body) if body else None, headers)
        response = connection.getresponse()
        connection.close()
        return response.status, response.headers["Access-Control-Allow-Origin"]

    (tmp_path / "token").write_text("sesame")
    token, route = {"Authorization": "Bearer sesame"}, "/v1/models/m:predict"
    flags = "--rest_api_enable_cors_support", "--rest_api_timeout_in_ms=200", f"--token-file={tmp_path}/token"
    monitoring = "prometheus_config { enable: true }"
    with server_of(*flags, "--run-seconds=1", graph=COUNTER, monitoring_config_file=monitoring) as server:
        assert call("OPTIONS", route, Origin="https://example.com") == (200, "*")
        assert call("OPTIONS", route) == (400, "*")
        assert call("GET", "/v1/models/m") == (401, "*")
        assert call("GET", "/v1/models/m", **token) == (200, "*")
        assert call("GET", "/v2/models/m", **token) == (200, None)
        assert call("GET", "/monitoring/prometheus/metrics") == (401, None)
        assert (
            b"# TYPE graphferry_"
            in http_call(server.http_address, "/monitoring/prometheus/metrics", None, token)[1]
        )
        status, answer = http_call(server.http_address, route, {"inputs": FOREVER}, token)
        assert (status, b"--rest_api_timeout_in_ms" in answer) == (504, True)


def test_the_share_of_a_gpus_memory(settings_of):
    flag, ours = "--per_process_gpu_memory_fraction", {"GRAPHFERRY_GPU_MEMORY_BYTES": "5"}
    settings = settings_of(f"{flag}=.25", env=ours)
    assert (settings.tf_serving.gpu_memory_fraction, settings.gpu_memory_bytes) == (0.25, None)
    settings = settings_of(f"{flag}=0", env=ours)
    assert (settings.tf_serving.gpu_memory_fraction, settings.gpu_memory_bytes) == (None, 5)
    with pytest.raises(Refused, match="but not both"):
        settings_of(f"{flag}=.25", "--gpu-memory-bytes=5")
