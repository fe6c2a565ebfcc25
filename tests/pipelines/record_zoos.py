"""Record what the zoos' own predictors answer to the cases of zoo_cases.py. See docs/development.md.

The models are tiny, and every pixel counts in them, so a step that is slightly wrong changes the answer.
"""

import argparse
import importlib.util
import io
import os
import sys
import tempfile
import types
from pathlib import Path
from unittest.mock import MagicMock

SCRATCH = tempfile.TemporaryDirectory()
os.environ |= {
    "PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK": "True",
    "PADDLE_PDX_ENABLE_MKLDNN_BYDEFAULT": "False",
    "PADDLE_PDX_EAGER_INIT": "False",
    "PADDLE_PDX_CACHE_HOME": SCRATCH.name,
}

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import paddle  # noqa: E402
import paddle.nn.functional as F  # noqa: E402
import yaml  # noqa: E402
from PIL import Image  # noqa: E402
from zoo_cases import CASES, CLASS_ID_MAP  # noqa: E402

CLASSES = 5
SIZES = [(21, 73), (41, 19), (16, 16)]


# The models


def noise(*shape):
    return paddle.to_tensor(np.random.default_rng(shape).normal(size=shape).astype("float32"))


def features(image, count):
    """Return numbers of about size 1. Each weighs every pixel by its channel and place."""
    size = paddle.shape(image)
    ys, xs = (paddle.arange(size[axis]).astype("float32") for axis in (2, 3))
    waves = paddle.sin(ys.reshape([-1, 1, 1]) * noise(1, count) + xs.reshape([-1, 1]) * noise(1, 1, count))
    sums = (image.unsqueeze(-1) * waves * noise(image.shape[1], 1, 1, count)).sum([1, 2, 3])
    return sums / paddle.sqrt((size[2] * size[3]).astype("float32"))


def found(im_shape, image, scale_factor, margin=0.3):
    """Return 8 rows of class, score and box. One box is nearly the whole picture, and one has class -1."""
    values = F.sigmoid(features(image, 40)).reshape([8, 5])
    corners = paddle.concat([values[:, 1:3] - margin, values[:, 3:] + margin], 1)
    corners = paddle.concat([paddle.to_tensor([[0.0, 0.01, 0.99, 1.1]]), corners[1:]])
    boxes = corners * paddle.tile((im_shape / scale_factor).flip(1), [1, 2])
    classes = paddle.to_tensor([2.0, 0, 1, -1, 3, 4, 2, 1]).unsqueeze(1)
    return paddle.concat([classes, values[:, :1] * 0.7 + 0.3, boxes], 1)


def masks(im_shape, image, scale_factor):
    size = paddle.floor(im_shape / scale_factor + 0.5).astype("int32")[0]
    ys, xs = (paddle.arange(size[axis]).astype("float32") for axis in (0, 1))
    centres = paddle.to_tensor([[2.0 * i + 1, 14.0 - i] for i in range(8)]).reshape([8, 2, 1, 1])
    return (ys.unsqueeze(1) - centres[:, 0]).abs() + (xs - centres[:, 1]).abs() < 6.5


def count(table):
    return paddle.shape(table)[:1].astype("int32")


def detector(im_shape, image, scale_factor):
    table = found(im_shape, image, scale_factor)
    return table, count(table)


def masker(*inputs):
    table = found(*inputs, margin=0.5)  # No box is empty: PaddleX would drop it, and keep its mask.
    return table, count(table), masks(*inputs).astype("int32")


def solo(*inputs):
    table = found(*inputs)
    return masks(*inputs).astype("uint8"), count(table), table[:, 0].abs().astype("int64"), table[:, 1]


def candidates(image):
    values = F.sigmoid(features(image, 12 * (4 + CLASSES))).reshape([-1, 12, 4 + CLASSES])
    boxes = paddle.concat([values[..., :2] * 10, values[..., 2:4] * 10 + 10], 2)
    return boxes, values[..., 4:].transpose([0, 2, 1])


def picodet(image):
    levels = [
        F.conv2d(image, noise(CLASSES + 12, 3, 3, 3) / stride, stride=stride, padding=1) for stride in (4, 8)
    ]
    levels = [level.flatten(2).transpose([0, 2, 1]) for level in levels]
    return *(F.sigmoid(x[..., :CLASSES] - 1) for x in levels), *(x[..., CLASSES:] for x in levels)


def segmenter_with_scores(x):
    return F.conv2d(x, noise(CLASSES, 3, 3, 3), padding=1)


def spec(name, *shape):
    return paddle.static.InputSpec([None, *shape], name=name)


