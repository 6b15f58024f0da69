"""hawser shell, on a pty and inside tmux."""
import hashlib
import os
import random
import re
import resource
import signal
import socket
import termios

import pytest

from harness import is_running, wait_for

# The shell works the text out, so that an echo of the typed line cannot be taken for its output.
READY = "echo re''ady\r"


def open_shell(hawser, *arguments, **options):
    terminal = hawser.pty("shell", *arguments, **options)
    wait_for(lambda: is_raw(terminal), "raw mode")
    terminal.send(READY)
    terminal.expect("ready\r")
    return terminal


def is_raw(terminal):
    return not terminal.modes()[3] & (termios.ICANON | termios.ECHO | termios.ISIG)


def finish(terminal):
    result = terminal.wait()
    assert terminal.modes() == terminal.initial_modes
    return result


def test_a_shell_has_our_type_and_size_and_gives_its_status(hawser, server):
    terminal = open_shell(hawser, server.alias, rows=31, columns=97, env={"TERM": "vt220"})
    terminal.send("echo $TERM $(stty size)\r")
    terminal.expect("vt220 31 97")
    terminal.send("until [ \"$(stty size)\" = '40 120' ]; do sleep 0.02; done; exit 7\r")
    terminal.resize(40, 120)
    assert finish(terminal).code == 7


def test_a_command_gets_a_terminal_and_its_words_unchanged(hawser, sshd):
    assert "/dev/pts" in finish(hawser.pty("shell", sshd.alias, "tty")).out
    result = finish(hawser.pty("shell", sshd.alias, "sh", "-c", 'test -t 0 && echo "<$0>"', "a $b"))
    assert "<a $b>" in result.out
    assert finish(hawser.pty("shell", sshd.alias, "kill -TERM $$")).code == 128 + signal.SIGTERM


def test_without_a_terminal_input_is_a_script(hawser, sshd):
    result = hawser("shell", sshd.alias, input="tty; echo '\n~.' >&2; exit 3", code=3)
    assert result.out.endswith("not a tty\n") and result.err == "\n~.\n"
    assert "/dev/pts" in hawser("shell", "-tt", sshd.alias, "tty", code=0).out
    [report] = hawser("shell", "--json", sshd.alias, "echo hi; exit 4", code=4).json()
    assert (report["outcome"], report["exit_code"]) == ("exited", 4)


@pytest.mark.parametrize("words", ["shell {} 'stty -a'", "shell {} stty -a", "exec -t {} stty -a"])
def test_modes_arrive_or_the_user_is_told_how_to_set_them(lab, hawser, sshd, words):
    version = re.search(r"libssh (\d+)\.(\d+)", hawser("--version").out).groups()
    line = f"stty erase ^H iutf8; hawser {words.format(sshd.alias)}"
    shown = lab.tool("sh").pty("-c", line).wait()
    if tuple(map(int, version)) >= (0, 11):
        assert "erase = ^H" in shown.out and " iutf8" in shown.out and "libssh" not in shown.out
    else:
        advice = re.search(r"cannot send terminal modes.*run: (stty .*\d)", shown.out)[1]
        assert "erase = ^H" in hawser.pty("shell", sshd.alias, f"{advice}; stty -a").wait().out


def test_escapes_work_only_at_the_start_of_a_line(hawser, sshd):
    terminal = open_shell(hawser, sshd.alias)
    terminal.send("echo pid $$; exec od -An -c -w1 -v\r")
    pid = int(terminal.expect(r"pid (\d+)")[1])
    terminal.send("a~.\r~~.\r~x\r~?")
    terminal.expect("Supported escape sequences")
    terminal.expect("itself")
    terminal.send("~")
    terminal.send(".")
    result = finish(terminal)
    assert result.code == 130 and "disconnected" in result.out
    wait_for(lambda: not is_running(pid), "the hang-up")


def test_escaped_keys_arrive_as_ssh_sends_them(hawser, sshd):
    terminal = hawser.pty("shell", sshd.alias, "stty raw -echo; echo go; head -c 14 >keys")
    terminal.expect("go")
    terminal.send("a~.\r~~.\r~x\r\x03\x1a\x13\x00")
    assert finish(terminal).code == 0
    assert (sshd.home / "keys").read_bytes() == b"a~.\r~.\r~x\r\x03\x1a\x13\x00"


