"""Finding and opening Keras's files, and what they may not make us do."""

import base64
import json
import marshal
import shutil
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.exporter.keras.reading import hdf5
from graphferry.plugin import keras
from support.keras_files import (
    BIAS,
    DENSE,
    DENSE_WEIGHTS,
    KERNEL,
    layer,
    members,
    sequential,
    write_h5,
    write_keras,
    write_zip,
)
from support.serving import adder, write_model

X = np.array([[1, 2, 3], [0, -1, 4]], "float32")
Y = X @ KERNEL + BIAS
KERNEL_PATH = "layers/dense/vars/0"

in_this_process = pytest.mark.usefixtures("listed_here")


def answer(path, tmp_path, **options):
    graphferry.export(path, tmp_path / "out", **options)
    return graphferry.Session(tmp_path / "out").run({"x": X})[0]


def refusal(path, tmp_path):
    with pytest.raises(GraphferryError) as raised:
        graphferry.export(path, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    return str(raised.value)


def as_folder(folder):
    folder.mkdir()
    for name, data in members().items():
        (folder / name).write_bytes(data)
    return folder


def with_windows_paths(folder):
    weights = {f"_layer_checkpoint_dependencies\\dense/vars/{i}": w for i, w in enumerate([KERNEL, BIAS])}
    return write_keras(folder / "m.keras", weights=weights, version="2.13.1")


def stored_as(**options):
    def store(file, name):
        file.create_dataset(name, data=KERNEL, **options)

    return lambda folder: write_keras(folder / "m.keras", weights=DENSE_WEIGHTS | {KERNEL_PATH: store})


WAYS_TO_HOLD_IT = {
    "keras": lambda folder: write_keras(folder / "m.keras"),
    "h5": lambda folder: write_h5(folder / "m.h5"),
    "no suffix": lambda folder: write_keras(folder / "model"),
    "h5 called keras": lambda folder: write_h5(folder / "m.keras"),
    "its folder": lambda folder: write_keras(folder / "m.keras").parent,
    "newest version": lambda folder: (
        write_h5(folder / "10/m.h5") and write_h5(folder / "9/m.h5", {}, {"y": {}}).parents[1]
    ),
    "zipped again": lambda folder: write_zip(folder / "m.keras", members(), zipfile.ZIP_DEFLATED),
    "in an archive": lambda folder: shutil.make_archive(
        folder, "gztar", write_keras(folder / "m.keras").parent
    ),
    "unzipped": as_folder,
    "one file of the unzipped": lambda folder: as_folder(folder) / "model.weights.h5",
    "saved on Windows": with_windows_paths,
    "compressed weights": stored_as(compression="gzip", shuffle=True),
    "big-endian weights": stored_as(dtype=">f4"),
}


@in_this_process
@pytest.mark.parametrize("way", WAYS_TO_HOLD_IT)
def test_a_model_is_read_however_it_is_held(way, tmp_path):
    np.testing.assert_array_equal(answer(WAYS_TO_HOLD_IT[way](tmp_path / "in"), tmp_path), Y)


@in_this_process
def test_a_weights_file_beside_the_model_is_passed_over(tmp_path):
    write_h5(tmp_path / "in/model.h5")
    (tmp_path / "in/best.weights.h5").write_bytes(members()["model.weights.h5"])
    np.testing.assert_array_equal(answer(tmp_path / "in", tmp_path), Y)
    assert "holds weights alone" in refusal(tmp_path / "in/best.weights.h5", tmp_path / "in")


def test_an_onnx_file_further_down_still_wins(tmp_path):
    write_keras(tmp_path / "model.keras")
    write_model(tmp_path / "exported/model.onnx", adder(1))
    assert {operator.dialect for operator in graphferry.load(tmp_path).operators()}.isdisjoint({"keras"})


def test_no_reader_imports_h5py_and_other_formats_import_no_keras(tmp_path):
    write_model(tmp_path / "m.onnx", adder(1))
    script = """if True:
        import sys, graphferry
        graphferry.export(sys.argv[1], sys.argv[3])
        assert not [name for name in sys.modules if name.endswith(("keras.dialect", "keras.reading"))]
        graphferry.export(sys.argv[2], sys.argv[3])
        assert "h5py" not in sys.modules
    """
    files = tmp_path / "m.onnx", write_keras(tmp_path / "m.keras"), tmp_path / "out"
    subprocess.run([sys.executable, "-c", script, *files], check=True)


@in_this_process
def test_a_saved_program_and_an_included_one_need_the_file_no_more(tmp_path):
    loaded = graphferry.load(write_keras(tmp_path / "m.keras"))
    (tmp_path / "m.keras").unlink()
    with ir.Program() as program:
        (y,) = ir.include(loaded, {"x": ir.data("x", (None, 3)) * 2}).values()
    assert y.shape == (None, 2)
    program.prune([y]).save(tmp_path / "m.gfp")
    np.testing.assert_array_equal(answer(tmp_path / "m.gfp", tmp_path), 2 * X @ KERNEL + BIAS)


@in_this_process
def test_a_model_can_start_at_any_layer(tmp_path):
    config = sequential(layer("Dropout", "drop", rate=0.5), DENSE)
    result = graphferry.export(write_keras(tmp_path / "m.keras", config), tmp_path / "out", inputs=["drop"])
    np.testing.assert_array_equal(graphferry.Session(result.path).run({"drop": X})[0], Y)


def external_storage(secret):
    return lambda file, name: file.create_dataset(name, (3, 2), "float32", external=[(str(secret), 0, 24)])


def virtual(secret):
    layout = h5py.VirtualLayout((3, 2), "float32")
    layout[:] = h5py.VirtualSource(str(secret), KERNEL_PATH, (3, 2))
    return lambda file, name: file.create_virtual_dataset(name, layout)


def empty(*shape, **options):
    return lambda secret: lambda file, name: file.create_dataset(name, shape, "float32", **options)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda secret: h5py.ExternalLink(str(secret), KERNEL_PATH), "is a link"),
        (lambda secret: h5py.SoftLink("/layers/dense/vars/1"), "is a link"),
        (external_storage, "takes its values from other files"),
        (virtual, "takes its values from other files"),
        (
            empty(1 << 20, 1 << 20, chunks=(1, 8)),
            "declares 4,398,046,511,104 bytes; the limit is 268,435,456",
        ),
        (empty(3, 2), "was never written"),
    ],
    ids=["external link", "soft link", "external storage", "virtual", "4 TiB", "unwritten"],
)
def test_a_weight_lies_in_the_file_itself(kernel, message, tmp_path):
    secret = tmp_path / "other.h5"
    secret.write_bytes(members()["model.weights.h5"])
    file = write_keras(tmp_path / "m.keras", weights=DENSE_WEIGHTS | {KERNEL_PATH: kernel(secret)})
    said = refusal(file, tmp_path)
    assert message in said and f"{file}/model.weights.h5" in said