X = [spec("x", 3, None, None)]
IMAGE = [spec("image", 3, None, None)]
DETECTOR = [spec("im_shape", 2), *IMAGE, spec("scale_factor", 2)]
MODELS = {
    "classifier": (lambda x: F.softmax(features(x, CLASSES)), X),
    "classifier_of_two": (lambda x: F.softmax(features(x, 2)), X),
    "classifier_of_four_channels": (lambda x: F.softmax(features(x, CLASSES)), [spec("x", 4, None, None)]),
    "tagger": (lambda x: F.sigmoid(features(x, CLASSES)), X),
    "detector": (detector, DETECTOR),
    "masker": (masker, DETECTOR),
    "solo": (solo, DETECTOR),
    "candidates": (candidates, IMAGE),
    "picodet": (picodet, IMAGE),
    "segmenter": (lambda x: segmenter_with_scores(x).argmax(1, dtype="int32"), X),
    "segmenter_with_scores": (segmenter_with_scores, X),
}


def save_model(name, folder):
    function, specs = MODELS[name]
    with paddle.pir_utils.IrGuard(), paddle.static.program_guard(paddle.static.Program()):
        inputs = [paddle.static.data(s.name, s.shape) for s in specs]
        outputs = function(*inputs)
        outputs = list(outputs) if isinstance(outputs, tuple) else [outputs]
        # The predictors want a file of weights, so the model must have one.
        one = paddle.static.create_parameter(
            [1], "float32", default_initializer=paddle.nn.initializer.Constant(1)
        )
        outputs[0] = outputs[0] * one.astype(outputs[0].dtype)
        executor = paddle.static.Executor()
        executor.run(paddle.static.default_startup_program())
        paddle.static.save_inference_model(str(folder / "inference"), inputs, outputs, executor)


# The predictors. Each returns a function from a picture's file to its answer.


def paddlex(folder, config):
    from paddlex.inference.models import create_predictor

    predictor = create_predictor(config["Global"]["model_name"], str(folder), device="cpu")

    def answer(file):
        (result,) = predictor(file)
        if "pred" in result:
            return {"mask": result["pred"][0]}
        if "class_ids" in result:
            return {"index": result["class_ids"], "score": result["scores"], "label": result["label_names"]}
        keys = {"index": "cls_id", "score": "score", "label": "label", "box": "coordinate"}
        answers = {ours: [box[theirs] for box in result["boxes"]] for ours, theirs in keys.items()}
        if "masks" in result:  # They are cut to their boxes.
            answers["mask"] = np.zeros((len(result["masks"]), *cv2.imread(file).shape[:2]), bool)
            for whole, cut, box in zip(answers["mask"], result["masks"], answers["box"], strict=True):
                left, top, right, bottom = (round(float(edge)) for edge in box)
                whole[top:bottom, left:right] = cut
        return answers

    return answer


def paddleclas(folder, config):
    from paddleclas.deploy.python.predict_cls import ClsPredictor
    from paddleclas.deploy.utils.config import get_config

    settings = get_config(str(folder / "inference.yml"), show=False)
    settings.Global.update(
        inference_model_dir=str(folder), cpu_num_threads=1, enable_profile=False, ir_optim=False
    )
    settings.Global.update(enable_mkldnn=False, use_tensorrt=False)
    predictor = ClsPredictor(settings)
    decodes = "DecodeImage" in config["PreProcess"]["transform_ops"][0]

    def answer(file):
        (result,) = predictor.predict([Path(file).read_bytes() if decodes else cv2.imread(file)[:, :, ::-1]])
        return {"index": result["class_ids"], "score": result["scores"], "label": result["label_names"]}

    return answer


def paddledetection(folder, config):
    import infer

    kind = {"SOLOv2": infer.DetectorSOLOv2, "PicoDet": infer.DetectorPicoDet}.get(
        config["arch"], infer.Detector
    )
    predictor = kind(str(folder), use_fd_format=True)

    def answer(file):
        result = predictor.predict_image([file], visual=False)
        if "segm" not in result:
            return as_drawn(
                result["boxes"], fitted(result["masks"], file) if "masks" in result else None, config
            )
        kept = result["score"] >= config["draw_threshold"]
        index, mask = result["label"][kept], fitted(result["segm"][kept], file)
        boxes = [np.add(cv2.boundingRect(m), [0, 0, *cv2.boundingRect(m)[:2]]) for m in mask]
        labels = np.take(config["label_list"], index)
        return {"index": index, "score": result["score"][kept], "label": labels, "box": boxes, "mask": mask}

    return answer


