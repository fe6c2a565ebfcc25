"""YAML files that together hold every step, each with its zoo's predictor and a model of `record_zoos.py`."""

from typing import NamedTuple


class Case(NamedTuple):
    predictor: str
    model: str
    yaml: str


IMAGENET = "mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]"
LABELS = "[cat, dog, image, fox, owl]"
CLASS_ID_MAP = "0 cat\n1 big dog\n2 no\n3 007\n4 猫\n"  # as labels.txt


def classifier(predictor, model, steps, answer):
    name = {"classifier": "PP-LCNet_x1_0", "tagger": "PP-LCNet_x1_0_ML"}.get(model)
    head = f"Global: {{model_name: {name}}}" if predictor == "PaddleX" else "Global: {use_fp16: false}"
    return Case(
        predictor, model, f"{head}\nPreProcess: {{transform_ops: [{steps}]}}\nPostProcess: {{{answer}}}\n"
    )


def detector(predictor, model, steps, arch="YOLO", more=""):
    name = {"detector": "RT-DETR-L", "masker": "MaskRCNN-ResNet50", "solo": "SOLOv2"}.get(model)
    head = f"Global: {{model_name: {name}}}\n" if predictor == "PaddleX" else ""
    settings = f"arch: {arch}\ndraw_threshold: 0.5\nmin_subgraph_size: 3\nuse_dynamic_shape: true"
    return Case(predictor, model, f"{head}{settings}\nlabel_list: {LABELS}\nPreprocess: [{steps}]\n{more}\n")


def segmenter(predictor, model, steps):
    head = "Global: {model_name: PP-LiteSeg-T}\n" if predictor == "PaddleX" else ""
    files = "model: inference.json, params: inference.pdiparams"
    return Case(predictor, model, f"{head}Deploy: {{{files}, transforms: [{steps}]}}\n")


NORMALIZE = f"NormalizeImage: {{scale: 0.00392157, {IMAGENET}, order: ''}}, ToCHWImage: null"
PERMUTED = f"{{type: NormalizeImage, {IMAGENET}}}, {{type: Permute}}"
NMS = "NMS: {name: MultiClassNMS, keep_top_k: 7, nms_threshold: 0.4, nms_top_k: 20, score_threshold: 0.3}"

