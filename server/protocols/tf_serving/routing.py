"""Finding the version and the signature that a ModelSpec names, with TensorFlow Serving's statuses."""

from collections.abc import Sequence

from grpc import StatusCode

from graphferry.protos.tensorflow import SignatureDef
from graphferry.protos.tf_serving import ModelSpec
from graphferry.server.core.plan import GivenInput
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.servable import Servable
from graphferry.server.core.signature import Signature
from graphferry.server.core.status import StatusError, invalid, listing
from graphferry.server.repository.repository import Repository

_PREDICTING_METHODS = [f"tensorflow/serving/{method}" for method in ("predict", "classify", "regress")]


def find_servable(repository: Repository, spec: ModelSpec) -> Servable:
    name = spec.name
    if not name:
        raise invalid("Missing ModelSpec: it has no name")
    choice = spec.WhichOneof("version_choice")
    version = str(spec.version.value) if choice == "version" else ""
    try:
        if choice == "version_label":
            version = spec.version_label
            return repository.labelled(name, version)
        return repository.servable(name, version)
    except StatusError as reason:
        if reason.code is StatusCode.INVALID_ARGUMENT:  # There is no such label.
            raise
        # Clients look for these words, and for this code even while it loads.
        asked = f"Specific({name[:200]}, {version[:200]})" if choice else f"Latest({name[:200]})"
        message = f"Servable not found for request: {asked}; {reason}"
        raise StatusError(StatusCode.NOT_FOUND, message) from None


def find_signature(servable: Servable, signature_name: str, missing: StatusCode) -> tuple[str, Scheduler]:
    """Return the signature's name and its scheduler. Each call has its own code for one that is `missing`."""
    name = signature_name or servable.default_signature
    if name not in servable.schedulers and name not in servable.problems:
        known = listing(servable.schedulers)
        raise StatusError(missing, f'Serving signature key "{name[:200]}" not found. Expected {known}')
    return name, servable.scheduler(name)


def scheduler_for(servable: Servable, signature_name: str, inputs: Sequence[GivenInput]) -> Scheduler:
    """Return the scheduler for a prediction: the lenient one if the shapes are not the declared ones."""
    name, strict = find_signature(servable, signature_name, StatusCode.FAILED_PRECONDITION)
    if servable.checks_method_names and name in servable.definitions:
        _check_method_name(servable.definitions[name])
    lenient = servable.lenient.get(name)
    return strict if lenient is None or _shapes_fit(strict.signature, inputs) else lenient


def _check_method_name(definition: bytes) -> None:
    method_name = SignatureDef.FromString(definition).method_name
    if method_name not in _PREDICTING_METHODS:
        expected = ", ".join(_PREDICTING_METHODS)
        message = f"Expected prediction signature method_name to be one of {{{expected}}}. Was: {method_name}"
        raise StatusError(StatusCode.INTERNAL, message)


def _shapes_fit(signature: Signature, inputs: Sequence[GivenInput]) -> bool:
    """Other faults are left to the call's plan."""
    for name, _, shape in inputs:
        if spec := signature.inputs.get(name) or signature.defaults.get(name):
            try:
                spec.check(spec.datatype.name, shape)
            except StatusError:
                return False
    return True
