"""What the reader must know of a layer's class: its weights, the layers in it, and its state."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from graphferry.exporter.keras.serialized import Config


class DeclaredWeight(NamedTuple):
    path: str  # from the layer, through the attributes that hold its parts: "cell/kernel"
    is_trainable: bool


Names = str | Callable[[Config], str]


@dataclass(frozen=True)
class Traits:
    """What a layer's class says of it. See `KerasDialect.layer`."""

    weights: Names = ""
    state: Names = ""
    children: Callable[[Config], Mapping[str, Config]] = lambda config: {}
    passes_mask: bool = False
    autocast: bool = True
    state_size: Callable[[Config], Sequence[Any]] = lambda config: ()

    def declared(self, config: Config) -> list[DeclaredWeight]:
        """Return the layer's own weights, in Keras's order."""
        found = []
        for names, is_trainable in ((self.weights, True), (self.state, False)):
            for entry in (names if isinstance(names, str) else names(config)).split():
                path, _, switch = entry.partition(":")
                if not switch or config.get(switch, True):
                    found.append(DeclaredWeight(path, is_trainable))
        return found


def state_shape(size: int | Sequence[int | None]) -> tuple[int, ...]:
    """Return the shape of the zeros from which a state of this size starts, and which broadcast."""
    return (1, size) if isinstance(size, int) else (1, *(n or 1 for n in size))
