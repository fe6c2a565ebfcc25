"""Draw a program of 5 to 30 operators, with branches and loops, and build it in a framework."""

import numpy as np

from support.draws import Size
from support.random_programs import arithmetic, images, movement
from support.random_programs.builder import Builder, Value
from support.random_programs.program import Block, length, listing, live, reads, run

FEWEST, MOST = 5, 30


def _grow(g, motifs, fits=lambda: True):
    """Add one of the motifs, and return its result."""
    weights = np.array(list(motifs.values()))
    for number in g.d.random.choice(len(motifs), 20, p=weights / weights.sum()):
        if y := g.attempt(list(motifs)[number], fits):
            return y
    return None


def _scalar(g, x):
    if not x.rank:
        return x
    return g.apply(g.d.pick("max", "sum", "mean" if x.kind == "f" else "min"), x, list(range(x.rank)), False)


def _inner_result(g, like, same_sizes):
    """Fill a block, and return a value that can take the place of `like`."""
    motifs = _PLAIN | ({motif: 2 * weight for motif, weight in _CONTROL_FLOW.items() if g.depth < 3})
    g.pool.append(like)
    for _ in range(g.d.pick(0, 1, 1, 1, 2)):
        _grow(g, motifs, lambda: length(live(g.steps, g.pool[-1:])) <= 14 - 3 * g.depth)
    y = g.pool[-1]
    if y.dtype != like.dtype:
        y = g.cast(y, like.dtype)
    if y.sizes == like.sizes or (y.rank == like.rank and not same_sizes):
        return y
    return like + _scalar(g, y)


def _flag(g):
    """A scalar condition: on an input, on a size, on values, or a constant."""
    x = g.choose("fi")
    return g.d.pick(
        lambda: g.fed(np.array(flag) for flag in g.d.random.permutation([False, True])),
        lambda: g.size(x, g.axis(x), g.index_dtype) > g.d.int(1, 4),
        lambda: _scalar(g, x) > 0,
        lambda: g.choose("i", [0]) % 2 > 0 if g.depth else g.constant(np.array(g.d.flag())),
    )()


def _count(g, least):
    return g.d.pick(
        lambda: g.fed(np.array(g.d.int(least, 3), g.index_dtype) for _ in range(2)),
        lambda: g.constant(np.array(g.d.int(least, 3), g.index_dtype)),
        lambda: g.size(g.choose("fi", range(1, 6), lambda x: max(x.sizes[0]) < 6), 0, g.index_dtype),
    )()


def _first_round(g):
    return Value(g, [np.array(0, g.index_dtype)] * 6)


def _states(g):
    return [g.choose("fi") for _ in range(g.d.pick(1, 1, 2))]


def branch(g):
    flag, starts, same_sizes = _flag(g), _states(g), g.chance(0.7)
    sides = [g.block(lambda: [_inner_result(g, x, same_sizes) for x in starts]) for _ in range(2)]
    return g.cond(flag, *sides)[-1]


def switch(g):
    index, start = _count(g, 0), g.choose("fi")
    return g.switch(index, [g.block(lambda: [_inner_result(g, start, True)]) for _ in range(3)])[0]


def call(g):
    start = g.choose("fi")
    return g.call(g.block(lambda x: [_inner_result(g, x, False)], start), start)[0]


def loop(g):
    count, starts = _count(g, 0), _states(g)
    reshaped = g.chance(0.25)  # whether the states may change their sizes

    def body(_, *states):
        results = [_inner_result(g, x, not reshaped) for x in states]
        if reshaped and g.d.flag():
            results[0] = g.concat([results[0], starts[0]], g.axis(starts[0]))
        can_swap = len({(x.dtype, *x.sizes) for x in states}) == 1
        return results[::-1] if can_swap and g.d.flag() else results

    def test(x, *_):
        return [_scalar(g, x) < g.d.int(2, 6)]

    blocks = g.block(body, _first_round(g), *starts), g.block(test, *starts) if g.chance(0.25) else None
    return g.loop(count, starts, *blocks, reshaped)[-1]


