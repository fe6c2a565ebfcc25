"""What decides whether a value's last digit matters. `exporter/rewrites/exactness.py` explains the rule."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Their results jump when an input moves by one digit. So may a custom op's.
STEPS = frozenset(
    """ArgMax ArgMin Ceil Equal Floor Greater GreaterOrEqual Hardmax Less LessOrEqual Mod NonMaxSuppression
    NonZero OneHot QuantizeLinear Range Round Shrink Sign ThresholdedRelu TopK Unique""".split()
)
# Some of their results are round numbers whatever they read: they saturate, or choose among their inputs.
SHARPENING = STEPS | frozenset(
    "Clip Concat HardSigmoid If Loop Max Min Scan SequenceConstruct SequenceInsert Sigmoid Tanh Where".split()
)

_FEW_NUMBERS = 16  # different ones, in a kernel that someone wrote down
_FIXED_POINT_BITS = 16
_MOST_TO_READ = 1 << 20  # elements; a larger weight is taken to be trained


def looks_trained(count: int, read: Callable[[], NDArray[Any]]) -> bool:
    """Whether `count` numbers are many different ones, and not all small multiples of one power of two."""
    if not _FEW_NUMBERS < count <= _MOST_TO_READ:
        return count > _MOST_TO_READ
    numbers = np.unique(read()).astype(np.float64)
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) <= _FEW_NUMBERS:
        return False
    _, exponent = np.frexp(abs(numbers).max())
    return bool((np.ldexp(numbers, _FIXED_POINT_BITS - exponent) % 1).any())
