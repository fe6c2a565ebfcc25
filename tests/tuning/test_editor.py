"""The editor keeps a model whole, whatever a matcher replaces."""

import numpy as np
import onnx
import pytest

from graphferry.runtime.tuning import machine
from graphferry.runtime.tuning.forced import plain_and_tuned
from graphferry.runtime.tuning.graph import BLOCKED
from graphferry.runtime.tuning.matcher import matcher
from support.onnx_models import floats
from support.tuning import CHANNELS, CONV, NETWORK, PICTURE, picture, saved, scaling

pytestmark = pytest.mark.skipif(machine.block_width() is None, reason="onnxruntime has no blocked layout")

doubled = scaling(2)

LOOP = f"""
net ({PICTURE} x, int64 steps) => ({PICTURE} y) <bool go = {{1}}> {{
    outer = {CONV} (x, w)
    y = Loop(steps, go, x) <body = step (int64 i, bool more, float[] last) => (bool again, float[] next) {{
        again = Identity(more)
        next = If(more) <
            then_branch = yes () => ({PICTURE} inner) {{ inner = {CONV} (outer, w) }},
            else_branch = no () => ({PICTURE} inner) {{ inner = Neg(last) }}
        >
    }}>
}}
"""


def both(pair, feeds):
    return zip(pair.plain.run(None, feeds), pair.tuned.run(None, feeds), strict=True)


def test_nested_graphs_read_outer_constants_and_replaced_values(tmp_path):
    pair = plain_and_tuned(saved(tmp_path / "m.onnx", LOOP), [doubled])
    ((plain, tuned),) = both(pair, {"x": picture(), "steps": np.array(2)})
    assert pair.changes == {"scaled": 2}
    np.testing.assert_array_equal(tuned, 4 * plain)


def test_onnxruntimes_own_names_may_clash_between_graphs(tmp_path):
    text = f"""net ({PICTURE} x, bool go) => ({PICTURE} y) {{
        outer = {CONV} (x, w)
        y = If(go) <
            then_branch = yes () => ({PICTURE} a) {{ a = {CONV} (outer, own) }},
            else_branch = no () => ({PICTURE} b) {{ b = Neg(x) }}
        >
    }}"""
    model = onnx.load(saved(tmp_path / "m.onnx", text))
    branch = model.graph.node[1].attribute[0].g
    branch.initializer.append(onnx.numpy_helper.from_array(-floats(CHANNELS, CHANNELS, 3, 3), "own"))
    pair = plain_and_tuned(model.SerializeToString(), [doubled])
    ((plain, tuned),) = both(pair, {"x": picture(), "go": np.array(True)})
    assert pair.op_types[BLOCKED + "Conv"] == 2
    np.testing.assert_array_equal(tuned, 4 * plain)


def test_replaced_outputs_keep_their_names(tmp_path):
    text = """net (float[2] x) => (float[2] a, float[2] b, float[2] c, float[1] d, float[1] e) {
        a = Sin(x)  b = Cos(x)  c = Tan(x)  d, e = Split <num_outputs = 2> (a)
    }"""
    made = []

    @matcher("Sin", "Cos", "Tan", "Split")
    def rewired(edit, node):
        made[:] = made or [edit.add("Neg", [edit.constant([1, 2])])]
        others = {"Tan": node.input(0), "Split": edit.constant([7])}
        edit.replace(node.output, others.get(node.op_type, made[0]))

    pair = plain_and_tuned(saved(tmp_path / "m.onnx", text), [rewired])
    results = pair.tuned.run(list("abcde"), {"x": np.float32([3, 4])})
    assert [x.tolist() for x in results] == [[-1, -2], [-1, -2], [3, 4], [7], [-2]]


def test_what_nothing_reads_is_gone_before_the_next_match(tmp_path):
    seen = []

    @matcher(BLOCKED + "Conv")
    def undecided(edit, conv):
        edit.add("Neg", [conv.input(0)])

    @matcher(BLOCKED + "Conv")
    def watching(edit, conv):
        seen.append((conv.input(0).only_reader is conv, conv.output.dtype, conv.output.shape[1]))

    pair = plain_and_tuned(saved(tmp_path / "m.onnx"), [undecided, doubled, watching])
    assert seen == [(True, "float32", CHANNELS)]
    assert (pair.op_types[BLOCKED + "Conv"], pair.op_types["Neg"]) == (1, 0)


