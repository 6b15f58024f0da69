"""What a file in workloads/ is written with.

A workload is a function that runs inside a new testbed, makes its input, and returns a Plan.
Commands are bash lines, run in the scratch folder with the build and its test programs on PATH.
The server is "bed", and sees the same files. Each trial is: the plan's `reset`, the contender's
`background` and `setup`, its timed `command`, the plan's `check`, and the end of every process
that the trial started, the background pool too.
"""
import importlib
import os
import pkgutil
import random
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from . import workloads
from .link import Link, draw

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
# ssh at its best: options for a faster cipher, and for sharing the login that MASTER makes.
FAST_CIPHER = "-c aes128-gcm@openssh.com"
SHARED = "-o ControlPath=$BED/master"
MASTER = f"rm -f $BED/master; ssh {SHARED} -fMN bed"
ASYNCSSH = shlex.join([sys.executable, str(Path(__file__).with_name("asyncssh_peer.py"))])

T = TypeVar("T")


@dataclass(frozen=True)
class Contender:
    role: str
    name: str
    command: str
    background: str = ""  # runs throughout, such as a tunnel; counts towards CPU and memory
    setup: str = ""  # not timed: warms a connection, or waits for `background`
    needs: str = ""  # a program without which it is left out
    openssh: bool = False  # also runs with the OpenSSH that --new-openssh names


def ours(name: str, command: str, **rest: Any) -> Contender:
    """Hawser. The first of a plan is the one that the row's ratio is about."""
    return Contender("ours", name, command, **rest)


def peer(name: str, command: str, **rest: Any) -> Contender:
    """Another tool, on its defaults."""
    return Contender("default", name, command, **rest)


def tuned(name: str, command: str, **rest: Any) -> Contender:
    """Another tool, at its best settings."""
    return Contender("tuned", name, command, **rest)


@dataclass(frozen=True)
class Plan:
    title: str  # with the sizes that were chosen, such as "256 MiB down"
    contenders: Sequence[Contender]
    check: str  # fails unless the right bytes arrived; the command's output is in the file "out"
    reset: str = ""
    repeat: int = 1  # the command runs this often in a trial, and the time is that of one
    # The physical limit: these bytes over a new TCP connection, after these round trips.
    payload_bytes: int = 0
    round_trips: float = 0
    # With a unit, such as "ms", the figure is the last word of the output. Less is better.
    unit: str = ""
    timeout_s: float = 60  # a contender that takes longer is stopped, and shown as slower


@dataclass(frozen=True)
class Bed:
    link: Link
    quick: bool
    random: random.Random  # seeded by the run's seed and the row's name
    memory: Path  # the scratch folder, and the current one
    disk: Path  # a scratch folder on a real disk

    def pick(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def draw(self, low: float, high: float) -> int:
        return draw(self.random, low, high)

    def bytes_for(self, seconds: float, most: int = GIB) -> int:
        """About what the link carries in that time, and never a round number."""
        return int(min(self.link.bytes_per_s * seconds, most) * self.random.uniform(0.8, 1))

    def file(self, path: str | Path, size: int) -> Path:
        """Makes a file that does not compress, in which no block repeats. Returns its full path."""
        path = self.memory / path
        path.parent.mkdir(parents=True, exist_ok=True)
        block = memoryview(self.random.randbytes(min(size, MIB + 7)))
        with path.open("wb") as file:
            while (left := size - file.tell()) > 0:
                file.write(block[:left])
                if left > len(block) + 8:
                    file.write(left.to_bytes(8, "big"))
        return path

    def lines(self, path: str, lines: Sequence[object]) -> None:
        (self.memory / path).write_text("".join(f"{line}\n" for line in lines))

    def serve(self, command: str) -> None:
        """Starts a service on the server's side for the whole row. It is not counted."""
        subprocess.Popen(["ip", "netns", "exec", os.environ["BED_NETNS"], "bash", "-c", command],
                         stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


@dataclass(frozen=True)
class Workload:
    name: str
    plan: Callable[[Bed], Plan]
    link: str
    quick: bool
    target: tuple[float, str] | None
    max_memory_mib: float | None
    sshd_options: str
    least_share: float
    cpu_target: bool


_registry: dict[str, Workload] = {}
Planner = TypeVar("Planner", bound=Callable[[Bed], Plan])


def workload(name: str, link: str = "local", *, quick: bool = False,
             target: tuple[float, str] | None = None, max_memory_mib: float | None = None,
             sshd_options: str = "", least_share: float = 0,
             cpu_target: bool = False) -> Callable[[Planner], Planner]:
    """Adds a row; may be stacked. `link` is one of the testbed's, or "seeded". `quick` puts the
    row in the quick form. `target` is a ratio and the name of the contender that it is to.
    With `cpu_target` we are to use no more CPU than that one. `least_share` is of the limit."""
    def register(plan: Planner) -> Planner:
        assert name not in _registry, f"two workloads are named {name}"
        _registry[name] = Workload(name, plan, link, quick, target, max_memory_mib, sshd_options,
                                   least_share, cpu_target)
        return plan
    return register


def load_all() -> dict[str, Workload]:
    for module in pkgutil.iter_modules(workloads.__path__):
        importlib.import_module(f"{workloads.__name__}.{module.name}")
    return dict(sorted(_registry.items()))


def size_text(size: float) -> str:
    for unit, name in (GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB"):
        if size >= unit:
            return f"{size / unit:.{3 if size < 999 * unit else 4}g} {name}"
    return f"{size:g} bytes"
