"""Small Keras files, written by hand."""

import io
import json
import zipfile

import h5py
import numpy as np

KERNEL, BIAS = np.arange(6, dtype="float32").reshape(3, 2), np.array([1, -1], "float32")


def layer(class_name, name, **config):
    return {"module": "keras.layers", "class_name": class_name, "config": {"name": name, **config}}


def sequential(*layers):
    """Its input is `x`, with rows of three."""
    x = layer("InputLayer", "x", batch_shape=[None, 3], dtype="float32")
    return {"module": "keras", "class_name": "Sequential", "config": {"name": "all", "layers": [x, *layers]}}


DENSE = layer("Dense", "y", units=2)
DENSE_WEIGHTS = {"layers/dense/vars/0": KERNEL, "layers/dense/vars/1": BIAS}


def hdf5_bytes(contents):
    """Each value is an array, a link, or a function that is given the file and the name."""
    stream = io.BytesIO()
    with h5py.File(stream, "w") as file:
        for name, value in contents.items():
            if callable(value):
                value(file, name)
            else:
                file[name] = value
    return stream.getvalue()


def members(config=None, weights=DENSE_WEIGHTS, version="3.5.0"):
    return {
        "metadata.json": json.dumps({"keras_version": version}).encode(),
        "config.json": json.dumps(config or sequential(DENSE)).encode(),
        "model.weights.h5": hdf5_bytes(weights),
    }


def write_zip(path, contents, compression=zipfile.ZIP_STORED):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


def write_keras(path, *arguments, **keywords):
    return write_zip(path, members(*arguments, **keywords))


def write_h5(path, config=None, weights=None, **attributes):
    """`weights` has each layer's, by name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.attrs.update({"model_config": json.dumps(config or sequential(DENSE)), "keras_version": "2.4.0"})
        file.attrs.update(attributes)
        for name, arrays in (weights or {"y": {"y/kernel:0": KERNEL, "y/bias:0": BIAS}}).items():
            group = file.create_group(f"model_weights/{name}")
            group.attrs["weight_names"] = np.array(list(arrays), "S")
            group.update(arrays)
    return path
