"""Runs one trial, inside the testbed, and accounts for every process that it starts."""
import contextlib
import ctypes
import mmap
import os
import resource
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from .results import Trial
from .workload import GIB, MIB, Contender, Plan

PR_SET_CHILD_SUBREAPER = 36
UNTIMED_LIMIT_S = 300


class Failed(Exception):
    pass


def adopt_orphans() -> None:
    """Keeps daemons, such as the pool and ControlMaster, among our descendants."""
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError("cannot become a subreaper")


def _descendants(spared: frozenset[int] = frozenset()) -> dict[int, list[str]]:
    """Each one's /proc/PID/stat from the third field on. Leaves out `spared` and all below."""
    stats = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            stats[int(path.parent.name)] = path.read_text().rpartition(")")[2].split()
    found = [os.getpid()]
    for parent in found:
        found += [pid for pid, stat in stats.items()
                  if int(stat[1]) == parent and pid not in spared]
    return {pid: stats[pid] for pid in found[1:]}


def _client_cpu_s(spared: frozenset[int]) -> float:
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    ticks = sum(int(field) for stat in _descendants(spared).values() for field in stat[11:15])
    return ended.ru_utime + ended.ru_stime + ticks / os.sysconf("SC_CLK_TCK")


def _background_peak_kib(spared: frozenset[int]) -> int:
    total = 0
    for pid in _descendants(spared):
        with contextlib.suppress(OSError, IndexError):
            total += int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    return total


def _idle_s() -> float:
    return float(Path("/proc/uptime").read_text().split()[1])


def _end_all(spared: frozenset[int]) -> None:
    while pids := _descendants(spared):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for pid in pids:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)


def _start(line: str, env: dict[str, str], *wrapper: str,
           output: str = "errors") -> subprocess.Popen[bytes]:
    with open("errors", "ab") as errors, open(output, "ab") as out:
        return subprocess.Popen([*wrapper, "bash", "-eo", "pipefail", "-c", line], env=env,
                                stdin=subprocess.DEVNULL, stdout=out, stderr=errors)


def _finish(process: subprocess.Popen[bytes], step: str, timeout_s: float) -> bool:
    """False if the time ran out. (Popen.wait would poll, and so add to the time.)"""
    with open(os.pidfd_open(process.pid)) as ended:
        if not select.select([ended], [], [], timeout_s)[0]:
            return False
    if process.wait() != 0:
        said = Path("errors").read_text(errors="replace").strip()[-400:]
        raise Failed(f"{step} exited {process.returncode}: {said}")
    return True


def _step(step: str, line: str, env: dict[str, str]) -> None:
    if line and not _finish(_start(line, env), step, UNTIMED_LIMIT_S):
        raise Failed(f"{step} did not end")


def _warm_memory(payload_bytes: int) -> None:
    """A virtual machine may hand free pages back to its host within seconds, and whoever touches
    them next pays for it. So touch what the trial is about to use."""
    size = min(payload_bytes, 2 * GIB) + 128 * MIB
    mmap.mmap(-1, size, mmap.MAP_SHARED | mmap.MAP_POPULATE).close()


def _timed(plan: Plan, line: str, env: dict[str, str], timeout_s: float,
           spared: frozenset[int]) -> tuple[Trial, bool]:
    if plan.repeat > 1:
        line = f"for ((turn = 0; turn < {plan.repeat}; turn++)); do\n{line}\ndone"
    cpu_s, idle_s, start = _client_cpu_s(spared), _idle_s(), time.perf_counter()
    # GNU time, because a child of ours would inherit Python's peak memory.
    process = _start(line, env, "time", "-qf", "%M", "-o", "peak", output="out")
    finished = _finish(process, "the command", timeout_s)
    elapsed_s = time.perf_counter() - start
    busy = 1 - (_idle_s() - idle_s) / (elapsed_s * (os.cpu_count() or 1))
    peak_kib = _background_peak_kib(spared) + int(Path("peak").read_text() or 0)
    trial = Trial(elapsed_s / plan.repeat, (_client_cpu_s(spared) - cpu_s) / plan.repeat,
                  peak_kib / 1024, max(busy, 0))
    if plan.unit:
        if not finished:
            raise Failed("the command did not end")
        try:
            trial.figure = float(Path("out").read_text().split()[-1])
        except (IndexError, ValueError):
            raise Failed("the output does not end with a figure") from None
    return trial, finished


def run_trial(plan: Plan, contender: Contender, env: dict[str, str],
              timeout_s: float) -> tuple[Trial, bool]:
    """Also returns whether it finished in time. Raises Failed."""
    spared = frozenset(_descendants())
    env = {**env, "HAWSER_RUNTIME_DIR": tempfile.mkdtemp(dir=env["BED"], prefix="pool")}
    for name in "out", "errors", "peak":
        Path(name).write_bytes(b"")
    try:
        _step("reset", plan.reset, env)
        if contender.background:
            _start(contender.background, env)
        _step("setup", contender.setup, env)
        _warm_memory(plan.payload_bytes)
        trial, finished = _timed(plan, contender.command, env, timeout_s, spared)
        if finished:
            _step("the check", plan.check, env)
        return trial, finished
    finally:
        _end_all(spared)
