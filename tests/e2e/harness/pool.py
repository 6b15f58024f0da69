"""Looking at a lab's background pool."""
import subprocess

from .common import wait_for


def pool_of(hawser, **options):
    return hawser("status", "--json", code=0, **options).json("pool")[0]


def connections(hawser, **options):
    return hawser("status", "--json", code=0, **options).json("connection")


def await_connection(hawser, **wanted):
    """The first connection that `status` shows with those values."""
    return wait_for(lambda: next((each for each in connections(hawser)
                                  if wanted.items() <= each.items()), None), f"status {wanted}")


def gated(name):
    """A command that marks its start with NAME.up, and runs until the file NAME exists."""
    return f"echo $$ >{name}.new; mv {name}.new {name}.up; until [ -e {name} ]; do sleep .02; done"


def await_start(server, name):
    """Returns the id of the gated command's shell."""
    wait_for((server.home / f"{name}.up").exists, f"{name} to start")
    return int((server.home / f"{name}.up").read_text())


class Borrower:
    """A long-lived library client that has opted in to the pool."""

    def __init__(self, lab, host, idle_ms=180_000, silence_ms=60_000, program=None, **options):
        self.run = lab.program("pool_api").start(
            program or lab.program("hawser").path, host, idle_ms, silence_ms,
            stdin=subprocess.PIPE, **options)
        self._count = 0

    def submit(self, command):
        self.run.process.stdin.write(f"{command}\n".encode())
        self.run.process.stdin.flush()
        self._count += 1

    def result(self):
        """The last command's outcome, the client's logins so far, and a line of output."""
        self.run.expect(rf"(.*\n){{{self._count}}}")
        outcome, logins, output = self.run.out.splitlines()[self._count - 1].split(" ", 2)
        return outcome, int(logins), output

    def __call__(self, command):
        self.submit(command)
        return self.result()

    def finish(self):
        self.run.process.stdin.close()
        assert self.run.wait().code == 0 and self.run.out.endswith("no children\n")
