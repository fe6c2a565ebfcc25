"""What `helm test` runs: one gRPC call to each served model, with inputs of ones."""

import json
import os
import ssl
import sys
from http.client import HTTPConnection, HTTPSConnection
from typing import Any
from urllib.parse import quote

import numpy as np

import graphferry
from graphferry.server.protocol.datatypes import BY_NAME

TIMEOUT_S = 60
token = os.environ.get("TOKEN", "").strip()
ca, cert, key = map(os.environ.get, ("TLS_CA", "TLS_CERT", "TLS_KEY"))


def ask(method: str, route: str) -> Any:
    connection = HTTPConnection(os.environ["HTTP_ADDRESS"], timeout=TIMEOUT_S)
    if ca:
        context = ssl.create_default_context(cafile=ca)
        if cert:
            context.load_cert_chain(cert, key)
        connection = HTTPSConnection(os.environ["HTTP_ADDRESS"], timeout=TIMEOUT_S, context=context)
    connection.request(method, route, headers={"authorization": f"Bearer {token}"} if token else {})
    if (response := connection.getresponse()).status != 200:
        sys.exit(f"{route}: {response.status} {response.read().decode()}")
    return json.load(response)


def ones(tensor: dict[str, Any]) -> Any:
    shape = [size if size >= 0 else 32 if axis else 1 for axis, size in enumerate(tensor["shape"])]
    return np.full(shape, b"1" if tensor["datatype"] == "BYTES" else 1, BY_NAME[tensor["datatype"]].dtype)


client = graphferry.Client(os.environ["GRPC_ADDRESS"], token=token, tls_ca=ca, tls_cert=cert, tls_key=key)
for name in sorted({model["name"] for model in ask("POST", "/v2/repository/index")}):
    inputs = {tensor["name"]: ones(tensor) for tensor in ask("GET", f"/v2/models/{quote(name)}")["inputs"]}
    try:
        outputs = client.infer(name, inputs, timeout=TIMEOUT_S)
        print(name, "answers", {output: list(array.shape) for output, array in outputs.items()})
    except graphferry.GraphferryError as error:
        if not str(error).startswith("INVALID_ARGUMENT"):
            sys.exit(f"{name}: {error}")
        print(name, "was reached, and wants real inputs:", error)