def test_a_node_that_would_read_itself_is_refused(tmp_path):
    @matcher(BLOCKED + "Conv")
    def circular(edit, conv):
        edit.replace(conv.output, edit.add("Neg", [conv.output]))

    with pytest.raises(ValueError, match="reads its own result"):
        plain_and_tuned(saved(tmp_path / "m.onnx"), [circular])


def test_an_input_with_a_default_is_no_constant_and_can_still_be_fed(tmp_path):
    text = f"""net ({PICTURE} x, float[400] shift) => ({PICTURE} y, float[400] z) {{
        y = {CONV} (x, w)  z = Neg(shift)
    }}"""
    arrays = []

    @matcher("Neg")
    def watching(edit, node):
        arrays.append(node.input(0).array)

    file = saved(tmp_path / "m.onnx", text, w=floats(CHANNELS, CHANNELS, 3, 3), shift=floats(400))
    tuned = plain_and_tuned(file, [doubled, watching]).tuned
    assert arrays == [None]
    np.testing.assert_array_equal(tuned.run(["z"], {"x": picture()})[0], -floats(400))
    assert (tuned.run(["z"], {"x": picture(), "shift": np.ones(400, "float32")})[0] == -1).all()


def test_a_file_that_lists_its_constants_as_inputs(tmp_path):
    text = NETWORK.replace(" x)", f" x, float[{CHANNELS}, {CHANNELS}, 3, 3] w)")
    pair = plain_and_tuned(saved(tmp_path / "m.onnx", text, ir_version=3, opset=8), [doubled])
    ((plain, tuned),) = both(pair, {"x": picture()})
    assert pair.tuned.inputs_with_defaults == []
    np.testing.assert_array_equal(tuned, 2 * plain)


def test_external_data_and_a_large_table_of_strings(tmp_path):
    text = f"""net ({PICTURE} x, int64 i) => ({PICTURE} y, string word) {{
        y = {CONV} (x, w)  word = Gather(words, i)
    }}"""
    words = np.array([f"word {number}" for number in range(2000)], object)
    file = saved(tmp_path / "m.onnx", text, w=floats(CHANNELS, CHANNELS, 3, 3), words=words)
    onnx.save(onnx.load(file), file, save_as_external_data=True, location="weights")
    (plain, tuned), (_, word) = both(plain_and_tuned(file, [doubled]), {"x": picture(), "i": np.array(1999)})
    np.testing.assert_array_equal(tuned, 2 * plain)
    assert word == "word 1999"


BOX = np.full((CHANNELS, CHANNELS, 3, 3), 1 / 9, "float32")
READERS = {
    "cast": "cast = Cast <to = 6> (sum)  y = Cast <to = 1> (cast)",
    "comparison": "above = Greater(sum, x)  y = Where(above, x, sum)",
    "rounding": "half = Add(sum, x)  y = Floor(half)",
    "index": "best = ArgMax <axis = 1> (sum)  y = Cast <to = 1> (best)",
    "loop": f"""y = Loop(steps, go, sum) <
        body = step (int64 i, bool more, {PICTURE} last) => (bool again, {PICTURE} next) {{
            again = Identity(more)  next = Round(last)
        }}>""",
}


@pytest.mark.parametrize("reader", READERS)
def test_only_trained_weights_may_feed_a_step(tmp_path, reader):
    text = f"""net ({PICTURE} x, int64 steps) => (float[?, ?, ?, ?] y) <bool go = {{1}}> {{
        sum = {CONV} (x, w)  {READERS[reader]}
    }}"""
    assert not plain_and_tuned(saved(tmp_path / "box.onnx", text, w=BOX), [doubled]).changes
    assert plain_and_tuned(saved(tmp_path / "trained.onnx", text), [doubled]).changes


def test_a_kernel_that_someone_wrote_down_may_feed_anything_else(tmp_path):
    assert plain_and_tuned(saved(tmp_path / "m.onnx", w=BOX), [doubled]).changes
