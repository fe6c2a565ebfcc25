import paddle
from paddle import geometric

_WAYS = ("sum", "mean", "max", "min")


def segment_pool(d):
    rows = d.size(2, 6)
    x, ids = d.floats(rows, 2), d.tensor(lambda s: sorted(d.random.integers(0, 4, s)), rows, dtype="int64")
    return [getattr(geometric, f"segment_{how}")(x, ids) for how in _WAYS]


def send_u_recv(d):
    edges, x = d.size(3, 6), d.ints(4, 2, dtype=d.each("float32", "int64"))
    sources, targets = (d.ints(edges, low=0, high=3) for _ in range(2))
    return [geometric.send_u_recv(x, sources, targets, how, d.pick(None, 6)) for how in _WAYS]


def send_with_edges(d):
    d.skip_if(d.number % 2 == 0)  # Paddle refuses a known number of edges beside features that broadcast.
    edges, x = d.size(3, 6), d.floats(4, 2, 1)
    sources, targets = (d.ints(edges, low=0, high=3, dtype="int32") for _ in range(2))
    y, messages = d.floats(edges, *d.pick((3,), (2, 3), (1, 1))), ("add", "mul", "sub")
    received = [
        geometric.send_ue_recv(x, y, sources, targets, d.pick(*messages), how, d.pick(None, 6))
        for how in _WAYS
    ]
    return [*received, geometric.send_uv(x, d.floats(4, 3), sources, targets, d.pick(*messages))]


def reindex_graph(d):
    nodes, neighbors = d.fed([4, 0, 7]), d.ints(6, low=0, high=8)
    counts = [d.fed(count, "int32") for count in ([2, 0, 4], [1, 3, 2])]
    several = geometric.reindex_heter_graph(nodes, [neighbors, paddle.flip(neighbors, [0]) + 1], counts)
    return *geometric.reindex_graph(nodes, neighbors, counts[0]), *several
