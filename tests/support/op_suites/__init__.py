"""A suite for each custom op, by the op's name."""

from support.op_suites import (
    deformable_attention,
    linalg,
    matrix_nms,
    multiclass_nms,
    proposals,
    viterbi_decode,
    yolo_box,
)

SUITES = {
    suite.op: suite
    for module in [
        deformable_attention,
        linalg,
        matrix_nms,
        multiclass_nms,
        proposals,
        viterbi_decode,
        yolo_box,
    ]
    for suite in module.SUITES
}
