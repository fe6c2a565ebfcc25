import grpc
import pytest
import tritonclient.grpc as triton
import tritonclient.http
from tritonclient.grpc import service_pb2_grpc

from graphferry.custom_ops import catalog
from support.serving import COUNTER, PATIENCE_S, adder, serve, write_model

ONNX_TYPES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 bfloat16 float16 float double string"

GRAPHS = {
    "add/2": adder(2),
    "add/10": adder(10),
    "count/1": COUNTER,
    "pair/1": """
        pair (float[N] a, float[M] b) => (float[K] sum, float[K] difference) {
            sum = Add(a, b)
            difference = Sub(a, b)
        }""",
    "center/1": """
        center (float[N, 2] x) => (float[N, 2] y) <int64[1] rows = {0}> {
            mean = ReduceMean(x, rows)
            y = Sub(x, mean)
        }""",
    "lookup/1": "lookup (int64[N] ids) => (float[N] y) <float[3] t = {5, 6, 7}> { y = Gather(t, ids) }",
    "scale/1": "scale (float[] x, float factor) => (float[] y) { y = Mul(x, factor) }",
    # Looks rows up once it has counted, which holds up its queue for as long as a test likes.
    "gated/1": """
        gated (int64[N, M] ids, int64[N] steps) => (float[N, M] y)
        <float[3] t = {5, 6, 7}, int64 zero = {0}, bool go = {1}> {
            most = ReduceMax<keepdims = 0>(steps)
            none = Loop(most, go, zero) <body = step (int64 i, bool more, int64 a) => (bool again, int64 b) {
                again = Identity(more)
                b = Identity(a)
            }>
            late = Add(ids, none)
            y = Gather(t, late)
        }""",
    "fill/1": "fill (int64[1] size) => (float[N] y) { y = ConstantOfShape(size) }",
    "join/1": "join (string[N] a, string[N] b) => (string[N] y) { y = StringConcat(a, b) }",
    "widen/1": "widen (bfloat16[N] x) => (float[N] y) { y = Cast<to = 1>(x) }",
    "narrow/1": """
        narrow (float[N] x) => (bfloat16[N] y, float[N] negated, string[N] text) {
            y = Cast<to = 16>(x)
            negated = Neg(x)
            text = Cast<to = 8>(x)
        }""",
    "extras/1": """
        extras (float[1] x, float[1] bias, optional(float[1]) hint)
        => (float[1] y, bool hinted, seq(float[1]) list)
        <float[1] bias = {100}> {
            y = Add(x, bias)
            hinted = OptionalHasElement(hint)
            list = SequenceConstruct(x)
        }""",
} | {
    f"flip_{kind}/1": f"flip ({kind}[N, M] x) => ({kind}[M, N] y) {{ y = Transpose(x) }}"
    for kind in ONNX_TYPES.split()
}


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    root = tmp_path_factory.mktemp("repository")
    for folder, graph in GRAPHS.items():
        write_model(root / folder / "model.onnx", graph)
    (root / "gated/config.pbtxt").write_text("max_batch_size: 32 dynamic_batching {}")
    return root


@pytest.fixture(scope="session", params=["--fast-path", "--no-fast-path"])
def path_flag(request):
    return request.param


@pytest.fixture(scope="session")
def server(repository, path_flag):
    with serve(repository, path_flag, "--threads=1", "--max-request-bytes=20000000") as server:
        assert {"--fast-path": "(fast path)", "--no-fast-path": "(fallback)"}[path_flag] in server.log
        yield server


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.grpc_address) as client:
        yield client


@pytest.fixture
def http_client(server):
    with tritonclient.http.InferenceServerClient(server.http_address, network_timeout=PATIENCE_S) as client:
        yield client


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.grpc_address) as channel:
        yield channel


@pytest.fixture
def stub(channel):
    """tritonclient's own stub, for requests that its client would not build."""
    return service_pb2_grpc.GRPCInferenceServiceStub(channel)


@pytest.fixture
def no_stray_registrations(monkeypatch):
    """Hide the rules and ops that other tests have left registered."""
    monkeypatch.setattr("graphferry.server.repository.registrations.users_rules", [])
    for name, op in list(catalog.OPS.items()):
        if op is not catalog.OUR_OPS.get(name):
            monkeypatch.delitem(catalog.OPS, name)
