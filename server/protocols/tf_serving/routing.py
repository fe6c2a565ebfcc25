"""Finding the version and the signature that a ModelSpec names, with TensorFlow Serving's statuses."""

from grpc import StatusCode

from graphferry.protos.tf_serving import ModelSpec
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.servable import Servable
from graphferry.server.core.status import StatusError, invalid, listing, quote
from graphferry.server.repository.repository import Repository


def find_servable(repository: Repository, spec: ModelSpec) -> Servable:
    if not spec.name:
        raise invalid("Missing ModelSpec name")
    version = str(spec.version.value) if spec.HasField("version") else ""
    if spec.HasField("version_label"):
        version = repository.labelled_version(spec.name, spec.version_label)
    try:
        return repository.servable(spec.name, version)
    except StatusError as reason:  # Clients look for these words, and for this code even while it loads.
        asked = f"Specific({spec.name[:200]}, {version})" if version else f"Latest({spec.name[:200]})"
        message = f"Servable not found for request: {asked}; {reason}"
        raise StatusError(StatusCode.NOT_FOUND, message) from None


def find_signature(servable: Servable, signature_name: str, missing: StatusCode) -> tuple[str, Scheduler]:
    """Return the signature's name and its scheduler. Each call has its own code for one that is `missing`."""
    name = signature_name or servable.default_signature
    if name not in servable.schedulers and name not in servable.problems:
        known = listing(servable.schedulers)
        raise StatusError(missing, f"Serving signature key {quote(name)} not found; expected {known}")
    return name, servable.scheduler(name)
