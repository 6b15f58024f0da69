"""Prompts on a terminal, through SSH_ASKPASS and through the library."""
import signal
import termios
import time

import pytest

from harness import wait_for
from harness.logins import Askpass, failure


@pytest.fixture
def host(lab):
    return lab.alias(lab.openssh(password="hunter2"), IdentityFile=None)


def test_a_new_host_and_its_password_on_a_terminal(lab, hawser, host):
    lab.known_hosts.write_text("")
    terminal = hawser.pty("exec", "-o", "ConnectTimeout=2", host, "echo done")
    terminal.expect(f"(?s)host '{host}'.*SHA256:.*yes/no")
    time.sleep(2.2)  # the person's time is not the server's
    terminal.send("yes\n")
    terminal.expect("(?s)yes\r\n.*password: ")
    terminal.send("hunter2\n")
    result = terminal.wait()
    assert result.code == 0 and "done" in result.out and "hunter2" not in result.out
    assert terminal.modes() == terminal.initial_modes


def test_standard_input_is_left_to_the_command(lab, hawser, host):
    (lab.work / "input").write_text("data\n")
    with open(lab.work / "input") as file:
        terminal = hawser.pty("exec", host, "tr a-z A-Z", stdin=file)
    terminal.expect("password: ")
    terminal.send("hunter2\n")
    terminal.expect("DATA")


@pytest.mark.parametrize("command", [["exec", "HOST", "true"], ["ls", "HOST:"]])
@pytest.mark.parametrize("ending", ["\x03", "\x04", signal.SIGTERM, signal.SIGHUP, "deadline"])
def test_echo_comes_back_on_every_way_out(hawser, host, command, ending):
    wait = ["--wait", 1] if ending == "deadline" else []
    terminal = hawser.pty(command[0], *wait, *(it.replace("HOST", host) for it in command[1:]))
    terminal.expect("password: ")
    assert wait or not terminal.modes()[3] & termios.ECHO
    if isinstance(ending, int):
        terminal.signal(ending)
    elif not wait:
        terminal.send(ending)
    assert terminal.wait().code != 0
    assert terminal.modes() == terminal.initial_modes


def test_prompts_come_one_at_a_time_while_other_hosts_work(lab, hawser, sshd, host):
    second = lab.alias(lab.openssh(password="second"), IdentityFile=None)
    passwords = {host: "hunter2", second: "second"}
    terminal = hawser.pty("exec", "-H", f"{host},{second},{sshd.alias}", "touch ran")
    first = terminal.expect(r"@(\w+)'s password: ")[1].decode()
    wait_for((sshd.home / "ran").exists)
    terminal.send(passwords.pop(first) + "\n")
    other, password = passwords.popitem()
    terminal.expect(f"@{other}'s password: ")
    terminal.send(password + "\n")
    assert terminal.wait().code == 0


@pytest.mark.parametrize("require, display, on_terminal, used", [
    (None, ":0", False, True), (None, None, False, False), (None, ":0", True, False),
    ("prefer", ":0", True, True), ("force", None, True, True), ("never", ":0", False, False)])
def test_when_the_helper_is_used(lab, hawser, host, require, display, on_terminal, used):
    askpass = Askpass(lab, "hunter2")
    env = {"SSH_ASKPASS_REQUIRE": require, "DISPLAY": display}
    client = (hawser.pty if on_terminal else hawser.start)("exec", host, "true", env=env)
    if on_terminal and not used:
        client.expect("password: ")
    else:
        assert client.wait().code == (0 if used else 255)
    assert len(askpass.asked) == used


def test_a_helper_that_is_missing_or_never_ends(lab, hawser, host):
    lab.env.update(SSH_ASKPASS=str(lab.work / "helper"), SSH_ASKPASS_REQUIRE="force")
    assert "cannot run SSH_ASKPASS" in hawser("exec", host, "true", code=255).err
    (lab.work / "helper").write_text("#!/bin/sh\nexec sleep 600\n")
    (lab.work / "helper").chmod(0o755)
    assert failure(hawser, "--wait", 1, host)["code"] == "timeout"
    wait_for(lambda: lab.processes() == lab.pools())


def test_the_library(lab, host):
    lab.known_hosts.write_text("")
    lab.program("prompts")(host, "hunter2", code=0)
