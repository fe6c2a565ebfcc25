"""benchmarks/gpu_check.py over the stand-in, whose kernels compute nothing: it must say so, and go on."""

import json
import os
import re
import time
from dataclasses import replace

import pytest

from support.gpu_check import CHECKOUT, COMMAND, fake_sanitizer, report_and_settings, step
from support.recordings import Recording
from support.serving import write_model

COMPUTED = "tensorflow/linear/matmul-0"  # whose first node is a Transpose
ON_STRINGS = "tensorflow/strings/regex_replace-0"
BAD_INDEX = "behaviours/Gather/bad-index-fed-plain"


def named(*names):
    return f"^({'|'.join(names)})$"


def test_answers_are_judged_and_blamed_even_after_a_dead_context(gpu, tmp_path):
    (report := tmp_path / "gpu-report.md").write_text("An earlier part.\n")
    folders = [f"--out={tmp_path}", f"--work={tmp_path}", f"--pack={tmp_path / 'absent'}"]
    gpu.poison()
    done = gpu.run(
        *COMMAND, "answers", *folders, "--jobs=1", "--only", named(BAD_INDEX, COMPUTED, ON_STRINGS)
    )

    rows = map(json.loads, (tmp_path / "gpu-cases.jsonl").read_text().splitlines())
    outcomes = {row["case"]: row["outcome"] for row in rows}
    assert outcomes == {BAD_INDEX: "kills the context", COMPUTED: "wrong", ON_STRINGS: "right"}, done.stdout
    text = report.read_text()
    assert text.startswith("An earlier part.\n") and "| tensorflow | 1 | 0 | 1 | 0 |" in text
    assert f"| Transpose | wrong | 1 | {COMPUTED} |" in text
    assert text.endswith("| machine | passed |\n| answers | FAILED |\n") and done.returncode == 1


@pytest.mark.on_gpu
def test_the_cases_of_graphs_and_bad_indices_pass_but_for_their_values(gpu, tmp_path):
    behaviours = step("behaviours")
    behaviours._assert_close = lambda *_: None
    for case in behaviours.behaviours():
        if re.search("four-threads.*graphs|fed-graphs", case.name):
            case.check(step("cases").Trial("cuda", tmp_path))
    assert gpu.counts().replays > 100 and gpu.counts().misuses == 0


@pytest.mark.on_gpu
def test_a_recorded_case_is_judged_again_from_a_replayed_graph(gpu, tmp_path):
    cases, checked = step("cases"), []
    recording = Recording(CHECKOUT / "tests/tensorflow/recorded/linear.npz", "matmul-0")

    def check(recording, run_model):
        run_model(next(recording.runs())[0])
        checked.append(gpu.counts().replays)

    Recording.check = check
    cases._check_recording(recording, True, cases.Trial("cuda", tmp_path))
    assert checked[0] == 0 and checked[1] >= 2


def test_a_crash_costs_one_case():
    Verdict = step("judging").Verdict
    verdicts = step("answers").verdicts(
        lambda crashes: os._exit(1) if crashes else Verdict("right"), [0, 1, 0]
    )
    assert [verdict.outcome for verdict in verdicts] == ["right", "crashes", "right"]


def test_cases_that_time_runs_out_for_are_failures(tmp_path, monkeypatch):
    answers, (report, settings) = step("answers"), report_and_settings(tmp_path)
    monkeypatch.setattr(answers, "_work_through", lambda *_: time.sleep(600))
    chosen = [step("cases").Case("group", "family", "slow", None)]
    answers.summarise(report, chosen, answers.judge_all(chosen, replace(settings, deadline=0)))
    assert "| not run | 1 | group/family/slow |" in settings.report.read_text() and report.failures


@pytest.mark.slow
def test_the_cpu_passes_every_kind_of_case(tmp_path):
    """So a failure on a card is the card's."""
    report, settings = report_and_settings(tmp_path)
    chosen = step("answers").chosen_cases(report, settings)
    kinds = {(case.group, case.check.func): case for case in chosen}
    assert {group for group, _ in kinds} == {"behaviours", "ops", "pipelines", *step("cases").FRAMEWORKS}
    for number, case in enumerate(kinds.values()):
        verdict = step("judging").attempt(case, step("cases").Trial("cpu", tmp_path / str(number)))
        assert verdict.outcome == "right", (case.name, verdict)


@pytest.mark.slow
def test_a_finding_of_the_sanitizer_is_put_to_its_case(gpu, tmp_path, monkeypatch):
    path = f"{fake_sanitizer(tmp_path, 'memcheck')}:{os.environ['PATH']}"
    for name, value in (gpu.environment | {"PATH": path}).items():
        monkeypatch.setenv(name, value)
    report, settings = report_and_settings(tmp_path, named(BAD_INDEX, COMPUTED))
    step("sanitized_provider").run(report, settings)
    assert settings.report.read_text().endswith("| 1 | 1 | 0 | 0 |\n")
    assert [COMPUTED] in report.failures.values()


@pytest.mark.slow
def test_a_served_model_is_timed_beside_onnxruntime(gpu, tmp_path, monkeypatch):
    for name, value in gpu.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(step("serving_speed"), "CLIENTS", 1)
    report, settings = report_and_settings(tmp_path)
    file = write_model(tmp_path / "copy.onnx", "g (float[N, 2] x) => (float[N, 2] y) { y = Identity(x) }")
    step("serving_speed").compare(report, "copy", file, seconds=0.05)
    assert report.failures == {}
    assert re.fullmatch(r"(\| copy \| with(out)? \|( [\d.]+ \|){5}.*\n){2}", settings.report.read_text())
