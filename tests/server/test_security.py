"""TLS, clients' certificates and the token, on every way in."""

import ssl

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
import trustme
from click.testing import CliRunner
from tritonclient.grpc import service_pb2

from graphferry import Client, GraphferryError
from graphferry.cli import main
from graphferry.server import Server, Settings
from support.serving import PATIENCE_S, http_call, serve, tensors

ZEROS = {"x": np.zeros((1, 2), np.float32)}
JSON_ZEROS = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [0, 0]}]}
BEARER = {"authorization": "Bearer sesame"}
WRONG = [{}, {"authorization": "Bearer sesam"}, {"authorization": "sesame"}, {"authorization": "Bearer "}]


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("keys"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name, issuer in {"server": authority, "client": authority, "stranger": trustme.CA()}.items():
        pair = issuer.issue_cert("127.0.0.1")
        pair.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
        pair.private_key_pem.write_to_path(folder / f"{name}.key")
    (folder / "token").write_text("sesame\n")
    return folder


def http_context(keys, name=None):
    context = ssl.create_default_context(cafile=keys / "ca.pem")
    if name:
        context.load_cert_chain(keys / f"{name}.pem", keys / f"{name}.key")
    return context


def identity(keys, name="client"):
    return {"tls_ca": keys / "ca.pem", "tls_cert": keys / f"{name}.pem", "tls_key": keys / f"{name}.key"}


@pytest.fixture(scope="module")
def secure(repository, keys, path_flag):
    files = {
        "tls-cert": "server.pem",
        "tls-key": "server.key",
        "tls-client-ca": "ca.pem",
        "token-file": "token",
    }
    flags = [f"--{flag}={keys / file}" for flag, file in files.items()]
    with serve(repository / "add", path_flag, "--model-control", *flags, tls=http_context(keys)) as server:
        yield server
        assert "sesame" not in server.log


def test_a_known_caller_is_served(secure, keys):
    with Client(secure.grpc_address, token="sesame", **identity(keys)) as client:
        assert client.infer("add", ZEROS)["y"].tolist() == [[10, 10]]
    files = {"root_certificates": "ca.pem", "private_key": "client.key", "certificate_chain": "client.pem"}
    with triton.InferenceServerClient(
        secure.grpc_address, ssl=True, **{k: keys / v for k, v in files.items()}
    ) as client:
        assert client.infer("add", tensors(**ZEROS), headers=BEARER).as_numpy("y").tolist() == [[10, 10]]
        answers = []
        client.start_stream(
            lambda result, error: answers.append(result.as_numpy("y").tolist()), headers=BEARER
        )
        client.async_stream_infer("add", tensors(**ZEROS))
        client.stop_stream()
        assert answers == [[[10, 10]]]
    status, body = http_call(
        secure.http_address, "/v2/models/add/infer", JSON_ZEROS, BEARER, http_context(keys, "client")
    )
    assert (status, b"[10.0, 10.0]" in body) == (200, True)


def test_bench_can_identify_itself(secure, keys):
    flags = [f"--{name.replace('_', '-')}={file}" for name, file in identity(keys).items()]
    arguments = [
        "bench",
        "add",
        f"--address={secure.grpc_address}",
        "--seconds=0.01",
        "--concurrency=1",
        *flags,
    ]
    assert "UNAUTHENTICATED" in CliRunner().invoke(main, arguments).output
    assert CliRunner().invoke(main, [*arguments, f"--token-file={keys / 'token'}"]).exit_code == 0


@pytest.mark.parametrize("headers", WRONG)
def test_every_rpc_but_health_needs_the_token(secure, keys, headers):
    methods = [
        f"/inference.GRPCInferenceService/{m.name}"
        for m in service_pb2.DESCRIPTOR.services_by_name["GRPCInferenceService"].methods
    ]
    methods += [
        "/grpc.health.v1.Health/Check",
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
    ]
    pems = ((keys / name).read_bytes() for name in ("ca.pem", "client.key", "client.pem"))
    with grpc.secure_channel(secure.grpc_address, grpc.ssl_channel_credentials(*pems)) as channel:
        calls = {m: channel.unary_unary(m).future(b"", PATIENCE_S, list(headers.items())) for m in methods}
        admitted = {
            m.rpartition("/")[2]
            for m, call in calls.items()
            if call.code() != grpc.StatusCode.UNAUTHENTICATED
        }
    assert admitted == {"ServerLive", "ServerReady", "ModelReady", "Check"}


@pytest.mark.parametrize(("headers", "name"), [*((headers, "client") for headers in WRONG), (BEARER, None)])
def test_every_route_but_health_needs_the_token_and_a_certificate(secure, keys, headers, name):
    def status(route, body=None):
        return http_call(secure.http_address, route, body, headers, http_context(keys, name))[0]

    gets = [
        "/metrics",
        "/v2",
        "/v2/models/stats",
        *(f"/v2/models/add{end}" for end in ("", "/config", "/stats")),
    ]
    posts = ["/v2/models/add/infer", "/v2/repository/index", "/v2/repository/models/add/unload"]
    assert {*map(status, gets), *(status(route, JSON_ZEROS) for route in posts)} == {401}
    assert {*map(status, ["/v2/health/live", "/v2/health/ready", "/v2/models/add/ready"])} == {200}


def test_strangers_and_plain_text_are_turned_away(secure, keys):
    for options in ({}, {"tls_ca": keys / "ca.pem"}, identity(keys, "stranger")):
        with (
            Client(secure.grpc_address, token="sesame", **options) as client,
            pytest.raises(GraphferryError, match="UNAVAILABLE"),
        ):
            client.infer("add", ZEROS)
    for context in (None, http_context(keys, "stranger")):
        with pytest.raises(OSError):
            http_call(secure.http_address, "/v2", headers=BEARER, tls=context)


def test_tls_without_certificates_for_clients(repository, keys):
    settings = Settings(
        repository / "add",
        grpc_port=0,
        http_port=0,
        tls_cert=keys / "server.pem",
        tls_key=keys / "server.key",
    )
    with Server(settings) as server, Client(server.grpc_address, tls_ca=keys / "ca.pem") as client:
        assert client.infer("add", ZEROS)["y"].tolist() == [[10, 10]]
        assert http_call(server.http_address, "/v2", tls=http_context(keys))[0] == 200


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"token_file": "absent"}, "cannot read"),
        ({"token_file": "empty"}, "must hold one token"),
        (
            {"tls_cert": "server.pem", "tls_key": "client.key"},
            "not a PEM certificate and its unencrypted key",
        ),
        (
            {"tls_cert": "server.pem", "tls_key": "server.key", "tls_client_ca": "empty"},
            "holds no PEM certificate",
        ),
    ],
)
def test_a_bad_file_stops_the_start(repository, keys, files, message):
    (keys / "empty").write_text("\n")
    settings = Settings(
        repository / "add", grpc_port=0, http_port=0, **{name: keys / file for name, file in files.items()}
    )
    with pytest.raises(GraphferryError, match=message), Server(settings):
        pass
