"""Times Hawser beside other tools, each row in a new testbed."""
import argparse
import fnmatch
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from .chart import chart
from .report import full_table, row_text, summary_table
from .results import Row
from .row import Settings, openssh_version
from .workload import Workload, load_all

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("HAWSER_BUILD", ROOT / "build"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=...", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help="names of rows, their folders (exec) or wildcards; default all")
    add("--list", action="store_true", help="only name the rows")
    add("--quick", action="store_true", help="the main rows, smaller, once each")
    add("--brief", action="store_true",
        help="repeat only short trials, and stop a peer once it cannot be the best")
    add("--runs", type=int, help="trials for each contender; default 3")
    add("--seed", type=int, default=random.randrange(10_000), help="for sizes and links")
    add("--link", help="local, wan, dsl, seeded or RTT_MS:MBIT:QUEUE_MS in place of each row's")
    add("--only", default="", metavar="REGEX", help="the contenders to run beside the first")
    add("--new-openssh", metavar="PREFIX", type=lambda path: os.path.abspath(path),
        help="also time the ssh and scp in PREFIX/bin")
    add("--disk", default="/var/tmp", metavar="FOLDER", help="on a real disk; default /var/tmp")
    add("--json", type=Path, default=BUILD / "bench.json", metavar="FILE",
        help="where the results go; default build/bench.json")
    add("--update", action="store_true", help="keep that file's other rows")
    add("--publish", action="store_true",
        help="measure nothing; write that file's tables and chart into docs/")
    return parser.parse_args()


def select(patterns: list[str], quick: bool) -> list[Workload]:
    workloads = load_all()
    if not patterns:
        return [workload for workload in workloads.values() if workload.quick or not quick]
    names = []
    for pattern in patterns:
        matches = fnmatch.filter(workloads, pattern) or fnmatch.filter(workloads, f"{pattern}/*")
        if not matches:
            sys.exit(f"no row matches '{pattern}'; --list names them")
        names += matches
    return [workloads[name] for name in dict.fromkeys(names)]


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    ours = subprocess.run([BUILD / "hawser", "--version"], capture_output=True, text=True).stdout
    return (f"{os.cpu_count()} cores of {model[1] if model else os.uname().machine}, "
            f"{memory_gib:.0f} GiB, Linux {os.uname().release.split('-')[0]}; "
            f"{', '.join(ours.splitlines())}; OpenSSH {openssh_version('ssh')}")


def run_row(workload: Workload, settings: Settings) -> Row | None:
    with tempfile.TemporaryDirectory(prefix="hawser-bench-", dir=settings.disk) as disk:
        done = subprocess.run(
            [ROOT / "bench/testbed", settings.link_for(workload).name, sys.executable, "-Bm",
             "bench.row", workload.name, json.dumps(asdict(replace(settings, disk=disk)))],
            cwd=ROOT, stdout=subprocess.PIPE,
            env={**os.environ, "SSHD_OPTIONS": workload.sshd_options, "HAWSER_BUILD": str(BUILD)})
    return Row.from_json(json.loads(done.stdout)) if done.returncode == 0 else None


def publish(results: dict[str, Any]) -> None:
    rows = [Row.from_json(row) for _, row in sorted(results["rows"].items())]
    seeds = ", ".join(sorted({str(seed) for seed in results["seeds"].values()}))
    sections = {"summary": f"Measured on {results['machine']}. Seed {seeds}.\n\n"
                           f"![Hawser's speed-up in each row](performance.svg)\n\n"
                           f"{summary_table(rows)}",
                "contenders": full_table(rows)}
    page = ROOT / "docs/performance.md"
    text = page.read_text()
    for name, body in sections.items():
        before, opening, rest = text.partition(f"<!-- {name} -->\n")
        text = f"{before}{opening}{body}\n{rest[rest.index(f'<!-- end of {name} -->'):]}"
    page.write_text(text)
    page.with_suffix(".svg").write_text(chart(rows))


def main() -> int:
    arguments = parse_arguments()
    if arguments.publish:
        publish(json.loads(arguments.json.read_text()))
        return 0
    workloads = select(arguments.rows, arguments.quick)
    if arguments.list:
        for workload in workloads:
            print(f"{workload.name:36} {workload.link:12} {'quick' * workload.quick}".rstrip())
        return 0

    settings = Settings(arguments.seed, arguments.quick,
                        arguments.runs or (1 if arguments.quick else 3), arguments.link,
                        arguments.only, arguments.new_openssh, arguments.disk, arguments.brief)
    results: dict[str, Any] = {"rows": {}, "seeds": {}}
    if arguments.update and arguments.json.exists():
        results = json.loads(arguments.json.read_text())
    results["machine"] = describe_machine()
    print(f"{results['machine']}\nSeed {settings.seed}. A ratio above 1 is in Hawser's favour.")
    failed = []
    for workload in workloads:
        print(flush=True)
        row = run_row(workload, settings)
        if not row or any(entry.failure or entry.timed_out
                          for entry in row.entries if entry.role == "ours"):
            failed.append(workload.name)
        if row:
            print(row_text(row))
            results["rows"][row.name], results["seeds"][row.name] = asdict(row), settings.seed
            arguments.json.write_text(json.dumps(results, indent=1))
    if failed:
        print("\nFailed:", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
