"""The matchers, in the order in which they go over a graph. Each sees what the earlier ones have made."""

from graphferry.runtime.tuning.matcher import Matcher

MATCHERS: tuple[Matcher, ...] = (
    # Those that keep values in the blocked layout, and so bring more convolutions into it.
    # Depthwise convolutions, and the gates of squeeze-and-excite blocks.
    # Other convolutions, and matrix products.
)
