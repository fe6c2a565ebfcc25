"""Teach a Keras model that knows the digits 0 to 4 to tell 5 to 9 apart, then serve it.

Needs scikit-learn, for its digits, but not Keras. Models of the other formats load the same way.
"""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import graphferry
from graphferry import ir
from graphferry.server import Client, Server, Settings

STEPS, BATCH, HELD_OUT = 120, 32, 300

digits, random = load_digits(), np.random.default_rng(0)
order = random.permutation(np.flatnonzero(digits.target >= 5))
images, labels = digits.images[order, ..., None].astype("float32"), digits.target[order] - 5

program = graphferry.load(Path(__file__).with_name("digits_0_to_4.keras"), trainable=True)
with program:  # A new head, on the layer before the old one. `graphferry inspect --html` shows the names.
    logits = ir.nn.linear(program["features"], 5, name="logits")
    loss = ir.nn.cross_entropy(logits, ir.data("label", (None,), "int64"))
    ir.optim.Adam(ir.optim.cosine_decay(0.01, STEPS, warmup=10)).minimize(loss)

session = graphferry.Session(program)
for step in range(STEPS):
    batch = random.integers(HELD_OUT, len(images), BATCH)
    (value,) = session.run({"image": images[batch], "label": labels[batch]}, [loss])
    if step % 40 == 0:
        print(f"step {step}: loss {value:.3f}")

with tempfile.TemporaryDirectory() as folder:
    graphferry.export(program, folder, outputs=[logits])
    # In production this is `graphferry serve FOLDER --name digits`.
    settings = Settings(Path(folder), name="digits", grpc_port=0, http_port=0)
    with Server(settings) as server, Client(server.grpc_address) as client:
        answers = client.infer("digits", {"image": images[:HELD_OUT]})["logits"].argmax(axis=1)

accuracy = (answers == labels[:HELD_OUT]).mean()
print(f"{accuracy:.1%} right on {HELD_OUT} images that it did not train on")
