"""Keras 2's convolutions with a kernel for each place, which it stores in one of three ways."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphferry.exporter.composites.nn.padding import Window
from graphferry.exporter.keras.activations import activate, activation_layer
from graphferry.exporter.keras.dialect import Layer, keras
from graphferry.exporter.keras.windows import is_channels_last, spatial_axes, window_of
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import Array, static

_MAX_TAPS_PER_WEIGHT = 64  # Taps in the padding have no weight. This bounds what a config can make us list.


@keras.layer(
    "LocallyConnected1D LocallyConnected2D", weights="kernel bias:use_bias", children=activation_layer
)
def locally_connected(
    op: Emitter,
    x: Value,
    *,
    kernel: Value,
    bias: Value | None,
    filters: int,
    kernel_size: Sequence[int],
    strides: Sequence[int],
    padding: str,
    children: Mapping[str, Layer],
    data_format: str | None,
    implementation: int = 1,
    activation: Any = None,
) -> Value:
    is_last, window = is_channels_last(data_format), window_of(kernel_size, strides, padding)
    shape = static(x.shape[1:])
    if shape is None:
        raise Unsupported("needs an input of a known size", "Fix the inputs' shapes:  --shape NAME=1,28,28,3")
    sizes, channels = [shape[axis - 1] for axis in spatial_axes(x, data_format)], shape[-1 if is_last else 0]
    starts = _window_starts(sizes, window)
    places = [len(axis) for axis in starts]
    taps = math.prod([*places, *kernel_size, channels, filters])
    if not 0 < taps <= _MAX_TAPS_PER_WEIGHT * (kernel.type.element_count or 0):
        raise Unsupported(f"has a kernel of shape {kernel.shape}, which does not fit its settings")

    sources = _sources(sizes, channels, starts, kernel_size, is_last)
    if implementation != 1:
        positions = _kernel_positions(sources, filters, implementation, is_last)
        kernel = op.Where(op.constant(sources[..., None] >= 0), op.Reshape(kernel, [-1])[positions], 0)
    seen = op.Gather(op.Flatten(x, axis=1), sources.clip(0), axis=1)
    y = op.Transpose(op.Transpose(seen, perm=[1, 0, 2]) @ kernel, perm=[1, 0, 2] if is_last else [1, 2, 0])
    result_shape = [*places, filters] if is_last else [filters, *places]
    y = op.Reshape(y, [0, *result_shape])
    # Keras reshapes the bias where it should transpose it.
    return activate(op, y if bias is None else y + op.Reshape(bias, result_shape), activation, children)


def _window_starts(sizes: Sequence[int], window: Window) -> list[range]:
    """Unlike in a convolution, "same" centres a window on every stride-th pixel."""
    axes = zip(sizes, window.kernel, window.strides, strict=True)
    if window.pads is None:
        return [range(-(taps // 2), size - taps // 2, stride) for size, taps, stride in axes]
    return [range(0, size - taps + 1, stride) for size, taps, stride in axes]


def _sources(
    sizes: Sequence[int], channels: int, starts: Sequence[range], kernel_size: Sequence[int], is_last: bool
) -> Array:
    """Return [places, taps]: where in the flat image each tap lies, in rising order, or -1 in the padding."""
    corners = np.stack(np.meshgrid(*starts, indexing="ij")).reshape(len(sizes), -1, 1)
    pixels = corners + np.indices(kernel_size).reshape(len(sizes), 1, -1)
    is_inside = ((pixels >= 0) & (pixels < np.reshape(sizes, (-1, 1, 1)))).all(axis=0)[..., None]
    flat, channel = np.ravel_multi_index(tuple(pixels), sizes, mode="clip")[..., None], np.arange(channels)
    if is_last:
        sources = np.where(is_inside, flat * channels + channel, -1)
    else:
        sources = np.where(is_inside, channel * math.prod(sizes) + flat, -1).swapaxes(1, 2)
    return sources.reshape(len(sources), -1)


def _kernel_positions(sources: Array, filters: int, implementation: int, is_last: bool) -> Array:
    """Return [places, taps, filters]: where in the flat kernel each weight lies."""
    count = len(sources) * filters
    units = np.arange(count).reshape(-1, filters) if is_last else np.arange(count).reshape(filters, -1).T
    if implementation == 2:  # a full matrix from inputs to units
        return np.asarray(sources.clip(0)[..., None] * count + units[:, None])
    if implementation != 3:
        raise Unsupported(f"has implementation={implementation!r:.60}")
    # Only the weights that are used, one unit's after another's.
    is_used = sources >= 0
    lengths = np.zeros(count, np.int64)
    lengths[units] = is_used.sum(axis=1, keepdims=True)
    firsts = (lengths.cumsum() - lengths)[units]
    positions: Array = firsts[:, None] + (is_used.cumsum(axis=1) - 1).clip(0)[..., None]
    return positions
