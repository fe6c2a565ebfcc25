"""Read the text in an image with the PP-OCR models, over gRPC. README.md says how to get and serve them."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
import tritonclient.grpc as triton
from PIL import Image, ImageDraw, ImageFont

Floats = npt.NDArray[np.float32]
Box = tuple[int, int, int, int]  # left, top, right, bottom

SAMPLE_TEXT = "The ferry leaves at 10:45"
DETECTOR_STRIDE, DETECTOR_LONGEST_SIDE = 32, 960
TEXT_THRESHOLD = 0.3
LINE_HEIGHT = 48  # what the recogniser was trained on


def draw(text: str) -> Image.Image:
    image = Image.new("RGB", (640, 160), "white")
    ImageDraw.Draw(image).text((320, 80), text, "black", ImageFont.load_default(40), anchor="mm")
    return image


def as_batch(image: Image.Image) -> Floats:
    """Both models take [1, 3, height, width]: blue, green and red, from -1 to 1."""
    pixels = np.asarray(image, np.float32)[:, :, ::-1] / np.float32(127.5) - 1
    return pixels.transpose(2, 0, 1)[np.newaxis]


def infer(client: triton.InferenceServerClient, model: str, batch: Floats) -> Floats:
    metadata = client.get_model_metadata(model)
    x = triton.InferInput(metadata.inputs[0].name, batch.shape, "FP32").set_data_from_numpy(batch)
    answer: Floats = client.infer(model, [x]).as_numpy(metadata.outputs[0].name)
    return answer


def find_lines(client: triton.InferenceServerClient, image: Image.Image) -> list[Box]:
    """The detector scores each pixel. A band of rows with high scores is a line."""
    scale = min(1, DETECTOR_LONGEST_SIDE / max(image.size))
    width, height = (max(1, round(side * scale / DETECTOR_STRIDE)) * DETECTOR_STRIDE for side in image.size)
    is_text = infer(client, "detector", as_batch(image.resize((width, height))))[0, 0] > TEXT_THRESHOLD
    bands = np.flatnonzero(np.diff(is_text.any(axis=1), prepend=False, append=False)).reshape(-1, 2)
    across, down = image.width / width, image.height / height
    boxes = []
    for top, bottom in bands:
        columns = np.flatnonzero(is_text[top:bottom].any(axis=0))
        margin = 0.75 * (bottom - top)  # The detector marks only a line's core.
        boxes.append(
            (
                max(0, round((columns[0] - margin) * across)),
                max(0, round((top - margin) * down)),
                min(image.width, round((columns[-1] + 1 + margin) * across)),
                min(image.height, round((bottom + margin) * down)),
            )
        )
    return boxes


def read_line(client: triton.InferenceServerClient, line: Image.Image, characters: Sequence[str]) -> str:
    width = max(LINE_HEIGHT, round(line.width * LINE_HEIGHT / line.height))
    scores = infer(client, "recogniser", as_batch(line.resize((width, LINE_HEIGHT))))[0]
    # CTC decoding: take each step's best class, merge repeats, and drop the blanks.
    classes = ["", *characters, " "]
    if len(classes) != scores.shape[1]:
        raise SystemExit(f"the recogniser knows {scores.shape[1] - 2} characters, not {len(characters)}")
    best = scores.argmax(axis=1)
    return "".join(classes[i] for i in best[np.diff(best, prepend=0) != 0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, help="by default, a line of text drawn here")
    parser.add_argument("--characters", required=True, type=Path, help="the recogniser's, one to a line")
    parser.add_argument("--server", default="127.0.0.1:8001")
    arguments = parser.parse_args()
    try:
        characters = arguments.characters.read_text(encoding="utf-8").splitlines()
        image = Image.open(arguments.image).convert("RGB") if arguments.image else draw(SAMPLE_TEXT)
        with triton.InferenceServerClient(arguments.server) as client:
            lines = [read_line(client, image.crop(box), characters) for box in find_lines(client, image)]
    except (OSError, UnicodeError, triton.InferenceServerException) as error:
        raise SystemExit(f"error: {error}") from None
    print("\n".join(lines) or "(no text found)")


if __name__ == "__main__":
    main()
