from pathlib import Path

import numpy as np
import plugin  # noqa: F401 (registers the op)

from graphferry import Session, ir


def test_kernel_and_body():
    with ir.Program() as program:
        y = ir.ops.rms_norm(ir.data("x", (None, 2)), np.float32([1, 2]), epsilon=12.5)
    for libraries in ([Path(__file__).with_name("build") / "libops.so"], []):
        (result,) = Session(program, op_libraries=libraries, device="auto").run({"x": [[3.0, 4.0]]}, [y])
        np.testing.assert_allclose(result, [[0.6, 1.6]], rtol=1e-6)
