"""Decoding sequences."""

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.paddle.dialects import legacy, pir


@pir.rule("viterbi_decode")
@legacy.rule("viterbi_decode", "Input, Transition, Length -> Scores, Path")
def viterbi_decode(
    op: Emitter, potentials: Value, transitions: Value, lengths: Value, *, include_bos_eos_tag: bool = True
) -> tuple[Value, ...]:
    return tuple(
        op.custom(
            "ViterbiDecode",
            potentials,
            transitions,
            op.ints(lengths),
            include_bos_eos_tag=include_bos_eos_tag,
        )
    )
