"""An ONNX file as a model of Triton's Python backend, which runs this file as model.py."""

import os
import sys
from pathlib import Path

sys.path.insert(0, os.environ["PEER_PACKAGES"])

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, arguments):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(Path(__file__).with_name("model.onnx"), options)
        self.output = self.session.get_outputs()[0].name

    def execute(self, requests):
        """Triton hands over requests of equal shape, and each of ours is one row."""
        calls = [{tensor.name(): tensor.as_numpy() for tensor in request.inputs()} for request in requests]
        feeds = (
            calls[0]
            if len(calls) == 1
            else {key: np.concatenate([c[key] for c in calls]) for key in calls[0]}
        )
        (rows,) = self.session.run(None, feeds)
        return [triton.InferenceResponse([triton.Tensor(self.output, row[None])]) for row in rows]
