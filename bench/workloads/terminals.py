"""Typing, on a connection that also carries a download."""
import shlex
import sys
from functools import partial
from pathlib import Path

from ..workload import MASTER, SHARED, Bed, Plan, ours, tuned, workload

ECHO = shlex.join([sys.executable, str(Path(__file__).parents[1] / "echo.py")])


def echo(bed: Bed, figure: str) -> Plan:
    def run(terminal: str, command: str) -> str:
        return f"{ECHO} {figure} '{terminal} bed' '{command} bed'"

    title = "Echo beside a download, p95" if figure == "p95" else "Each MiB of that download"
    return Plan(title, [
        ours("hawser", run("hawser shell", "hawser exec"), setup="hawser exec bed true"),
        tuned("ControlMaster", run(f"ssh {SHARED} -t", f"ssh {SHARED}"), setup=MASTER,
              openssh=True),
    ], check="grep -q p95 out", unit="ms")


workload("terminal/echo-dsl", "dsl", quick=True, target=(3, "ControlMaster"))(
    partial(echo, figure="p95"))
workload("terminal/echo-seeded", "seeded")(partial(echo, figure="p95"))
# ControlMaster fills the link, so the ratio is the share of it that our download keeps.
workload("terminal/echo-download-dsl", "dsl", target=(0.85, "ControlMaster"))(
    partial(echo, figure="rate"))
