"""A PredictRequest without its values. Callers repeat these, so each is checked only once."""

from collections.abc import Sequence

from graphferry.protos.tf_serving import PredictRequest
from graphferry.server.core.plan import GivenInput
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.protocols.tf_serving.planning import plan_for
from graphferry.server.protocols.tf_serving.predict_response import ResponseWriter


class Header:
    def __init__(self, without_inputs: bytes, inputs: Sequence[GivenInput]) -> None:
        """`inputs` are in the order of their names, so that calls can be stacked. Raises `DecodeError`."""
        request = PredictRequest.FromString(without_inputs)
        self.model_spec = request.model_spec
        self.signature_name = request.model_spec.signature_name
        self.inputs = inputs
        self._output_filter = request.output_filter
        self._writer: ResponseWriter | None = None

    def check(self, scheduler: Scheduler, signature_name: str) -> ResponseWriter:
        """Return the responses' writer, which holds the plan. Both last until the version changes."""
        writer = self._writer
        if (
            not writer
            or writer.plan.signature is not scheduler.signature
            or writer.version != scheduler.version
        ):
            plan = plan_for(scheduler.signature, self.inputs, self._output_filter)
            writer = self._writer = ResponseWriter(scheduler.name, scheduler.version, signature_name, plan)
        return writer
