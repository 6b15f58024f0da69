"""A pool that is frozen, killed, stale or impossible costs no work, and none runs twice."""
import os
import signal
import socket
import struct
import time
from pathlib import Path

import pytest

from harness import IS_ROOT, is_running, wait_for
from harness.pool import Borrower, await_connection, await_start, connections, gated, pool_of

pytestmark = pytest.mark.pool
NOBODY = 65534


def warm(hawser, server, **options):
    """Returns the pool's process id."""
    hawser("exec", server.alias, "true", code=0, **options)
    return pool_of(hawser, **options)["pid"]


def kill_pool(pid):
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not is_running(pid), "the pool to die")


def test_frozen_pool_is_passed_over_and_runs_nothing_when_it_thaws(hawser, sshd):
    pid = warm(hawser, sshd)
    os.kill(pid, signal.SIGSTOP)
    patient = hawser.start("exec", sshd.alias, "echo patient >>ran")
    late = hawser("status", "--json", "--wait", "0.2", code=1).json()[0]["error"]
    assert late["code"] == "timeout" and "stop --force" in late["message"]
    hurried = hawser("exec", "-v", "--wait", "4", sshd.alias, "echo hurried >>ran", code=0)
    assert "without the background pool" in hurried.err and patient.wait().code == 0
    os.kill(pid, signal.SIGCONT)
    wait_for(lambda: pool_of(hawser)["callers"] == 0, "the pool to catch up")
    assert warm(hawser, sshd) == pid and connections(hawser)[0]["sessions"] == 2
    assert sorted((sshd.home / "ran").read_text().split()) == ["hurried", "patient"]


def test_forced_stop_ends_a_frozen_pool(hawser, sshd):
    pid = warm(hawser, sshd)
    os.kill(pid, signal.SIGSTOP)
    hawser("stop", "--wait", "0.2", code=1)
    hawser("stop", "--force", "--wait", "0.2", code=0)
    wait_for(lambda: not is_running(pid), "the pool to die")
    assert warm(hawser, sshd) != pid


def test_pool_that_freezes_under_running_work(lab, hawser):
    sshd = lab.openssh(unprivileged=True)
    borrower = Borrower(lab, sshd.alias, silence_ms=1000)
    borrower.submit(gated("a"))
    timed = hawser.start("exec", "--json", "--timeout", "600", sshd.alias, gated("b"))
    remotes = [await_start(sshd, name) for name in "ab"]
    pid = pool_of(hawser)["pid"]
    os.kill(pid, signal.SIGSTOP)
    timed.signal(signal.SIGINT)
    assert borrower.result()[0] == "unknown"
    assert borrower("echo next") == ("exited", 2, "next")
    assert timed.wait().code == 130 and timed.json()[0]["stop_confirmed"] is False
    os.kill(pid, signal.SIGCONT)
    wait_for(lambda: not is_running(remotes[0]), "the thawed pool to stop abandoned work")
    (sshd.home / "b").touch()


def test_work_that_waits_in_a_frozen_pool_is_not_called_unstarted(lab, hawser):
    server = lab.openssh("MaxSessions 1")
    hawser.start("exec", server.alias, gated("a"))
    await_start(server, "a")
    waiting = hawser.start("exec", "--json", server.alias, "true")
    await_connection(hawser, waiters=1)
    os.kill(pool_of(hawser)["pid"], signal.SIGSTOP)
    waiting.signal(signal.SIGINT)
    assert waiting.wait().code in (130, 255) and waiting.json()[0]["outcome"] != "not_started"
    assert waiting.json()[0]["stop_confirmed"] is not True
    (server.home / "a").touch()


def test_killed_pool_loses_only_what_it_had_begun(lab, hawser, sshd):
    (lab.work / "batch").write_text(f"{gated('a')}\necho 1 >>ran\necho 2 >>ran\n")
    batch = hawser.start("exec", "--json", "--max-sessions", "1", "--batch", "batch", sshd.alias)
    await_start(sshd, "a")
    kill_pool(pool_of(hawser)["pid"])
    assert batch.wait().code == 1
    assert [each["outcome"] for each in batch.json("result")] == ["unknown", "exited", "exited"]
    assert (sshd.home / "ran").read_text() == "1\n2\n"
    (sshd.home / "a").touch()


def test_suspended_caller_and_pool_keep_their_connection(lab, hawser, sshd):
    borrower = Borrower(lab, sshd.alias, silence_ms=1000)
    borrower.submit(gated("a"))
    await_start(sshd, "a")
    asleep = [pool_of(hawser)["pid"], borrower.run.pid]
    for pid in asleep:
        os.kill(pid, signal.SIGSTOP)
    hawser("status", "--wait", "3.5", code=1)  # longer than either waits for a silent peer
    for pid in asleep:
        os.kill(pid, signal.SIGCONT)
    (sshd.home / "a").touch()
    assert borrower.result() == ("exited", 1, "") and sshd.logins == 1


def test_silent_connection_fails_in_time_and_the_next_call_works(lab, hawser, sshd):
    relay = lab.relay(sshd)
    lab.configure("ServerAliveInterval 1\nServerAliveCountMax 1")
    hawser("exec", relay.alias, "true", code=0)
    running = hawser.start("exec", "--json", relay.alias, gated("a"))
    await_start(sshd, "a")
    relay.stall(new_too=False)
    assert pool_of(hawser)["running"]
    assert running.wait().code == 255 and running.json()[0]["outcome"] == "unknown"
    assert connections(hawser)[0]["error"]["code"] == "connection_lost"
    assert hawser("exec", relay.alias, "echo back", code=0).out == "back\n"
    (sshd.home / "a").touch()


