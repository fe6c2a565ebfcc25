"""Passes over the lowered model. A rewrite for speed changes results only by rounding."""

import onnx_ir

from graphferry.exporter.rewrites.editor import Pass, run_passes
from graphferry.exporter.rewrites.fold.affine_after import fold_affine_after
from graphferry.exporter.rewrites.fold.affine_before import fold_affine_before
from graphferry.exporter.rewrites.fold.broadcasts import skip_expanding
from graphferry.exporter.rewrites.fold.comparisons import compare_before_choosing
from graphferry.exporter.rewrites.fold.equal_weights import merge_equal_weights
from graphferry.exporter.rewrites.fold.gates import fold_residual_into_gate
from graphferry.exporter.rewrites.fold.large_weights import fold_large_weights
from graphferry.exporter.rewrites.fold.lookups import (
    let_gather_wrap,
    merge_joined_lookups,
    merge_summed_lookups,
)
from graphferry.exporter.rewrites.fold.matrix_products import (
    finish_before_splitting,
    multiply_in_reverse,
    multiply_unflattened,
)
from graphferry.exporter.rewrites.fold.padding import fold_padding
from graphferry.exporter.rewrites.fold.pooling_bounds import remove_infinity_mask, remove_lower_bound
from graphferry.exporter.rewrites.fold.quantized_weights import transpose_levels
from graphferry.exporter.rewrites.fold.reshapes import simplify_reshape, skip_round_trip
from graphferry.exporter.rewrites.fold.resizing import project_before_resizing
from graphferry.exporter.rewrites.fold.strides import move_strides_back
from graphferry.exporter.rewrites.fold.transposed_pairs import convolve_transposed_pair
from graphferry.exporter.rewrites.fold.upsampling import convolve_before_upsampling
from graphferry.exporter.rewrites.fuse.deformable_attention import fuse_deformable_attention
from graphferry.exporter.rewrites.fuse.gelu import fuse_gelu
from graphferry.exporter.rewrites.fuse.hard_swish import fuse_hard_swish
from graphferry.exporter.rewrites.fuse.layer_norm import fold_affine_into_layer_norm, fuse_layer_norm
from graphferry.exporter.rewrites.fuse.row_batch_norm import fuse_row_batch_norm
from graphferry.exporter.rewrites.guards import pad_every_axis
from graphferry.exporter.rewrites.layout.batch_norm import affine_to_batch_norm
from graphferry.exporter.rewrites.layout.channels import align_channels
from graphferry.exporter.rewrites.layout.equal_sizes import declare_equal_sizes
from graphferry.exporter.rewrites.layout.global_pooling import mean_to_global_pooling
from graphferry.exporter.rewrites.layout.reductions import (
    bound_plain_matrix,
    find_nan_by_product,
    sum_plain_matrix,
)
from graphferry.exporter.rewrites.layout.transposes import move_transposes
from graphferry.exporter.rewrites.precision.cast_chains import keep_first_cast
from graphferry.exporter.rewrites.precision.exact_scales import keep_exact_scales_apart
from graphferry.exporter.rewrites.precision.float16_rounding import round_float16
from graphferry.exporter.rewrites.precision.long_sums import (
    widen_long_pooling,
    widen_long_softmax,
    widen_long_sum,
)
from graphferry.exporter.rewrites.recurrent import RECURRENT_PASSES

CUSTOM_OP_PASSES: tuple[Pass, ...] = (fuse_deformable_attention,)

SPEED_PASSES: tuple[Pass, ...] = (
    merge_equal_weights,
    *RECURRENT_PASSES,
    remove_infinity_mask,
    remove_lower_bound,
    fold_large_weights,
    transpose_levels,
    fuse_row_batch_norm,
    multiply_unflattened,
    multiply_in_reverse,
    simplify_reshape,
    skip_expanding,
    compare_before_choosing,
    let_gather_wrap,
    merge_joined_lookups,
    merge_summed_lookups,
    # Patterns come before scales and shifts are folded, which would take their constants away.
    fuse_hard_swish,
    fuse_gelu,
    fuse_layer_norm,
    fold_affine_into_layer_norm,
    pad_every_axis,  # the form of Pad that the next two understand
    move_transposes,
    fold_padding,
    finish_before_splitting,
    fold_affine_after,
    fold_affine_before,
    affine_to_batch_norm,
    mean_to_global_pooling,
    skip_round_trip,
    sum_plain_matrix,
    bound_plain_matrix,
    find_nan_by_product,
    fold_residual_into_gate,
    project_before_resizing,
    convolve_before_upsampling,
    convolve_transposed_pair,
    move_strides_back,
    align_channels,
    declare_equal_sizes,  # last, as a later pass would drop what it declares
)

PRECISION_PASSES: tuple[Pass, ...] = (
    keep_first_cast,
    round_float16,
    widen_long_sum,
    widen_long_pooling,
    widen_long_softmax,
    keep_first_cast,  # again, for the casts that those have added
    keep_exact_scales_apart,
)


def use_custom_ops(model: onnx_ir.Model) -> None:
    """Replace the patterns that one of our custom ops computes faster."""
    run_passes(model, CUSTOM_OP_PASSES)


def speed_up(model: onnx_ir.Model) -> None:
    """Rewrite the model into standard operators that run faster."""
    run_passes(model, SPEED_PASSES)


def keep_precision(model: onnx_ir.Model) -> None:
    """Round where the frameworks do, and no more than they do, where onnxruntime's CPU kernels differ."""
    run_passes(model, PRECISION_PASSES)
