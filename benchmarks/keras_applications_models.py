"""Save a member of each family of `keras.applications` for `keras_applications.py`, with Keras's answers.

Run it where TensorFlow is installed, and again with TF_USE_LEGACY_KERAS=1 for Keras 2.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import numpy as np

SMALLEST = """ConvNeXtTiny DenseNet121 EfficientNetB0 EfficientNetV2B0 InceptionResNetV2 InceptionV3 MobileNet
MobileNetV2 MobileNetV3Small NASNetMobile ResNet50 ResNet50V2 VGG16 VGG19 Xception""".split()
ONLY_IN_KERAS_2 = ["RegNetX002", "RegNetY002", "ResNetRS50"]
GENERATION = 2 if os.environ.get("TF_USE_LEGACY_KERAS") == "1" else 3

random = np.random.default_rng(0)


def pictures(count: int, size: int) -> np.ndarray:
    """Each has its own colour and contrast, which survive the pooling."""
    colours, contrasts = random.uniform(64, 192, (count, 1, 1, 3)), random.uniform(0, 64, (count, 1, 1, 1))
    return (colours + contrasts * random.uniform(-1, 1, (count, size, size, 3))).astype("float32")


def randomize(model: Any, size: int) -> None:
    """With their initial weights most of these give the same answer to every picture."""
    for weight in model.weights:
        shape = tuple(weight.shape)
        if len(shape) > 1:
            weight.assign(random.normal(0, (2 / np.prod(shape[:-1])) ** 0.5, shape).astype("float32"))
        elif shape:
            is_shift = any(name in weight.name.rpartition("/")[2] for name in ("bias", "beta", "mean"))
            weight.assign(random.uniform(*((-0.2, 0.2) if is_shift else (0.3, 1)), shape).astype("float32"))
    # One step of training with no memory sets the moving statistics to those of such pictures.
    for layer in model.layers:
        if hasattr(layer, "momentum"):
            layer.momentum = 0.0
        if hasattr(layer, "adapt_mean"):  # A Normalization computes with copies of its weights.
            layer.finalize_state()
    model(pictures(8, size), training=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", help="such as ResNet50; by default the smallest of each family")
    parser.add_argument("--size", type=int, default=75, help="of the pictures")
    parser.add_argument("--saved-model", action="store_true", help="export one too, to compare costs with")
    arguments = parser.parse_args()
    from tensorflow import keras

    for name in arguments.names or SMALLEST + ONLY_IN_KERAS_2 * (GENERATION == 2):
        keras.backend.clear_session()
        folder, size = arguments.out / f"{name}-keras{GENERATION}", arguments.size
        folder.mkdir(parents=True, exist_ok=True)
        build = getattr(keras.applications, name)
        model = build(weights=None, input_shape=(size, size, 3), classifier_activation=None)
        randomize(model, size)
        images = pictures(3, size)
        np.savez(folder / "answers.npz", images=images, scores=model(images, training=False))
        model.save(folder / "model.keras")
        model.save(folder / "model.h5")
        if arguments.saved_model:
            model.export(str(folder / "saved_model"))


if __name__ == "__main__":
    main()
