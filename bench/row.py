"""Measures one row. The driver starts this inside a testbed, with its settings as JSON."""
import json
import math
import os
import random
import re
import shutil
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from .link import Link
from .measure import Failed, adopt_orphans, run_trial
from .results import Entry, Row
from .workload import Bed, Contender, Plan, Workload, load_all

QUICK_TIMEOUT_S = 8
BRIEF_S = 3


@dataclass(frozen=True)
class Settings:
    seed: int
    quick: bool
    runs: int
    link: str | None  # in place of each row's own
    only: str  # a regular expression for the names of contenders
    new_openssh: str | None
    disk: str
    brief: bool = False

    def generator(self, workload: Workload) -> random.Random:
        return random.Random(f"{self.seed} {workload.name}")

    def link_for(self, workload: Workload) -> Link:
        generator = random.Random(f"{self.seed} {workload.name} link")
        return Link.parse(self.link or workload.link, generator)


def openssh_version(ssh: str) -> str:
    said = subprocess.run([ssh, "-V"], capture_output=True, text=True, check=True).stderr
    return str(re.findall(r"OpenSSH_([0-9.]+)", said)[0])


def _is_target(workload: Workload, name: str) -> bool:
    return workload.target is not None and name == workload.target[1]


def _field(workload: Workload, plan: Plan,
           settings: Settings) -> list[tuple[Contender, dict[str, str]]]:
    """Those who take part, each with its environment."""
    env = dict(os.environ)
    field = []
    first = next(contender for contender in plan.contenders if contender.role == "ours")
    for contender in plan.contenders:
        is_extra = (settings.quick and contender.role == "ours"
                    and not _is_target(workload, contender.name))
        if contender is not first and not (re.search(settings.only, contender.name)
                                           if settings.only else not is_extra):
            continue
        if contender.needs and not shutil.which(contender.needs):
            print(f"  {contender.name} is left out: no {contender.needs}", file=sys.stderr)
            continue
        field.append((contender, env))
        if contender.openssh and settings.new_openssh and not settings.quick:
            folder = f"{settings.new_openssh}/bin"
            name = f"{contender.name} (OpenSSH {openssh_version(f'{folder}/ssh')})"
            field.append((replace(contender, name=name),
                          {**env, "PATH": f"{folder}:{env['PATH']}"}))
    return field


def _brief_timeout_s(workload: Workload, entry: Entry, entries: list[Entry]) -> float:
    """When a peer can no longer be the best of its kind, or has taken three times as long as we."""
    if entry.role == "ours" or _is_target(workload, entry.name):
        return math.inf
    times = [other.median() * (3 if other.role == "ours" else 1) for other in entries
             if other is not entry and other.trials and not other.timed_out
             and other.role in ("ours", "default", entry.role)]
    return max(BRIEF_S, min(times, default=math.inf))


def measure(workload: Workload, settings: Settings) -> Row:
    link = settings.link_for(workload)
    bed = Bed(link, settings.quick, settings.generator(workload), Path.cwd(), Path(settings.disk))
    plan = workload.plan(bed)
    field = _field(workload, plan, settings)
    entries = [Entry(contender.role, contender.name, contender.command) for contender, _ in field]
    # Contenders take turns, so that a noisy spell does not fall on one alone.
    spent_s = dict.fromkeys((entry.name for entry in entries), 0.0)
    for _ in range(settings.runs):
        for (contender, env), entry in zip(field, entries):
            is_main = entry is entries[0] or _is_target(workload, entry.name)
            enough = settings.brief and spent_s[entry.name] >= BRIEF_S * (4 if is_main else 1)
            if entry.failure or entry.timed_out or enough:
                continue
            hurried = settings.quick and contender.role != "ours" and not plan.unit
            timeout_s = min(plan.timeout_s, QUICK_TIMEOUT_S) if hurried else plan.timeout_s
            if settings.brief and not plan.unit and plan.repeat == 1 and not entry.trials:
                timeout_s = min(timeout_s, _brief_timeout_s(workload, entry, entries))
            began = time.monotonic()
            try:
                trial, finished = run_trial(plan, contender, env, timeout_s)
            except Failed as failure:
                entry.failure = str(failure)
                continue
            spent_s[entry.name] += time.monotonic() - began
            if finished:
                entry.trials.append(trial)
            else:
                entry.trials, entry.timed_out = [trial], True
    limit_s = link.least_s(plan.payload_bytes, plan.round_trips)
    return Row(workload.name, plan.title, str(link), plan.unit or "s", 0 if plan.unit else limit_s,
               workload.target, workload.max_memory_mib, entries, workload.least_share,
               workload.cpu_target)


def main(name: str, settings: str) -> None:
    workload = load_all()[name]
    adopt_orphans()
    scratch = Path(os.environ["BED"], "work")
    scratch.mkdir()
    os.chdir(scratch)
    json.dump(asdict(measure(workload, Settings(**json.loads(settings)))), sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
