import paddle


def hash_rows(d):
    """XXH64 takes 32 bytes at a time, then 8, then 4."""
    results, buckets = [], d.pick(1000, 2**31 - 1)
    for dtype, columns in [("int64", d.int(1, 3)), ("int32", d.pick(11, 19)), ("int64", d.int(4, 9))]:
        ids, count = d.ints(d.size(), columns, low=-(2**31), high=2**31 - 1, dtype=dtype), d.int(1, 3)
        if d.pir:
            results.append(paddle._C_ops.hash(ids, count, buckets, True))
        else:
            results += d.legacy_op("hash", {"X": ids}, {"Out": dtype}, num_hash=count, mod_by=buckets)
    return results
