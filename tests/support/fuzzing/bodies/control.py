"""Every call but inference: health, metadata, statistics, reflection, and the repository's."""

import json
from urllib.parse import quote

from grpc import StatusCode
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection_pb2
from tritonclient.grpc import service_pb2 as triton

from support import mutation
from support.fuzzing.bodies import echo, grpc_bodies, http_bodies

# Only the model `spare` is named, so that no other is ever unloaded.
_NAMED = {"name": "spare", "version": "1"}
_CONTROLLED = {"model_name": "spare", "parameters": {"unload_dependents": {"bool_param": True}}}
_FIELDS = {"ServerLive": {}, "ServerReady": {}, "ServerMetadata": {}}
_FIELDS |= dict.fromkeys(["ModelReady", "ModelMetadata", "ModelConfig", "ModelStatistics"], _NAMED)
_FIELDS |= {"RepositoryIndex": {"ready": True}, "RepositoryModelUnload": _CONTROLLED}
_FIELDS |= {"RepositoryModelLoad": {"model_name": "spare"}}
_REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
CALLS = [(grpc_bodies.SERVICE + x, getattr(triton, f"{x}Request")(**fields)) for x, fields in _FIELDS.items()]
CALLS += [
    ("/grpc.health.v1.Health/Check", health_pb2.HealthCheckRequest(service="inference.GRPCInferenceService")),
    (_REFLECTION, reflection_pb2.ServerReflectionRequest(file_containing_symbol="inference.ModelConfig")),
]

ROUTES = [
    ("GET", f"/v2/models/NAME{v}{end}")
    for v in ("", "/versions/VERSION")
    for end in ("", "/ready", "/config", "/stats")
]
ROUTES += [
    ("POST", f"/v2/repository/{end}") for end in ("index", "models/NAME/load", "models/NAME/unload")
] * 4
NAMES = [*(quote(text, safe="") for text in mutation.TEXTS), "%ff", "%ed%a0%80", "%", "..", "%2e%2e", "a%0ab"]
NAMES += ["9" * 5000, "01", "-1", "%D9%A1", "{name}"]
DOCUMENTS = [
    {"ready": True},
    {"parameters": {"unload_dependents": False}},
    {"parameters": {}, "more": [[1], "a"]},
]


def over_grpc(random, folder):
    method, original = random.choice(CALLS)
    message = type(original).FromString(original.SerializeToString())
    payload = (mutation.in_message(random, message) if random.random() < 0.6 else message).SerializeToString()
    if random.random() < 0.4:
        payload = mutation.in_bytes(random, payload)
    with echo.server(random) as server:
        server.over_grpc(
            method, payload, is_stream=method == _REFLECTION, also_allowed=[StatusCode.UNAVAILABLE]
        )


def over_http(random, folder):
    method, route = random.choice(ROUTES)
    name, version = (usual if random.random() < 0.7 else random.choice(NAMES) for usual in ("spare", "1"))
    route = route.replace("VERSION", version).replace("NAME", name)
    body = (
        json.dumps(random.choice(DOCUMENTS)).encode() if method == "POST" or random.random() < 0.1 else None
    )
    if body and random.random() < 0.7:
        body = random.choice([mutation.in_json, mutation.in_bytes, http_bodies.in_text])(random, body)
    with echo.server(random) as server:
        _, answer = server.over_http(method, route, body, {}, also_allowed=[405, 503])
    json.loads(answer or "{}")


TARGETS = {"grpc-control": over_grpc, "http-control": over_http}
