"""The matchers, in the order in which they go over a graph. Each sees what the earlier ones have made."""

from graphferry.runtime.tuning.matcher import Matcher
from graphferry.runtime.tuning.matchers import (
    direct_convolutions,
    endings,
    staying_blocked,
    staying_channels_last,
)
from graphferry.runtime.tuning.matchers.integer_linear import integer_linear
from graphferry.runtime.tuning.matchers.layer_norm import layer_norm
from graphferry.runtime.tuning.matchers.linear import linear
from graphferry.runtime.tuning.matchers.recurrent import recurrent
from graphferry.runtime.tuning.matchers.winograd import transposed_winograd, winograd

MATCHERS: tuple[Matcher, ...] = (
    # Those that keep values in the blocked layout, and so bring more convolutions into it.
    transposed_winograd,
    staying_blocked.blocked_layout,
    staying_blocked.blocked_shape,
    staying_channels_last.channels_last_sum,
    staying_channels_last.channels_last_mean,
    # Depthwise convolutions, and the gates of squeeze-and-excite blocks.
    direct_convolutions.lone_filter,
    direct_convolutions.depthwise,
    direct_convolutions.pointwise,
    direct_convolutions.stem,
    endings.fused_activation,
    endings.fused_scale,
    endings.fused_upsampling,
    endings.fused_gate,
    endings.channels_last,
    endings.fused_mean,
    # Other convolutions, and matrix products.
    winograd,
    linear,
    integer_linear,
    layer_norm,
    recurrent,
)
