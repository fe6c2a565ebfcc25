import numpy as np


def _body(d, name, dtype):
    """Return the index of a new subgraph, which combines two scalars by this operator or gives the second."""
    return d.file.subgraph([dtype, dtype], lambda x, y: [d.builtin(name, x, y) if name else y])


def _pair(d, low, high):
    return [d.int(low, high), d.int(low, high)]


def spreading(d):
    dtype = d.each("float32", "int32")
    x, filler = d.ints(d.size(3, 4), 4, dtype=dtype), d.ints(dtype=dtype)
    margins = {"edge_padding_low": _pair(d, -1, 2), "edge_padding_high": _pair(d, -1, 2)}
    return [
        *(d.builtin("DILATE", x, steps, filler) for steps in (_pair(d, 1, 3), d.fed([2, 1], "int32"))),
        d.builtin(
            "STABLEHLO_PAD",
            x,
            filler,
            options="StablehloPadOptions",
            interior_padding=_pair(d, 0, 2),
            **margins,
        ),
    ]


def windows(d):
    dtype, results = d.each("float32", "int32"), []
    x, flags = d.ints(d.size(5, 6), 5, low=-3, high=3, dtype=dtype), d.bools(5, 5)
    for function in "ADD MUL MINIMUM MAXIMUM ALL ANY".split():
        operands = (
            (flags, np.array(function == "ALL")) if function in ("ALL", "ANY") else (x, np.array(2, dtype))
        )
        window = (np.array(_pair(d, 1, high)) for high in (3, 2, 2))
        results.append(
            d.builtin(
                "REDUCE_WINDOW", *operands, *window, options="ReduceWindowOptions", reduce_function=function
            )
        )
    return results


def padded_windows(d):
    dtype = d.each("float32", "int32")
    x = d.ints(d.size(5, 6), 5, low=-3, high=3, dtype=dtype)
    return [
        d.builtin(
            "STABLEHLO_REDUCE_WINDOW",
            x,
            np.array(1, dtype),
            options="StablehloReduceWindowOptions",
            window_dimensions=_pair(d, 1, 2),
            window_strides=_pair(d, 1, 2),
            base_dilations=_pair(d, 1, 2),
            window_dilations=_pair(d, 1, 2),
            padding=_pair(d, -1, 2) + _pair(d, 0, 1),
            body_subgraph_index=_body(d, name, dtype),
        )
        for name in ("STABLEHLO_ADD", "MUL", "STABLEHLO_MAXIMUM", "MINIMUM")
    ]


def gather(d):
    x = d.ints(4, d.size(3, 5), 3, dtype=d.each("float32", "int32"))

    def gathered(shape, **fields):
        indices = d.ints(*shape, low=0, high=5, dtype=d.pick("int32", "int64"))
        rank = len(shape) - (fields["index_vector_dim"] < len(shape)) + len(fields["offset_dims"])
        out = d.file.declare(x.dtype.name, [1] * rank)
        d.file.tensors[out.index].shapeSignature = [-1] * rank
        return d.builtin("STABLEHLO_GATHER", x, indices, out=out, options="StablehloGatherOptions", **fields)

    rows = {"collapsed_slice_dims": [0], "slice_sizes": [1, 2, 3]}
    return [
        gathered((d.size(), 2), offset_dims=[1, 2], start_index_map=[1, 0], index_vector_dim=1, **rows),
        gathered((2, 2, 3), offset_dims=[0, 2], start_index_map=[0, 1], index_vector_dim=0, **rows),
        gathered((d.size(),), offset_dims=[1, 2], start_index_map=[0], index_vector_dim=1, **rows),
    ]


def scatter(d):
    """Some boxes stick out."""
    dtype, count = d.each("float32", "int32"), d.size(2, 4)
    x, updates = d.ints(3, d.size(3, 4), 2, dtype=dtype), d.ints(count, 2, 2, dtype=dtype)
    return [
        d.builtin(
            "STABLEHLO_SCATTER",
            x,
            d.ints(count, 2, low=-1, high=3, dtype=d.pick("int32", "int64")),
            updates,
            options="StablehloScatterOptions",
            update_window_dims=[1, 2],
            inserted_window_dims=[0],
            scatter_dims_to_operand_dims=d.pick([0, 1], [1, 0], [2, 1]),
            index_vector_dim=1,
            update_computation_subgraph_index=_body(d, name and f"STABLEHLO_{name}", dtype),
        )
        for name in (None, "ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")
    ]
