"""Record a training program and its predictions. Run it with each Paddle, as for record.py."""

import sys
import tempfile
import traceback
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
import paddle

from support import case_sources

IS_PIR = paddle.__version__ >= "3"
paddle.enable_static()
paddle.seed(0)
traceback.extract_stack = list  # or Paddle 2 writes this machine's paths into each operator

random = np.random.default_rng(0)
image, label = paddle.static.data("image", [-1, 1, 4, 4]), paddle.static.data("label", [-1, 1], "int64")
convolution, norm, linear = paddle.nn.Conv2D(1, 2, 3), paddle.nn.BatchNorm2D(2), paddle.nn.Linear(8, 3)


def network(training):
    norm.training = training
    hidden = paddle.nn.functional.relu(norm(convolution(image))).flatten(1)
    return linear(paddle.nn.functional.dropout(hidden, 0.25, training=training, mode="downscale_in_infer"))


main, executor = paddle.static.default_main_program(), paddle.static.Executor("cpu")
logits = network(training=True)
if IS_PIR:
    paddle._C_ops.set_persistable_value(logits, "logits")
loss = paddle.nn.functional.cross_entropy(logits, label)
paddle.optimizer.Adam(0.05, grad_clip=paddle.nn.ClipGradByGlobalNorm(1.0)).minimize(loss)
executor.run(paddle.static.default_startup_program())
batch = {"image": random.normal(size=(6, 1, 4, 4)).astype("float32"), "label": random.integers(0, 3, (6, 1))}
for _ in range(3):
    executor.run(main, feed=batch, fetch_list=[loss])

with tempfile.TemporaryDirectory() as folder:
    paddle.static.save(main, f"{folder}/model")
    entries = {f"file:{file.name}": np.fromfile(file, np.uint8) for file in Path(folder).iterdir()}
    paddle.static.save_inference_model(f"{folder}/test", [image], [network(training=False)], executor)
    test, _, fetches = paddle.static.load_inference_model(f"{folder}/test", executor)
(answer,) = executor.run(test, feed={"image": batch["image"]}, fetch_list=fetches)
entries |= {
    "in0:image": batch["image"],
    "out0:0": answer,
    "tolerance": 1e-5,
    "output": "logits" if IS_PIR else logits.name,
}
out = Path(__file__).parent / "recorded" / "training" / f"adam-{'pir' if IS_PIR else 'legacy'}.npz"
out.parent.mkdir(exist_ok=True)
hashes = case_sources.entry({"cnn": case_sources.Source(Path(__file__), Path(__file__).parent).whole_hash()})
np.savez_compressed(out, **{f"cnn/{key}": value for key, value in entries.items()}, **hashes)