@pytest.mark.no_pool
@pytest.mark.parametrize("command", [["shell"], ["exec", "-t"]], ids=" ".join)
def test_nothing_is_shown_before_the_terminal_is_raw(lab, sshd, command):
    """Or keys that answer the first prompt would be taken as a line, or as a signal."""
    slowed = lab.hampered("hawser", "rt_sigaction", "delay_enter=5ms")
    terminal = slowed.pty(*command, sshd.alias, "echo go; cat")
    terminal.expect("go")
    assert is_raw(terminal)


@pytest.mark.parametrize("escape, keys", [("none", "~.\r"), ("^A", "~.\r\x01.")])
def test_the_escape_can_be_changed(hawser, sshd, escape, keys):
    terminal = hawser.pty("shell", "-e", escape, sshd.alias, 'echo go;read x;echo "<$x>";read x')
    terminal.expect("go")
    terminal.send(keys[:3])
    terminal.expect("<~.>")
    terminal.send(keys[3:] or "\r")
    assert finish(terminal).code == (0 if escape == "none" else 130)


def test_the_escape_works_on_a_link_that_has_stalled(lab, hawser, sshd):
    relay = lab.relay(sshd)
    terminal = open_shell(hawser, relay.alias)
    relay.stall()
    terminal.send("ls\r~.")
    assert finish(terminal).code == 130


@pytest.mark.parametrize("name", ["TERM", "HUP", "INT", "QUIT", "USR1", "ALRM"])
def test_a_signal_leaves_the_terminal_as_it_was(hawser, sshd, name):
    terminal = open_shell(hawser, sshd.alias,
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))
    number = signal.Signals[f"SIG{name}"]
    terminal.signal(number)
    assert finish(terminal).code in (130, -number)


def test_a_lost_connection_leaves_the_terminal_as_it_was(lab, hawser, sshd):
    relay = lab.relay(sshd)
    terminal = open_shell(hawser, relay.alias)
    relay.cut()
    result = finish(terminal)
    assert result.code == 255 and f"{relay.alias}: " in result.out
    assert "\x1b[?25h" in result.out and "\x1b[?1049l" in result.out


def test_suspending_gives_the_terminal_back_until_fg(lab, sshd):
    local = lab.tool("sh").pty("-i", env={"PS1": "local> "})
    local.expect("local> ")
    local.send(f"hawser shell {sshd.alias} 'echo re\"\"ady; read x; stty size'\r")
    local.expect("ready")
    wait_for(lambda: is_raw(local), "raw mode")
    local.send("~\x1a")
    local.expect("local> ")
    assert local.modes() == local.initial_modes
    local.resize(33, 77)
    local.send("fg\r")
    wait_for(lambda: is_raw(local), "raw mode again")
    local.expect("hawser shell")


@pytest.mark.parametrize("command", [["shell"], ["exec", "-t"]], ids=" ".join)
def test_a_terminal_that_cannot_start_says_why(lab, hawser, sshd, command):
    for host, said in ((lab.alias(sshd, Port=lab.free_port()), "refused"),
                       (lab.openssh("MaxSessions 0").alias, "MaxSessions")):
        result = finish(hawser.pty(*command, host, "true"))
        assert result.code == 255 and said in result.out


def test_a_password_is_asked_for_before_raw_mode(lab, hawser):
    server = lab.openssh(password="sesame")
    terminal = hawser.pty("shell", "-oPubkeyAuthentication=no", server.alias, "echo in")
    terminal.expect("assword")
    terminal.send("sesame\r")
    result = finish(terminal)
    assert result.code == 0 and "sesame" not in result.out


def test_environment_remote_command_and_agent_come_from_the_config(lab, hawser):
    server = lab.openssh("AcceptEnv SENT GIVEN")
    lab.configure("SendEnv SENT\nSetEnv GIVEN=%p TERM=ansi\nRequestTTY yes\n"
                  "RemoteCommand echo $SENT $GIVEN $TERM %n; ssh-add -l")
    env = {"SENT": "sent", "SSH_AUTH_SOCK": lab.agent(lab.key)}
    result = finish(hawser.pty("shell", server.alias, env=env))
    assert f"sent {server.port} ansi {server.alias}" in result.out and "SHA256" not in result.out
    assert "SHA256" in finish(hawser.pty("shell", "-A", server.alias, env=env)).out