CASES = {
    "paddlex_crop": classifier(
        "PaddleX",
        "classifier",
        f"ResizeImage: {{resize_short: 21}}, CropImage: {{size: [16, 13]}}, {NORMALIZE}",
        f"Topk: {{topk: 3, label_list: {LABELS}}}",
    ),
    "paddlex_tags": classifier(
        "PaddleX",
        "tagger",
        f"ResizeImage: {{size: [18, 25], backend: pil, interpolation: bicubic}}, {NORMALIZE}",
        f"MultiLabelThreshOutput: {{threshold: 0.45, label_list: {LABELS}}}",
    ),
    "paddleclas_four_channels": classifier(
        "PaddleClas",
        "classifier_of_four_channels",
        "ResizeImage: {resize_short: 20, interpolation: lanczos}, "
        "NormalizeImage: {scale: 1./200., order: '', channel_num: 4}, ToCHWImage: null",
        "main_indicator: Topk, Topk: {topk: 9, class_id_map_file: labels.txt}, SavePreLabel: {save_dir: out}",
    ),
    "paddleclas_tags": classifier(
        "PaddleClas",
        "tagger",
        f"DecodeImage: {{to_rgb: false}}, ResizeImage: {{size: 17, backend: pil}}, "
        f"CropImage: {{size: 12}}, {NORMALIZE}",
        "main_indicator: MultiLabelThreshOutput, MultiLabelThreshOutput: {class_id_map_file: labels.txt}",
    ),
    "paddleclas_default_class": classifier(
        "PaddleClas",
        "classifier",
        f"ResizeImage: {{size: [15, 11], interpolation: area}}, {NORMALIZE}",
        "main_indicator: ThreshOutput, "
        "ThreshOutput: {threshold: 0.5, default_label_index: 3, class_id_map_file: labels.txt}",
    ),
    "paddleclas_two_classes": classifier(
        "PaddleClas",
        "classifier_of_two",
        f"ResizeImage: {{size: 14, interpolation: 0}}, {NORMALIZE}",
        "main_indicator: ThreshOutput, ThreshOutput: {threshold: 0.6, label_0: nobody, label_1: someone}",
    ),
    "paddledetection_masks": detector(
        "PaddleDetection",
        "masker",
        f"{{type: Resize, target_size: [24, 40], interp: 2}}, {PERMUTED}, {{type: PadStride, stride: 16}}",
        "RCNN",
        "mask: true",
    ),
    "paddledetection_pad": detector(
        "PaddleDetection",
        "detector",
        "{type: Resize, target_size: 30}, {type: Pad, size: [30, 33]}, "
        f"{{type: NormalizeImage, norm_type: none, {IMAGENET}}}, {{type: Permute}}, {{type: PadStride}}",
    ),
    "paddledetection_letter_box": detector(
        "PaddleDetection", "detector", f"{{type: LetterBoxResize, target_size: [27, 36]}}, {PERMUTED}"
    ),
    "paddledetection_warp": detector(
        "PaddleDetection",
        "detector",
        f"{{type: WarpAffine, input_h: 24, input_w: 35}}, {PERMUTED}",
        "CenterNet",
    ),
    "paddledetection_solo": detector(
        "PaddleDetection", "solo", f"{{type: Resize, target_size: [20, 30]}}, {PERMUTED}", "SOLOv2"
    ),
    "paddledetection_levels": detector(
        "PaddleDetection",
        "picodet",
        f"{{type: Resize, target_size: [20, 28], keep_ratio: false, interp: 3}}, {PERMUTED}",
        "PicoDet",
        f"{NMS}\nfpn_stride: [4, 8]",
    ),
    "paddledetection_without_nms": detector(
        "PaddleDetection's NMS",
        "candidates",
        "{type: Resize, target_size: [22, 26], keep_ratio: false, interp: 0}, "
        "{type: NormalizeImage, is_scale: false, mean: [120, 110, 100], std: [60, 70, 80]}, {type: Permute}",
        "GFL",
        NMS,
    ),
    "paddlex_boxes": detector(
        "PaddleX",
        "detector",
        "{type: Resize, target_size: [22, 29]}, {type: Pad, size: 31}, "
        "{type: NormalizeImage, norm_type: none}, {type: Permute}, {type: PadStride}",
    ),
    "paddlex_warp": detector("PaddleX", "detector", f"{{type: WarpAffine}}, {PERMUTED}", "CenterNet"),
    "paddlex_masks": detector(
        "PaddleX",
        "masker",
        f"{{type: Resize, target_size: [24, 40], keep_ratio: true, interp: LINEAR}}, {PERMUTED}",
        "RCNN",
        "mask: true",
    ),
    "paddleseg_resize": segmenter(
        "PaddleSeg",
        "segmenter_with_scores",
        "{type: Resize, target_size: [26, 18], interp: CUBIC}, "
        "{type: Padding, target_size: [30, 21]}, {type: Normalize}",
    ),
    "paddleseg_sides": segmenter(
        "PaddleSeg",
        "segmenter",
        "{type: ResizeByShort, short_size: 30}, {type: LimitLong, min_long: 40, max_long: 50}, "
        "{type: PaddingByAspectRatio, aspect_ratio: 1.25}, {type: ResizeByLong, long_size: 33}, "
        f"{{type: Normalize, {IMAGENET}}}",
    ),
    "paddlex_segmentation": segmenter(
        "PaddleX", "segmenter", "{type: Resize, target_size: [40, 70]}, {type: Normalize}"
    ),
}
