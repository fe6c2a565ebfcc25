"""Which models depend on which, through ensembles."""

from collections.abc import Mapping

from graphferry.server.core.ensemble import Member
from graphferry.server.repository.versions import Versions

Models = Mapping[str, Versions]


def members_below(models: Models, name: str, *, as_configured: bool = False) -> set[Member]:
    """Return a served model's members, theirs, and so on; or those of configs that may not have loaded."""
    found: set[Member] = set()
    pending = [name]
    for each in pending:
        if model := models.get(each):
            members = model.configured_members if as_configured else model.members
            pending += [member.name for member in members - found]
            found |= members
    return found


def awaited_by(models: Models, name: str) -> list[Versions]:
    """Return the models that must be served before this one can load."""
    names = {member.name for member in members_below(models, name, as_configured=True)} - {name}
    return [models[each] for each in names if each in models]


def needed_only_by(models: Models, name: str) -> list[Versions]:
    """Return a served model's members, but for those that another served ensemble needs."""
    names = {member.name for member in members_below(models, name)}
    for other in models.keys() - names - {name}:
        names -= {member.name for member in members_below(models, other)}
    return [models[each] for each in names if each in models]


def ensembles_of(models: Models, name: str) -> list[Versions]:
    return [model for model in models.values() if any(each.name == name for each in model.configured_members)]
