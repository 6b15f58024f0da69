"""The library's commands, through tests/programs/exec_api.c and the examples."""
import signal

import pytest


@pytest.mark.parametrize("case", ["destinations", "pause", "status", "cancel", "close", "refusals",
                                  "one-call", "threads"])
def test_api(lab, sshd, case):
    lab.program("exec_api")(case, sshd.alias, code=0)


def test_write_calls_meet_backpressure(lab, server):
    lab.program("exec_api")("duplex", server.alias, 20_000_000, code=0)


def test_blocking_example(lab, sshd):
    run = lab.program("run")(sshd.alias, "echo out; echo err >&2; exit 3", code=3)
    assert run.out.endswith("out\n") and run.err.endswith("err\n")
    closed = lab.alias(sshd, Port=lab.free_port())
    assert closed in lab.program("run")(closed, "true", code=255).err


def test_event_loop_example(lab, sshd):
    run = lab.program("event_loop").start(sshd.alias, "echo quick", "echo slow; sleep 60")
    run.expect(r"\[echo quick\] exit code 0", "err")
    run.expect("slow")
    run.signal(signal.SIGINT)
    assert run.wait().code == 1 and "was stopped" in run.err
    assert sshd.logins == 1
