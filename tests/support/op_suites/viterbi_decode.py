"""Viterbi decoding."""

import numpy as np

from support.op_suites.suite import Case, Suite, sometimes_spoil


def reference(potentials, transitions, lengths, *, include_bos_eos_tag):
    """Carry the whole of the best path to each tag along."""
    potentials, transitions = np.fmax(potentials, -np.inf), np.fmax(transitions, -np.inf)
    scores, paths = (
        np.zeros(len(lengths), np.float32),
        np.zeros((len(lengths), lengths.max(initial=0)), np.int64),
    )
    for sequence, (emissions, length) in enumerate(zip(potentials, lengths, strict=True)):
        totals = emissions[0] + (transitions[-1] if include_bos_eos_tag else 0)
        routes = [[tag] for tag in range(len(totals))]
        for emitted in emissions[1:length]:
            moves = totals[:, None] + transitions
            routes = [[*routes[origin], tag] for tag, origin in enumerate(moves.argmax(0))]
            totals = moves.max(0) + emitted
        if include_bos_eos_tag and length:
            totals += transitions[-2]
        scores[sequence], paths[sequence, :length] = totals.max(), routes[totals.argmax()][:length]
    return [scores, paths]


def chain(lengths, steps, tags, include_bos_eos_tag=1, rng=None):
    rng = rng or np.random.default_rng(0)
    inputs = [rng.standard_normal(shape, np.float32) for shape in [(len(lengths), steps, tags), (tags, tags)]]
    return Case([*inputs, np.int64(lengths)], {"include_bos_eos_tag": include_bos_eos_tag})


def draw(rng):
    sequences, steps, bounded = rng.integers([1, 1, 0], [5, 9, 2]).tolist()
    lengths = rng.integers(steps + 1, size=sequences)
    (*scores, lengths), attributes = chain(lengths, steps, rng.integers(1 + bounded, 12), bounded, rng)
    decimals = rng.choice([0, 7])  # with none, paths tie
    return Case(
        [*(sometimes_spoil(rng, x.round(decimals), [np.nan, -np.inf]) for x in scores), lengths], attributes
    )


SUITES = [
    Suite(
        "ViterbiDecode",
        reference,
        draw,
        large=[chain([4, 1, 3], 5, 270), chain([270, 2], 270, 3, 0)],
        empty=[chain([], 3, 4), chain([0, 0], 3, 4)],
    )
]