def scan(g):
    """A loop that also stacks one value from each round."""
    count, start = _count(g, 1), g.choose("fi", range(5))

    def body(_, state):
        return [_inner_result(g, state, True), g.choose("fi", range(5))]

    return g.scan(count, start, g.block(body, _first_round(g), start))[-1]


_PLAIN = arithmetic.MOTIFS | images.MOTIFS | movement.MOTIFS
_CONTROL_FLOW = {branch: 9, switch: 1, call: 1, loop: 7, scan: 2}


def _first_input(g):
    d = g.d

    def size(*choices, unknown=0.6):
        if g.has_unknown_sizes and g.chance(unknown):
            return tuple(d.random.choice(sorted(set(choices)), 2, replace=False).tolist())
        return (d.pick(*choices),) * 2

    batch = size(1, 1, 2, 3, 4, unknown=0.8)
    if g.allows_empty and g.has_unknown_sizes and g.chance(0.3):
        batch = (batch[0], 0)
    if g.chance(0.45):
        channels = size(1, 3, 4, 4, 8, 16, 16, 32, unknown=0)
        plane = [size(3, 4, 4, 5, 6, 8), size(3, 4, 4, 5, 6, 8)]
        return g.input(
            [batch, channels, *plane] if g.channels_first else [batch, *plane, channels], "float32"
        )
    middle = [size(1, 2, 3, 4, 4, 6) for _ in range(d.pick(0, 1, 1, 1, 2))]
    dtype = d.pick(*["float32"] * 7, "float64", "int32", "int64")
    return g.input([batch, *middle, size(2, 3, 4, 4, 6, 8, unknown=0.2)], dtype)


def _favoured(d):
    """Each program favours other motifs, so that rare ones meet."""
    motifs = {}
    for group in (arithmetic.MOTIFS, images.MOTIFS, movement.MOTIFS, _CONTROL_FLOW):
        share = d.pick(0.2, 1, 1, 3)
        motifs |= {motif: weight * share * d.pick(0.1, 0.1, 1, 4) for motif, weight in group.items()}
    return motifs


def _outputs(g, results):
    """The results that no other depends on."""
    read = reads([step.arguments for step in live(g.steps, results)])
    return [y for y in results if y not in read]


def generate(d, channels_first):
    """Return a program, and which of its parameters are inputs. The others are weights."""
    g = Builder(d, channels_first)
    g.pool.append(_first_input(g))
    target, results = d.int(FEWEST, MOST - 3), []
    motifs = _favoured(d)
    while length(live(g.steps, results)) < target:
        y = _grow(g, motifs, lambda: length(live(g.steps, [*results, g.pool[-1]])) <= MOST)
        if y:
            results.append(y)
    steps, outputs = live(g.steps, results), _outputs(g, results)
    inner = [y for step in steps for y in step.results if y in g.pool and y not in outputs]
    if inner and g.chance(0.3):
        outputs.append(d.pick(*inner))
    read = reads([step.arguments for step in steps])
    inputs, weights = ([x for x in values if x in read] for values in (g.inputs, g.weights))
    return Block(inputs + weights, steps, outputs), inputs


def declare(d, program, inputs, weight):
    """Give the draw a program's inputs and expected answers, and return the program's arguments."""
    d.runs = [[], []]
    d.listing = "\n".join(listing(program))
    d.expected = [[y.arrays[run] for y in program.results] for run in (0, 1)]
    for x in inputs:
        arrays = iter(x.arrays)
        sizes = [a if a == b else Size([a, b]) for a, b in x.sizes]
        if x.rank > 1 and d.number % 8 == 1:  # unknown, although both runs have the same
            sizes[0] = Size(x.sizes[0])
        d.tensor(lambda _, arrays=arrays: next(arrays), *sizes, dtype=x.dtype)
    return [*d.inputs, *(weight(x.arrays[0]) for x in program.parameters[len(inputs) :])]


def build(program, operators, arguments):
    """Return the program's results, computed by a framework's table of `operators`."""
    return run(program, lambda step, *operands: operators[step.operator](*operands), arguments)
