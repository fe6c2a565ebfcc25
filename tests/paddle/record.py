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


class Draw(draws.Draw):
    pir = IS_PIR

    def declare(self, name, shape, dtype):
        return paddle.static.data(name, [-1 if size is None else size for size in shape], dtype)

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


def record(case, seed, number):
    """Return the files of the saved program, and Paddle's answers once it has loaded them again."""
    draw = Draw(seed, number)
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
    return draw, entries


if __name__ == "__main__":
    paddle.enable_static()
    warnings.simplefilter("ignore")
    traceback.extract_stack = list  # or Paddle 2 writes this machine's paths into each operator
    draws.main(HERE, __doc__, record, "-pir" if IS_PIR else "-legacy")
