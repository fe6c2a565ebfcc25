"""CTC prefix beam search. The last class is the blank, and paths are padded with -1."""

from graphferry.custom_ops.declaration import CustomOp

CTC_BEAM_SEARCH = CustomOp(
    name="CtcBeamSearch",
    inputs={"logits": "float32[steps, sequences, classes]", "lengths": "int32[sequences]"},
    outputs={
        "paths": "int64[top_paths, sequences, steps]",
        "log_probabilities": "float32[sequences, top_paths]",
    },
    attributes={"beam_width": 100, "top_paths": 1},
    row_axis="sequences",
)
