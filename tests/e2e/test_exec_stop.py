"""Deadlines and interrupts: the process is gone, or the result says that it may not be."""
import signal
import subprocess

import asyncssh
import pytest

from harness import IS_ROOT, is_running, wait_for

STUBBORN = "trap '' TERM; echo $$ >pid; echo up; exec <&-; while :; do sleep 1; done"


@pytest.fixture(params=["openssh", "openssh-unprivileged", "dropbear", "tinysshd"])
def any_account(request, lab):
    kind, _, unprivileged = request.param.partition("-")
    if unprivileged and not IS_ROOT:
        pytest.skip("the same as openssh, unless we are root")
    return getattr(lab, kind)(unprivileged=bool(unprivileged))


def assert_gone(server):
    pid = int((server.home / "pid").read_text())
    wait_for(lambda: not is_running(pid), "the process to go", 2)


def stops(run):
    return [(each["outcome"], each["stop_confirmed"])
            for each in sorted(run.json("result"), key=lambda each: each["index"])]


def interrupt(hawser, server, *arguments):
    """A cancel takes the same steps as a deadline, but can wait until the command is ready."""
    (server.home / "pid").unlink(missing_ok=True)
    run = hawser.start("exec", "--json", *arguments)
    wait_for(lambda: (server.home / "pid").exists() and (server.home / "pid").read_text(), "start")
    run.signal(signal.SIGINT)
    assert run.wait().code == 130
    [result] = run.json()
    assert result["outcome"] == "cancelled"
    return result


def test_deadline_stops_a_process_that_ignores_term(hawser, any_account):
    [result] = hawser("exec", "--json", "--timeout", "1", any_account.alias, STUBBORN,
                      code=124).json()
    assert (result["outcome"], result["stop_confirmed"]) == ("timed_out", True)
    assert (result["stdout"], result["error"]["code"]) == ("up\n", "timeout")
    assert_gone(any_account)


def test_term_comes_first(hawser, any_account):
    result = interrupt(hawser, any_account, "--timeout", "60", any_account.alias,
                       "trap 'echo tidied; exit' TERM; "
                       "sh -c 'echo $$ >pid; exec sleep 60' & wait")
    assert (result["stdout"], result["stop_confirmed"]) == ("tidied\n", True)


def test_child_that_outlives_the_shell_is_killed(hawser, any_account):
    (any_account.home / "stubborn").write_text(STUBBORN)
    result = interrupt(hawser, any_account, "--timeout", "60", "--cwd", ".", any_account.alias,
                       "sh stubborn | cat")
    assert result["stop_confirmed"]
    assert_gone(any_account)


@pytest.mark.parametrize("shell", ["zsh", "fish", "tcsh"])
def test_kill_works_under_any_login_shell(lab, hawser, shell):
    server = lab.tinysshd(shell=shell)
    result = interrupt(hawser, server, "--timeout", "60", server.alias,
                       "sh -c 'echo $$ >pid; exec sleep 60'; true")
    assert result["stop_confirmed"]
    assert_gone(server)


def test_interrupt_without_a_deadline_tells_the_truth(hawser, any_account):
    result = interrupt(hawser, any_account, any_account.alias,
                       "sh -c 'echo $$ >pid; exec sleep 60'; true")
    if result["stop_confirmed"]:
        assert_gone(any_account)
    else:
        assert "may still be running" in result["error"]["message"]
        assert any_account.user == "root" or not hasattr(any_account, "version")


def test_process_out_of_reach_is_not_called_stopped(hawser, sshd):
    result = interrupt(hawser, sshd, "--timeout", "60", sshd.alias,
                       "setsid -w sh -c 'echo $$ >pid; exec sleep 60'; true")
    assert result["stop_confirmed"] is False
    assert is_running(int((sshd.home / "pid").read_text()))


