"""Running a part of a model that was divided for a GPU, on the CPU."""

import onnxruntime as ort

from graphferry.runtime.cuda import graphs


def answers(model, values):
    session = ort.InferenceSession(graphs.serialized(model), providers=["CPUExecutionProvider"])
    results = session.run(None, {x.name: values[x.name] for x in session.get_inputs()})
    return {x.name: result for x, result in zip(session.get_outputs(), results, strict=True)}
