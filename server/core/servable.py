"""One loaded version of a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from grpc import StatusCode

from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.statistics import Totals
from graphferry.server.core.status import StatusError, invalid, listing, quote

SERVING_DEFAULT = "serving_default"  # the signature of a model that has no named ones


@dataclass(frozen=True, eq=False)
class Servable:
    """Each mapping is by the name of a signature."""

    name: str
    version: str
    schedulers: Mapping[str, Scheduler]
    default_signature: str = SERVING_DEFAULT  # for a call that names none
    problems: Mapping[str, str] = field(default_factory=dict)  # why a signature has no scheduler
    # For inputs of other shapes than a signature declares, which TensorFlow runs if its operators can.
    lenient: Mapping[str, Scheduler] = field(default_factory=dict)
    definitions: Mapping[str, bytes] = field(default_factory=dict)  # a SavedModel's SignatureDefs
    config: bytes = b""  # config.pbtxt, as a serialized ModelConfig

    def scheduler(self, signature_name: str = "") -> Scheduler:
        name = signature_name or self.default_signature
        if name in self.schedulers:
            return self.schedulers[name]
        if name in self.problems:
            message = f"signature {name!r} of model {self.name!r} cannot be served: {self.problems[name]}"
            raise StatusError(StatusCode.UNIMPLEMENTED, message)
        raise invalid(f"model {self.name!r} has no signature {quote(name)}, only {listing(self.schedulers)}")

    @property
    def is_running(self) -> bool:
        return any(scheduler.is_running for scheduler in self._all())

    def totals(self) -> Totals:
        return sum((scheduler.totals() for scheduler in self._all()), Totals())

    def retire(self) -> None:
        """Take no more calls. Those accepted are still answered."""
        for scheduler in self._all():
            scheduler.retire()

    def close(self) -> None:
        """Cancel the calls that are left, and wait until nothing runs."""
        for scheduler in self._all():
            scheduler.close()

    def _all(self) -> set[Scheduler]:
        return {*self.schedulers.values(), *self.lenient.values()}
