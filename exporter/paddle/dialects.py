"""Paddle's dialects. Rules take PIR's operands and attribute names; a `legacy.rule` maps the old slots to them."""

from __future__ import annotations

from graphferry.exporter.lowering.rules import Dialect, Rule
from graphferry.ir.operator import Operator


class _PirDialect(Dialect):
    def rule_for(self, operator: Operator) -> Rule | None:
        # The reader has made the overwritten operand an output, so `relu_` computes what `relu` does.
        return self.rules.get(operator.type.removesuffix("_"))


pir = _PirDialect("pd_op", irrelevant={"place", "op_role", "op_namescope", "stop_gradient", "chunk_id"})
builtin = Dialect("builtin")
legacy = Dialect(
    "paddle",
    irrelevant={
        # Where and with which library it runs.
        "exhaustive_search", "force_cpu", "op_device", "place_type", "use_addto", "use_cudnn", "use_mkldnn",
        "use_onednn", "workspace_size_MB", "x_data_format", "y_data_format",
        # Marks for training and for Paddle's own passes. Rules whose result depends on `is_test` take it.
        "is_test", "op_role_var", "with_quant_attr", "out_threshold", "skip_quant",
    },
    # What Paddle's inference passes fuse into an operator, at the values that mean "nothing".
    neutral={
        "Scale_in": 1.0, "Scale_in_eltwise": 1.0, "Scale_out": 1.0, "Scale_weights": [1.0], "Scale_x": 1.0,
        "Scale_y": 1.0, "force_fp32_output": False, "fuse_activation": "", "fuse_alpha": 0.0, "fuse_beta": 0.0,
        "fuse_brelu": False, "fuse_brelu_threshold": 6.0, "fuse_relu": False,
        "fuse_relu_before_depthwise_conv": False, "fuse_residual_connection": False, "fuse_with_relu": False,
        "fused_reshape_Out": [], "fused_reshape_X": [], "fused_reshape_Y": [], "fused_transpose_Out": [],
        "fused_transpose_X": [], "fused_transpose_Y": [], "mkldnn_data_type": "float32", "use_quantizer": False,
    },
)  # fmt: skip
