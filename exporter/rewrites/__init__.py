"""Passes over the lowered model that make it faster, and change its results only by rounding."""

import onnx_ir

from graphferry.exporter.rewrites.editor import Pass, editing
from graphferry.exporter.rewrites.fold.affine_after import fold_affine_after
from graphferry.exporter.rewrites.fold.affine_before import fold_affine_before
from graphferry.exporter.rewrites.fold.gates import fold_residual_into_gate
from graphferry.exporter.rewrites.fold.large_weights import fold_large_weights
from graphferry.exporter.rewrites.fold.matrix_products import multiply_in_reverse, multiply_unflattened
from graphferry.exporter.rewrites.fold.padding import fold_padding, spell_out_padding
from graphferry.exporter.rewrites.fold.reshapes import simplify_reshape
from graphferry.exporter.rewrites.fold.upsampling import convolve_before_upsampling
from graphferry.exporter.rewrites.fuse.gelu import fuse_gelu
from graphferry.exporter.rewrites.fuse.hard_swish import fuse_hard_swish
from graphferry.exporter.rewrites.fuse.layer_norm import fold_affine_into_layer_norm, fuse_layer_norm
from graphferry.exporter.rewrites.fuse.row_batch_norm import fuse_row_batch_norm
from graphferry.exporter.rewrites.layout.batch_norm import spell_as_batch_norm
from graphferry.exporter.rewrites.layout.channels import align_channels
from graphferry.exporter.rewrites.layout.equal_sizes import declare_equal_sizes
from graphferry.exporter.rewrites.layout.global_pooling import spell_as_global_pooling
from graphferry.exporter.rewrites.layout.transposes import move_transposes

PASSES: tuple[Pass, ...] = (
    fold_large_weights,
    fuse_row_batch_norm,
    multiply_unflattened,
    multiply_in_reverse,
    simplify_reshape,
    # Patterns come before scales and shifts are folded, which would take their constants away.
    fuse_hard_swish,
    fuse_gelu,
    fuse_layer_norm,
    fold_affine_into_layer_norm,
    spell_out_padding,
    move_transposes,
    fold_padding,
    fold_affine_after,
    fold_affine_before,
    spell_as_batch_norm,
    spell_as_global_pooling,
    fold_residual_into_gate,
    convolve_before_upsampling,
    align_channels,
    declare_equal_sizes,  # last, as a later pass would drop what it declares
)


def speed_up(model: onnx_ir.Model) -> None:
    with editing(model.graph) as editor:
        for apply in PASSES:
            apply(editor)
