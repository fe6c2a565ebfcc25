"""A request is a model's name and one row of its input `x`, as in "add 1 2". The answer is `y`."""

import numpy as np
from aiohttp import web
from google.protobuf import descriptor_pb2, descriptor_pool, wrappers_pb2
from google.protobuf.wrappers_pb2 import StringValue

from graphferry.server.core.job import Job
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.status import invalid
from graphferry.server.protocols.discovery import Endpoints
from graphferry.server.transport.grpc_methods import GrpcService, Inference, Unary
from graphferry.server.transport.http_routes import Route, exchange_of, metadata_of


class ToyRequest:
    def __init__(self, payload):
        try:
            self.model_name, *numbers = payload.decode().split()
            self.row = np.array(numbers, np.float32)
        except ValueError:
            raise invalid("expected a name and numbers") from None

    def route(self, repository):
        return repository.servable(self.model_name, "").scheduler()

    def make_job(self, scheduler, reply):
        plan = Plan(scheduler.signature, [GivenInput("x", "FP32", [1, len(self.row)])], ["y"])
        return Job(plan, [self.row.tobytes()], self.row.nbytes, encode, reply)


def encode(outputs):
    return " ".join(f"{number:g}" for number in np.frombuffer(outputs[0].raw, np.float32)).encode()


def schema():
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    text = ".google.protobuf.StringValue"
    file = descriptor_pb2.FileDescriptorProto(
        name="toy.proto",
        package="toy",
        dependency=[wrappers_pb2.DESCRIPTOR.name],
        service=[{"name": "Toy", "method": [{"name": "Version", "input_type": text, "output_type": text}]}],
    )
    return pool.AddSerializedFile(file.SerializeToString())


def endpoints(dispatcher, settings):
    def version(request):
        return StringValue(value=dispatcher.repository.servable(request.value, "").version)

    async def run(request):
        body = await exchange_of(request).read(lambda start, size: 32 * size)
        answer = await dispatcher.answer(ToyRequest(body), metadata_of(request))
        return web.Response(body=answer)

    methods = {
        "Run": Inference(lambda *call: dispatcher.start(ToyRequest, *call)),
        "Version": Unary(StringValue, version),
    }
    return Endpoints(
        [GrpcService("toy.Toy", methods, schema())], [Route("POST", "/toy", run, is_inference=True)]
    )
