"""Paths, keys, waiting and processes."""
import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("HAWSER_BUILD", ROOT / "build"))
IS_ROOT = os.geteuid() == 0
PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"
# Every deadline of the harness is multiplied by this, for sanitizers and loaded machines.
SLOWDOWN = float(os.environ.get("HAWSER_TEST_SLOWDOWN", 1))
TIMEOUT_S = 30


def find_tool(name):
    path = shutil.which(name, path=PATH)
    assert path, f"{name} is not installed: run scripts/setup test"
    return path


def wait_for(condition, what=None, timeout=TIMEOUT_S):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout * SLOWDOWN
    pause = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def join(thread):
    thread.join(TIMEOUT_S * SLOWDOWN)
    assert not thread.is_alive(), f"timed out waiting for {thread}"


def make_key(path, kind="ed25519", passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-C", "test", "-f", path],
                   check=True, stdin=subprocess.DEVNULL)
    return Path(path)


def public_key(path):
    """'TYPE BASE64' for the private key at `path`."""
    return " ".join(Path(f"{path}.pub").read_text().split()[:2])


def _proc(pid, name):
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""


def _status(pid):
    return _proc(pid, "stat").rpartition(b")")[2].split()


def _pids():
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def is_running(pid):
    """A zombie is not."""
    return _status(pid)[:1] not in ([], [b"Z"], [b"X"])


def descendants(pid):
    children = {}
    for child in _pids():
        if status := _status(child):
            children.setdefault(int(status[1]), []).append(child)
    found = list(children.get(pid, []))
    for child in found:
        found += children.get(child, [])
    return found


def processes_with(variable):
    """The processes that inherited `variable`, a NAME=VALUE that only one test has set."""
    wanted = os.fsencode(variable)
    return [pid for pid in _pids() if wanted in _proc(pid, "environ").split(b"\0")]


def kill(pids, number=signal.SIGKILL):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def _halt(pids):
    """True once all have halted. Until then they are told again: tmux wakes a halted child."""
    awake = [pid for pid in pids if _status(pid)[:1] in ([b"R"], [b"S"])]
    kill(pids, signal.SIGSTOP)
    return not awake


def kill_all(find):
    """Ends the processes that find() lists, and returns once they have let go of everything.
    They are halted first, until no new one turns up: a child forked after the last look would
    live on, and one that saw its parent die could act on that."""
    halted = set()
    while fresh := set(find()) - halted:
        halted |= fresh
        wait_for(lambda: _halt(halted), "processes to halt")
    kill(halted)
    wait_for(lambda: not any(map(is_running, halted)), "killed processes to end")


def kill_tree(process):
    """Ends a Popen and all below it."""
    if process.poll() is None:
        kill_all(lambda: [process.pid, *descendants(process.pid)])
        process.wait()
