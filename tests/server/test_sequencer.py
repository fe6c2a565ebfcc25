"""Sequences on a model whose runs the test ends by hand, and the configs that describe them."""

import random
import time

import numpy as np
import pytest
from grpc import StatusCode

from graphferry.errors import GraphferryError
from graphferry.runtime.state_mark import StateMark, StatePair
from graphferry.server import Settings
from graphferry.server.core.calls import Value, job_on
from graphferry.server.core.contents import Tensor
from graphferry.server.core.datatypes import BY_NAME
from graphferry.server.core.job import Step
from graphferry.server.core.memory import Budget
from graphferry.server.core.scheduler import Policy, Retired
from graphferry.server.core.servable import SERVING_DEFAULT, Servable
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.core.statistics import Statistics, Totals
from graphferry.server.core.status import StatusError, cancelled, invalid
from graphferry.server.repository import text_format
from graphferry.server.repository.config import Config
from graphferry.server.repository.sequence_config import Sequencing
from support.serving import wait_until

UINT8 = BY_NAME["UINT8"]
STATE = 'input_name: "past" output_name: "now" data_type: TYPE_UINT8 dims: -1'
EMPTY = f"state {{ {STATE} initial_state {{ data_type: TYPE_UINT8 dims: 0 zero_data: true }} }}"
PATIENT = f"{EMPTY} max_sequence_idle_microseconds: 600000000"


class Appender:
    """A scheduler whose answer and next state are its state followed by its input."""

    def __init__(self, version="1", max_calls=100):
        self.name, self.version, self.statistics = "m", version, Statistics()
        self.policy = Policy(0, 1, False, True, max_calls, 1000)
        vectors = {name: TensorSpec(name, UINT8, (-1,)) for name in ("x", "past", "y", "now")}
        self.signature = Signature(
            {name: vectors[name] for name in ("x", "past")},
            {name: vectors[name] for name in ("y", "now")},
            {name: TensorSpec(name, BY_NAME[kind], (1,)) for name, kind in (("go", "BOOL"), ("id", "INT32"))},
        )
        self.jobs, self.is_running = [], True

    def totals(self):
        return Totals()

    def submit(self, job):
        assert self.is_running
        self.jobs.append(job)

    def cancel(self, job):
        job.is_cancelled = True

    def retire(self):
        assert not self.jobs
        self.is_running = False

    def finish(self, position=0, failure=None):
        job = self.jobs.pop(position)
        x, past, *_ = job.contents
        joined = Tensor((len(past + x),), past + x)
        try:
            outcome = failure or (cancelled() if job.is_cancelled else job.encode([joined] * 2))
        except StatusError as status:
            outcome = status
        job.reply(outcome)

    def finish_all(self):
        while self.jobs:
            self.finish()


class Rig:
    def __init__(self, **limits):
        self.memory = Budget(1 << 20)
        self.sequencing = Sequencing(Settings(".", **limits), self.memory)

    def load(self, batching=PATIENT, mark="", **options):
        model, config = Appender(**options), Config()
        text_format.parse_into(config.message, f"sequence_batching {{ {batching} }}")
        servable = Servable("m", model.version, {SERVING_DEFAULT: model}, state_mark=mark)
        return model, self.sequencing.with_state(servable, config).scheduler()


def send(sequencer, sequence_id, text, flags=""):
    """Return the job, and a list that gets its outcome: the text so far, or a status."""
    outcomes = []

    def reply(outcome):
        outcomes.append(outcome if isinstance(outcome, StatusError) else outcome["y"].raw.decode())

    job = job_on(sequencer.signature, {"x": Value(UINT8, (len(text),), text.encode())}, [], reply)
    job.step = Step(sequence_id, "<" in flags, ">" in flags)
    try:
        sequencer.submit(job)
    except StatusError as refusal:
        reply(refusal)
    return job, outcomes


def call(model, sequencer, *step):
    _, outcomes = send(sequencer, *step)
    model.finish_all()
    return outcomes[0]


