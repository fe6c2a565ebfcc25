"""Give each layer its weights. Both containers go by position, and not by the weights' names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graphferry.errors import GraphferryError
from graphferry.exporter.keras.dialect import TWO_WAYS_OUT, keras
from graphferry.exporter.keras.reading.hdf5 import Contents
from graphferry.exporter.keras.reading.layers import SavedLayer
from graphferry.exporter.keras.reading.paths import plain_path, stored_paths
from graphferry.ir.weights import Weight

_PLAIN_NAMES = ("bias", "gamma", "beta", "moving_mean", "moving_variance")  # the same in every release


def match_by_path(model: SavedLayer, datasets: Mapping[str, Weight]) -> None:
    """A .keras file has PATH/vars/0, 1 and so on, for each layer and each of its parts."""
    stored: defaultdict[str, dict[str, Weight]] = defaultdict(dict)
    for name, weight in datasets.items():
        folder, _, key = plain_path(name).rpartition("vars/")
        stored[folder][key] = weight
    for path, layer in stored_paths(model, stored):
        if layer.declared is None:
            below = ((folder, found) for folder, found in stored.items() if folder.startswith(path))
            layer.weights = {f"{f[len(path) :]}{key}": w for f, found in below for key, w in found.items()}
            continue
        wanted: dict[str, list[str]] = {"": []}
        for declared in layer.declared:
            part, slash, name = declared.path.rpartition("/")
            wanted.setdefault(part + slash, []).append(name)
        for part, names in wanted.items():
            found = stored.get(path + part, {})
            keys = [name if name in found else str(i) for i, name in enumerate(names)]
            if set(keys) != set(found):
                layer.refusal = _mismatch(len(found), [part + name for name in names])
                break
            layer.weights |= {part + name: found[key] for name, key in zip(names, keys, strict=True)}


def _mismatch(count: int, names: Sequence[str]) -> str:
    return (
        f"the file has {count} weights where its config asks for {len(names)} ({', '.join(names) or 'none'})"
    )


class _Place(NamedTuple):
    layer: SavedLayer
    path: str


def match_by_order(model: SavedLayer, contents: Contents, *, is_keras_2: bool) -> None:
    """An .h5 file has one list for each of the model's own layers, with the weights of all below that."""
    for layer in model.children.values():
        group = f"model_weights/{layer.name}"
        names = _weight_names(contents.attributes.get(group, {}))
        if missing := [name for name in names if f"{group}/{name}" not in contents.datasets]:
            raise GraphferryError(f"it lists the weight {missing[0]!r:.80}, but does not hold it")
        if len(set(names)) < len(names):
            raise GraphferryError(
                f"two weights of {layer.name!r} have one name, so it holds only one of them"
            )
        found = [contents.datasets[f"{group}/{name}"] for name in names]
        below = [inner for _, inner in layer.walk()]
        unknown = [inner for inner in below if inner.declared is None]
        trainable, others = _keras_2_order(layer) if is_keras_2 else _keras_3_order(layer)
        repeated = _repeated_kernels(below)
        places = [place for place in trainable + others if place not in repeated]
        twins = _twins(layer) if len(places) > len(names) else {}
        places = _as_named(layer, [place for place in places if place.layer not in twins], names)
        if len(places) == len(names) and all(map(_may_be_named, places, names)):
            for place, weight in zip(places, found, strict=True):
                place.layer.weights[place.path] = weight
            for twin, first in twins.items():
                twin.weights = first.weights
        elif unknown:  # It is refused, and its weights cannot be told from its neighbours'.
            unknown[0].weights = {str(i): weight for i, weight in enumerate(found)}
            for inner in (inner for inner in below if inner.declared):
                inner.refusal = _mingled_with(unknown[0])
        else:
            paths = [place.path for place in places]
            reason = f"the file lists the weights {names!r:.200}, where its config asks for {paths!r:.200}"
            for inner in below:
                inner.refusal = reason if len(places) == len(names) else _mismatch(len(names), paths[:9])


