"""CTC beam search, against every alignment. TensorFlow's recorded answers check the pruning."""

import collections
import itertools

import numpy as np

from support.op_suites.suite import Case, Suite


def reference(logits, lengths, *, beam_width, top_paths):
    steps, sequences, classes = logits.shape
    assert beam_width >= classes**steps
    odds = np.exp(logits, dtype=float) / np.exp(logits, dtype=float).sum(2, keepdims=True)
    paths, scores = np.full((top_paths, sequences, steps), -1), np.zeros((sequences, top_paths), np.float32)
    for sequence, length in enumerate(lengths):
        totals = collections.Counter()
        for alignment in itertools.product(range(classes), repeat=length):
            labels = tuple(label for label, _ in itertools.groupby(alignment) if label != classes - 1)
            totals[labels] += odds[np.arange(length), sequence, np.int64(alignment)].prod()
        for rank, (labels, total) in enumerate(totals.most_common(top_paths)):
            paths[rank, sequence, : len(labels)], scores[sequence, rank] = labels, np.log(total)
    return [paths, scores]


def case(steps, sequences, classes, top_paths=1, rng=None):
    rng = rng or np.random.default_rng(0)
    logits = 2 * rng.standard_normal((steps, sequences, classes), np.float32)
    lengths = rng.integers(top_paths > 1, steps + 1, sequences, np.int32)
    return Case([logits, lengths], {"beam_width": classes**steps, "top_paths": top_paths})


def draw(rng):
    steps, sequences, classes = map(int, rng.integers(1, [5, 4, 5]))
    return case(steps, sequences, classes, int(rng.integers(classes)) + 1, rng)


SUITES = [
    Suite(
        "CtcBeamSearch",
        reference,
        draw,
        large=[case(6, 9, 3, top_paths=3)],
        empty=[case(0, 2, 3), case(2, 0, 3)],
        tolerance=1e-5,
        cuda=False,
    )
]