def test_kill_goes_only_to_the_machine_that_ran_it(lab, hawser):
    """As behind a load balancer, each session seems to reach another address."""
    server = lab.openssh(
        'ForceCommand SSH_CONNECTION="a 1 $$ 22" exec sh -c "$SSH_ORIGINAL_COMMAND"')
    (server.home / "stubborn").write_text(STUBBORN)
    result = interrupt(hawser, server, "--timeout", "60", "--cwd", ".", server.alias,
                       "sh stubborn | cat")
    assert result["stop_confirmed"] is False
    assert is_running(int((server.home / "pid").read_text()))


def test_no_slot_leaks(lab, hawser):
    server = lab.openssh("MaxSessions 1")
    run = hawser("exec", "--json", "--timeout", "0.5", "--batch", "-", server.alias,
                 input=f"{STUBBORN}\nsleep 60\necho next\n", code=1)
    assert stops(run) == [("timed_out", True), ("timed_out", True), ("exited", None)]
    assert_gone(server)


@pytest.mark.no_pool  # there, --max-sessions limits only the caller
def test_connection_full_of_stuck_slots_is_replaced(lab, hawser):
    async def deaf(process):
        if process.command == "hang":
            process.channel._packet_handlers = {
                **process.channel._packet_handlers,
                asyncssh.constants.MSG_CHANNEL_CLOSE: lambda *ignored: None}
            process.signal_received = lambda name: None
            await process.wait_closed()
        process.exit(0)

    server = lab.scripted(process_factory=deaf)
    run = hawser("exec", "--json", "--max-sessions", "1", "--timeout", "0.5", "--batch", "-",
                 server.alias, input="hang\nnext\n", code=1)
    assert stops(run) == [("timed_out", False), ("exited", None)]
    assert server.logins == 2


def test_deadline_passes_although_the_reader_has_stalled(hawser, sshd):
    run = hawser.start("exec", "--timeout", "0.5", sshd.alias, "echo $$ >pid; exec yes",
                       stdout=subprocess.PIPE)
    assert run.wait().code == 124 and "was stopped" in run.err
    assert_gone(sshd)


def test_deadline_leaves_out_the_queue(hawser, sshd):
    run = hawser("exec", "--json", "--max-sessions", "1", "--timeout", "1.5", "--batch", "-",
                 sshd.alias, input="sleep .4\n" * 5, code=0)
    assert run.json("result")[-1]["queued_ms"] > 1500


def test_wait_limits_the_queue(hawser, sshd):
    run = hawser("exec", "--json", "--max-sessions", "1", "--wait", "1.5", "--batch", "-",
                 sshd.alias, input="sleep 1.6\ntouch ran\n", code=1)
    late = next(each for each in run.json("result") if each["index"] == 1)
    assert (late["outcome"], late["error"]["code"]) == ("not_started", "timeout")
    assert not (sshd.home / "ran").exists()


def test_interrupt_during_the_login(lab, hawser, sshd):
    relay = lab.relay(sshd)
    relay.stall()
    run = hawser.start("exec", "--json", relay.alias, "true")
    wait_for(lambda: relay.connections, "the dial")
    run.signal(signal.SIGINT)
    assert run.wait().code == 130 and run.json()[0]["outcome"] == "not_started"


def test_interrupt_accounts_for_every_line_of_a_batch(lab, hawser, sshd):
    (lab.work / "batch").write_text("echo $$ >>pids; exec sleep 60\n" * 400)
    run = hawser.start("exec", "--json", "--timeout", "60", "--batch", "batch", sshd.alias)
    pids = sshd.home / "pids"
    wait_for(lambda: pids.exists() and len(pids.read_text().split()) == 10, "ten to start")
    run.signal(signal.SIGINT)
    assert run.wait().code == 1
    [summary] = run.json("summary")
    assert (summary["cancelled"], summary["not_started"]) == (10, 390)
    assert all(each["stop_confirmed"] for each in run.json("result") if each["run_ms"])
    assert not any(is_running(int(pid)) for pid in pids.read_text().split())