@pytest.mark.parametrize("seed", range(40))
def test_an_answer_has_every_step_since_the_start_whatever_fails(seed):
    rng, rig = random.Random(seed), Rig(max_sequences=3, max_state_bytes=40)
    model, sequencer = rig.load(max_calls=8)
    sent, texts = [], {}
    for _ in range(300):
        action = rng.random()
        if action < 0.5:
            sequence_id, letter = rng.choice([1, 2, "1", "b"]), rng.choice("abcdefgh")
            flags = "<" * (rng.random() < 0.3) + ">" * (rng.random() < 0.1)
            before = "" if "<" in flags else texts.get(sequence_id)
            expected = texts[sequence_id] = None if before is None else before + letter
            sent.append((*send(sequencer, sequence_id, letter, flags), expected))
            if ">" in flags:
                texts[sequence_id] = None
        elif action < 0.55 and sent:
            sequencer.cancel(rng.choice(sent[-6:])[0])
        elif model.jobs:
            model.finish(rng.randrange(len(model.jobs)), invalid("no") if action > 0.97 else None)
        assert sequencer.totals().sequences <= 3
        assert sequencer.totals().state_bytes == rig.memory.limit - rig.memory.free <= 40
    sequencer.retire()
    model.finish_all()

    assert all(len(outcomes) == 1 for _, outcomes, _ in sent)
    answered = [(outcome, expected) for _, (outcome,), expected in sent if isinstance(outcome, str)]
    assert [outcome for outcome, _ in answered] == [expected for _, expected in answered]
    assert max(len(outcome) for outcome, _ in answered) > 2
    assert (rig.memory.free, sequencer.is_running) == (rig.memory.limit, False)


def test_a_failed_step_fails_those_behind_it_but_not_a_new_start():
    model, sequencer = Rig().load()
    steps = [send(sequencer, 1, *step)[1] for step in (("a", "<"), ("b",), ("c", "<"), ("d",))]
    model.finish(failure=invalid("bad input"))
    model.finish_all()
    assert "an earlier step failed with INVALID_ARGUMENT (bad input)" in str(steps[1][0])
    assert steps[2:] == [["c"], ["cd"]]


def test_a_cancelled_step_leaves_those_before_it_alone():
    model, sequencer = Rig().load()
    (done, a), (_, b), (job, c), (_, d) = (send(sequencer, 1, x, "<" * (x == "a")) for x in "abcd")
    model.finish()
    sequencer.cancel(done)
    sequencer.cancel(job)
    model.finish_all()
    assert (a, b, c[0].code) == (["a"], ["ab"], StatusCode.CANCELLED)
    for failure in (d[0], call(model, sequencer, 1, "e")):
        assert "an earlier step was cancelled" in str(failure)


def test_the_limits_are_on_all_models_together():
    rig = Rig(max_sequences=2, max_state_bytes=5)
    first, second = rig.load(), rig.load(version="2")
    assert (call(*first, 1, "aa", "<"), call(*second, 1, "bb", "<")) == ("aa", "bb")
    assert "--max-sequences" in str(call(*first, 2, "c", "<"))
    assert call(*first, 1, "a") == "aaa"
    assert call(*second, 1, "b").code is StatusCode.RESOURCE_EXHAUSTED
    assert "an earlier step failed with RESOURCE_EXHAUSTED" in str(call(*second, 1, "b"))
    assert call(*first, 2, "cc", "<") == "cc"


def test_steps_that_wait_fill_the_queue():
    model, sequencer = Rig().load(max_calls=2)
    a, b, c = (send(sequencer, 1, x, "<" * (x == "a"))[1] for x in "abc")
    assert (len(model.jobs), sequencer.totals().queued_calls) == (1, 2)
    assert "queue of model 'm' is full" in str(c[0])
    model.finish_all()
    assert (a, b) == (["a"], ["ab"])
    assert "queue of model 'm' is full" in str(call(model, sequencer, 1, "d"))


def test_an_idle_sequence_expires_but_not_one_whose_step_waits():
    rig = Rig()
    model, sequencer = rig.load(f"{EMPTY} max_sequence_idle_microseconds: 1000")
    call(model, sequencer, 1, "a", "<")
    send(sequencer, 2, "b", "<")
    wait_until(lambda: rig.memory.free == rig.memory.limit)
    time.sleep(0.002)
    assert call(model, sequencer, 2, "b") == "bb"
    assert "idle for over 0.001 s" in str(call(model, sequencer, 1, "a"))


def test_a_retired_version_answers_the_steps_that_it_has():
    rig = Rig()
    (model, old), new = rig.load(), rig.load(version="2")
    a, b = (send(old, 1, x, "<" * (x == "a"))[1] for x in "ab")
    assert "it began on version 1" in str(call(*new, 1, "c"))
    old.retire()
    with pytest.raises(Retired):
        send(old, 1, "c")
    assert "version 1, on which it began, has been replaced" in str(call(*new, 1, "c"))
    model.finish_all()
    assert (a, b, old.is_running) == (["a"], ["ab"], False)


