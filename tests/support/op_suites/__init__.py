"""A suite for each custom op, by the op's name."""

from support.op_suites import deformable_attention, multiclass_nms

SUITES = {suite.op: suite for module in [deformable_attention, multiclass_nms] for suite in module.SUITES}