def _repeated_kernels(layers: Sequence[SavedLayer]) -> list[_Place]:
    """SpectralNormalization has its layer's kernel as a weight of its own, and a list names it only once."""
    wrapped = [layer.children["layer"] for layer in layers if layer.type == "SpectralNormalization"]
    return [place for layer in wrapped for place in _own(layer, trainable=True)[:1]]


def _members(model: SavedLayer) -> list[SavedLayer]:
    """Return the layers of a model and of the models in it, but not the parts of those layers."""
    if not (model.is_model or model.type == "TimeDistributed"):
        return [model]
    return [member for child in model.children.values() for member in _members(child)]


def _twins(model: SavedLayer) -> dict[SavedLayer, SavedLayer]:
    """A list holds a shared layer's weights once. Map each later mention of it to the first."""
    firsts: dict[str, SavedLayer] = {}
    twins: dict[SavedLayer, SavedLayer] = {}
    for member in _members(model):
        first = firsts.setdefault(member.identity, member)
        if first is not member:
            twins |= {
                ours: theirs for (_, ours), (_, theirs) in zip(member.walk(), first.walk(), strict=True)
            }
    return twins


def _as_named(model: SavedLayer, places: list[_Place], names: Sequence[str]) -> list[_Place]:
    """Reorder the places if each name tells its layer, since a config does not tell all that is frozen."""
    owners = {part: member for member in _members(model) for _, part in member.walk()}
    by_owner: defaultdict[str, list[_Place]] = defaultdict(list)
    for place in places:
        by_owner[owners[place.layer].name].append(place)
    if len(places) != len(names) or len(by_owner) < len({owners[place.layer] for place in places}):
        return places
    ordered = []
    for name in names:
        named = by_owner.keys() & name.split("/")[:-1]
        if len(named) != 1 or not (left := by_owner[named.pop()]):
            return places
        ordered.append(left.pop(0))
    return ordered


def _mingled_with(unknown: SavedLayer) -> str:
    cause = f"{unknown.type} ({unknown.name}), which {keras.refusal(unknown.type)}"
    return f"its weights lie in one list with those of {cause}.\n    {TWO_WAYS_OUT}"


def _weight_names(attributes: Mapping[str, Sequence[str]]) -> list[str]:
    """A list of more than 64 KiB is split over weight_names0, weight_names1 and so on."""
    keys = sorted(
        (key for key in attributes if key.startswith("weight_names")), key=lambda key: (len(key), key)
    )
    return [name for key in keys for name in attributes[key]]


def _may_be_named(place: _Place, stored: str) -> bool:
    """Guard against an order that we have got wrong, where the names can tell."""
    theirs, ours = stored.rpartition("/")[2].partition(":")[0], place.path.rpartition("/")[2]
    return theirs == ours or theirs not in _PLAIN_NAMES or ">" in place.layer.type


def _own(layer: SavedLayer, *, trainable: bool) -> list[_Place]:
    return [_Place(layer, weight.path) for weight in layer.declared or () if weight.is_trainable == trainable]


def _keras_2_order(layer: SavedLayer) -> tuple[list[_Place], list[_Place]]:
    """Return the trainable weights and the others. A frozen model puts the first before the second."""
    trainable, others = _own(layer, trainable=True), _own(layer, trainable=False)
    for child in layer.children.values():
        more_trainable, more_others = _keras_2_order(child)
        trainable, others = trainable + more_trainable, others + more_others
    return (trainable, others) if layer.is_trainable else ([], trainable + others)


def _keras_3_order(layer: SavedLayer) -> tuple[list[_Place], list[_Place]]:
    """Each weight has a flag of its own, which only a frozen layer at the top outranks."""
    trainable: list[_Place] = []
    others: list[_Place] = []
    for _, inner in layer.walk():
        for weight in inner.declared or ():
            learns = layer.is_trainable and inner.is_trainable and weight.is_trainable
            (trainable if learns else others).append(_Place(inner, weight.path))
    return trainable, others
