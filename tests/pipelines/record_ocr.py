"""Record what PaddleX and PaddleOCR answer to the cases of ocr_cases.py. See docs/ocr.md.

The models are tiny. Their text is coloured blocks with grey between them, and darker at the bottom.
"""

import importlib.util
import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

SCRATCH = tempfile.TemporaryDirectory()
os.environ |= {
    "PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK": "True",
    "PADDLE_PDX_ENABLE_MKLDNN_BYDEFAULT": "False",
    "PADDLE_PDX_CACHE_HOME": SCRATCH.name,
}
# PaddleOCR's scripts import each other from the package's folder, and import what only training needs.
sys.path.insert(0, importlib.util.find_spec("paddleocr").submodule_search_locations[0])
sys.modules |= dict.fromkeys(["imgaug", "imgaug.augmenters", "lmdb", "albumentations"], MagicMock())

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import paddle  # noqa: E402
import paddle.nn.functional as F  # noqa: E402
import yaml  # noqa: E402
from ocr_cases import CASES, CHARACTERS  # noqa: E402
from paddlex import create_pipeline  # noqa: E402
from paddlex.inference.models import create_predictor  # noqa: E402
from PIL import Image, ImageDraw  # noqa: E402
from ppocr.data import create_operators, transform  # noqa: E402
from ppocr.postprocess import build_post_process  # noqa: E402
from tools.infer import predict_system, utility  # noqa: E402

COLOURS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1]])
ROLES = ["detector", "recogniser", "classifier"]


# The pictures


