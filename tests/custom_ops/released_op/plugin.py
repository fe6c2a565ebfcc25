"""Ops that use every feature of a declaration. Like the other files here, this is frozen: only add to it."""

from graphferry.custom_ops import CustomOp, register

register(
    CustomOp(
        name="KeepAbove",
        domain="com.example",
        inputs={"x": "float32|float64[rows, columns]", "limit": "host int64[1]"},
        outputs={"kept": "float32|float64[found]", "counts": "int32[rows * 2 + 1]"},
        attributes={"floor": 0.0, "step": 1, "strict": True, "mode": "all", "skip": (0,), "gains": (1.0,)},
    )
)
register(
    CustomOp(
        name="Echo",
        domain="com.example",
        inputs={"words": "string[count]", "mask": "bool[count]", "bytes": "uint8[]", "signs": "int8[count]"},
        outputs={"echoes": "string[count]", "lengths": "uint64[count]"},
    )
)