def paddledetection_nms(folder, config):
    """No deploy script runs such an export. This adds what the model would have done, had it kept its NMS."""
    import infer

    predictor = infer.Detector(str(folder), use_fd_format=True)
    nms = config["NMS"]

    def answer(file):
        scale = predictor.preprocess([file])["scale_factor"][0]
        boxes, _, scores = predictor.predict().values()
        limits = nms["score_threshold"], nms["nms_top_k"], nms["keep_top_k"], nms["nms_threshold"]
        tensors = paddle.to_tensor(boxes / scale[[1, 0, 1, 0]]), paddle.to_tensor(scores)
        table, _, _ = paddle._C_ops.multiclass_nms3(*tensors, None, *limits, True, 1.0, -1)
        return as_drawn(table.numpy(), None, config)

    return answer


def fitted(masks, file):
    """A model works out the picture's size from the resized one's, so its masks can be a pixel off."""
    height, width = cv2.imread(file).shape[:2]
    return np.pad(masks, [(0, 0), (0, height), (0, width)])[:, :height, :width]


def as_drawn(table, mask, config):
    """Keep what PaddleDetection's visualize.py draws."""
    kept = (table[:, 1] > config["draw_threshold"]) & (table[:, 0] > -1)
    index = table[kept, 0].astype(int)
    answers = {"index": index, "score": table[kept, 1], "label": np.take(config["label_list"], index)}
    return answers | {"box": table[kept, 2:]} | ({} if mask is None else {"mask": mask[kept]})


def paddleseg(folder, config):
    """Its deploy script stops at the argmax. Its predict.py goes back through the steps, as here."""
    from paddleseg.core.infer import reverse_transform
    from paddleseg.deploy.infer import DeployConfig

    transforms = DeployConfig(str(folder / "inference.yml")).transforms
    model = paddle.jit.load(str(folder / "inference"))

    def answer(file):
        data = transforms({"img": file})
        output = model(paddle.to_tensor(data["img"][None]))
        classes = output.argmax(1) if output.ndim == 4 else output
        return {"mask": reverse_transform(classes[None].astype("float32"), data["trans_info"]).numpy()[0, 0]}

    return answer


PREDICTORS = {
    "PaddleX": paddlex,
    "PaddleClas": paddleclas,
    "PaddleDetection": paddledetection,
    "PaddleDetection's NMS": paddledetection_nms,
    "PaddleSeg": paddleseg,
}


def import_only_the_predictors(paddledetection_checkout):
    """The packages' own `__init__`s import every model and data set."""
    sys.path.append(str(paddledetection_checkout / "deploy" / "python"))
    sys.modules |= dict.fromkeys(["imgaug", "imgaug.augmenters", "clrnet_postprocess"], MagicMock())
    for name in ["paddleclas", "paddleseg", "paddleseg.core", "paddleseg.cvlibs"]:
        package = types.ModuleType(name)
        package.__path__ = importlib.util.find_spec(name).submodule_search_locations
        sys.modules[name] = package
    sys.modules["paddleseg.utils"] = MagicMock()


def picture(rng, size):
    file = io.BytesIO()
    Image.fromarray(rng.integers(0, 256, (*size, 3), "uint8")).save(file, "PNG")
    return file.getvalue()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paddledetection", type=Path, help="a checkout of PaddleDetection")
    parser.add_argument("--pictures", type=int, help="draw this many, of random sizes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "recorded" / "zoos.npz")
    args = parser.parse_args()
    out = args.out.resolve()
    import_only_the_predictors(args.paddledetection.resolve())
    paddle.inference.Config.enable_memory_optim = lambda *_: (
        None
    )  # The older scripts' call fails on Paddle 3.
    os.chdir(SCRATCH.name)
    Path("labels.txt").write_text(CLASS_ID_MAP)

    rng = np.random.default_rng(args.seed)
    sizes = rng.integers(6, 90, (args.pictures, 2)) if args.pictures else SIZES
    entries = {}
    for i, size in enumerate(sizes):
        Path(f"{i}.png").write_bytes(picture(rng, size))
        entries[f"pictures/{i}"] = np.fromfile(f"{i}.png", "uint8")
    for name in MODELS:
        save_model(name, Path(name).resolve())
        for file in sorted(Path(name).iterdir()):
            entries[f"models/{name}/{file.name}"] = np.fromfile(file, "uint8")
            file.with_stem("model").symlink_to(file.name)  # the name by which PaddleDetection finds it
    for name, case in CASES.items():
        folder = Path(case.model).resolve()
        (folder / "inference.yml").write_text(case.yaml)
        answer = PREDICTORS[case.predictor](folder, yaml.safe_load(case.yaml))
        entries[f"{name}/case"] = np.array(repr(case))
        for i in range(len(sizes)):
            entries |= {f"{name}/{i}/{key}": np.asarray(value) for key, value in answer(f"{i}.png").items()}
    out.parent.mkdir(exist_ok=True)
    np.savez_compressed(out, **entries)


if __name__ == "__main__":
    main()
