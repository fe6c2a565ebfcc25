"""Every kernel under the stand-in host and sanitizers, the CUDA ones in the emulator."""

import pytest

from support.native_host import CPU, CUDA, Host
from support.op_suites import SUITES
from support.op_suites.nms_corners import CORNERS

every_suite = pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)


def assert_match_reference(host, suite, cases):
    answers = [suite.expected(case) for case in cases]
    for provider, waits in [(CPU, 0), (CUDA, suite.waits)][: 1 + suite.cuda]:
        replies = host.run(suite.op, provider, cases)
        for number, (reply, expected) in enumerate(zip(replies, answers, strict=True)):
            assert reply.error == ""
            suite.assert_equal(reply.outputs, expected, f"{provider}, case {number}")
            assert reply.waits <= waits


@every_suite
def test_kernels_equal_the_reference_under_the_address_sanitizer(suite, sanitized):
    cases = [*suite.large, *suite.empty, *map(suite.drawn, range(6))]
    assert_match_reference(sanitized("address"), suite, cases)


@every_suite
def test_kernels_equal_the_reference_under_the_thread_sanitizer(suite, sanitized):
    assert_match_reference(sanitized("thread"), suite, suite.large[:2])


@every_suite
def test_hostile_requests_stay_in_bounds(suite, sanitized):
    host, cases = sanitized("address"), [suite.hostile(seed) for seed in range(100)]
    on_cpu = host.run(suite.op, CPU, cases)
    assert all(reply.outputs or reply.error.startswith(f"{suite.op}: ") for reply in on_cpu)
    on_cuda = [reply.error for reply in host.run(suite.op, CUDA, cases[:6])]
    absent = [f"the library has no {suite.op} for {CUDA}"] * 6
    assert on_cuda == ([reply.error for reply in on_cpu[:6]] if suite.cuda else absent)


def test_kernels_that_copy_from_or_to_the_host_refuse_to_be_captured(sanitized):
    host = Host(*sanitized("address").command, EMULATE_CAPTURE="1")
    suites = [suite for suite in SUITES.values() if suite.cuda]
    replies = {suite.op: host.run(suite.op, CUDA, [*map(suite.drawn, range(4))]) for suite in suites}
    errors = {op: "".join(reply.error for reply in each) for op, each in replies.items()}
    refusing = {op for op, error in errors.items() if error}
    uploading = {"CombinedNms", "DistributeFpnProposals", "ViterbiDecode"}
    assert refusing == uploading | {suite.op for suite in suites if suite.waits}
    assert all("cannot be captured" in errors[op] for op in refusing)


def test_corners_of_nms(sanitized):
    assert_match_reference(
        sanitized("address"), SUITES["MulticlassNms"], [case for case, _ in CORNERS.values()]
    )
