"""Padding changes no answer and no error. It is forced on the CPU here, where kernels run."""

import queue
import threading

import numpy as np
import pytest
from grpc import StatusCode

from graphferry.runtime.options import Options
from graphferry.server.core.batcher import Batcher
from graphferry.server.core.contents import from_raw, to_raw
from graphferry.server.core.cores import Cores
from graphferry.server.core.job import Job
from graphferry.server.core.padding import calls_worth_running, filler
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.scheduler import Policy
from graphferry.server.core.status import StatusError
from graphferry.server.repository.batch_sizes import batch_sizes
from graphferry.server.repository.outline import read_outline
from graphferry.server.workers.local import LocalModel
from graphferry.server.workers.recipe import Recipe
from support.serving import PATIENCE_S, write_model

SIZES = (1, 2, 4, 8, 16)

# A divisor of 0 and an id out of range fail the run.
LOOKUP = """
g (int32[N, 2] id, int32[N, 2] divisor, string[N, 2] word, int32 offset) => (int32[N, 2] y, string[N, 2] same)
<int32[4] table = {10, 20, 30, 40}, int32 offset = {0}> {
    found = Gather(table, id)
    quotient = Div(found, divisor)
    y = Add(quotient, offset)
    same = Identity(word)
}
"""


class Served(LocalModel):
    """A model behind a batcher. `runs` has the rows of each run, with its padding."""

    def __init__(self, file, sizes=SIZES, most_rows=np.inf, is_proven=True):
        outline = read_outline(file.read_bytes())
        assert outline.why_not_batchable is None
        options = Options(threads=1, is_guarded=True)
        super().__init__(Recipe("m", "1", file, 0, outline.traits, None, options, None, 0), lambda _: None, 0)
        self.batch_sizes, self.most_rows, self.runs, self.gate = sizes, most_rows, [], threading.Lock()
        policy = Policy(16, 1, False, False, max_calls=99, max_bytes=10**6, has_proven_rows=is_proven)
        self.batcher = Batcher("m", "1", self, policy, Cores(1))

    def run(self, batch):
        with self.gate:
            self.runs.append(sum(batch.run_rows))
        if self.runs[-1] > self.most_rows:
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, "the model ran out of memory")
        super().run(batch)

    def job(self, feeds, reply=None):
        specs = {name: self.signature.input(name).datatype for name in feeds}
        plan = Plan(
            self.signature, [GivenInput(name, specs[name].name, x.shape) for name, x in feeds.items()], []
        )
        contents = [to_raw(x, specs[name]) for name, x in feeds.items()]

        def encode(results):
            pairs = zip(plan.outputs, results, strict=True)
            return {
                spec.name: (y.shape, from_raw(y.raw, spec.datatype, y.shape).tolist()) for spec, y in pairs
            }

        return Job(plan, contents, sum(map(len, contents)), encode, reply)

    def answers(self, *calls):
        """The calls after the first are queued together."""
        replies = [queue.SimpleQueue() for _ in calls]
        with self.gate:
            for feeds, reply in zip(calls, replies, strict=True):
                self.batcher.submit(self.job(feeds, reply.put))
        answers = [reply.get(timeout=PATIENCE_S) for reply in replies]
        return [(x.code, str(x)) if isinstance(x, StatusError) else x for x in answers]


@pytest.fixture
def lookup(tmp_path):
    return write_model(tmp_path / "model.onnx", LOOKUP)


def call(rows, random=None, ids=4):
    random = random or np.random.default_rng(0)
    return {
        "id": random.integers(0, ids, (rows, 2), np.int32),
        "divisor": random.integers(1, 5, (rows, 2), np.int32),
        "word": random.choice(np.array([b"", b"a", b"some words"], object), (rows, 2)),
        "offset": random.integers(0, 2, (), np.int32),
    }


def assert_as_alone(padded, plain, calls):
    answers = padded.answers(*calls)
    assert answers == [plain.answers(each)[0] for each in calls]
    return answers


def test_calls_get_the_answers_and_errors_that_they_would_alone(lookup):
    random = np.random.default_rng(0)
    padded, plain = Served(lookup), Served(lookup, ())
    kinds = set()
    for _ in range(40):
        rows = random.choice([0, 1, 1, 2, 3, 3, 5, 7, 11, 17], random.integers(1, 7))
        calls = [call(count, random, ids=5 if random.random() < 0.1 else 4) for count in rows]
        kinds.update(map(type, assert_as_alone(padded, plain, calls)))
    assert kinds == {dict, tuple}
    assert set(SIZES) <= set(padded.runs)


def test_statistics_count_only_the_callers_rows(lookup):
    model = Served(lookup)
    for rows in (3, 5, 16, 17):
        model.answers(call(rows))
    assert model.runs == [4, 8, 16, 17]
    assert model.batcher.totals().rows == 41


def test_a_call_that_fits_only_without_padding_is_answered(lookup):
    model = Served(lookup, most_rows=6)
    assert_as_alone(model, Served(lookup, ()), [call(5)])
    assert model.answers(call(7)) == [(StatusCode.RESOURCE_EXHAUSTED, "the model ran out of memory")]
    assert model.runs == [8, 5, 8, 7]


def test_without_a_proof_only_calls_that_share_a_run_are_padded(lookup):
    model = Served(lookup, is_proven=False)
    model.answers(call(3), call(3), call(3))
    assert model.runs in ([16], [8, 3], [3, 8])
    model.answers(call(5))
    assert model.runs[-1] == 5


def test_no_batch_is_stacked_past_the_largest_size(lookup):
    model = Served(lookup, (1, 2, 4))
    model.answers(*[call(1)] * 12)
    assert max(model.runs) == 4


def test_the_padding_is_the_shortest_row(lookup):
    model = Served(lookup)
    long, mixed = call(1), call(3)
    long["word"][:] = b"x" * 100
    mixed["word"][:] = [[b"abc", b"d"], [b"e", b"f"], [b"", b"ghi"]]
    row = filler([model.job(long), model.job(mixed)])
    assert {name: bytes(raw) for name, raw in row.items()} == {
        "id": mixed["id"][1].tobytes(),
        "divisor": mixed["divisor"][1].tobytes(),
        "word": b"\1\0\0\0e\1\0\0\0f",
    }


@pytest.mark.parametrize(
    ("rows", "count"),
    [([1] * 3, 3), ([1] * 20, 16), ([1] * 30, 30), ([5] * 4, 3), ([9, 9], 2), ([1, 17, 20], 3), ([33], 1)],
)
def test_calls_wait_for_the_next_run_if_that_saves_much_padding(rows, count):
    assert calls_worth_running(rows, batch_sizes(64)) == count


@pytest.mark.parametrize(
    ("most", "preferred", "sizes"),
    [
        (0, [], ()),
        (1, [], (1,)),
        (12, [], (1, 2, 4, 8, 12)),
        (64, [], (1, 2, 4, 8, 16, 32, 64)),
        (64, [24, 0, -1, 65], (1, 4, 8, 16, 24, 32, 64)),
        (256, [], (1, 8, 16, 32, 64, 128, 256)),
    ],
)
def test_the_sizes(most, preferred, sizes):
    assert batch_sizes(most, preferred) == sizes
