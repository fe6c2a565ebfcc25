"""The interpreter no longer has the Flex delegate, so TensorFlow, whose kernels that calls, answers."""

import numpy as np
import tensorflow as tf


def _with_flex(d, build):
    """`build()` returns an object that holds the resources, and the signature's function."""

    def converted():
        root, function = build()
        d.converter["target_spec.supported_ops"] = [
            tf.lite.OpsSet.TFLITE_BUILTINS,
            tf.lite.OpsSet.SELECT_TF_OPS,
        ]

        def reference(arrays):
            feeds = {f"x{i}": array for i, array in enumerate(arrays)}
            results = function(**{name: tf.constant(array) for name, array in feeds.items()})
            return feeds, [np.asarray(y) for _, y in sorted(results.items())]

        d.reference = reference
        content = d.saved(root, serving_default=function)
        assert b"Flex" in content
        return content

    return converted


def arithmetic_and_lists(d):
    d.floats(d.size(2, 4), 2, 3)
    d.converter["_experimental_lower_tensor_list_ops"] = False

    def function(x0):
        return {
            "erf": tf.math.erf(x0),
            "rolled": tf.roll(x0, 1, 2),
            "scanned": tf.scan(lambda h, row: tf.tanh(h + row), x0),
        }

    return _with_flex(d, lambda: (tf.Module(), function))


def text(d):
    d.strings(3, choices=["A b", "b", "c D e"])

    def build():
        root = tf.Module()
        root.table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(["a", "b"], [0.5, 2.0]), -1.0
        )

        def function(x0):
            words = tf.strings.split(tf.strings.lower(x0)).values
            return {"weights": root.table.lookup(words), "words": words}

        return root, function

    return _with_flex(d, build)


text.draws = 1
