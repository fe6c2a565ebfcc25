"""Every case through the CUDA provider, in parallel processes that outlive a dead context."""

import contextlib
import json
import multiprocessing
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from gpu_steps import Settings, behaviours, cases
from gpu_steps.cases import Case
from gpu_steps.judging import CRASHES, KILLS, NOT_RUN, OUTCOMES, PASSING, Verdict, judge
from gpu_steps.report import Report
from support import recordings
from support.isolation import Died, isolated

SOURCES = [behaviours.behaviours, cases.pipelines, cases.custom_ops, cases.recordings]


def chosen_cases(report: Report, settings: Settings) -> list[Case]:
    """The families take turns, so that a run that is cut off has some of each."""
    ranks, ranked = Counter[tuple[str, str]](), []
    for source in SOURCES:
        with report.attempt(f"Listing the {source.__name__}"):
            for case in source():
                if settings.selects(case.name):
                    ranks[case.group, case.family] += case.group != "behaviours"
                    ranked.append((ranks[case.group, case.family], case))
    recordings._archive.cache_clear()  # or forked processes would share their place in each file
    return [case for _, case in sorted(ranked, key=lambda pair: pair[0])]


def verdicts(function: Callable[[Case], Verdict], share: Sequence[Case]) -> Iterator[Verdict]:
    """Yield a verdict for each case. A new process takes over from one whose context is dead."""
    done = 0
    while done < len(share):
        with contextlib.closing(isolated(function, share[done:])) as results:
            for result in results:
                done += 1
                verdict = Verdict(CRASHES, "", str(result)) if isinstance(result, Died) else result
                yield verdict
                if verdict.outcome == KILLS:
                    break


def _work_through(share: Sequence[Case], file: Path) -> None:
    lines = os.open(file, os.O_WRONLY | os.O_APPEND)
    for case, verdict in zip(share, verdicts(judge, share), strict=True):
        brief = verdict._replace(message=verdict.message.strip()[:2000])
        os.write(lines, json.dumps({"case": case.name, **brief._asdict()}).encode() + b"\n")


def judge_all(chosen: list[Case], settings: Settings) -> dict[str, Verdict]:
    """This process never touches CUDA, so it can fork."""
    (file := settings.out / "gpu-cases.jsonl").touch()
    earlier = file.stat().st_size
    fork, count = multiprocessing.get_context("fork"), min(settings.jobs, len(chosen))
    lanes = [fork.Process(target=_work_through, args=(chosen[i::count], file)) for i in range(count)]
    for lane in lanes:
        lane.start()
    for lane in lanes:
        lane.join(settings.seconds_left())
        lane.kill()
    rows = [json.loads(line) for line in file.read_bytes()[earlier:].split(b"\n")[:-1]]
    found = {row["case"]: Verdict(row["outcome"], row["operator"], row["message"]) for row in rows}
    return {case.name: found.get(case.name, Verdict(NOT_RUN, "", "There was no time.")) for case in chosen}


def summarise(report: Report, chosen: list[Case], judged: dict[str, Verdict]) -> None:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    failures: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in chosen:
        outcome, operator, _ = judged[case.name]
        counts[case.group][outcome] += 1
        if outcome not in PASSING:
            subject = operator or ("" if outcome == NOT_RUN else f"{case.group}/{case.family}")
            failures[subject, outcome].append(case)

    report.table("Answers through the CUDA provider", "Cases", *OUTCOMES)
    for group, count in counts.items():
        report.row(group, *(count[outcome] for outcome in OUTCOMES))
    if not failures:
        return
    report.table(
        "Failures, by operator or else by family", "Of", "Outcome", "Cases", "The first", "Its message"
    )
    for (subject, outcome), (first, *others) in sorted(failures.items(), key=lambda item: -len(item[1])):
        message = re.sub(r"\s+", " ", judged[first.name].message)[:400]
        report.row(subject, outcome, 1 + len(others), first.name, message)
    total = sum(map(len, failures.values()))
    report.fail(
        f"{total} of {len(chosen)} cases", "gpu-cases.jsonl has each one. Run one again with --only NAME."
    )


def run(report: Report, settings: Settings) -> None:
    if chosen := chosen_cases(report, settings):
        summarise(report, chosen, judge_all(chosen, settings))
    else:
        report.fail("The answers", f"No case is named like {settings.only!r}.")