def test_a_rollback_does_not_revive_what_a_caller_left_behind():
    rig = Rig()
    old, new = rig.load(), rig.load(version="2")
    for sequence_id in (1, 2):
        call(*old, sequence_id, "a", "<")
        call(*new, sequence_id, "b", "<")
    assert call(*old, 2, "a") == "aa"  # Its caller names the version.
    new[1].retire()
    assert "version 2, on which it began" in str(call(*old, 1, "b"))
    assert call(*old, 2, "a") == "aaa"


def control(name, settings):
    return f'control_input {{ name: "{name}" control {{ {settings} }} }}'


def initial(settings):
    return f"state {{ {STATE} initial_state {{ {settings} }} }}"


BOOLS = "bool_false_true: [false, true]"
CORRID = "kind: CONTROL_SEQUENCE_CORRID"


@pytest.mark.parametrize(
    ("batching", "message"),
    [
        ("iterative_sequence: true", "`iterative_sequence` is not supported"),
        (EMPTY * 2, "the input 'past' twice"),
        (EMPTY + EMPTY.replace('"past"', '"x"'), "the output 'now' twice"),
        (EMPTY.replace('"past"', '"post"'), "no input 'post'"),
        (EMPTY.replace('"now"', '"then"'), "no output 'then'"),
        (EMPTY.replace("UINT8", "INT8"), "'past' should be TYPE_INT8, but the model has TYPE_UINT8"),
        (f"state {{ {STATE} dims: 2 dims: 2 }}", "`dims` of a state do not fit"),
        (f"state {{ {STATE.replace('-1', '-2')} }}", "`dims` of a state do not fit"),
        (f"state {{ {STATE.replace('-1', str(2**60))} }}", "more state than --max-state-bytes"),
        (initial("data_type: TYPE_INT8 dims: 1 zero_data: true"), "needs the state's `data_type`"),
        (initial("data_type: TYPE_UINT8 dims: -1 zero_data: true"), "`dims` of fixed sizes"),
        (initial("data_type: TYPE_UINT8 zero_data: true"), "`dims` of fixed sizes"),
        (initial("data_type: TYPE_UINT8 dims: 1"), "needs `zero_data` or a `data_file`"),
        (initial('data_type: TYPE_UINT8 dims: 1 data_file: "f"'), "cannot read 'initial_state/f'"),
        (f"state {{ {STATE} initial_state {{}} initial_state {{}} }}", "only one `initial_state`"),
        ('control_input { name: "go" }', "exactly one `control`"),
        (control("go", "bool_false_true: true"), "needs two values"),
        (control("go", f"{BOOLS} int32_false_true: [0, 1]"), "needs two values"),
        (control("go", "fp32_false_true: [0, 1]"), "should be TYPE_FP32"),
        (control("go", f"kind: 9 {BOOLS}"), "no `kind` of control"),
        (control("go", BOOLS) + control("id", "int32_false_true: [0, 1]"), "CONTROL_SEQUENCE_START' twice"),
        (control("go", f"{CORRID} data_type: TYPE_BOOL"), "needs only a `data_type`"),
        (control("id", f"{CORRID} data_type: TYPE_INT64"), "should be TYPE_INT64"),
    ],
)
def test_a_config_that_does_not_describe_the_model_is_refused(batching, message):
    with pytest.raises(GraphferryError, match=f"config.pbtxt: .*{message}"):
        Rig().load(batching)


MARK = StateMark("go", (StatePair("past", "now", "w"),)).as_json()


@pytest.mark.parametrize("batching", ["", f"state {{ {STATE} }}", control("go", BOOLS)])
def test_a_files_own_state_is_kept_whatever_the_config_leaves_out(batching):
    model, sequencer = Rig().load(batching, MARK)
    assert (list(sequencer.signature.inputs), list(sequencer.signature.outputs)) == (["x"], ["y"])
    send(sequencer, 1, "a", "<")
    assert model.jobs[0].contents[-1] == np.True_.tobytes()
    assert sequencer.policy.idle_seconds == 60


@pytest.mark.parametrize(
    ("batching", "mark", "message"),
    [
        (EMPTY, MARK, "holds the first value of 'past' itself"),
        ("", MARK.replace('"version": 1', '"version": 2'), "newer format"),
        ("", MARK.replace('"go"', "[]"), "damaged"),
        ("", MARK[:-1], "damaged"),
    ],
)
def test_a_mark_that_cannot_be_followed_is_refused(batching, mark, message):
    with pytest.raises(GraphferryError, match=message):
        Rig().load(batching, mark)
