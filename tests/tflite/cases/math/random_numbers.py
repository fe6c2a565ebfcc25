import numpy as np


def _share_below(d, x, bound):
    is_below = d.builtin("CAST", d.builtin("LESS", x, bound, out="bool"), out="float32")
    return d.builtin("MEAN", is_below, [0, 1], options="ReducerOptions")


def distributions(d):
    """The draws differ from TFLite's, so their shapes and their shares are compared."""
    d.tolerance, seeds = 0.02, {"options": "RandomOptions", "seed": 1, "seed2": 2}
    shape, dtype = d.fed([200, 300], "int32"), d.each("int32", "int64")
    uniform = d.builtin("RANDOM_UNIFORM", shape, out="float32", **seeds)
    normal = d.builtin("RANDOM_STANDARD_NORMAL", shape, out="float32", **seeds)
    classes = d.builtin("MULTINOMIAL", d.floats(2, 3, low=-1, high=1), 30000, out=dtype, **seeds)
    return [
        *(_share_below(d, x, bound) for x in (uniform, normal) for bound in (0.0, 0.3, 1.0)),
        *(_share_below(d, classes, np.array(bound, dtype)) for bound in (1, 2)),
        *(
            d.builtin("SHAPE", x, out="int32", options="ShapeOptions", out_type="INT32")
            for x in (normal, classes)
        ),
    ]


def random_bits(d):
    default, philox, threefry = range(3)
    results = []
    for algorithm, length in ((d.pick(default, philox), d.each(2, 3)), (threefry, 2)):
        state = d.fed(d.random.integers(2**64, size=length, dtype="uint64"), "uint64")
        next_state = d.file.declare("uint64", [length])
        bits = d.file.declare(d.each("int32", "uint64", "uint32", "int64"), (3, d.int(1, 3)))
        options = {"options": "StablehloRngBitGeneratorOptions", "algorithm": algorithm}
        results += d.builtin("STABLEHLO_RNG_BIT_GENERATOR", state, out=[next_state, bits], **options)
    return results
