"""A suite for each custom op, by the op's name."""

from support.op_suites import (
    crop_lines,
    ctc_beam_search,
    decompositions,
    deformable_attention,
    find_text_boxes,
    linalg,
    matrix_nms,
    multiclass_nms,
    pictures,
    proposals,
    tensorflow_nms,
    viterbi_decode,
    warping,
    yolo_box,
)

SUITES = {
    suite.op: suite
    for module in [
        crop_lines,
        ctc_beam_search,
        decompositions,
        deformable_attention,
        find_text_boxes,
        linalg,
        matrix_nms,
        multiclass_nms,
        pictures,
        proposals,
        tensorflow_nms,
        viterbi_decode,
        warping,
        yolo_box,
    ]
    for suite in module.SUITES
}
