"""Print the text in pictures, by a served OCR pipeline. README.md says how to build and serve it."""

import argparse
from pathlib import Path

import numpy as np

from graphferry import GraphferryError
from graphferry.server import Client

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pictures", nargs="+", type=Path)
parser.add_argument("--server", default="127.0.0.1:8001")
arguments = parser.parse_args()

try:
    files = np.array([picture.read_bytes() for picture in arguments.pictures], object)
    with Client(arguments.server) as client:
        answer = client.infer("ocr", {"image": files})
except (OSError, GraphferryError) as error:
    raise SystemExit(f"error: {error}") from None

# The lines of all pictures come in one list, and `count` says how many each has.
sources = np.repeat(arguments.pictures, answer["count"])
for source, text, (left, top) in zip(sources, answer["text"], answer["box"][:, 0], strict=True):
    print(f"{source.name} ({left:.0f}, {top:.0f}): {text.decode()}")