def test_stale_socket_and_twenty_clients_give_one_pool(lab, hawser, sshd):
    kill_pool(warm(hawser, sshd))
    assert not pool_of(hawser)["running"] and Path(pool_of(hawser)["socket"]).is_socket()
    runs = [hawser.start("exec", sshd.alias, "true") for _ in range(20)]
    assert {(run.wait().code, run.err) for run in runs} == {(0, "")}
    wait_for(lambda: len(lab.pools()) == 1, "the pools that lost to end")
    assert sshd.logins == 2


@pytest.mark.parametrize("variable", ["HAWSER_RUNTIME_DIR", "XDG_RUNTIME_DIR", "TMPDIR"])
def test_folder_longer_than_a_socket_address(lab, hawser, sshd, variable):
    folder = lab.folder / ("long" * 40)
    folder.mkdir(0o755)
    env = {"HAWSER_RUNTIME_DIR": None, variable: folder}
    assert warm(hawser, sshd, env=env) == warm(hawser, sshd, env=env) and sshd.logins == 1
    path = Path(pool_of(hawser, env=env)["socket"])
    assert path.parent.parent == folder and path.parent.stat().st_mode & 0o777 == 0o700
    hawser("stop", env=env, code=0)
    assert not path.exists()


def test_work_that_lands_as_connection_and_pool_expire(lab, hawser, sshd):
    borrower = Borrower(lab, sshd.alias, idle_ms=1)
    for number in range(12):
        assert borrower(f"echo {number} >>ran")[0] == "exited"
    wait_for(lambda: not lab.pools(), "the pool to end")
    assert borrower("wc -l <ran")[::2] == ("exited", "12")
    borrower.finish()


def test_pool_that_ends_with_a_request_unread_is_replaced(lab, hawser, sshd):
    path = pool_of(hawser)["socket"]
    with socket.socket(socket.AF_UNIX) as ending:
        ending.bind(path)
        ending.listen()
        run = hawser.start("exec", sshd.alias, "echo once >>ran")
        with ending.accept()[0] as caller:
            assert caller.recv(1)
            os.unlink(path)
    assert run.wait().code == 0 and (sshd.home / "ran").read_text() == "once\n"
    assert pool_of(hawser)["connections"] == 1


@pytest.mark.parametrize("fault", ["unmakeable", "file", "writable", "foreign", "link"])
def test_without_a_private_folder_work_runs_in_process(lab, hawser, sshd, fault):
    folder = lab.work / "run"
    if fault == "unmakeable":
        folder = Path("/dev/null/run")
    elif fault == "file":
        folder.touch()
    elif fault == "link":
        folder.mkdir(0o755)
        (folder / f"hawser-{os.geteuid()}").symlink_to(lab.runtime)
    elif fault == "writable":
        folder.mkdir()
        folder.chmod(0o777)
    elif IS_ROOT:
        folder.mkdir(0o700)
        os.chown(folder, NOBODY, NOBODY)
    else:
        pytest.skip("giving a folder away needs root")
    run = hawser("exec", "-v", sshd.alias, "echo ran", env={"HAWSER_RUNTIME_DIR": folder}, code=0)
    assert run.out == "ran\n" and "without the background pool" in run.err
    assert not [path for path in lab.folder.rglob("pool-*")]


@pytest.mark.parametrize("program", ["/bin/true", "/no/such/program"])
def test_program_that_starts_no_pool(lab, sshd, program):
    borrower = Borrower(lab, sshd.alias, program=program)
    assert borrower("echo one") == ("exited", 1, "one") and borrower("true")[:2] == ("exited", 1)
    borrower.finish()


@pytest.mark.skipif(not IS_ROOT, reason="being another user needs root")
def test_both_ends_check_the_other_user(lab, hawser, sshd):
    def as_nobody(action):
        os.seteuid(NOBODY)
        try:
            return action()
        finally:
            os.seteuid(0)

    pid, path = warm(hawser, sshd), pool_of(hawser)["socket"]
    lab.runtime.chmod(0o755)
    os.chmod(path, 0o777)
    with socket.socket(socket.AF_UNIX) as stranger:
        as_nobody(lambda: stranger.connect(path))
        lab.runtime.chmod(0o700)
        stranger.settimeout(4)  # less than a caller of the right user is given
        assert stranger.recv(1) == b""
    kill_pool(pid)
    os.unlink(path)
    with socket.socket(socket.AF_UNIX) as impostor:
        impostor.bind(path)
        as_nobody(impostor.listen)
        assert "another user" in hawser("exec", "-v", sshd.alias, "true", code=0).err
        with impostor.accept()[0] as caller:
            assert caller.recv(1) == b""


def test_malformed_requests_cost_only_their_sender(hawser, sshd):
    pid = warm(hawser, sshd)
    for request in b"GET / HTTP/1.0\r\n\r\n", bytes(9), struct.pack(">BII", 1, 0, 1) + b"x":
        with socket.socket(socket.AF_UNIX) as caller:
            caller.connect(pool_of(hawser)["socket"])
            caller.sendall(request)
            assert caller.recv(1) == b""
    assert warm(hawser, sshd) == pid and sshd.logins == 1


@pytest.mark.slow
def test_dripped_request_trips_the_guard(hawser, sshd):
    warm(hawser, sshd)
    with socket.socket(socket.AF_UNIX) as caller, pytest.raises(BrokenPipeError):
        caller.connect(pool_of(hawser)["socket"])
        caller.sendall(struct.pack(">BII", 1, 0, 100_000))
        for _ in range(100):
            caller.sendall(b"x")
            time.sleep(0.2)
    error = pool_of(hawser)["error"]
    assert error["code"] == "guard" and "--guard pool-rate" in error["message"]
    hawser("exec", sshd.alias, "true", code=0)
