"""Where a .keras file keeps each layer's weights. A shared layer lies only where it comes first."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from graphferry.exporter.keras.reading.layers import SavedLayer
from graphferry.exporter.keras.serialized import snake_case

_NOWHERE = "?/"


def plain_path(path: str) -> str:
    """Releases differ in which names are private, and some wrote Windows' separator."""
    path = path.replace("\\", "/").replace("_layer_checkpoint_dependencies", "layers")
    return re.sub("(^|/)(private_)?_+", r"\1", path)


def stored_paths(model: SavedLayer, folders: Iterable[str]) -> Iterator[tuple[str, SavedLayer]]:
    """Yield each layer with its path, given the folders that hold weights."""
    filled = {folder[: slash.end()] for folder in folders for slash in re.finditer("/", folder)}
    repeated = _repeated(model)
    sources: defaultdict[str, set[str]] = defaultdict(set)  # where the layers of each identity lie

    def walk(path: str, layer: SavedLayer) -> Iterator[tuple[str, SavedLayer]]:
        yield path, layer
        own = _own_paths(path, layer, filled, repeated)
        for child in layer.children.values():
            known = sources[child.identity]
            at = own.get(child) or (min(known) if len(known) == 1 else _NOWHERE)
            known.add(at)
            yield from walk(at, child)

    return walk("", model)


def _repeated(model: SavedLayer) -> set[SavedLayer]:
    """Return the layers of models that may be ones that came before."""
    members = {child for _, layer in model.walk() if layer.is_model for child in layer.children.values()}
    firsts: dict[str, SavedLayer] = {}
    listed = (layer for _, layer in model.walk() if layer in members and _has_weights(layer))
    return {layer for layer in listed if firsts.setdefault(layer.identity, layer) is not layer}


def _has_weights(layer: SavedLayer) -> bool:
    return any(inner.declared for _, inner in layer.walk())


def _own_paths(
    path: str, parent: SavedLayer, filled: set[str], repeated: set[SavedLayer]
) -> dict[SavedLayer, str]:
    """Leave out the children that lie elsewhere. Only some releases count those among their class."""
    by_class: defaultdict[str, dict[SavedLayer, str]] = defaultdict(dict)
    for step, child in parent.children.items():
        by_class[snake_case(child.serialized["class_name"])][child] = plain_path(f"{path}{step}/")
    found: dict[SavedLayer, str] = {}
    for listed in by_class.values():
        unshared = [child for child in listed if child not in repeated]
        counted = {child: listed[child] for child in unshared}
        uncounted = dict(zip(unshared, listed.values(), strict=False))
        stored = filled.intersection(listed.values())
        fits = (
            each
            for each in (listed, counted, uncounted)
            if stored == {each[c] for c in each if _has_weights(c)}
        )
        found |= next(fits, listed)
    return found