def test_a_crash_of_the_hdf5_library_is_a_refusal(tmp_path, monkeypatch):
    (tmp_path / "crash.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setattr(hdf5, "_SCRIPT", tmp_path / "crash.py")
    assert "is damaged: the HDF5 library crashes" in refusal(write_h5(tmp_path / "m.h5"), tmp_path)


def nested(config, depth, copies=1):
    """Each level calls the one inside it `copies` times."""
    for _ in range(depth):
        x = layer("InputLayer", "x", batch_shape=[None, 3], dtype="float32") | {"inbound_nodes": []}
        calls = [[["inner", i - 1, 0] if i else ["x", 0, 0]] for i in range(copies)]
        inner = config | {"name": "inner", "inbound_nodes": calls}
        graph = {"layers": [x, inner], "input_layers": ["x", 0, 0], "output_layers": ["inner", copies - 1, 0]}
        config = {"class_name": "Model", "config": graph}
    return config


def edited(change):
    def write(folder):
        file = write_keras(folder / "m.keras")
        file.write_bytes(change(file.read_bytes()))
        return file

    return write


def cut_off_h5(folder):
    file = write_h5(folder / "m.h5")
    file.write_bytes(file.read_bytes()[:-30])
    return file


def with_config(config, **keywords):
    return lambda folder: write_keras(folder / "m.keras", config, **keywords)


FAULTS = {
    "cut off, damaged or no archive": edited(lambda data: data[:-40]),
    "Bad CRC": edited(lambda data: data.replace(KERNEL.tobytes(), (KERNEL + 1).tobytes())),
    "is cut off or damaged": cut_off_h5,
    "only Keras 2 and 3 are known": with_config(None, version="4.0.0"),
    "not valid JSON: Expecting value: line 1": lambda folder: write_zip(
        folder / "m.keras", members() | {"config.json": "// edited"}
    ),
    "'1,{' is not a dtype": with_config(sequential(layer("Dense", "y", dtype="1,{"))),
    "ngrams=4096, and the limit is 32": with_config(
        sequential(
            layer(
                "TextVectorization",
                "y",
                vocabulary=["a"],
                standardize=None,
                split=None,
                output_mode="int",
                ngrams=4096,
            )
        ),
        weights={},
    ),
    "saved with Theano": lambda folder: write_h5(folder / "m.h5", backend="theano"),
    "has 1 weights where its config asks for 2 (kernel, bias)": with_config(
        None, weights={KERNEL_PATH: KERNEL}
    ),
    "has the setting sharpness=2": with_config(sequential(layer("Dense", "y", sharpness=2))),
    "config is not as Keras writes it": with_config({"class_name": "Sequential"}),
    "nested more than 32 deep": with_config(nested(DENSE, 33)),
    "Net is a subclassed model": with_config({"module": "__main__", "class_name": "Net", "config": {}}),
    "pkg>Dense is a custom layer": with_config(
        sequential(DENSE | {"module": None, "registered_name": "pkg>Dense"})
    ),
    "Custom>Dense is a custom layer": with_config(sequential(DENSE | {"module": "keras_hub.layers"})),
    "the file lists the weights ['y/bias:0', 'y/kernel:0']": lambda folder: write_h5(
        folder / "m.h5", weights={"y": {"y/bias:0": BIAS, "y/kernel:0": KERNEL}}
    ),
}


@in_this_process
@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(message, tmp_path):
    said = refusal(FAULTS[message](tmp_path), tmp_path)
    assert message in said and str(tmp_path) in said


@in_this_process
def test_shared_models_cannot_multiply_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr("graphferry.exporter.keras.reading.reader.MAX_CALLS", 1000)
    config = nested(layer("Identity", "same"), 20, copies=9)
    assert "calls more than 1,000 layers" in refusal(
        write_keras(tmp_path / "m.keras", config, {}, "2.15"), tmp_path
    )


def lambda_that_writes(file):
    code = base64.b64encode(marshal.dumps(compile(f"open({str(file)!r}, 'w')", "", "exec"))).decode()
    function = {"class_name": "__lambda__", "config": {"code": code}}
    return layer("Lambda", "double", function=function, arguments={"factor": 2})


@in_this_process
def test_a_lambda_is_never_run_but_a_plugin_can_stand_in(tmp_path, plugins):
    file = write_keras(tmp_path / "m.keras", sequential(DENSE, lambda_that_writes(tmp_path / "ran")))
    said = refusal(file, tmp_path)
    assert all(words in said for words in ("Lambda>double is a Lambda", "Export a SavedModel", "--plugin"))
    assert "code" not in json.dumps([operator.attributes for operator in graphferry.load(file).operators()])

    keras.layer("Lambda>double")(lambda op, x, *, factor: x * factor)
    np.testing.assert_array_equal(answer(file, tmp_path), 2 * Y)
    assert not (tmp_path / "ran").exists()


@in_this_process
@pytest.mark.parametrize("container", ["keras", "h5"])
def test_a_plugin_registers_a_layer_with_weights(container, tmp_path, plugins):
    own = layer("LowRank", "y", power=2) | {"module": None, "registered_name": "pkg>LowRank"}
    if container == "keras":
        weights = {"layers/low_rank/vars/0": BIAS, "layers/low_rank/_inner/vars/0": KERNEL}
        file = write_keras(tmp_path / "m.keras", sequential(own), weights)
    else:
        own = {"class_name": "pkg>LowRank", "config": own["config"]}
        file = write_h5(tmp_path / "m.h5", sequential(own), {"y": {"shift:0": BIAS, "kernel:0": KERNEL}})
    assert "pkg>LowRank is a custom layer" in refusal(file, tmp_path)

    @keras.layer("LowRank", weights="shift inner/kernel")
    def low_rank(op, x, *, shift, inner_kernel, power):
        return op.Pow(x @ inner_kernel + shift, power)

    np.testing.assert_array_equal(answer(file, tmp_path), Y**2)


@in_this_process
def test_a_model_can_start_after_its_lambda(tmp_path):
    file = write_keras(tmp_path / "m.keras", sequential(lambda_that_writes(tmp_path / "ran"), DENSE))
    with pytest.raises(GraphferryError, match=r"Start the model after it.*--inputs double"):
        graphferry.export(file, tmp_path / "out")
    graphferry.export(file, tmp_path / "out", inputs=["double"], shapes={"double": [-1, 3]})
    x = np.array([[1, 2, 3]], "float32")
    np.testing.assert_array_equal(
        graphferry.Session(tmp_path / "out").run({"double": x})[0], x @ KERNEL + BIAS
    )


@in_this_process
def test_a_plugin_may_give_another_dtype_than_an_unknown_layer_is_taken_to_have(tmp_path, plugins):
    program = graphferry.load(write_keras(tmp_path / "m.keras", sequential(layer("IsPositive", "y")), {}))
    keras.layer("IsPositive")(lambda op, x: x > 0)
    assert graphferry.export(program, tmp_path / "out").outputs["y"].dtype == bool
