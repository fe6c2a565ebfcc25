"""`Session(device="cuda")`. Values are real only where they pass through, or are computed on the CPU."""

from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.custom_ops import CustomOp, register
from graphferry.ir import nn, ops
from support.programs import classifier, floats


def counted(gpu, session, feeds, fetch):
    """Return what a run does once the session is warm."""
    for _ in range(3):
        before = gpu.counts()
        session.run(feeds, fetch)
    counts = gpu.counts() - before
    assert gpu.counts().misuses == 0
    return counts


def sine():
    with ir.Program() as program:
        y = ops.sin(ir.data("x", ("batch", 2, 2)), name="y")
    return program.prune([y])


@pytest.mark.on_gpu(cards=2)
@pytest.mark.parametrize(("device", "card"), [("cuda", 0), ("auto", 0), ("cuda:1", 1)])
def test_an_export_runs_on_the_chosen_card(gpu, tmp_path, device, card):
    graphferry.export(sine(), tmp_path / "out")
    assert gpu.counts().streams == 0  # Its trial and its constants took the CPU.
    session = graphferry.Session(tmp_path / "out", device=device)
    counts = counted(gpu, session, {"x": floats(3, 2, 2)}, ["y"])
    assert (counts.launches, counts.uploads, counts.downloads) == (1, 1, 1)
    assert np.flatnonzero(gpu.counts().device_bytes).tolist() == [card]


@pytest.mark.on_gpu
def test_a_card_that_is_not_there_is_refused():
    with pytest.raises(GraphferryError, match=r"(GPU|card) 1"):
        graphferry.Session(sine(), device="cuda:1").run({"x": floats(3, 2, 2)})


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "cpu:0", None])
def test_an_unknown_device_is_refused(device):
    with pytest.raises(GraphferryError, match="one of auto, cpu, cuda or cuda:N"):
        graphferry.Session(sine(), device=device)


@pytest.mark.on_gpu
@pytest.mark.slow
def test_a_training_step_copies_the_weights_once_each_way_and_resumes(gpu, tmp_path):
    with ir.Program() as program:
        loss = nn.dropout(nn.linear(ir.data("x", ("batch", 256)), 256), 0.5).mean()
        ir.optim.Adam(0.1).minimize(loss)
    state = sum(v.numpy().nbytes for v in program.variables() if v.persistable)
    session = graphferry.Session(program, device="cuda", checkpoints=tmp_path, checkpoint_every=3)
    counts = counted(gpu, session, {"x": floats(2, 256)}, [loss])
    assert state <= counts.upload_bytes < 1.02 * state
    assert 0.98 * state < counts.download_bytes < 1.02 * state
    assert graphferry.Session(program, device="cuda", checkpoints=tmp_path).steps == 3


@pytest.mark.on_gpu
def test_later_steps_leave_earlier_values_of_a_weight_alone():
    with ir.Program() as program:
        weight = ir.parameter("weight", np.zeros((2, 2, 2), np.float32))
        ir.assign(weight, ir.data("x", (2, 2, 2)))
    session, seen = graphferry.Session(program, device="cuda"), []
    for step in range(4):
        session.run({"x": np.full((2, 2, 2), step, np.float32)}, [])
        seen.append(weight.numpy())
    assert [x.mean() for x in seen] == [0, 1, 2, 3]


@pytest.mark.on_gpu
@pytest.mark.slow
def test_a_table_that_trains_by_rows_stays_on_the_host(gpu):
    with ir.Program() as program:
        rows = nn.embedding(ir.data("ids", ("batch",), "int64"), 10_000, 16, sparse=True)
        loss = nn.linear(rows, 1).mean()
        ir.optim.Adam(0.1).minimize(loss)
    counts = counted(gpu, graphferry.Session(program, device="cuda"), {"ids": [1, 5, 1]}, [loss])
    assert counts.launches
    assert counts.upload_bytes + counts.download_bytes < 10_000


@pytest.mark.on_gpu
@pytest.mark.slow
def test_a_program_in_a_cpu_scope_trains_as_on_the_cpu(gpu):
    models = []
    for device in ("cpu", "cuda"):
        model = classifier()
        operators = model.program.main.operators
        model.program.rewrite([replace(op, meta=op.meta | {"device": "cpu"}) for op in operators])
        session = graphferry.Session(model.program, device=device)
        models.append([session.run(model.batch, [model.loss])[0] for _ in range(3)])
    np.testing.assert_allclose(*models, rtol=1e-5)
    assert gpu.counts().launches == 0


@pytest.mark.on_gpu
def test_strings_bfloat16_and_python_kernels_pass_beside_the_gpu(gpu):
    register(
        CustomOp("Sums", {"x": "float32[n]"}, {"y": "float32[n]"}, domain="com.example", python=np.cumsum)
    )
    with ir.Program() as program:
        text, narrow = ir.data("text", ("n",), "string"), ir.data("narrow", ("n",), "bfloat16")
        sums = ops.sums(ir.data("x", ("n",)))
        fetch = [ops.string_concat(text, text), narrow.reshape(-1, 1), sums, ops.softmax(sums)]
    feeds = {"text": ["a", "é"], "narrow": np.array([1.5, 2], ml_dtypes.bfloat16), "x": [1, 2]}
    results = graphferry.Session(program, device="cuda").run(feeds, fetch)
    assert [x.tolist() for x in results[:3]] == [["aa", "éé"], [[1.5], [2]], [1, 3]]
    assert gpu.counts().launches


@pytest.mark.on_gpu
@pytest.mark.parametrize("feeds", [{"x": floats(3, 2, 2), "i": [0]}, {"x": floats(5, 2, 2), "i": [9]}])
@pytest.mark.slow
def test_a_failure_names_the_line_that_built_its_operator(feeds):
    with ir.Program() as program:
        y = ops.sin(ir.data("x", ("batch", 2, 2))).reshape(-1, 5, 1)
        y = ops.gather(y, ir.data("i", (1,), "int64"))
    places = []
    for device in ("cpu", "cuda"):
        with pytest.raises(GraphferryError, match=r"which was built at .*test_python_api") as caught:
            graphferry.Session(program, device=device).run(feeds, [y])
        places.append(str(caught.value).splitlines()[-1])
    assert places[0] == places[1]
