"""Train examples/digits_0_to_4.keras, which examples/fine_tune.py starts from. Needs Keras 3.

python tests/record_digits_model.py DIGITS.npz    # with `images` and `target` of scikit-learn's digits
"""

import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)
digits = np.load(sys.argv[1])
is_known = digits["target"] < 5

image = keras.Input((8, 8, 1), name="image")
x = layers.Rescaling(1 / 16)(image)
for filters, strides in [(12, 1), (16, 2)]:
    x = layers.Conv2D(filters, 3, strides, "same", use_bias=False)(x)
    x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
scores = layers.Dense(5, name="scores")(layers.Flatten(name="features")(x))

trained = keras.Model(image, scores)
trained.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
trained.fit(digits["images"][is_known, ..., None], digits["target"][is_known], epochs=10, verbose=0)
keras.Model(image, scores).save(Path(__file__).parents[1] / "examples" / "digits_0_to_4.keras")
