"""The engine under every feature: admission, lifetimes, liveness and backpressure."""
import hashlib
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import wait_for

pytestmark = pytest.mark.no_pool


@pytest.mark.parametrize("scenario", [
    "ceiling", "abort_fails_all", "loss_is_final", "release_waits_for_work", "expiry", "retire",
    "spare", "stricter_route", "threads", "callbacks", "free_in_flight", "exit_in_flight",
    "exclusive"])
def test_api(lab, sshd, scenario):
    lab.program("engine")(scenario, sshd.alias, code=0)


def test_a_spare_that_does_not_suit_makes_way_at_the_limit(lab):
    lab.program("engine")("unfit_spare", lab.openssh("MaxSessions 1", "AcceptEnv *").alias, code=0)


def test_the_metrics_example_polls_over_one_login(lab, sshd):
    out = lab.program("metrics")(sshd.alias, 1, code=0).out
    assert re.search(r"^load: [\d. ]+$", out, re.M) and re.search(r"^memory: \d+ kB$", out, re.M)
    assert sshd.logins == 1


def test_a_server_that_refuses_every_session_gives_one_clear_error(lab, hawser):
    server = lab.openssh("MaxSessions 0")
    results = hawser("exec", "--json", "--batch", "-", server.alias, input="true\n" * 30, code=1)
    assert len(results.json("result")) == 30
    for result in results.json("result"):
        assert result["outcome"] == "not_started" and "MaxSessions" in result["error"]["message"]
    assert server.logins == 1


def test_keepalives_find_a_dead_peer_and_spare_a_quiet_one(lab, sshd, hawser):
    relay = lab.relay(sshd)
    run = hawser.start("exec", "-o", "ServerAliveInterval=1", "-o", "ServerAliveCountMax=1",
                       relay.alias, "sleep 2.5; echo quiet; sleep 60")
    run.expect("quiet")
    relay.stall()
    result = run.wait()
    assert result.code == 255 and "answered nothing" in result.err


def test_a_lost_jump_host_is_named(lab, sshd, hawser):
    jump = lab.openssh()
    run = hawser.start("exec", lab.alias(sshd, ProxyJump=jump.alias), "echo up; sleep 60")
    run.expect("up")
    jump.drop_connections()
    result = run.wait()
    assert result.code == 255 and f"{jump.alias}: the connection was lost" in result.err


def written_by(pid):
    return int(re.search(r"wchar: (\d+)", Path(f"/proc/{pid}/io").read_text())[1])


def held_back_beside_a_trickle(lab, program, *arguments):
    """libssh 0.10 reopens the window for each packet of a stream that holds little."""
    writer = lab.work / "writer.py"
    writer.write_text("import os, sys\n"
                      f"open({str(lab.work / 'pid')!r}, 'w').write(str(os.getpid()))\n"
                      "for _ in range(2000):\n"
                      "    sys.stdout.buffer.write(bytes(65536)); os.write(2, b'.')\n")
    run = program.start(*arguments, f"/usr/bin/python3 {writer}", stdout=subprocess.PIPE)
    pid = int(wait_for(lambda: (lab.work / "pid").exists() and (lab.work / "pid").read_text(),
                       "the writer"))
    seen = []
    wait_for(lambda: seen.append(written_by(pid)) or len(seen) > 20 and seen[-20] == seen[-1] > 999,
             "the writer to be held back")
    assert seen[-1] < 64 << 20
    return run


def test_a_trickle_of_errors_does_not_defeat_backpressure(lab, sshd, hawser):
    run = held_back_beside_a_trickle(lab, hawser, "exec", sshd.alias)
    assert len(run.process.stdout.read()) == 2000 * 65536
    assert run.wait().stderr == b"." * 2000


def test_giving_up_such_output_leaves_the_connection_to_the_others(lab, sshd, hawser, hawser_ssh):
    del lab.env["HAWSER_NO_POOL"]
    other = hawser.start("exec", sshd.alias, "echo up; cat", stdin=subprocess.PIPE)
    other.expect("up")
    noisy = held_back_beside_a_trickle(lab, hawser_ssh, sshd.alias)
    noisy.process.terminate()
    noisy.process.wait()
    other.process.stdin.close()
    assert other.wait().code == 0 and sshd.logins == 1


def test_inherited_descriptors_keep_their_flags(sshd, hawser):
    source, feed = os.pipe()
    drain, sink = os.pipe()
    run = hawser.start("exec", sshd.alias, "cat", stdin=source, stdout=sink)
    os.write(feed, b"x")
    assert os.read(drain, 1) == b"x"
    assert os.get_blocking(source) and os.get_blocking(sink)
    os.close(feed)
    assert run.wait().code == 0
    for descriptor in source, drain, sink:
        os.close(descriptor)


def test_bytes_cross_two_jump_hosts_both_ways(lab, sshd, hawser):
    target = lab.alias(sshd, ProxyJump=lab.alias(sshd, ProxyJump=sshd.alias))
    data = os.urandom(20 << 20)
    echoed = hawser("exec", target, "cat", input=data, code=0).stdout
    assert hashlib.sha256(echoed).digest() == hashlib.sha256(data).digest()


def test_work_at_the_ceiling_draws_no_refusal(lab, hawser):
    """sshd refuses an open that arrives along with the close of the slot that it needs."""
    server = lab.openssh("MaxSessions 3")
    hawser("exec", "--max-sessions", 3, "--batch", "-", server.alias, input="true\n" * 60, code=0)
    assert server.log.count("no more sessions") <= 6  # a busy server may look too far off to ask


@pytest.mark.parametrize("options", [[], ["--connections", 1]])
def test_old_dropbear_loses_no_command_to_the_exit_of_another(lab, hawser, options):
    server = lab.dropbear()
    hawser("exec", *options, "--batch", "-", server.alias, input="true\n" * 60, code=0)
    assert server.logins == 1 or not options


@pytest.mark.parametrize("options", [[], ["--connections", 1]])
def test_commands_that_wait_for_each_other_run_side_by_side_on_dropbear(lab, hawser, options):
    lines = "until test -e go; do sleep 0.05; done\ntouch go\n"
    hawser("exec", *options, "--batch", "-", lab.dropbear().alias, input=lines, code=0)


def test_an_upload_that_keeps_the_socket_full_is_not_taken_for_unread_replies(lab, sshd, hawser):
    narrow = lab.work / "narrow.py"
    narrow.write_text("import os, time\n"
                      "while data := os.read(0, 32768):\n"
                      "    os.write(1, data); time.sleep(0.002)\n")
    proxy = f"sh -c '/usr/bin/python3 {narrow} | socat - TCP:%h:%p'"
    host = lab.alias(sshd, ProxyCommand=proxy)
    assert hawser("exec", host, "wc -c", input=bytes(12 << 20), code=0).out == f"{12 << 20}\n"
