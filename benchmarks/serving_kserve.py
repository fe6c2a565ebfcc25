"""KServe's gRPC server over an ONNX file, on loopback: serving_kserve.py NAME FILE PORT."""

import asyncio
import logging
import sys

import kserve
import onnxruntime
from grpc.aio._server import Server
from kserve.protocol.dataplane import DataPlane
from kserve.protocol.grpc.server import GRPCServer
from kserve.protocol.model_repository_extension import ModelRepositoryExtension


class Model(kserve.Model):
    def __init__(self, name, file):
        super().__init__(name)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(file, options)
        self.output = self.session.get_outputs()[0].name
        self.ready = True

    async def predict(self, request, headers=None):
        (array,) = self.session.run(None, {tensor.name: tensor.as_numpy() for tensor in request.inputs})
        output = kserve.InferOutput(self.output, list(array.shape), "FP32")
        output.set_data_from_numpy(array, binary_data=True)
        return kserve.InferResponse(request.id, self.name, [output], use_binary_outputs=True)


if __name__ == "__main__":
    name, file, port = sys.argv[1:]
    logging.disable(logging.INFO)
    bind = Server.add_insecure_port  # KServe has no setting for the address
    Server.add_insecure_port = lambda server, _: bind(server, f"127.0.0.1:{port}")
    models = kserve.ModelRepository()
    models.update(Model(name, file))
    limits = {"grpc_max_send_message_length": -1, "grpc_max_receive_message_length": -1}
    asyncio.run(GRPCServer(int(port), DataPlane(models), ModelRepositoryExtension(models), limits).start(4))
