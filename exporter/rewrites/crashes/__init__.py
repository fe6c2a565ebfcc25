"""Keep a well-formed input from killing the process that runs an export.

A node gets no guard where sizes or constants rule its crash out. Like the optimizer's guards, these come
after the other rewrites, and `Session` runs them too.
"""

import onnx_ir

from graphferry.exporter.rewrites.crashes import division, empty_inputs, small_pictures
from graphferry.exporter.rewrites.editor import run_passes


def guard_against_crashes(model: onnx_ir.Model) -> None:
    guards = (
        division.avoid_minus_one,
        empty_inputs.skip_recurrent_layer,
        empty_inputs.skip_transposed_convolution,
        empty_inputs.skip_instance_norm,
        empty_inputs.refuse_empty_slices,
        small_pictures.refuse_small_pictures,
    )
    run_passes(model, guards, in_functions=True)
