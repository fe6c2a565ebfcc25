import numpy as np

REDUCTIONS = "SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN".split()


def _reduced(d, name, x, axes):
    return d.builtin(name, x, axes, options="ReducerOptions", keep_dims=d.flag())


def _axes(d):
    return np.array(d.pick(1, [-1], [0, 2], [2, -1, 0], [0, 1, 2], []), "int32")


def along_axes(d):
    shape = d.size(), 3, d.size()
    x, flags = d.floats(*shape, low=-2, high=2), d.bools(*shape)
    whole = d.ints(*shape, low=-3, high=3, dtype=d.each("int32", "int64"))
    return [
        *(_reduced(d, name, y, _axes(d)) for name in REDUCTIONS for y in (x, whole)),
        *(_reduced(d, name, flags, _axes(d)) for name in ("REDUCE_ALL", "REDUCE_ANY")),
        _reduced(d, "SUM", x, d.fed([-1, 0], "int32")),
    ]


def over_nothing(d):
    x, flags = d.floats(2, d.size(0, 0)), d.bools(2, d.size(0, 0))
    return [
        *(_reduced(d, name, x, [1]) for name in REDUCTIONS),
        *(_reduced(d, name, flags, [1]) for name in ("REDUCE_ALL", "REDUCE_ANY")),
    ]


def positions_of_extremes(d):
    """Few values, so that some tie."""
    results = []
    for dtype in ("float32", "int32", "int8", "uint8", "bool"):
        x = d.ints(d.size(), 3, d.pick(4, 40), low=0, high=2, dtype=dtype)
        for name, options in (("ARG_MAX", "ArgMaxOptions"), ("ARG_MIN", "ArgMinOptions")):
            out, axis = d.pick("int32", "int64"), np.array(d.pick(0, [1], -1), d.pick("int32", "int64"))
            results.append(d.builtin(name, x, axis, out=out, options=options, output_type=out.upper()))
    return results


def running_sums(d):
    inputs = [d.ints(d.size(), 4, dtype=dtype) for dtype in ("float32", "int32", "int64", "float32")]
    return [
        d.builtin("CUMSUM", x, d.int(-2, 1), options="CumsumOptions", exclusive=i % 2, reverse=i // 2)
        for i, x in enumerate(inputs)
    ]


def segments(d):
    dtype, names = d.each("float32", "int32"), "MAX MIN PROD SUM".split()
    x, ids = d.ints(5, d.size(), dtype=dtype), d.ints(5, low=-1, high=3, dtype="int32")
    grid = d.ints(2, 3, low=0, high=2, dtype="int32")
    return [
        d.builtin("SEGMENT_SUM", x, d.fed([0, 0, 1, 2, 2], "int32")),
        *(d.builtin(f"UNSORTED_SEGMENT_{name}", x, ids, d.pick(5, [6])) for name in names),
        d.builtin("UNSORTED_SEGMENT_SUM", d.ints(2, 3, 2, dtype=dtype), grid, d.fed(4, "int32")),
    ]
