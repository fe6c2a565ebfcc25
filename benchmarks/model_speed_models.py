"""Build models with random weights for `model_speed.py`, each with the inputs to time it on.

Run `PYTHON model_speed_models.py keras OUT` where TensorFlow is installed, and likewise for `paddle`.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

Feeds = dict[str, np.ndarray]

# The encoders have four of BERT-base's layers.
DEPTH, WIDTH, HEADS, WORDS, PLACES, TOKENS = 4, 768, 12, 8000, 512, 128
APPLICATIONS = {
    "resnet50": "ResNet50",
    "mobilenet_v3": "MobileNetV3Large",
    "efficientnet_b0": "EfficientNetB0",
    "convnext_tiny": "ConvNeXtTiny",
}

random = np.random.default_rng(0)


def noise(*shape: int) -> np.ndarray:
    return random.normal(size=shape).astype("float32")


def padded_tokens() -> Feeds:
    mask = np.int64([np.arange(TOKENS) < TOKENS - 16])
    return {"ids": mask * random.integers(1, WORDS, mask.shape), "mask": mask}


def keras_models() -> Iterator[tuple[str, Any, Feeds]]:
    from keras import Input, Model, applications, layers, ops

    for name, builder in APPLICATIONS.items():
        image = Input((224, 224, 3), name="image")
        model = getattr(applications, builder)(input_tensor=image, weights=None, classifier_activation=None)
        yield name, model, {"image": random.uniform(0, 255, (1, 224, 224, 3)).astype("float32")}

    def normalized(x: Any) -> Any:
        return layers.LayerNormalization(epsilon=1e-12)(x)

    ids, mask = Input((None,), dtype="int64", name="ids"), Input((None,), dtype="int64", name="mask")
    x = normalized(layers.Embedding(WORDS, WIDTH)(ids) + layers.Embedding(PLACES, WIDTH)(ops.cumsum(mask, 1)))
    is_token = ops.expand_dims(ops.cast(mask, "bool"), 1)
    for _ in range(DEPTH):
        x = normalized(x + layers.MultiHeadAttention(HEADS, WIDTH // HEADS)(x, x, attention_mask=is_token))
        x = normalized(x + layers.Dense(WIDTH)(layers.Dense(4 * WIDTH, "gelu")(x)))
    yield "encoder", Model([ids, mask], x), padded_tokens()

    for name, cell in {"bilstm": layers.LSTM, "bigru": layers.GRU}.items():
        series = Input((None, 128), name="series")
        scores = layers.Dense(10)(layers.Bidirectional(cell(128, return_sequences=True))(series))
        yield name, Model(series, scores), {"series": noise(1, 100, 128)}

    # Criteo's columns: 13 numbers, and 26 categories that are hashed into buckets.
    numbers, ids, buckets = Input((13,), name="numbers"), Input((26,), dtype="int64", name="ids"), 10_000
    columns = [ids[:, position] for position in range(26)]
    x = layers.concatenate([numbers, *(layers.Embedding(buckets, 16)(column) for column in columns)])
    for units in (256, 128, 64):
        x = layers.Dense(units, "relu")(x)
    logit = layers.add([layers.Dense(1)(x), *(layers.Embedding(buckets, 1)(column) for column in columns)])
    feeds = {"numbers": noise(64, 13), "ids": random.integers(buckets, size=(64, 26))}
    yield "wide_and_deep", Model([numbers, ids], ops.sigmoid(logit)), feeds


def save_keras(out: Path) -> None:
    for name, model, feeds in keras_models():
        # A runtime may skip a bias of zeros, and under fresh statistics a deep network's signal dies away.
        for vector in (weight for weight in model.trainable_weights if weight.ndim == 1):
            vector.assign_add(noise(*vector.shape) / 10)
        norms = [layer for layer in model.layers if hasattr(layer, "moving_mean")]
        for norm in norms:
            norm.momentum = 0.0
        if norms:
            model(feeds["image"], training=True)
        model.export(out / f"keras_{name}", verbose=False)
        np.savez(out / f"keras_{name}/inputs.npz", **feeds)


def save_paddle(out: Path) -> None:
    import paddle
    from paddle import nn

    class Encoder(nn.Layer):
        def __init__(self) -> None:
            super().__init__()
            self.tables = nn.LayerList([nn.Embedding(WORDS, WIDTH), nn.Embedding(PLACES, WIDTH)])
            self.norm = nn.LayerNorm(WIDTH)
            block = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, activation="gelu")
            self.blocks = nn.TransformerEncoder(block, DEPTH)

        def forward(self, ids: Any, mask: Any) -> Any:
            penalty = 1e4 * (mask.cast("float32") - 1).unsqueeze([1, 2])
            return self.blocks(self.norm(self.tables[0](ids) + self.tables[1](mask.cumsum(1))), penalty)

    encoder, feeds = Encoder(), padded_tokens()
    encoder.eval()
    for vector in (weight for weight in encoder.parameters() if weight.ndim == 1):
        vector.set_value(vector.numpy() + noise(*vector.shape) / 10)
    inputs = [paddle.static.InputSpec([None, None], "int64", name) for name in feeds]
    paddle.jit.save(encoder, str(out / "paddle_encoder/model"), inputs)
    np.savez(out / "paddle_encoder/inputs.npz", **feeds)


def main() -> None:
    savers = {"keras": save_keras, "paddle": save_paddle}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=savers)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    savers[arguments.framework](arguments.out)


if __name__ == "__main__":
    main()
