"""A seeded sample of onnx_backend.py."""

from random import Random

import onnx_backend

SLOW_TO_COMPUTE = ("attention", "pool", "conv", "loss", "entropy", "cast", "norm", "resize")


def test_a_sample_of_the_backend_models_passes(tmp_path):
    random = Random(0)
    modules = [name for name in onnx_backend.NODE_MODULES if not any(w in name for w in SLOW_TO_COMPUTE)]
    always = [name for name in modules if name.endswith((".loop", ".if_", ".cumprod"))]
    cases = onnx_backend.node_cases(random.sample(modules, 20) + always)
    held = [case for case in random.sample(cases, 40) if onnx_backend.onnxruntime_passes(case)]
    outcomes = {case.name: onnx_backend.outcome(case, tmp_path) for case in held}
    assert len(held) > 20
    assert {name: why for name, (result, why) in outcomes.items() if result != onnx_backend.PASSED} == {}
