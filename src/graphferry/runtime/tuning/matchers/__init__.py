"""The matchers, in the order in which they go over a graph. Each sees what the earlier ones have made."""

from graphferry.runtime.tuning.matcher import Matcher
from graphferry.runtime.tuning.matchers.linear import linear
from graphferry.runtime.tuning.matchers.winograd import transposed_winograd, winograd

MATCHERS: tuple[Matcher, ...] = (
    # Those that keep values in the blocked layout, and so bring more convolutions into it.
    transposed_winograd,
    # Depthwise convolutions, and the gates of squeeze-and-excite blocks.
    # Other convolutions, and matrix products.
    winograd,
    linear,
)
