"""What the attributes of LSTM, GRU and RNN mean, as onnxruntime reads them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from graphferry.errors import GraphferryError

Tensor = TypeVar("Tensor")
Apply = Callable[..., Any]  # adds an operator, given its type, its operands and its attributes

_USUAL_ACTIVATIONS = {"LSTM": ("Sigmoid", "Tanh", "Tanh"), "GRU": ("Sigmoid", "Tanh"), "RNN": ("Tanh",)}
# Each activation's alpha and beta, as far as it has them. None stands for no default that runtimes agree on.
_PARAMETERS: dict[str, tuple[float | None, ...]] = {
    "Affine": (None, None),
    "Elu": (1.0,),
    "HardSigmoid": (0.2, 0.5),
    "LeakyRelu": (0.01,),
    "Relu": (),
    "ScaledTanh": (None, None),
    "Sigmoid": (),
    "Softplus": (),
    "Softsign": (),
    "Tanh": (),
    "ThresholdedRelu": (None,),
}
_SPELLINGS = {name.lower(): name for name in _PARAMETERS}


@dataclass(frozen=True)
class Activation:
    name: str
    parameters: Mapping[str, float]  # alpha and beta
    clip: float | None  # the largest magnitude of its input

    def __call__(self, apply: Apply, x: Tensor) -> Tensor:
        clipped = x if self.clip is None else apply("Clip", x, -self.clip, self.clip)
        y: Tensor
        if self.name == "Affine":
            y = apply("Mul", clipped, self.parameters["alpha"]) + self.parameters["beta"]
        elif self.name == "ScaledTanh":
            y = apply("Tanh", apply("Mul", clipped, self.parameters["beta"])) * self.parameters["alpha"]
        else:
            y = apply(self.name, clipped, **self.parameters)
        return y


@dataclass(frozen=True)
class Direction:
    """One pass over the sequence."""

    is_reversed: bool
    activations: tuple[Activation, ...]


def directions(op_type: str, attributes: Mapping[str, Any]) -> list[Direction]:
    passes = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    direction = attributes.get("direction", "forward")
    if direction not in passes:
        raise GraphferryError(f"`direction` is one of {', '.join(passes)}, not {direction!r}")
    usual = _USUAL_ACTIVATIONS[op_type]
    names = attributes.get("activations") or usual * len(passes[direction])
    if len(names) < len(usual) * len(passes[direction]):
        raise GraphferryError(f"`activations` needs {len(usual)} names for each direction")
    given = {key: attributes.get(f"activation_{key}", ()) for key in ("alpha", "beta")}
    unused = {key: iter(numbers) for key, numbers in given.items()}
    found = []
    for number, is_reversed in enumerate(passes[direction]):
        if op_type == "RNN":  # It takes its numbers by direction, where the others take them as needed.
            unused = {key: iter(numbers[number:]) for key, numbers in given.items()}
        activations = []
        for position, name in enumerate(names[number * len(usual) : (number + 1) * len(usual)]):
            is_of_the_cell = position == 2  # LSTM's last, whose input is not a gate's
            clip = None if is_of_the_cell else attributes.get("clip")
            activations.append(_activation(name, unused, clip, has_defaults=op_type != "RNN"))
        found.append(Direction(is_reversed, tuple(activations)))
    return found


def _activation(
    spelling: str, unused: Mapping[str, Iterator[float]], clip: float | None, *, has_defaults: bool
) -> Activation:
    if spelling.lower() not in _SPELLINGS:
        raise GraphferryError(f"an activation is one of {', '.join(_PARAMETERS)}, not {spelling!r}")
    name = _SPELLINGS[spelling.lower()]
    parameters = {}
    for key, default in zip(unused, _PARAMETERS[name], strict=False):
        value = next(unused[key], default if has_defaults else None)
        if value is None:
            raise GraphferryError(f"runtimes differ on the {key} of {name}: give it in `activation_{key}`")
        parameters[key] = value
    return Activation(name, parameters, clip)
