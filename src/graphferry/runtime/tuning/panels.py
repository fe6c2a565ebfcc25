"""Lay out weights as our kernels for products read them."""

import itertools

import numpy as np
from numpy.typing import NDArray

_WIDEST_PANEL = 3  # blocks


def as_panels(matrix: NDArray[np.float32], block: int) -> NDArray[np.float32]:
    """Return a matrix with whole blocks of columns, stored as strips of them that are as even as can be.

    The shape is that of the padded matrix, and no longer says where an element is.
    """
    rows, columns = matrix.shape
    blocks = -(-columns // block)
    count = -(-blocks // _WIDEST_PANEL)
    packed = np.zeros(rows * blocks * block, np.float32)
    for first, end in itertools.pairwise(number * blocks // count * block for number in range(count + 1)):
        panel = packed[rows * first : rows * end].reshape(rows, end - first)
        panel[:, : columns - first] = matrix[:, first:end]
    return packed.reshape(rows, blocks * block)
