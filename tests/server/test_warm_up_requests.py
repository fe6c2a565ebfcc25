"""Files of warm-up requests that are odd, damaged or never end."""

import gzip
import io

import pytest

from graphferry import GraphferryError
from graphferry.protos.records import records
from graphferry.protos.tf_serving import PredictionLog
from graphferry.server.protocols.tf_serving import warm_up
from graphferry.server.repository.retrying import may_pass
from support.tf_examples import (
    CLASSIFY,
    ESTIMATOR,
    WARM_UP_FILE,
    classification,
    measuring,
    multi_inference,
    tf_records,
)


def log(examples=({},), context=None, **spec):
    request = classification("another", examples, context, **spec)
    return PredictionLog(classify_log={"request": request}).SerializeToString()


def multi_log(methods):
    request = multi_inference("another", methods, [{}])
    return PredictionLog(multi_inference_log={"request": request}).SerializeToString()


GOOD = tf_records(log())


@pytest.fixture
def file(tmp_path):
    (tmp_path / WARM_UP_FILE).parent.mkdir()
    return tmp_path / WARM_UP_FILE


def test_these_tests_write_records_as_tensorflow_does():
    written = (ESTIMATOR / WARM_UP_FILE).read_bytes()
    assert tf_records(*records(io.BytesIO(written), 1000)) == written


@pytest.mark.parametrize(
    ("content", "runs"),
    [
        (b"", 0),
        (GOOD + b"\n", 1),
        (tf_records(b"", log(version=5), log(label="canary")), 2),
        (GOOD * 1000, 1000),
        (tf_records(log() + b"\x12\x86\x80\x80\x01\x12\x81\x80\x80\x01" + bytes(2**21 + 1)), 1),
    ],
    ids=["empty", "newline", "other versions", "most records", "large response"],
)
def test_what_tensorflow_serving_takes_is_replayed_and_not_counted(file, content, runs):
    file.write_bytes(content)
    with measuring() as (servable, backends):
        warm_up.replay(servable, file, lambda: False)
        assert backends["scores"].runs == runs and servable.totals().rows == 0


@pytest.mark.parametrize(
    ("content", "number", "cause"),
    [
        (log() * 3, 1, "not an uncompressed TFRecord"),
        (gzip.compress(GOOD), 1, "not an uncompressed TFRecord"),
        (GOOD + GOOD[:-1], 2, "cut off"),
        (GOOD + GOOD.replace(b"another", b"anather"), 2, "checksum is wrong"),
        (GOOD + tf_records(b"\xff"), 2, "not a PredictionLog"),
        (tf_records(PredictionLog(session_run_log=b"").SerializeToString()), 1, "Unsupported log_type"),
        (GOOD * 2 + tf_records(log(signature="x")), 3, "No signature was found with the name: x"),
        (tf_records(multi_log({"scores": "classify"})), 1, "Unsupported signature method_name: classify"),
        (tf_records(log([])), 1, "Input is empty."),
        (tf_records(log([{}] * 3000, {"a": "x" * 100_000})), 1, "with their context; the limit is"),
        (tf_records(b"") * 1001, 1001, "exceeds the maximum (1000)"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_record_is_named_with_its_cause(file, content, number, cause):
    file.write_bytes(content)
    with measuring() as (servable, _), pytest.raises(GraphferryError) as raised:
        warm_up.replay(servable, file, lambda: False)
    assert str(raised.value).startswith(f"record {number} of {WARM_UP_FILE}: ") and cause in str(raised.value)
    assert not may_pass(raised.value)


def test_a_record_over_the_limit_is_not_read():
    with pytest.raises(GraphferryError, match="it has 11 bytes; the limit is 10"):
        list(records(io.BytesIO(tf_records(bytes(10), bytes(11))), 10))


def test_records_for_a_signature_that_cannot_be_exported_are_skipped(file, caplog):
    multi = multi_log({"scores": CLASSIFY, "odd": CLASSIFY})
    file.write_bytes(tf_records(log(signature="odd"), multi, log()))
    with measuring(problems={"odd": "no rule for tf.Odd"}) as (servable, backends):
        warm_up.replay(servable, file, lambda: False)
    assert backends["scores"].runs == 1
    assert caplog.text.count("no rule for tf.Odd") == 1 and "record 1" in caplog.text


@pytest.mark.parametrize("cause", ["no answer after", "no longer wanted"])
def test_a_call_that_never_ends_is_cancelled(file, monkeypatch, cause):
    if cause == "no answer after":
        monkeypatch.setattr(warm_up, "LONGEST_CALL_S", 0.1)
    file.write_bytes(GOOD)
    with measuring() as (servable, backends):
        backend = backends["scores"]
        backend.may_run.clear()
        with pytest.raises(GraphferryError, match=cause):
            warm_up.replay(servable, file, lambda: cause == "no longer wanted" and backend.runs > 0)
        assert backend.may_run.is_set() or not backend.runs
