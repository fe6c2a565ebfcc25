"""The shapes that a model is warmed up with on a GPU, where each new one costs time."""

from collections.abc import Collection

from graphferry.protos.inference import ModelConfig
from graphferry.server.core.batch import Shape

# onnxruntime keeps a convolution's plans for its last eight shapes. That leaves one for an odd call.
_MOST_SIZES = 7
_IDLE_ROWS = 8  # A run on a GPU costs about as much as so many rows, before its first.


def batch_sizes(max_rows: int, preferred: Collection[int] = ()) -> tuple[int, ...]:
    """Return the powers of two and the preferred sizes, up to `max_rows`, but for those needed least."""
    powers = [1 << exponent for exponent in range(max_rows.bit_length())]
    sizes = sorted(size for size in {*powers, *preferred, max_rows} if 0 < size <= max_rows)

    def need(position: int) -> tuple[bool, float]:
        gap = (sizes[position + 1] + _IDLE_ROWS) / (sizes[position - 1] + _IDLE_ROWS)
        return sizes[position] in preferred, gap

    while len(sizes) > _MOST_SIZES:
        del sizes[min(range(1, len(sizes) - 1), key=need)]
    return tuple(sizes)


def preferred_sizes(config: ModelConfig) -> set[int]:
    return {
        *config.dynamic_batching.preferred_batch_size,
        *config.sequence_batching.oldest.preferred_batch_size,
        *(spec.batch_size for spec in config.optimization.cuda.graph_spec),
    }


def stated_shapes(config: ModelConfig) -> dict[str, Shape]:
    """Return each input's last axes, as the model gets them."""
    return {x.name: tuple(x.reshape.shape if x.HasField("reshape") else x.dims) for x in config.input}
