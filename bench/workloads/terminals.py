"""Typing, on a connection that also carries a download."""
import shlex
import sys
from functools import partial
from pathlib import Path

from ..workload import MASTER, SHARED, Bed, Plan, ours, tuned, workload

ECHO = shlex.join([sys.executable, str(Path(__file__).parents[1] / "echo.py")])


def echo(bed: Bed, figure: str, copied: bool = True) -> Plan:
    """The download is a copied file, or else the output of a command."""
    source = bed.file("source", bed.bytes_for(10))

    def run(terminal: str, download: str) -> str:
        return f"{ECHO} {figure} '{terminal} bed' '{download}'"

    download = f"hawser cp bed:{source} -" if copied else f"hawser exec bed cat {source}"
    what = "a download" if copied else "a command's output"
    title = f"Echo beside {what}, p95" if figure == "p95" else f"Each MiB of {what} beside an echo"
    return Plan(title, [
        ours("hawser", run("hawser shell", download), setup="hawser exec bed true"),
        tuned("ControlMaster", run(f"ssh {SHARED} -t", f"ssh {SHARED} bed cat {source}"),
              setup=MASTER, openssh=True),
    ], check="grep -q p95 out", unit="ms")


workload("terminal/echo-output-dsl", "dsl", target=(3, "ControlMaster"))(
    partial(echo, figure="p95", copied=False))
workload("terminal/echo-dsl", "dsl", quick=True, target=(3, "ControlMaster"))(
    partial(echo, figure="p95"))
workload("terminal/echo-seeded", "seeded")(partial(echo, figure="p95"))
# ControlMaster fills the link, so the ratio is the share of it that our download keeps.
workload("terminal/echo-download-dsl", "dsl", target=(0.85, "ControlMaster"))(
    partial(echo, figure="rate"))
