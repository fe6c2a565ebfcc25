"""YAML files that together hold every step of text detection and recognition. See record_ocr.py."""

CHARACTERS = ["a", "é", "\u3000", "船", "0"]  # with the space, one for each colour of the pictures
NORMALIZE = (
    "NormalizeImage: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], order: hwc, scale: 1./255.}"
)
OTHER_NORMALIZE = "NormalizeImage: {mean: [0.5, 0.4, 0.6], std: [0.2, 0.3, 0.25], order: '', scale: 0.004}"


def config(name, steps, head):
    named = f"Global: {{model_name: {name}}}\n" if name else ""
    return f"{named}PreProcess: {{transform_ops: [{steps}]}}\nPostProcess: {{{head}}}\n"


def decode(mode):
    return f"DecodeImage: {{channel_first: false, img_mode: {mode}}}"


def detector(name, resize, head="", mode="BGR", normalize=NORMALIZE):
    steps = f"{decode(mode)}, DetLabelEncode: null, DetResizeForTest: {resize}, {normalize}, ToCHWImage: null"
    return config(name, steps, f"name: DBPostProcess, {head}")


def recogniser(shape, mode="BGR"):
    steps = f"{decode(mode)}, MultiLabelEncode: null, RecResizeImg: {{image_shape: {shape}}}, KeepKeys: null"
    characters = ", ".join(f"'{character}'" for character in CHARACTERS)
    return config("PP-OCRv5_mobile_rec", steps, f"name: CTCLabelDecode, character_dict: [{characters}]")


USUAL = "thresh: 0.3, box_thresh: 0.6, max_candidates: 1000, unclip_ratio: 1.5"

# A file that names its model is run by PaddleX, and the others by PaddleOCR.
DETECTORS = {
    "v5": detector("PP-OCRv5_mobile_det", "null", USUAL),
    "v4": detector("PP-OCRv4_server_det", "{resize_long: 128}", "use_dilation: true", "RGB", OTHER_NORMALIZE),
    "seal": detector("PP-OCRv4_mobile_seal_det", "{resize_long: 192}", "score_mode: slow, max_candidates: 2"),
    "fixed": detector("PP-OCRv5_mobile_det", "{image_shape: [96, 224]}", "thresh: 0.5, box_thresh: 0.7"),
    "height": detector(None, "{image_shape: [160, 32], keep_ratio: true}", USUAL),
    "no_keys": detector(None, "null", USUAL),
    "long": detector(None, "{resize_long: 200}", USUAL),
    "at_most": detector(None, "{limit_side_len: 150, limit_type: max}", USUAL),
    "at_least": detector(None, "{limit_side_len: 200}", USUAL),
    "exactly": detector(None, "{limit_side_len: 300, limit_type: resize_long}", USUAL),
}
RECOGNISERS = {"wide": recogniser("[3, 48, 320]"), "narrow": recogniser("[3, 32, 100]", "RGB")}
CLASSIFIERS = {
    "no_file": None,
    "angle": config(
        None, f"{decode('RGB')}, ClsResizeImg: {{image_shape: [3, 32, 100]}}", "name: ClsPostProcess"
    ),
    "orientation": config(
        "PP-LCNet_x0_25_textline_ori",
        f"ResizeImage: {{size: [160, 80]}}, {OTHER_NORMALIZE}, ToCHWImage: null",
        "Topk: {topk: 1, label_list: [0_degree, 180_degree]}",
    ),
}
# Each zoo's whole OCR, by the files of its detector, recogniser and classifier.
SYSTEMS = {
    "PaddleOCR": [None, None, None],
    "PaddleX": [DETECTORS["v5"], RECOGNISERS["wide"], CLASSIFIERS["orientation"]],
}
CASES = {"detector": DETECTORS, "recogniser": RECOGNISERS, "classifier": CLASSIFIERS, "system": SYSTEMS}
