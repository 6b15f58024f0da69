"""Runs a client in the lab's environment: to its end, in the background, or on a terminal."""
import fcntl
import json
import os
import re
import select
import shlex
import subprocess
import tempfile
import termios
import time
from array import array

from .common import SLOWDOWN, TIMEOUT_S, kill_tree, wait_for


class Output:
    """`stdout` and `stderr` are bytes; `out` and `err` are the same as text."""

    @property
    def out(self):
        return self.stdout.decode(errors="replace")

    @property
    def err(self):
        return self.stderr.decode(errors="replace")

    def json(self, kind=None):
        """The objects of --json, or those whose "type" is `kind`."""
        objects = [json.loads(line) for line in self.stdout.split(b"\n")[:-1]]
        return [each for each in objects if kind in (None, each.get("type"))]

    def __repr__(self):
        return (f"<{shlex.join(self.command)[:300]!r}: exit {self.code}, "
                f"stdout {self.stdout[-1000:]!r}, stderr {self.stderr[-2000:]!r}>")


class Result(Output):
    def __init__(self, command, code, stdout, stderr):
        self.command, self.code = command, code
        self.stdout, self.stderr = stdout or b"", stderr or b""


class Background(Output):
    """A running program. Unless the caller redirects them, its streams go to files, so it never
    blocks on them and they can be read at any time. `process` is the Popen."""

    def __init__(self, command, folder, **popen):
        self.command = command
        self._files = {name: tempfile.TemporaryFile("a+b", dir=folder)
                       for name in ("stdout", "stderr")}
        self.process = subprocess.Popen(command, **{**self._files, **popen})
        self.pid = self.process.pid

    def _read(self, name):
        descriptor = self._files[name].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0)

    stdout = property(lambda self: self._read("stdout"))
    stderr = property(lambda self: self._read("stderr"))
    code = property(lambda self: self.process.poll())

    def expect(self, pattern, stream="out", timeout=TIMEOUT_S):
        """Waits for a regular expression in all of "out" or "err" so far; returns the match."""
        def look():
            ended = self.code is not None
            match = re.search(pattern, getattr(self, stream))
            assert match or not ended, f"ended without {pattern!r}: {self}"
            return match
        return wait_for(look, f"{pattern!r} from {self}", timeout)

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, timeout=TIMEOUT_S):
        wait_for(lambda: self.code is not None, f"the end of {self}", timeout)
        return Result(self.command, self.code, self.stdout, self.stderr)

    def close(self):
        kill_tree(self.process)
        for file in (*self._files.values(), self.process.stdin, self.process.stdout,
                     self.process.stderr):
            if file and not file.closed:
                getattr(file, "raw", file).close()


class Terminal(Output):
    """A program whose controlling terminal is a new pty. `stdout` is what has been read from the
    screen. `master` and `slave` are descriptors, for termios and fcntl."""

    stderr = b""
    code = property(lambda self: self.process.poll())

    def __init__(self, command, rows, columns, **popen):
        self.command = command
        self.stdout = b""
        self._matched = 0
        self.master, self.slave = os.openpty()
        self.resize(rows, columns)
        self.initial_modes = self.modes()
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.slave)
        take_terminal = ["setsid", "--ctty"] if "stdin" not in popen else [
            "setsid", "sh", "-c", 'true <"$0"; exec "$@"', os.ttyname(self.slave)]
        self.process = subprocess.Popen(take_terminal + command, **{**streams, **popen})
        self.pid = self.process.pid

    def modes(self):
        return termios.tcgetattr(self.slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, array("H", [rows, columns, 0, 0]))

    def send(self, keys):
        keys = os.fsencode(keys)
        while keys:
            keys = keys[os.write(self.master, keys):]

    def signal(self, number):
        self.process.send_signal(number)

    def _read_until(self, condition, what, timeout):
        deadline = time.monotonic() + timeout * SLOWDOWN
        while not (value := condition()):
            assert time.monotonic() < deadline, f"timed out waiting for {what}: {self}"
            ended = self.code is not None
            if select.select([self.master], [], [], 0.02)[0]:
                self.stdout += os.read(self.master, 1 << 16)
            elif ended:
                break
        return value

    def expect(self, pattern, timeout=TIMEOUT_S):
        """Waits for a regular expression after the previous match; returns it, in bytes."""
        wanted = re.compile(os.fsencode(pattern))
        match = self._read_until(lambda: wanted.search(self.stdout, self._matched), pattern,
                                 timeout)
        assert match, f"ended without {pattern!r}: {self}"
        self._matched = match.end()
        return match

    def wait(self, timeout=TIMEOUT_S):
        self._read_until(lambda: False, "its end", timeout)
        return Result(self.command, self.code, self.stdout, b"")

    def hang_up(self):
        os.close(self.master)
        self.master = None

    def close(self):
        kill_tree(self.process)
        os.close(self.slave)
        if self.master is not None:
            self.hang_up()


class Program:
    """Arguments may be paths, numbers or bytes. `env` adds variables, or removes those set to
    None. Other keywords go to Popen. Without a pty there is no controlling terminal."""

    def __init__(self, lab, *command):
        self._lab = lab
        self._command = command
        self.path = command[0]

    def _prepare(self, arguments, env, popen):
        command = [os.fsdecode(word) if isinstance(word, bytes) else str(word)
                   for word in (*self._command, *arguments)]
        merged = {**self._lab.env, **(env or {})}
        return command, {"cwd": self._lab.work, **popen, "env": {
            name: os.fspath(value) for name, value in merged.items() if value is not None}}

    def __call__(self, *arguments, input=None, code=None, env=None, timeout=TIMEOUT_S, **popen):
        """Runs it to its end. With `code`, asserts that exit code."""
        command, popen = self._prepare(arguments, env, popen)
        streams = {"stdin": subprocess.DEVNULL if input is None else subprocess.PIPE,
                   "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, start_new_session=True, **{**streams, **popen}) as process:
            try:
                output = process.communicate(input.encode() if isinstance(input, str) else input,
                                             timeout * SLOWDOWN)
            except subprocess.TimeoutExpired as late:
                so_far = Result(command, process.poll(), late.stdout, late.stderr)
                raise AssertionError(f"timed out: {so_far}") from None
            finally:
                kill_tree(process)
        result = Result(command, process.returncode, *output)
        assert code in (None, result.code), f"expected exit {code}: {result}"
        return result

    def start(self, *arguments, env=None, **popen):
        command, popen = self._prepare(arguments, env, {"stdin": subprocess.DEVNULL, **popen})
        return self._lab.own(Background(command, self._lab.folder, start_new_session=True, **popen))

    def pty(self, *arguments, rows=24, columns=80, env=None, **popen):
        command, popen = self._prepare(arguments, {"TERM": "xterm", **(env or {})}, popen)
        return self._lab.own(Terminal(command, rows, columns, **popen))
