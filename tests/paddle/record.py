"""Record Paddle's answers for the cases in cases/. Run it with a Python that has Paddle 2.6 or 3.3.

    python tests/paddle/record.py [FAMILY ...] [--only CASE ...] [--draws N] [--seed N] [--out FOLDER]

A case is a public function that takes a `Draw`, builds operators on its inputs, and returns their
results. Paddle 2 saves it in the legacy format and Paddle 3 as PIR.
"""

import argparse
import inspect
import os
import runpy
import sys
import tempfile
import traceback
import warnings
import zlib
from pathlib import Path

os.environ.setdefault("GLOG_minloglevel", "2")

import numpy as np
import paddle

HERE = Path(__file__).parent
IS_PIR = paddle.__version__ >= "3"


class Skip(Exception):
    """This draw is not one that the case wants."""


class Size(tuple):
    """A size that the program does not know: its value in each run."""


class Draw:
    """The random choices of one program. Every second draw has unknown sizes, and runs twice."""

    pir = IS_PIR

    def __init__(self, seed, number):
        self.random, self.number = np.random.default_rng([seed, number]), number
        self.inputs, self.runs = [], [[] for _ in range(1 + number % 2)]
        self.tolerance = 1e-4
        self.may_refuse = ""  # a phrase of the refusal that would be a right answer too
        self._turns = 0

    def skip_if(self, condition):
        if condition:
            raise Skip

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def each(self, *choices):
        """Like `pick`, but successive draws go through all the choices."""
        self._turns += 1
        return choices[(self.number + (self._turns - 1) * (self.number // len(choices) + 1)) % len(choices)]

    def flag(self):
        return self.pick(False, True)

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def float(self, low, high):
        return round(float(self.random.uniform(low, high)), 2)

    def size(self, low=1, high=4):
        """A size for `tensor` and its like, which may be unknown to the program and differ between runs."""
        return Size([self.int(low, high), self.int(low, high)]) if len(self.runs) > 1 else self.int(low, high)

    def tensor(self, make, *shape, dtype):
        """Declare an input, whose value `make(shape)` gives."""
        for run, feeds in enumerate(self.runs):
            sizes = tuple(size[run] if isinstance(size, Size) else size for size in shape)
            feeds.append(np.asarray(make(sizes)).astype(dtype).reshape(sizes))
        declared = [-1 if isinstance(size, Size) else size for size in shape]
        self.inputs.append(paddle.static.data(f"x{len(self.inputs)}", declared, dtype))
        return self.inputs[-1]

    def floats(self, *shape, low=-4, high=4, dtype="float32"):
        """Multiples of 1/64, which compress well."""
        return self.tensor(
            lambda s: np.round(self.random.uniform(low, high, s) * 64) / 64, *shape, dtype=dtype
        )

    def ints(self, *shape, low=-9, high=9, dtype="int64"):
        return self.tensor(lambda s: self.random.integers(low, high + 1, s), *shape, dtype=dtype)

    def bools(self, *shape):
        return self.ints(*shape, low=0, high=1, dtype="bool")

    def fed(self, value, dtype="int64"):
        """An input that always has this value, which the exporter does not know."""
        return self.tensor(lambda _: value, *np.shape(value), dtype=dtype)

    def weight(self, *shape, low=-1, high=1, dtype="float32"):
        value = (np.round(self.random.uniform(low, high, shape) * 64) / 64).astype(dtype)
        return paddle.create_parameter(shape, dtype, default_initializer=paddle.nn.initializer.Assign(value))

    def legacy_op(self, op_type, inputs, outputs, **attributes):
        """Append an operator that Paddle 2 has no function for. `outputs` maps slots to dtypes."""
        self.skip_if(IS_PIR)
        helper = paddle.base.layer_helper.LayerHelper(op_type)
        results = {slot: helper.create_variable_for_type_inference(dtype) for slot, dtype in outputs.items()}
        helper.append_op(type=op_type, inputs=inputs, outputs=results, attrs=attributes)
        return list(results.values())


def record(case, draw):
    """Return the files of the saved program, and Paddle's answers once it has loaded them again."""
    main, startup, executor = paddle.static.Program(), paddle.static.Program(), paddle.static.Executor("cpu")
    with paddle.utils.unique_name.guard(), paddle.static.program_guard(main, startup):
        results = case(draw)
    results = list(results) if isinstance(results, list | tuple) else [results]
    with paddle.static.scope_guard(paddle.static.Scope()), tempfile.TemporaryDirectory() as folder:
        executor.run(startup)
        paddle.static.save_inference_model(f"{folder}/model", draw.inputs, results, executor, program=main)
        program, names, fetches = paddle.static.load_inference_model(f"{folder}/model", executor)
        entries = {f"file:{file.name}": np.fromfile(file, np.uint8) for file in Path(folder).iterdir()}
        for run, arrays in enumerate(draw.runs):
            feeds = {f"x{i}": array for i, array in enumerate(arrays) if f"x{i}" in names}
            entries |= {f"in{run}:{name}": array for name, array in feeds.items()}
            copies = {name: array.copy() for name, array in feeds.items()}
            answers = executor.run(program, copies, fetches, return_numpy=False)  # which refuses a LoD
            if any(answer is None for answer in answers):
                raise ValueError("saving lost an output")
            entries |= {f"out{run}:{i}": np.array(answer) for i, answer in enumerate(answers)}
    return entries | {"tolerance": np.array(draw.tolerance), "may_refuse": np.array(draw.may_refuse)}


def record_family(file, arguments):
    entries = {}
    for name, case in runpy.run_path(str(file)).items():
        is_case = (
            inspect.isfunction(case) and not name.startswith("_") and case.__code__.co_filename == str(file)
        )
        if not is_case or (arguments.only and name not in arguments.only):
            continue
        for number in range(arguments.draws or getattr(case, "draws", 2)):
            try:
                recorded = record(case, Draw(arguments.seed + zlib.crc32(name.encode()), number))
            except Skip:
                continue
            except Exception as error:  # Random attributes need not make sense together.
                print(
                    f"Paddle refuses {name}-{number}: {' '.join(str(error).split())[-200:]}", file=sys.stderr
                )
                continue
            entries |= {f"{name}-{number}/{key}": value for key, value in recorded.items()}
    if entries:
        arguments.out.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(arguments.out / f"{file.stem}-{'pir' if IS_PIR else 'legacy'}.npz", **entries)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("families", nargs="*", help="modules of cases/; by default all")
    parser.add_argument("--only", nargs="+", help="these cases only; needs --out")
    parser.add_argument("--draws", type=int, help="for each case; by default its `draws` attribute, or 2")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=HERE / "recorded")
    arguments = parser.parse_args()
    if arguments.only and arguments.out == HERE / "recorded":
        parser.error("--only would drop the family's other cases from the repository: give --out")
    paddle.enable_static()
    warnings.simplefilter("ignore")
    traceback.extract_stack = list  # or Paddle 2 writes this machine's paths into each operator
    for file in sorted((HERE / "cases").glob("*.py")):
        if file.stem in arguments.families or not arguments.families:
            record_family(file, arguments)


if __name__ == "__main__":
    main()
