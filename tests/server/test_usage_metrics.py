"""The metrics of CPU and memory cover every process."""

import subprocess
import sys

from graphferry.server.telemetry import usage

BUSY_CHILD = """
import time
held = b"x" * (200 << 20)
while time.process_time() < 0.4: pass
print(flush=True)
input()
"""


def scrape(collector):
    return [metric.samples[0].value for metric in collector.collect()]


def test_a_child_counts_and_its_time_outlasts_it():
    collector = usage.UsageCollector()
    seconds, resident = scrape(collector)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", BUSY_CHILD], **pipes) as child:
        child.stdout.readline()
        seconds_with_it, resident_with_it = scrape(collector)
        child.communicate(b"\n")
    assert resident_with_it > resident + (150 << 20)
    assert seconds_with_it > seconds + 0.35
    assert scrape(usage.UsageCollector())[0] > seconds + 0.35


def test_the_counter_never_falls(monkeypatch):
    totals = iter([10, 12, 3, 4])
    monkeypatch.setattr(usage, "cpu_seconds", lambda _: next(totals))
    collector = usage.UsageCollector()
    assert [scrape(collector)[0] for _ in range(4)] == [10, 12, 12, 13]
