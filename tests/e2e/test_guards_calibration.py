"""Real traffic, at its most awkward, stays well inside every guard. Each test runs with the limits
in TIGHT, which is what the margins in docs/security.md rest on."""
import contextlib
import re
import resource
import subprocess
import time

import pytest

from harness import ROOT, wait_for
from harness.sftp_servers import sftp_server
from harness.tunnels import PAYLOAD, Tunnel, connect, echo, echoes, rule_for, serves_echo

TIGHT = {"global-requests": 4, "channel-requests": 4, "channel-opens": 1, "empty-data": 1,
         "rekeys": 2, "idle-packets": 20, "login-prompts": 10, "sftp-replies": 10,
         "handshake-rate": 160, "sftp-rate": 1280}
FLAGS = [word for name, limit in TIGHT.items() for word in ("--guard", f"{name}={limit}")]


def test_the_documented_margins_are_these(hawser):
    table = (ROOT / "docs/security.md").read_text()
    listing = hawser("help", "options", code=0).out
    for name, tight in TIGHT.items():
        default, margin = re.search(rf"(?m)^\| `{name}` \| (\d+) .* \| (\d+)× \|$", table).groups()
        assert re.search(rf"{name}\D+{default}\b", listing)
        assert int(margin) == max(int(default) // tight, tight // int(default))


@pytest.mark.parametrize("kind", ["openssh", "dropbear", "tinysshd"])
def test_a_large_upload_and_many_commands(lab, hawser, kind):
    host = getattr(lab, kind)().alias
    size = 30 << 20
    assert hawser("exec", *FLAGS, host, "wc -c", input=bytes(size), code=0).out == f"{size}\n"
    hawser("exec", *FLAGS, "--batch", "-", host, code=0,
           input="echo x\n" * (3 if kind == "tinysshd" else 200))


def test_small_files_with_a_server_that_adjusts_the_window_after_each_read(lab, hawser):
    server = sftp_server(lab, "rclone")
    for number in range(300):
        (server.home / str(number)).write_text("x")
    hawser("cp", *FLAGS, "-r", server.path("."), "back", code=0)
    assert (lab.work / "back/299").read_text() == "x"


def idle(lab, hawser, seconds):
    sshd = lab.openssh("ClientAliveInterval 1", "RekeyLimit default 1")
    flags = *FLAGS, "-o", "ServerAliveInterval=1"
    commands = [hawser.start("exec", *flags, server.alias, f"sleep {seconds}")
                for server in (sshd, lab.openssh("ClientAliveInterval 1"), lab.dropbear("-K", "1"))]
    tunnel = Tunnel(lab, sshd.alias, *flags, "-D", 0)
    shell = hawser.pty("exec", *flags, "-t", sshd.alias, "sh")
    for command in commands:
        assert command.wait(seconds + 30).code == 0
    shell.send("exit 7\n")
    assert shell.wait().code == 7 and "guard" not in tunnel.stop().out


def test_keepalives_and_rekeys_each_second(lab, hawser):
    idle(lab, hawser, 2.5)


@pytest.mark.slow
def test_an_idle_shell_and_a_silent_ten_minute_command(lab, hawser):
    idle(lab, hawser, 600)


@pytest.mark.parametrize("side", ["server", "client"])
def test_frequent_rekeys(lab, hawser, side):
    sshd = lab.openssh(*["RekeyLimit 16K"] * (side == "server"))
    flags = FLAGS + ["--guard", "rekeys=1"] + ["-o", "RekeyLimit=16K"] * (side == "client")
    data = PAYLOAD[:500_000]
    for command in "cat", "cat >file; cat file", "dd bs=32K; echo >&2":
        assert hawser("exec", *flags, sshd.alias, command, input=data, code=0).stdout == data
    hawser("exec", *flags, "--batch", "-", sshd.alias, input="true\n" * 100, code=0)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["L", "R"])
def test_1000_flows_at_once(lab, sshd, kind):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    sshd.restart()
    tunnel = Tunnel(lab, sshd.alias, *FLAGS, "--connections", 1, *rule_for(kind, lab.serve(echo)))
    port = tunnel.port()
    with contextlib.ExitStack() as stack:
        assert all(map(echoes, [stack.enter_context(connect(port)) for _ in range(1000)]))
    assert serves_echo(port)
    assert sshd.logins == 1


def test_keystroke_chaff(hawser, sshd):
    """With echo off, sshd answers each keystroke with an IGNORE."""
    terminal = hawser.pty("exec", *FLAGS, "-t", sshd.alias, "stty -echo; echo ready; wc -l")
    terminal.expect("ready")
    for _ in range(500):
        terminal.send("\r")
        time.sleep(0.001)
    terminal.send("\x04")
    terminal.expect("500")
    assert terminal.wait().code == 0


@pytest.mark.slow
def test_a_link_of_64_kbit_with_an_outage_of_10_seconds(lab, hawser, sshd):
    relay = lab.relay(sshd)
    relay.throttle(8000)
    data = PAYLOAD[:300_000]
    (sshd.home / "down").write_bytes(data)
    (lab.work / "up").write_bytes(data)
    flags = *FLAGS, "--no-pool"
    copies = [hawser.start("cp", *flags, "--retry-for", 0, *paths)
              for paths in ((f"{relay.alias}:down", "."), ("up", f"{relay.alias}:"))]
    command = hawser.start("exec", *flags, "-o", "RekeyLimit=100K", relay.alias, "cat down")
    wait_for(lambda: relay.moved["down"] > 100_000)
    relay.stall()
    latecomer = hawser.start("exec", *flags, relay.alias, "true")
    time.sleep(10)
    relay.resume()
    for client in *copies, command, latecomer:
        assert client.wait(120).code == 0
    assert (lab.work / "down").read_bytes() == (sshd.home / "up").read_bytes() == data
    assert command.stdout == data


@pytest.mark.slow
def test_a_disk_that_stalls_on_either_side(lab, hawser, sshd):
    """A pipe that goes unread for longer than any grace stands in for the disk."""
    (sshd.home / "file").write_bytes(PAYLOAD * 4)
    (lab.work / "file").write_bytes(PAYLOAD * 4)
    download = hawser.start("cp", *FLAGS, sshd.path("file"), "-", stdout=subprocess.PIPE)
    with open(lab.work / "file") as file:
        upload = hawser.start("exec", *FLAGS, sshd.alias, "sleep 50; cmp - file", stdin=file)
    assert upload.wait(90).code == 0
    assert download.process.stdout.read() == PAYLOAD * 4 and download.wait().code == 0
