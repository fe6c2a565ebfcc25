"""One loaded version of a model."""

from collections.abc import Mapping
from dataclasses import dataclass

from graphferry.server.core.batcher import Batcher
from graphferry.server.core.statistics import Totals
from graphferry.server.core.status import invalid, quote

DEFAULT_SIGNATURE = ""  # for a call that names none


@dataclass(frozen=True, eq=False)
class Servable:
    name: str
    version: str
    batchers: Mapping[str, Batcher]  # by the name of the signature that each runs

    def batcher(self, signature_name: str = DEFAULT_SIGNATURE) -> Batcher:
        if signature_name not in self.batchers:
            raise invalid(f"model {self.name!r} has no signature {quote(signature_name)}")
        return self.batchers[signature_name]

    @property
    def is_running(self) -> bool:
        return any(batcher.is_running for batcher in self.batchers.values())

    def totals(self) -> Totals:
        return sum((batcher.totals() for batcher in self.batchers.values()), Totals())

    def retire(self) -> None:
        """Take no more calls. Those accepted are still answered."""
        for batcher in self.batchers.values():
            batcher.retire()

    def close(self) -> None:
        """Cancel the calls that are left, and wait until nothing runs."""
        for batcher in self.batchers.values():
            batcher.close()
