"""Finding the model and the signature that a call names. The protocol itself knows only models."""

from grpc import StatusCode

from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.status import StatusError, invalid, listing, quote
from graphferry.server.repository.repository import Repository

_MAX_NAME_CHARACTERS = 1024  # of a model whose signature follows


def split_name(repository: Repository, name: str, version: str) -> tuple[str, str]:
    """Return the model and the signature of `MODEL` or `MODEL.SIGNATURE`. Either part may hold dots.

    The longest model that has such a signature wins. One that is not loaded might have it, and is an error.
    """
    models = repository.models
    if name in models:
        return name, ""
    refusal = None
    dot = _MAX_NAME_CHARACTERS
    while (dot := name.rfind(".", 0, dot)) > 0:
        if name[:dot] in models:
            model, signature = name[:dot], name[dot + 1 :]
            servable = repository.servable(model, version)
            if signature in servable.schedulers or signature in servable.problems:
                return model, signature
            known = listing(servable.schedulers)
            refusal = refusal or f"model {model!r} has no signature {quote(signature)}, only {known}"
    reason = f"and {refusal}" if refusal else f"only {listing(models)}"
    # Clients look for the first words.
    raise StatusError(
        StatusCode.NOT_FOUND, f"Request for unknown model: there is no model {quote(name)}, {reason}"
    )


def scheduler_for(repository: Repository, name: str, version: str, signature_name: str) -> Scheduler:
    """`signature_name` is the request's parameter, which may name the signature instead."""
    if name not in repository.models:
        name, named = split_name(repository, name, version)
        if named and signature_name not in ("", named):
            raise invalid(f"the call names two signatures, {named!r} and {quote(signature_name)}")
        signature_name = named or signature_name
    return repository.servable(name, version).scheduler(signature_name)


def is_ready(repository: Repository, name: str, version: str) -> bool:
    try:
        model, signature = split_name(repository, name, version)
        if signature:
            repository.servable(model, version).scheduler(signature)
    except StatusError:
        return False
    return repository.is_model_ready(model, version)
