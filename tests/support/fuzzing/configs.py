"""Damaged YAML files and character lists. What is built from them is then given pictures of odd sizes."""

import functools
import io
import json
import re
import runpy

import numpy as np
import yaml
from PIL import Image

import graphferry
from graphferry import pipelines
from support import mutation
from support.fuzzing.models import TESTS

FOLDER = TESTS / "pipelines"
ZOO_CASES, OCR_CASES = (runpy.run_path(str(FOLDER / name)) for name in ("zoo_cases.py", "ocr_cases.py"))

VALUES = [
    *map(str, mutation.NUMBERS),
    *".nan .inf -.inf 1e-320 1e39 1e999 0.5 1./0. 1/255 9**9**9 0x10".split(),
]
VALUES += [
    "null",
    "''",
    "[]",
    "{}",
    "[[1]]",
    "[1, 2, 3, 4]",
    "true",
    "9" * 5000,
    '"\\0"',
    '"\\ud800"',
    "\u0663",
    ".",
]
SYNTAX = [
    "&a ",
    "*a",
    "<<: ",
    "!!binary ",
    "!!python/tuple ",
    "? ",
    "- ",
    "|\n",
    "\n---\n",
    "\t",
    "\r",
    "\ufeff",
    "[" * 999,
]
SIDES = (1, 2, 7, 33, 33, 100, 100, 3000)


def in_yaml(random, text):
    def in_words(words, pattern):
        found = random.choice(list(re.finditer(pattern, text)))
        return (text[: found.start()] + random.choice(words) + text[found.end() :]).encode()

    match random.randrange(8):
        case 0:
            return mutation.in_bytes(random, text.encode())
        case 1:
            return in_words(SYNTAX, r"\b")
        case 2 | 3:
            document = mutation.in_json(random, json.dumps(yaml.safe_load(text)))
            return yaml.safe_dump(json.loads(document), sort_keys=False).encode()
        case 4:
            return in_words([*VALUES, *re.findall(r"\w+", text)], r"[\w.]+")
    return in_words(VALUES, r"(?<=[ \[])[\d.]+|true|false|null")


@functools.cache
def _files(recording, prefix):
    archive = np.load(FOLDER / "recorded" / recording)
    return {key.removeprefix(prefix): archive[key] for key in archive if key.startswith(prefix)}


def _model(folder, recording, prefix, config):
    folder.mkdir(exist_ok=True)
    for name, data in _files(recording, prefix).items():
        data.tofile(folder / name)
    if config is not None:
        (folder / "inference.yml").write_bytes(config)
    return folder


def _picture(random):
    """Return blocks of colour, in which the detectors find something."""
    blocks = np.random.default_rng(random.getrandbits(32)).integers(0, 2, (5, 3, 3), np.uint8) * 255
    height, width = random.choice(SIDES), random.choice(SIDES)
    file = io.BytesIO()
    Image.fromarray(blocks).resize((width, min(height, 300_000 // width)), Image.NEAREST).save(file, "BMP")
    return file.getvalue()


def _run(random, program, folder):
    graphferry.export(program, folder / "out", check=False)
    pictures = np.array([_picture(random) for _ in range(random.choice((0, 1, 1, 1, 2)))], object)
    graphferry.Session(folder / "out", threads=1).run({"image": pictures})


def zoo_pipeline(random, folder):
    case = random.choice(list(ZOO_CASES["CASES"].values()))
    config, labels = case.yaml.encode(), ZOO_CASES["CLASS_ID_MAP"].encode()
    if "labels.txt" in case.yaml and random.random() < 0.5:
        labels = mutation.in_bytes(random, labels)
    elif random.random() < 0.9:
        config = in_yaml(random, case.yaml)
    (folder / "labels.txt").write_bytes(labels)
    _run(random, pipelines.from_config(_model(folder, "zoos.npz", f"models/{case.model}/", config)), folder)


def ocr_pipeline(random, folder):
    parts, damaged = {}, random.choice(["detector", "recogniser", "classifier"])
    for role in ("detector", "recogniser", "classifier"):
        text = random.choice(list(OCR_CASES["CASES"][role].values()))
        config = text and (in_yaml(random, text) if role == damaged else text.encode())
        parts[role] = _model(folder / role, "ocr.npz", f"files/{role}/", config)
    is_alone = damaged != "classifier" and random.random() < 0.7
    _run(random, pipelines.from_config(parts[damaged]) if is_alone else pipelines.ocr(**parts), folder)


def character_list(random, folder):
    text = random.choice(["\n", "\r\n", " \n"]).join([*OCR_CASES["CHARACTERS"], ""])
    data = text.encode(random.choice(["utf-8"] * 4 + ["utf-8-sig", "utf-16", "gb18030"]))
    (folder / "characters.txt").write_bytes(mutation.in_bytes(random, data))
    parts = (_model(folder / role, "ocr.npz", f"files/{role}/", None) for role in ("detector", "recogniser"))
    _run(random, pipelines.ocr(*parts, characters=folder / "characters.txt"), folder)


TARGETS = {"yaml": zoo_pipeline, "ocr-yaml": ocr_pipeline, "characters": character_list}
