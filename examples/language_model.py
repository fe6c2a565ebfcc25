"""Train a character-level transformer, export it with cached generation, serve it and call it over gRPC."""

import tempfile
from pathlib import Path

import numpy as np

import graphferry
from graphferry import ir
from graphferry.ir import nn, ops
from graphferry.server import Client, Server, Settings

TEXT = b"The ferry leaves the island at noon. Gulls follow it past the lighthouse, and then turn for home. "
CONTEXT, WIDTH, LAYERS, STEPS = 40, 32, 2, 200


def transformer(tokens: ir.Variable, *caches: ir.Variable) -> tuple[ir.Variable, list[ir.Variable]]:
    """Score each next character. The caches hold the keys and values of all that came before `tokens`."""
    start = ops.shape(caches[0])[1] if caches else 0
    positions = ops.range(start, start + ops.shape(tokens)[1], 1)
    x, longer = nn.embedding(tokens, 128, WIDTH) + nn.embedding(positions, CONTEXT, WIDTH), []
    for layer in range(LAYERS):
        attended, cache = nn.cached_attention(nn.layer_norm(x), 4, caches[layer] if caches else None)
        x = x + attended
        x = x + nn.linear(ops.relu(nn.linear(nn.layer_norm(x), 2 * WIDTH)), WIDTH)
        longer.append(cache)
    return nn.linear(nn.layer_norm(x), 128), longer


def extend(text: ir.Variable, *caches: ir.Variable) -> list[ir.Variable]:
    """Append the likeliest character. With caches, the model reads only the last one."""
    scores, longer = model(text[:, -1:] if caches else text, *caches)
    return [ops.concat(text, ops.argmax(scores[:, -1], axis=1), axis=1), *longer]


model = nn.shared(transformer, "model")  # Training and generation have the same weights.
with ir.Program(seed=0) as program:
    windows = ir.data("windows", ("batch", CONTEXT + 1), "int64")
    loss = nn.cross_entropy(model(windows[:, :-1])[0], windows[:, 1:])
    ir.optim.AdamW(ir.optim.cosine_decay(0.01, STEPS, warmup=10)).minimize(loss)
    prompt = ir.data("prompt", ("prompts", "length"), "int64")
    text, *_ = ir.while_loop(lambda text, *_: ops.shape(text)[1] < CONTEXT, extend, extend(prompt))

session, random = graphferry.Session(program), np.random.default_rng(0)
for step in range(STEPS):
    places = random.integers(len(TEXT), size=(8, 1)) + np.arange(CONTEXT + 1)
    (value,) = session.run({windows: np.take(list(TEXT), places, mode="wrap")}, [loss])
    if step % 50 == 0:
        print(f"step {step}: loss {value:.3f}")

with tempfile.TemporaryDirectory() as folder:
    graphferry.export(program, folder, outputs=[text], rename={text: "text"})
    # In production this is `graphferry serve FOLDER --name writer`.
    settings = Settings(Path(folder), name="writer", grpc_port=0, http_port=0)
    with Server(settings) as server, Client(server.grpc_address) as client:
        answer = client.infer("writer", {"prompt": np.array([list(b"The ferry"), list(b"Gulls fol")])})
lines = [bytes(row.tolist()).decode() for row in answer["text"]]
print(*lines, sep="\n")
