"""Train a digit classifier, export it, serve it and call it over gRPC. Needs scikit-learn, for its digits."""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import graphferry
from graphferry import ir
from graphferry.server import Client, Server, Settings

STEPS, BATCH, HELD_OUT = 600, 64, 400

digits, random = load_digits(), np.random.default_rng(0)
order = random.permutation(len(digits.data))
images, labels = digits.images[order, None].astype("float32") / 16, digits.target[order]

with ir.Program(seed=7) as program:
    pixels = ir.data("pixels", ("batch", 1, 8, 8), "float32")
    label = ir.data("label", ("batch",), "int64")
    with ir.name_scope("features"):
        hidden = ir.ops.relu(ir.nn.batch_norm(ir.nn.conv2d(pixels, 16, 3, padding=1)))
        hidden = ir.nn.dropout(ir.nn.flatten(ir.nn.max_pool2d(hidden, 2)), 0.2)
    logits = ir.nn.linear(hidden, 10, name="logits")
    loss = ir.nn.cross_entropy(logits, label)
    ir.optim.AdamW(ir.optim.cosine_decay(0.02, STEPS)).minimize(loss)

session = graphferry.Session(program)
for step in range(STEPS):
    batch = random.integers(HELD_OUT, len(images), BATCH)
    (value,) = session.run({pixels: images[batch], label: labels[batch]}, [loss])
    if step % 200 == 0:
        print(f"step {step}: loss {value:.3f}")

with tempfile.TemporaryDirectory() as folder:
    print(graphferry.export(program, folder, outputs=[logits]).report)
    # In production this is `graphferry serve FOLDER --name digits`.
    settings = Settings(Path(folder), name="digits", grpc_port=0, http_port=0)
    with Server(settings) as server, Client(server.grpc_address) as client:
        answers = client.infer("digits", {"pixels": images[:HELD_OUT]})["logits"].argmax(axis=1)

accuracy = (answers == labels[:HELD_OUT]).mean()
print(f"{accuracy:.1%} right on {HELD_OUT} images that it did not train on")
