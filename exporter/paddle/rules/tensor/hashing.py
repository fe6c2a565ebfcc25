"""Hash buckets of rows of ids."""

from __future__ import annotations

from graphferry.exporter.composites.math.bits import reinterpret
from graphferry.exporter.composites.tensor.movement import stack
from graphferry.exporter.composites.tensor.ragged import equal_rows
from graphferry.exporter.composites.text.strings import hashed, packed
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.ir.types import as_dtype


@pir.rule("hash", ignores="runtime_shape")
@legacy.rule("hash", "X -> Out", ignores="ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE")
def hash_rows(op: Emitter, ids: Value, *, num_hash: int = 1, mod_by: int = 100_000) -> Value:
    if ids.rank != 2 or min(num_hash, mod_by) < 1:
        raise Unsupported("needs a matrix of ids, and a positive num_hash and mod_by")
    rows = equal_rows(op, op.size(ids, 0), op.size(ids, 1) * ids.dtype.itemsize)
    strings = packed(op, reinterpret(op, ids, as_dtype("uint8")), rows)
    hashes = stack(op, [hashed(op, strings, "xxhash", [seed, 0]) for seed in range(num_hash)], 1)
    return op.Unsqueeze(op.cast(op.Mod(hashes, mod_by), ids.dtype), [2])
