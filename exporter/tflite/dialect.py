"""TFLite's dialect. An operator's type is its builtin name, such as CONV_2D, or else its custom code.

Operands and results go by position, and attributes are the fields of the operator's options, with enums by
name. The reader adds `output_dtypes`, a name for each result. It makes a fused activation an operator of its
own. The rule of a quantized operator sees real numbers, and ROUND_TO_LEVELS then rounds its result.
"""

from __future__ import annotations

from graphferry.exporter.lowering.rules import Dialect, by_name

_LEFT_OUT = {
    "TFLite's own interpreter has no kernel for it, so convert the model again with a later converter": (
        "CALL CONCAT_EMBEDDINGS DELEGATE PLACEHOLDER_FOR_GREATER_OP_CODES STABLEHLO_*"
    ),
    "no converter writes it: it belongs to models that were put together by hand": (
        "EMBEDDING_LOOKUP_SPARSE HASHTABLE_LOOKUP LSH_PROJECTION SKIP_GRAM"
    ),
    "it holds a program for an accelerator, so use the file that was compiled into this one": (
        "DISPATCH_OP edgetpu-custom-op ethos-u"
    ),
}

tflite = Dialect(
    "tflite",
    left_out=by_name(_LEFT_OUT),
    # The last two choose among the kernels for quantized tensors.
    irrelevant={"output_dtypes", "output_shapes", "pot_scale_int16", "quantized_bias_type"},
)
