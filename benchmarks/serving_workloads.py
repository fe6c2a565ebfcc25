"""The models that servers are compared on, with requests for them and onnxruntime's own answers."""

import time
import urllib.request
from pathlib import Path
from typing import Self

import numpy as np
import onnx
import onnxruntime

from graphferry.protos.inference import ModelInferResponse
from graphferry.protos.tensorflow import TensorProto
from graphferry.protos.tf_serving import PredictRequest, PredictResponse
from graphferry.server.core.datatypes import BY_NUMPY_NAME
from graphferry.server.protocols.open_inference.client import INFER_METHOD, make_request
from graphferry.server.protocols.tf_serving.dtypes import BY_DATATYPE

NAMES = ("tiny", "image", "mlp", "minilm")
MINILM_URL = "https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx"
REQUEST_COUNT = 64


def write_graph(file: Path, text: str, **weights: np.ndarray) -> None:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {text}')
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array.astype(np.float32), name))
    onnx.save(model, file)


def write_model(name: str, file: Path) -> None:
    normal = np.random.default_rng(1).normal
    if name == "tiny":
        write_graph(file, "g (float[N, 16] x) => (float[N, 16] y) { y = Add(x, w) }", w=normal(size=16))
    elif name == "image":
        body = "means = GlobalAveragePool(x) row = Flatten(means) y = MatMul(row, w)"
        write_graph(
            file, f"g (float[N, 3, 224, 224] x) => (float[N, 10] y) {{ {body} }}", w=normal(0, 99, (3, 10))
        )
    elif name == "mlp":
        shapes = {"a": (512, 2048), "b": (2048, 2048), "c": (2048, 2048), "d": (2048, 128)}
        body = "p = MatMul(x, a) q = Relu(p) r = MatMul(q, b) s = Relu(r) t = MatMul(s, c) u = Relu(t)"
        weights = {key: normal(0, 0.03, shape) for key, shape in shapes.items()}
        write_graph(
            file, f"g (float[N, 512] x) => (float[N, 128] y) {{ {body} y = MatMul(u, d) }}", **weights
        )
    else:
        urllib.request.urlretrieve(MINILM_URL, partial := file.with_suffix(".part"))
        partial.replace(file)


class Workload:
    """Each request is one row. A model's first output is checked, and must be of floats."""

    method = INFER_METHOD

    def __init__(self, name: str, file: Path) -> None:
        self.name, self.file = name, file
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(self.file, options, ["CPUExecutionProvider"])
        random = np.random.default_rng(2)
        self._feeds = [self._make_up(random) for _ in range(REQUEST_COUNT)]
        self._expected = [self.session.run(None, feeds)[0] for feeds in self._feeds]
        self.requests = [self._request(feeds, random) for feeds in self._feeds]
        self._passed: dict[int, bytes] = {}

    @classmethod
    def named(cls, name: str, models: Path) -> Self:
        """Return one of `NAMES`, whose model is written into `models` on first use."""
        if not (file := models / name / "1/model.onnx").exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            write_model(name, file)
        return cls(name, file)

    def is_right(self, index: int, serialized: bytes) -> bool:
        if self._passed.get(index) == serialized:  # comparing numbers costs more than some servers' calls
            return True
        found, expected = self._first_output(serialized), self._expected[index]
        if found.shape != expected.shape or not np.allclose(found, expected, rtol=1e-3, atol=1e-3):
            return False
        self._passed[index] = serialized
        return True

    def floor_us(self, concurrency: int) -> float:
        """Return onnxruntime's CPU for a request, when those of equal shape arrive already stacked."""
        groups: dict[object, list[dict[str, np.ndarray]]] = {}
        for index, feeds in enumerate(self._feeds):
            groups.setdefault((index // concurrency, *(x.shape for x in feeds.values())), []).append(feeds)
        batches = [
            {key: np.concatenate([f[key] for f in group]) for key in group[0]} for group in groups.values()
        ]
        start, count = time.thread_time(), 0
        while (spent := time.thread_time() - start) < 0.2:
            for batch in batches:
                self.session.run(None, batch)
            count += REQUEST_COUNT
        return spent / count * 1e6

    def _request(self, feeds: dict[str, np.ndarray], random: np.random.Generator) -> bytes:
        return make_request(self.name, "", feeds).SerializeToString()

    def _first_output(self, serialized: bytes) -> np.ndarray:
        response = ModelInferResponse.FromString(serialized)
        return np.frombuffer(response.raw_output_contents[0], np.float32).reshape(
            response.outputs[0].shape[:]
        )

    def _make_up(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        if self.name != "minilm":
            inputs = self.session.get_inputs()
            return {x.name: random.standard_normal([1, *x.shape[1:]], np.float32) for x in inputs}
        ids = random.integers(1000, 20000, (1, random.integers(8, 65)))
        return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


class PredictWorkload(Workload):
    """The same as TensorFlow Serving's Predict, with tensors as `tf.make_tensor_proto` writes them."""

    method = "/tensorflow.serving.PredictionService/Predict"

    def _request(self, feeds: dict[str, np.ndarray], random: np.random.Generator) -> bytes:
        parts = [PredictRequest(model_spec={"name": self.name, "signature_name": "serving_default"})]
        for name in random.permutation(list(feeds)).tolist():  # A map has no fixed order.
            array = feeds[name]
            tensor = TensorProto(
                dtype=BY_DATATYPE[BY_NUMPY_NAME[array.dtype.name]].number,
                tensor_shape={"dim": [{"size": size} for size in array.shape]},
                tensor_content=array.tobytes(),
            )
            parts.append(PredictRequest(inputs={name: tensor}))
        return b"".join(part.SerializeToString() for part in parts)

    def _first_output(self, serialized: bytes) -> np.ndarray:
        tensor = PredictResponse.FromString(serialized).outputs[self.session.get_outputs()[0].name]
        return np.array(tensor.float_val, np.float32).reshape([dim.size for dim in tensor.tensor_shape.dim])
