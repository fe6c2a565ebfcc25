"""What a model takes and gives, and the checks of a request against that."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from graphferry.server.core.datatypes import Datatype
from graphferry.server.core.status import invalid, listing, quote

MAX_RANK = 64  # NumPy's limit
ANY_SIZE = -1
MAX_CLASSES = 1_000_000  # in a row of an output, which is Triton's limit too


@dataclass(frozen=True)
class Traits:
    """What the file says of inputs and outputs, and onnxruntime does not. Each field holds names."""

    ranked: Collection[str]  # of known rank: onnxruntime shows the others just as it does scalars
    pictures: Collection[str]  # this and the rest are explained in `TensorSpec`
    settings: Collection[str]
    shared_by_rows: Collection[str]
    # Each output with a row for each box, and the output that counts them, by their names in the file.
    counted_by: Collection[tuple[str, str]] = frozenset()
    shared_sizes: Collection[tuple[str, int, str]] = frozenset()  # by input, axis and the size's name


@dataclass(frozen=True, eq=False)
class Labels:
    """The names of an output's classes, by index. An empty one is no name."""

    names: Sequence[bytes] = field(default=(), repr=False)
    problem: str = ""  # why its label file could not be read


@dataclass(frozen=True, slots=True)
class TensorSpec:
    name: str
    datatype: Datatype
    shape: tuple[int, ...] | None  # None if even the rank is unknown
    optional: bool = False
    is_picture: bool = False  # each element has to be a picture file
    is_setting: bool = False  # an input with a default that is meant for callers, such as a threshold
    is_shared_by_rows: bool = False  # an input with a default: calls that give equal values can be stacked
    may_be_scalar: bool = False  # an input of one element, which is a scalar inside the model
    labels: Labels | None = None
    shared_sizes: tuple[tuple[int, str], ...] = ()  # an input's axes that must equal others, with their names

    @property
    def advertised_shape(self) -> tuple[int, ...]:
        """The protocol has no way to say "any rank", so that shows as a vector of any size."""
        return (ANY_SIZE,) if self.shape is None else self.shape

    def check(self, datatype: str, shape: Sequence[int]) -> None:
        """Refuse an input of another datatype or shape."""
        if datatype != self.datatype.name:
            raise invalid(f"input {self.name!r} is {quote(datatype)}; expected {self.datatype.name}")
        if len(shape) > MAX_RANK:
            raise invalid(f"input {self.name!r} has {len(shape)} dimensions; expected at most {MAX_RANK}")
        if shape and min(shape) < 0:
            raise invalid(f"input {self.name!r} has shape {list(shape)}; expected no negative size")
        if self.shape is not None and not fits(shape, self.shape) and (shape or not self.may_be_scalar):
            raise invalid(f"input {self.name!r} has shape {list(shape)}; expected {list(self.shape)}")


def fits(shape: Sequence[int], pattern: Sequence[int]) -> bool:
    return len(shape) == len(pattern) and all(
        expected in (size, ANY_SIZE) for size, expected in zip(shape, pattern, strict=True)
    )


def agree(first: Sequence[int], second: Sequence[int]) -> bool:
    """Whether some shape fits both patterns."""
    return len(first) == len(second) and all(
        one == other or ANY_SIZE in (one, other) for one, other in zip(first, second, strict=True)
    )


@dataclass(frozen=True, slots=True)
class Signature:
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    # Inputs with a value in the file. They are often weights, so they are accepted but not advertised:
    # a client that makes up data from the metadata would overwrite them.
    defaults: dict[str, TensorSpec]
    stated_rows: bool | None = None  # what config.pbtxt says in place of `has_rows`

    @property
    def has_rows(self) -> bool:
        """Whether callers take each tensor's first axis for a batch, even if calls are not stacked."""
        if self.stated_rows is not None:
            return self.stated_rows
        specs = (*self.inputs.values(), *self.outputs.values())
        return all(spec.advertised_shape[:1] == (ANY_SIZE,) for spec in specs)

    @property
    def listed_inputs(self) -> list[TensorSpec]:
        """Return what callers are told of, wherever an input can be marked as optional."""
        return [*self.inputs.values(), *(spec for spec in self.defaults.values() if spec.is_setting)]

    def input(self, name: str) -> TensorSpec:
        if spec := self.inputs.get(name) or self.defaults.get(name):
            return spec
        expected = listing(spec.name for spec in self.listed_inputs)
        raise invalid(f"there is no input {quote(name)}; expected {expected}")

    def require_inputs(self, given: Collection[str]) -> None:
        for name, spec in self.inputs.items():
            if name not in given and not spec.optional:
                expected = f"{spec.datatype.name} {list(spec.advertised_shape)}"
                raise invalid(f"input {name!r} is missing; expected {expected}")

    def output(self, name: str) -> TensorSpec:
        if spec := self.outputs.get(name):
            return spec
        raise invalid(f"there is no output {quote(name)}; expected {listing(self.outputs)}")
