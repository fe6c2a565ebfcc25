"""A machine's cards, as plain data that the server's front can hold."""

from dataclasses import dataclass

from graphferry.runtime.errors import CudaUnavailable


@dataclass(frozen=True)
class Card:
    number: int
    name: str
    capability: int  # 86 is 8.6
    memory_bytes: int
    problem: str | None = None

    def __str__(self) -> str:
        card = f"card {self.number} ({self.name}, sm_{self.capability}, {self.memory_bytes / 2**30:.0f} GiB)"
        return f"{card} {self.problem}" if self.problem else card


@dataclass(frozen=True)
class Survey:
    cards: tuple[Card, ...] = ()
    problem: str = "the driver offers no card"  # if there is none

    def __str__(self) -> str:
        return "; ".join(map(str, self.cards)) or self.problem

    @property
    def usable(self) -> list[int]:
        return [card.number for card in self.cards if not card.problem]

    def require(self, card: int) -> None:
        if card not in self.usable:
            raise CudaUnavailable.because(
                f"it needs card {card}, and has {self}" if self.usable else str(self)
            )


NO_DRIVER = Survey(problem="there is no NVIDIA driver")
