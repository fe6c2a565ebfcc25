"""The error for an operator that has no exact form in ONNX."""

from graphferry.errors import GraphferryError


class Unsupported(GraphferryError):
    """Raised by a rule for what it cannot translate exactly. `reason` follows the operator's type."""

    def __init__(self, reason: str, way_out: str | None = None) -> None:
        super().__init__(reason)
        self.way_out = way_out
