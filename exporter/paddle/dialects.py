"""Paddle's dialects. Rules take PIR's operands and attributes; a `legacy.rule` maps the old slots to them."""

from __future__ import annotations

import functools
import importlib

from graphferry.exporter.lowering import Emitter
from graphferry.exporter.lowering.rules import Dialect, Rule
from graphferry.exporter.paddle.left_out import LEFT_OUT_OF_LEGACY, LEFT_OUT_OF_PIR
from graphferry.ir.operator import Operator


class _PirDialect(Dialect):
    def rule_for(self, operator: Operator) -> Rule | None:
        # The reader has made the overwritten operand an output, so `relu_` computes what `relu` does.
        return self.rules.get(operator.type.removesuffix("_"))


pir = _PirDialect(
    "pd_op",
    left_out=LEFT_OUT_OF_PIR,
    irrelevant={"place", "op_role", "op_namescope", "stop_gradient", "chunk_id"},
    neutral={"scale_data": 1.0, "scale_weights": [1.0], "shift_data": 0.0},  # for oneDNN's int8 kernels
)
builtin = Dialect("builtin")
pir_custom = _PirDialect("custom_op", irrelevant=pir.irrelevant)  # operators that users compiled for Paddle
legacy = Dialect(
    "paddle",
    left_out=LEFT_OUT_OF_LEGACY,
    irrelevant={
        # Where and with which library it runs.
        "exhaustive_search", "force_cpu", "place_type", "use_addto", "use_cudnn", "use_mkldnn",
        "use_onednn", "workspace_size_MB", "x_data_format", "y_data_format",
        # Marks for training and for Paddle's own passes. Rules whose result depends on `is_test` take it.
        "@ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE@", "is_test", "with_quant_attr",
        "out_threshold", "skip_quant",
    },
    # Ranges and widths that quantization leaves for engines with integer kernels. Paddle skips them.
    remarks=(
        r"[A-Za-z_]+\d+_threshold|.+\.(min|max)|out_(min|max)|.+_quant_scale"
        r"|quantization_type|bit_length|(activation|weight|quantize_weight)_bits"
    ),
    # What Paddle's inference passes fuse into an operator, at the values that mean "nothing".
    neutral={
        **dict.fromkeys(["Scale_in", "Scale_in_eltwise", "Scale_out", "Scale_x", "Scale_y"], 1.0),
        **dict.fromkeys(["fuse_brelu", "fuse_relu", "fuse_with_relu", "fuse_residual_connection"], False),
        **dict.fromkeys(["force_fp32_output", "fuse_relu_before_depthwise_conv", "use_quantizer"], False),
        **{f"fused_{change}_{slot}": [] for change in ("reshape", "transpose") for slot in ("X", "Y", "Out")},
        "Scale_data": 1.0, "Shift_data": 0.0, "Scale_weights": [1.0],
        "fuse_activation": "", "fuse_alpha": 0.0, "fuse_beta": 0.0,
        "fuse_brelu_threshold": 6.0, "mkldnn_data_type": "float32", "head_number": 1,
    },
)  # fmt: skip
BY_NAME = {dialect.name: dialect for dialect in (legacy, pir, pir_custom, builtin)}


@functools.cache
def import_rules() -> None:
    """Fill the dialects with their rules. That takes time, so it waits until a program needs them."""
    importlib.import_module("graphferry.exporter.paddle.rules")


def release(op: Emitter) -> tuple[int, int]:
    """Return the release that saved the program. Some operators changed their answers between them."""
    if "pir_version" in op.source:
        return 3, max(op.source["pir_version"] - 1, 0)
    number = op.source.get("paddle_version", 0)
    return number // 1_000_000, number // 1000 % 1000