def line(classes, height):
    picture = Image.new("RGB", (height * len(classes), height))
    draw = ImageDraw.Draw(picture)
    for place, colour in enumerate(COLOURS[list(classes)]):
        for top, level in [(0, 190), (height // 2, 90)]:
            draw.rectangle([place * height, top, picture.width, height], tuple(level * colour))
        draw.rectangle([(place - 0.2) * height, 0, (place + 0.2) * height, height], (70, 70, 70))
    return picture


def page(size, lines):
    picture = Image.new("RGB", size, "white")
    for classes, height, angle, corner in lines:
        turned = line(classes, height).convert("RGBA").rotate(angle, expand=True)
        picture.paste(turned, corner, turned)
    return picture


PAGES = [
    page(
        (224, 160),
        [
            ([0, 1, 3], 14, 0, (20, 18)),
            ([4, 5, 2, 0], 15, 180, (110, 12)),
            ([3, 0, 4, 1, 0], 13, 12, (18, 66)),
            ([1, 4, 3], 16, -90, (180, 70)),
            ([0, 3], 17, 173, (70, 120)),
        ],
    ),
    page((70, 50), []),
    page((150, 210), [([3, 4, 1], 22, -20, (30, 30)), ([1, 0, 5, 4], 18, 0, (40, 150))]),
    page((1000, 610), [([0, 4, 1, 3], 60, 0, (500, 300))]),
]
LINES = [line([0, 1, 5, 3], 20), line([4, 2, 0] * 4, 61), line([1, 3] * 40, 6), page((9, 30), [])]


# The models


def weights(values):
    return paddle.to_tensor(np.float32(values))


def detector(x):
    darkness = 5 - (x * weights([1.1, 0.9, 1.4]).reshape([3, 1, 1])).sum(1, keepdim=True)
    return F.sigmoid(0.25 * F.avg_pool2d(darkness, 3, 1, 1) - 0.5) * F.sigmoid(3 * darkness)


def recogniser(x):
    """Grey is the blank. The mean of the whole line has no part, so padding changes nothing."""
    steps = F.avg_pool1d(x.mean(2), 8).transpose([0, 2, 1])
    hues = COLOURS[:, ::-1] - COLOURS.mean(1, keepdims=True)
    return F.softmax(steps @ weights(np.pad(16 * hues.T, [(0, 0), (1, 0)])) + weights([2, 0, 0, 0, 0, 0, 0]))


def classifier(x):
    rows = (x * weights([1.1, 0.7, 1.4]).reshape([3, 1, 1])).mean([1, 3])
    halves = rows.reshape([0, 2, -1]).mean(2)
    return F.softmax(halves * 80)


def save_model(function):
    with paddle.pir_utils.IrGuard(), paddle.static.program_guard(paddle.static.Program()):
        x = paddle.static.data("x", [None, 3, None, None])
        # The predictors want a file of weights, so the model must have one.
        one = paddle.static.create_parameter(
            [1], "float32", default_initializer=paddle.nn.initializer.Constant(1)
        )
        y, executor = function(x * one), paddle.static.Executor()
        executor.run(paddle.static.default_startup_program())
        paddle.static.save_inference_model(f"{function.__name__}/inference", [x], [y], executor)


def open_model(_arguments, mode, _logger):
    """In place of PaddleOCR 2's loader, which does not know Paddle 3's files."""
    (folder,) = (role for role in ROLES if role.startswith(mode.replace("cls", "cla")))
    config = paddle.inference.Config(f"{folder}/inference.json", f"{folder}/inference.pdiparams")
    config.disable_mkldnn()
    model = paddle.inference.create_predictor(config)
    return model, model.get_input_handle("x"), [model.get_output_handle(*model.get_output_names())], config


# The predictors


def paddlex(role, text):
    Path(role, "inference.yml").write_text(text)
    return {"model_name": yaml.safe_load(text)["Global"]["model_name"], "model_dir": role}


def paddleocr(function, text, file):
    """As its tools/infer_det.py and infer_cls.py do. Return the output, and the steps' results."""
    steps = [
        step for step in yaml.safe_load(text)["PreProcess"]["transform_ops"] if "DetLabelEncode" not in step
    ]
    data = transform({"image": Path(file).read_bytes()}, create_operators(steps))
    return function(paddle.to_tensor(data["image"][None])), data


def paddleocr_system():
    Path("characters.txt").write_text("\n".join(CHARACTERS))
    flags = [
        "--use_angle_cls=true",
        "--rec_char_dict_path=characters.txt",
        "--use_gpu=false",
        "--show_log=false",
    ]
    flags += ["--det_db_unclip_ratio=2"]  # the default of DBPostProcess itself, and of PaddleX
    return predict_system.TextSystem(utility.init_args().parse_args(flags))


def detect(text, file):
    if "model_name" in text:
        (result,) = create_predictor(**paddlex("detector", text), device="cpu")(file)
        boxes, scores = result["dt_polys"], result["dt_scores"]
    else:
        (maps, data), head = (
            paddleocr(detector, text, file),
            build_post_process(yaml.safe_load(text)["PostProcess"]),
        )
        values = maps.numpy()[0, 0]
        boxes, scores = head.boxes_from_bitmap(values, values > head.thresh, *data["shape"][[1, 0]])
    ordered = predict_system.sorted_boxes(boxes)
    return {"box": ordered, "score": [scores[boxes.tolist().index(box.tolist())] for box in ordered]}


def recognise(text, file):
    (result,) = create_predictor(**paddlex("recogniser", text), device="cpu")(file)
    return {"text": [result["rec_text"]], "score": [result["rec_score"]]}


def classify(text, file):
    """Return the probability of 180 degrees, for each box that the default detector finds."""
    system, picture, scores = paddleocr_system(), cv2.imread(file), []
    boxes, _ = system.text_detector(picture)
    for crop in (utility.get_rotate_crop_image(picture, box) for box in boxes):
        if text is None:
            _, ((label, score),), _ = system.text_classifier([crop])
        elif "model_name" in text:
            (result,) = create_predictor(**paddlex("classifier", text), device="cpu")(crop)
            (label,), (score,) = result["label_names"], result["scores"]
        else:
            cv2.imwrite("crop.png", crop)
            label, score = "180", float(paddleocr(classifier, text, "crop.png")[0][0, 1])
        scores.append(score if "180" in label else 1 - score)
    return {"box": boxes, "score": scores}


def read(texts, file):
    if not any(texts):
        boxes, lines, _ = paddleocr_system()(cv2.imread(file))
        return {"box": boxes, "text": [text for text, _ in lines], "score": [score for _, score in lines]}
    modules = dict(
        zip(
            ["TextDetection", "TextRecognition", "TextLineOrientation"],
            map(paddlex, ROLES, texts),
            strict=True,
        )
    )
    modules["TextDetection"] |= {
        "limit_side_len": 960,
        "limit_type": "max",
        "unclip_ratio": 1.5,
    }  # as in its file
    config = {
        "pipeline_name": "OCR",
        "text_type": "general",
        "use_doc_preprocessor": False,
        "SubModules": modules,
    }
    (result,) = create_pipeline(config=config, device="cpu")(file)
    return {"box": result["rec_polys"], "text": result["rec_texts"], "score": result["rec_scores"]}


def main():
    out = Path(__file__).resolve().parent / "recorded" / "ocr.npz"
    os.chdir(SCRATCH.name)
    utility.create_predictor = open_model
    for function in (detector, recogniser, classifier):
        save_model(function)
    for folder, pictures in {"pages": PAGES, "lines": LINES}.items():
        Path(folder).mkdir()
        for i, picture in enumerate(pictures):
            picture.save(f"{folder}/{i}.png")
    files = [file for folder in [*ROLES, "pages", "lines"] for file in sorted(Path(folder).iterdir())]
    entries = {f"files/{file}": np.fromfile(file, "uint8") for file in files}

    for kind, answer in {
        "detector": detect,
        "recogniser": recognise,
        "classifier": classify,
        "system": read,
    }.items():
        for name, case in CASES[kind].items():
            pictures = sorted(Path("lines" if kind == "recogniser" else "pages").iterdir())
            answers = [answer(case, str(picture)) for picture in pictures]
            entries[f"{kind}/{name}/case"] = np.array(repr(case))
            entries[f"{kind}/{name}/count"] = np.array([len(each["score"]) for each in answers])
            for key in answers[0]:
                entries[f"{kind}/{name}/{key}"] = np.array([row for each in answers for row in each[key]])
    np.savez_compressed(out, **entries)


if __name__ == "__main__":
    main()
