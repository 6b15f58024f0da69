"""The harness itself, with OpenSSH's client: other tests prove nothing if these do not hold."""
import os
import signal
import sys

import pytest

from harness import Lab, is_running, make_key, public_key, wait_for
from harness.common import ROOT, processes_with


@pytest.fixture
def ssh(lab):
    return lab.tool("ssh")


@pytest.mark.parametrize("kind", ["openssh", "dropbear", "tinysshd"])
def test_servers_count_logins_and_restart(lab, ssh, kind):
    server = getattr(lab, kind)()
    assert ssh(server.alias, "pwd", code=0).out == f"{server.home}\n"
    server.stop()
    assert "refused" in ssh(server.alias, "true", code=255).err
    server.start()
    ssh(server.alias, "true", code=0)
    assert server.logins == 2


def test_clients_see_a_private_home(lab, ssh):
    assert f"userknownhostsfile {lab.known_hosts}" in ssh("-G", "anywhere", code=0).out


@pytest.mark.parametrize("kind", ["openssh", "dropbear"])
def test_chosen_user_shell_and_password(lab, ssh, kind):
    server = getattr(lab, kind)(unprivileged=True, shell="bash", password="sesame")
    terminal = ssh.pty("-t", "-o", "PubkeyAuthentication=no", server.alias, "echo $0 $(id -u)")
    terminal.expect("password:")
    terminal.send("sesame\n")
    assert int(terminal.expect(r"bash (\d+)\r")[1]) != 0
    assert terminal.wait().code == 0


def test_terminal_is_controlling_even_with_redirected_input(lab):
    with open(os.devnull) as nothing:
        terminal = lab.tool("sh").pty("-c", "stty size </dev/tty", rows=7, stdin=nothing)
    assert terminal.wait().out == "7 80\r\n"


def test_agent(lab, ssh, sshd):
    key = make_key(lab.work / "key")
    sshd.authorize(public_key(key))
    alias = lab.alias(sshd, IdentityFile=None)
    ssh(alias, "true", code=255)
    ssh(alias, "true", env={"SSH_AUTH_SOCK": lab.agent(key)}, code=0)


def test_scripted_server(lab, ssh):
    def answer(process):
        process.stdout.write(process.command.encode())
        process.exit(3)
    server = lab.scripted(process_factory=answer)
    assert ssh(server.alias, "hello", code=3).out == "hello"
    assert server.logins == 1


def test_relay_stalls_and_cuts_at_a_byte(lab, ssh, sshd):
    relay = lab.relay(sshd)
    stalls = []
    relay.after(100_000, "down", lambda: stalls.append(relay.stall()))
    client = ssh.start(relay.alias, "cat /dev/zero")
    wait_for(lambda: stalls)
    assert relay.moved["down"] == 100_000
    relay.after(50_000, "down", relay.cut)
    relay.resume()
    assert client.wait().code == 255
    assert relay.moved["down"] == 150_000


def test_nothing_outlives_a_lab():
    with Lab() as lab:
        detach = "setsid sleep 600 >/dev/null 2>&1 & echo $!"
        pids = [int(lab.tool("sh")("-c", detach).out),
                int(lab.tool("ssh")(lab.openssh().alias, detach).out)]
        for pid in pids:
            wait_for(lambda: "sleep" in os.readlink(f"/proc/{pid}/exe"))
            os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: not any(map(is_running, pids)))
    assert not lab.folder.exists()


def test_the_pool_ends_with_its_lab():
    with Lab(pooled=True) as lab:
        lab.program("hawser")("exec", lab.openssh().alias, "true", code=0)
        [pool] = wait_for(lambda: len(pools := lab.pools()) == 1 and pools)
    assert not is_running(pool)


def test_a_sanitizer_report_fails_the_test():
    with pytest.raises(AssertionError, match="heap-use-after-free"), Lab() as lab:
        lab.tool("sh")("-c", 'path=${ASAN_OPTIONS#*=}; echo heap-use-after-free >"${path%%:*}.1"')


def test_a_kill_misses_no_process_that_was_just_being_forked(lab):
    mark = f"FORKED_IN={lab.folder}"
    forking = lab.tool("env").start(mark, "sh", "-c", "(while :; do sleep 99 & done) & wait")
    wait_for(lambda: len(processes_with(mark)) > 20)
    forking.close()
    assert processes_with(mark) == []


def test_a_stuck_test_fails_and_shows_where(lab):
    (lab.work / "test_stuck.py").write_text("import os\ndef test(): os.read(os.pipe()[0], 1)\n")
    run = lab.tool(sys.executable)("-Bm", "pytest", "-p", "conftest", code=1, env={
        "PYTHONPATH": ROOT / "tests/e2e", "HAWSER_TEST_SLOWDOWN": "0.005", "LD_PRELOAD": None})
    assert "Timeout" in run.out and "test_stuck.py:2" in run.out
