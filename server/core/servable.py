"""One loaded version of a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from grpc import StatusCode

from graphferry.errors import GraphferryError
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.statistics import Statistics, Totals
from graphferry.server.core.status import StatusError, invalid, listing, quote

SERVING_DEFAULT = "serving_default"  # the signature of a model that has no named ones


class Unserved(StatusError):
    """A call has reached a version, but no scheduler of it."""

    statistics: Statistics  # in which it counts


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
    state_mark: str = ""  # what `export --stateful` wrote of the default signature's state
    instances_by_card: Mapping[int, int] = field(default_factory=dict)  # none on the CPU
    checks_method_names: bool = False  # of its definitions, against the calls that are made on them
    refusals: Statistics = field(default_factory=Statistics)  # of the calls to signatures with a problem

    def scheduler(self, signature_name: str = "") -> Scheduler:
        name = signature_name or self.default_signature
        if name in self.schedulers:
            return self.schedulers[name]
        if name in self.problems:
            raise self._unserved(name)
        known = listing(self.schedulers)
        if not signature_name:
            raise invalid(f"model {self.name!r} has no default signature; name one of {known}")
        raise invalid(f"model {self.name!r} has no signature {quote(name)}, only {known}")

    def check_can_replace(self, old: "Servable") -> None:
        """Refuse a version that would fail the calls that name no signature, if the old one answers them."""
        if old.default_signature in old.schedulers and self.default_signature not in self.schedulers:
            reason = self.problems.get(self.default_signature, f"it only has {listing(self.schedulers)}")
            raise GraphferryError(
                f"it has no default signature that works, as version {old.version} has: {reason}"
            )

    @property
    def is_running(self) -> bool:
        return any(scheduler.is_running for scheduler in self._all())

    def totals(self) -> Totals:
        # Equal signatures share a batcher. The default may have a scheduler around it, which then counts.
        by_statistics = {scheduler.statistics: scheduler for scheduler in self._all()}
        return sum((scheduler.totals() for scheduler in by_statistics.values()), self.refusals.snapshot())

    def retire(self) -> None:
        """Take no more calls. Those accepted are still answered."""
        for scheduler in self._all():
            scheduler.retire()

    def close(self) -> None:
        """Cancel the calls that are left, and wait until nothing runs."""
        for scheduler in self._all():
            scheduler.close()

    def _unserved(self, signature_name: str) -> Unserved:
        status = cannot_be_served(self.name, signature_name, self.problems[signature_name])
        unserved = Unserved(status.code, str(status))
        unserved.statistics = self.refusals
        return unserved

    def _all(self) -> list[Scheduler]:
        """The default signature's comes last."""
        others = {*self.schedulers.values(), *self.lenient.values()}
        default = self.schedulers.get(self.default_signature)
        return [*others - {default}, default] if default else [*others]


def cannot_be_served(model: str, signature_name: str, reason: str) -> StatusError:
    message = f"signature {signature_name!r} of model {model!r} cannot be served: {reason}"
    return StatusError(StatusCode.UNIMPLEMENTED, message)
