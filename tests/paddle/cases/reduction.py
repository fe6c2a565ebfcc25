import paddle


def _axes(d):
    return d.pick(None, 0, -1, [0, 2], [-1, 1], [0, 1, 2])


def mean(d):
    x = d.floats(d.size(), 2, 3, dtype=d.each("float32", "float64"))
    return [x.mean(_axes(d), d.flag()) for _ in range(3)] + [d.floats().mean()]


def total(d):
    x = d.ints(d.size(), 2, 3, dtype=d.each("float32", "int32", "bool", "int64"))
    return x.sum(_axes(d), keepdim=d.flag()), x.sum(_axes(d), "float32", d.flag())


def cumsum(d):
    x = d.ints(d.size(), 2, 3, dtype=d.each("float32", "int64"))
    axis, exclusive, reverse = d.int(-3, 2), d.flag(), d.flag()
    if d.pir:
        return x.cumsum(), paddle._C_ops.cumsum(x, axis, False, exclusive, reverse)
    attributes = {"axis": axis, "exclusive": exclusive, "reverse": reverse}
    return x.cumsum(), *d.legacy_op("cumsum", {"X": x}, {"Out": x.dtype}, **attributes)


total.draws = 4
