"""Record Paddle's answers for the cases in cases/. Run it with a Python that has Paddle 2.6 or 3.3.

    python tests/paddle/record.py [FAMILY ...] [--only CASE ...] [--draws N] [--seed N] [--out FOLDER]

Paddle 2 saves each case in the legacy format and Paddle 3 as PIR.
"""

import os
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

os.environ.setdefault("GLOG_minloglevel", "2")
sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
import paddle

from support import draws

HERE = Path(__file__).parent
IS_PIR = paddle.__version__ >= "3"


class Rows(draws.Size):
    """The rows of a LoD tensor. `lods` has each run's offsets, from the outermost level."""

    def __new__(cls, lods):
        rows = super().__new__(cls, [lod[-1][-1] for lod in lods])
        rows.lods, rows.total = lods, draws.Size(rows)
        rows.count, rows.groups = (draws.Size(len(lod[level]) - 1 for lod in lods) for level in (-1, 0))
        return rows


class Draw(draws.Draw):
    pir = IS_PIR

    def __init__(self, seed, number):
        super().__init__(seed, number)
        self.lods = {}  # by input
        self.reference = ()  # where Paddle has no CPU kernel: plain operators that give the answers instead
        self.keeps_extras = False  # the attributes and outputs for training, which older releases saved

    def sequences(self, low=1, high=4, *, like=None, nested=False, group=2):
        """A first size for `tensor` that gives it a LoD, with as many sequences as `like` has."""

        def offsets(count, low, high):
            lengths = self.random.integers(low, high + 1, count)
            lengths[0] = max(lengths[0], 1)
            return [0, *np.cumsum(self.random.permutation(lengths)).tolist()]

        lods = []
        for run in range(len(self.runs)):
            count = like.count[run] if like else self.int(1, 4)
            outer = [offsets(count, 1, group)] if nested else []
            lods.append([*outer, offsets(outer[0][-1] if nested else count, low, high)])
        return Rows(lods)

    def tensor(self, make, *shape, dtype):
        if shape and isinstance(shape[0], Rows):
            self.lods[f"x{len(self.inputs)}"] = shape[0].lods
        return super().tensor(make, *shape, dtype=dtype)

    def declare(self, name, shape, dtype):
        levels = len(self.lods[name][0]) if name in self.lods else 0
        return paddle.static.data(name, [-1 if size is None else size for size in shape], dtype, levels)

    def weight(self, *shape, low=-1, high=1, dtype="float32"):
        value = (np.round(self.random.uniform(low, high, shape) * 64) / 64).astype(dtype)
        return paddle.create_parameter(shape, dtype, default_initializer=paddle.nn.initializer.Assign(value))

    def legacy_op(self, op_type, inputs, outputs, **attributes):
        """Append an operator that Paddle 2 has no function for. `outputs` maps slots to dtypes."""
        self.skip_if(IS_PIR)
        helper = paddle.base.layer_helper.LayerHelper(op_type)
        results = {slot: helper.create_variable_for_type_inference(dtype) for slot, dtype in outputs.items()}
        inputs = {slot: x for slot, x in inputs.items() if x is not None}
        helper.append_op(type=op_type, inputs=inputs, outputs=results, attrs=attributes)
        return list(results.values())


def record(case, seed, number):
    """Return the files of the saved program, and Paddle's answers once it has loaded them again."""
    draw = Draw(seed, number)
    main, startup, executor = paddle.static.Program(), paddle.static.Program(), paddle.static.Executor("cpu")
    with paddle.utils.unique_name.guard(), paddle.static.program_guard(main, startup):
        results = case(draw)
    results = list(results) if isinstance(results, list | tuple) else [results]
    with paddle.static.scope_guard(paddle.static.Scope()), tempfile.TemporaryDirectory() as folder:
        executor.run(startup)
        paddle.static.save_inference_model(
            f"{folder}/model", draw.inputs, results, executor, program=main, clip_extra=not draw.keeps_extras
        )
        entries = {f"file:{file.name}": np.fromfile(file, np.uint8) for file in Path(folder).iterdir()}
        if draw.reference:
            paddle.static.save_inference_model(
                f"{folder}/model", draw.inputs, list(draw.reference), executor, program=main
            )
        for run in range(len(draw.runs)):
            entries |= run_saved(f"{folder}/model", draw, run)
    return draw, entries


def run_saved(prefix, draw, run):
    executor = paddle.static.Executor("cpu")  # Paddle 2 cannot run a program with tensor arrays twice.
    program, names, fetches = paddle.static.load_inference_model(prefix, executor)
    inputs = {f"x{i}": array for i, array in enumerate(draw.runs[run]) if f"x{i}" in names}
    feeds = {name: array.copy() for name, array in inputs.items()}
    for name, lods in draw.lods.items():
        lengths = [np.diff(level).tolist() for level in lods[run]]
        feeds[name] = paddle.base.create_lod_tensor(feeds[name], lengths, paddle.CPUPlace())
        levels = zip((".lod", ".lod2"), reversed(lods[run]), strict=False)
        inputs |= {name + suffix: np.array(offsets) for suffix, offsets in levels}
    answers = executor.run(program, feeds, fetches, return_numpy=False)  # which refuses a LoD
    if any(answer is None for answer in answers):
        raise ValueError("saving lost an output")
    entries = {f"in{run}:{name}": array for name, array in inputs.items()}
    return entries | {f"out{run}:{i}": np.array(answer) for i, answer in enumerate(answers)}


if __name__ == "__main__":
    paddle.enable_static()
    warnings.simplefilter("ignore")
    traceback.extract_stack = list  # or Paddle 2 writes this machine's paths into each operator
    draws.main(HERE, __doc__, record, "-pir" if IS_PIR else "-legacy")
