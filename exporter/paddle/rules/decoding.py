"""Decoding sequences."""

from graphferry.exporter.lowering import Emitter, Unsupported, Value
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


@legacy.rule("crf_decoding", "Emission, Transition, Length -> ViterbiPath")
def crf_decoding(op: Emitter, emissions: Value, weights: Value, lengths: Value | None = None) -> Value:
    """The first two rows of `weights` score the first and the last tag. Paths keep their padding."""
    if lengths is None:
        raise Unsupported(
            "takes its lengths from a LoD, which ONNX lacks", "Save the model with padded input and `length`"
        )
    lengths, steps = op.ints(lengths), op.size(emissions, 1)
    step = op.Unsqueeze(op.Range(0, steps, 1), [1])
    emissions += op.Where(op.Equal(step, 0), op.Gather(weights, 0), 0)
    emissions += op.Where(op.Equal(step + 1, op.Unsqueeze(lengths, [1, 2])), op.Gather(weights, 1), 0)
    transitions = op.Slice(weights, [2], op.Shape(weights, end=1))
    _, paths = viterbi_decode(op, emissions, transitions, lengths, include_bos_eos_tag=False)
    return op.Pad(paths, op.ints(0, 0, 0, steps - op.size(paths, 1)))
