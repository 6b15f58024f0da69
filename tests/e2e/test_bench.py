"""The benchmark's driver: a wrong or late result is never shown as a fast one."""
import json
import sys
from xml.etree import ElementTree

import pytest

from harness import ROOT

sys.path.insert(0, str(ROOT))

from bench.chart import chart  # noqa: E402
from bench.link import Link  # noqa: E402
from bench.report import summary_table  # noqa: E402
from bench.results import Entry, Row, Trial  # noqa: E402
from bench.workload import load_all  # noqa: E402

MEASURE = """
import json, os, dataclasses
from bench import measure, row, workload as w
measure.adopt_orphans()
plan = w.Plan("t", [
    w.ours("right", "echo ok", background="echo $$ >pid; exec sleep 600",
           setup="until [ -s pid ]; do :; done"),
    w.peer("wrong", "echo no"),
    w.peer("fails", "echo ok; false | cat"),
    w.peer("late", "sleep 600"),
    w.peer("absent", "echo ok", needs="no-such-program"),
], check="echo ok | cmp - out", timeout_s=3)
result = row.measure(w.Workload("t", lambda bed: plan, "local", False, None, None, "", 0, False),
                     row.Settings(1, False, 2, None, "", None, "."))
assert not os.path.exists("/proc/" + open("pid").read().strip())
print(json.dumps(dataclasses.asdict(result)))
"""


@pytest.mark.slow
def test_trials_are_checked(lab):
    said = lab.tool(sys.executable)("-Bc", MEASURE, env={"PYTHONPATH": ROOT, "BED": lab.work},
                                    code=0)
    right, wrong, fails, late = Row.from_json(json.loads(said.out)).entries
    assert len(right.trials) == 2 and not right.failure
    assert "check" in wrong.failure and not wrong.trials
    assert "exited 1" in fails.failure
    assert late.timed_out and len(late.trials) == 1


def test_a_lost_row_stays_in_the_table_and_the_chart():
    def entry(role, name, *seconds):
        return Entry(role, name, "", [Trial(each, 0.1, 5, 0.2) for each in seconds])

    row = Row("r", "a <row>", "wan", "s", 1, (1.5, "scp"), None, [
        entry("ours", "hawser", 1.9, 2, 2.5), entry("default", "scp", 4), entry("tuned", "lftp", 1),
        Entry("tuned", "broken", "", failure="the check exited 1")])
    assert summary_table([row]).splitlines()[-1] == (
        "| a <row> | wan | 2.00 s ±15% | scp 4.00 s | 2.00× | lftp 1.00 s | 0.50× | 50% of link "
        "| 100 ms | 5.00 MiB | 1.5× scp: met (2.00×) |")
    assert {"a <row> (wan)", "0.50× lftp"} <= set(ElementTree.fromstring(chart([row])).itertext())


def test_the_limit_counts_slow_start():
    link = Link("", rtt_s=1, bytes_per_s=100_000)
    assert link.least_s(10_000, 2) == pytest.approx(2.1)
    assert link.least_s(14_480 * 7 + 1_000_000, 2) == pytest.approx(2 + 3 + 10)
    assert Link("local").least_s(1 << 30, 9) == 0


def test_every_file_of_workloads_loads():
    assert "exec/batch-local" in load_all()
