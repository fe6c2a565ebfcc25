"""The rule for a loop over time, which takes the same steps for every batch and carries the rows along."""

from graphferry.server.row_analysis.branches import either
from graphferry.server.row_analysis.facts import ONE, Fact, NotBatchable, Size
from graphferry.server.row_analysis.node import Follow, Node

_MAX_PASSES = 4


def loop_over_time(follow: Follow, node: Node) -> list[Fact]:
    """Assume that the state stays as it starts. Where a step shows otherwise, assume less and look again."""
    body = node.attributes["body"].g
    start = [node.moved(index) for index in range(2, len(body.input))]
    # onnxruntime makes these vectors if the file says so.
    step_and_condition = [Fact((ONE,) if v.type.tensor_type.shape.dim else ()) for v in body.input[:2]]
    newest = Size.unknown()  # later symbols may stand for another size in each step
    state = start
    for _ in range(_MAX_PASSES):
        try:
            goes_on, *results = follow(body, node.visible, [*step_and_condition, *state])
        except NotBatchable as reason:
            raise NotBatchable(f"has a step in which {reason}") from None
        if not goes_on.is_shared:
            raise NotBatchable("goes on for as long as the batch says")
        widened = [_widened(*facts) for facts in zip(start, state, results[: len(state)], strict=True)]
        if widened == state:
            steps = Size.unknown()
            return [*state, *(_stacked(steps, result, newest) for result in results[len(state) :])]
        state = widened
    raise NotBatchable("carries values whose shapes the analysis cannot follow")


def _widened(start: Fact, assumed: Fact, result: Fact) -> Fact:
    """Return `assumed`, if it covers a step's `result` too."""
    wider = either(assumed, result)
    # A size that is no longer the one at the start has a symbol of its own already, which covers any.
    sizes = zip(start.shape, assumed.shape, wider.shape, strict=True)
    return Fact(tuple(new if old == first else old for first, old, new in sizes), wider.elements)


def _stacked(steps: Size, result: Fact, newest: Size) -> Fact:
    """onnxruntime stacks any results that have as many bytes, so the sizes up to the rows must be fixed."""

    def may_change(size: Size) -> bool:
        return size.symbols[-1:] > newest.symbols

    before_rows = result.shape[: result.row_axis + 1] if result.row_axis is not None else ()
    if result.holds_row_count or result.is_of_whole_batch or any(map(may_change, before_rows)):
        raise NotBatchable("stacks results that may hold the rows differently from step to step")
    return Fact((steps, *(Size.unknown() if may_change(size) else size for size in result.shape)))