def test_forwards_share_the_login_and_last_as_long_as_the_shell(lab, hawser, sshd):
    target, port = lab.serve(lambda peer: peer.sendall(b"hello")), lab.free_port()
    lab.configure(f"LocalForward {port} 127.0.0.1:{target.port}")
    terminal = open_shell(hawser, sshd.alias)
    with socket.create_connection(("127.0.0.1", port)) as flow:
        assert flow.recv(5) == b"hello"
    terminal.send("exit\r")
    assert finish(terminal).code == 0 and sshd.logins == 1


def test_a_refused_terminal_is_reported(lab, hawser):
    result = finish(hawser.pty("shell", lab.openssh("PermitTTY no").alias, "exit 5"))
    assert result.code == 5 and "refused a terminal" in result.out


def test_exec_t_uses_the_local_terminal(hawser, sshd):
    terminal = hawser.pty("exec", "-t", sshd.alias, "stty size; trap 'stty size; exit 9' WINCH; "
                          "echo go; while :; do sleep 0.02; done", rows=31, columns=97)
    terminal.expect("31 97")
    terminal.expect("go")
    wait_for(lambda: is_raw(terminal), "raw mode")
    terminal.resize(40, 120)
    terminal.expect("40 120")
    assert finish(terminal).code == 9


def test_a_sibling_shares_the_login_and_outlives_the_terminal(lab, sshd):
    assert lab.program("terminal_sibling")(sshd.alias, code=0).out.splitlines() == [
        "leases 2", "terminal exited 3", "sibling works", "connection closed"]
    assert sshd.logins == 1


@pytest.mark.slow
def test_an_editor_a_resize_a_paste_and_a_flood_in_tmux(lab, sshd):
    tmux = lab.tool("tmux", "-S", lab.folder / "tmux", "-f", os.devnull)

    def type_and_see(keys, text):
        tmux("send-keys", *keys, code=0)
        wait_for(lambda: re.search(text, tmux("capture-pane", "-p").out), f"{text} on the screen")

    tmux("new-session", "-d", "-x", 80, "-y", 24, f"hawser shell {sshd.alias}", code=0,
         env={"SHELL": "/bin/sh"})
    type_and_see([READY], "ready")
    type_and_see(["vim -u NONE -N notes\r"], "notes. .New")
    tmux("resize-window", "-x", 100, "-y", 30, code=0)
    wait_for(lambda: tmux("capture-pane", "-p").out.count("~") == 28, "the editor to redraw")
    type_and_see(["ih\xe9llo", "Escape", ":wq\r"], "vim -u NONE")
    assert (sshd.home / "notes").read_text() == "h\xe9llo\n"

    paste = random.Random(1).randbytes(500_000).hex().encode()
    (lab.work / "paste").write_bytes(paste)
    type_and_see([f"clear; stty raw -echo; echo g''o; head -c {len(paste)} | md5sum; stty sane\r"],
                 "go")
    tmux("load-buffer", "paste", ";", "paste-buffer", code=0)
    type_and_see([""], hashlib.md5(paste).hexdigest())

    type_and_see(["yes flood\r"], "flood\nflood")
    tmux("send-keys", "C-c", code=0)
    wait_for(lambda: "^C" in tmux("capture-pane", "-p").out, "the flood to end")
    type_and_see([READY], "ready")
    tmux("kill-server", code=0)


@pytest.mark.slow
@pytest.mark.parametrize("program", ["vim -u NONE -N notes", "echo notes N''ew"])
def test_after_a_loss_the_message_follows_the_earlier_output(lab, sshd, program):
    tmux = lab.tool("tmux", "-S", lab.folder / "tmux", "-f", os.devnull)

    def see(text):
        return wait_for(lambda: re.search(text, tmux("capture-pane", "-p").out), text).string

    tmux("new-session", "-d", "-x", 200, "-y", 24, f"hawser shell {sshd.alias}; cat", code=0,
         env={"SHELL": "/bin/sh"})
    tmux("send-keys", f"seq 1001 1010; {program}\r", code=0)
    see("notes.* .?New")
    sshd.drop_connections()
    assert re.search(r"(?s)1001\n1002\n1003\n.*1010\n.*was lost", see("was lost"))
    tmux("kill-server", code=0)
