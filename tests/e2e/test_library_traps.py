"""Habits of libssh and sshd that would show as rare faults, were we to forget them."""
import asyncio
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from harness import wait_for
from harness.scripted import Script
from harness.tunnels import PAYLOAD, Tunnel, connect, echo, echoes, flood, rule_for


def sockets_of(pid):
    """The flags of each descriptor for a socket, by the socket's name."""
    found = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        if int(link.name) > 2 and (name := os.readlink(link)).startswith("socket:"):
            info = Path(f"/proc/{pid}/fdinfo/{link.name}").read_text()
            found.setdefault(name, []).append(int(re.search(r"flags:\s*(\d+)", info)[1], 8))
    return found


@pytest.mark.no_pool
def test_every_sessions_socket_is_non_blocking_and_closed_on_exec(lab, hawser, sshd):
    """ssh_connect makes its socket blocking, and libssh would keep the agent's socket."""
    settings = {"IdentityFile": None, "IdentityAgent": lab.agent(lab.key)}
    host = lab.alias(sshd, ProxyJump=lab.alias(lab.openssh(), **settings), **settings)
    client = hawser.start("exec", host, "echo up; sleep 600")
    client.expect("up")
    sockets = sockets_of(client.pid)
    assert sum(len(flags) == 2 for flags in sockets.values()) == 2
    wanted = os.O_NONBLOCK | os.O_CLOEXEC
    assert all(flag & wanted == wanted for flags in sockets.values() for flag in flags)


@pytest.mark.no_pool
@pytest.mark.parametrize("reset", [False, True])
def test_no_descriptor_is_closed_twice_wherever_the_login_is_cut(lab, sshd, reset):
    """libssh closes its descriptor itself, but only after some failures."""
    relay = lab.relay(sshd)
    for count in 20, 300, 1300, 1700:
        relay.after(count, "down", lambda: relay.cut(reset))
        lab.tool("strace")("-f", "-Z", "-e", "trace=close", "-o", "trace", "hawser", "exec",
                           relay.alias, "true", env={"ASAN_OPTIONS": "detect_leaks=0"})
        assert not re.search(r"close\(\d+\).*EBADF", (lab.work / "trace").read_text())


def test_output_that_was_held_back_outlives_its_connection(lab, hawser):
    """libssh drops the data that it holds when the connection ends."""
    async def run(process):
        """Sends until the client stops granting window, and then ends at once."""
        channel = process.channel
        connection = channel.get_connection()
        while channel._send_window or await asyncio.sleep(0.3) or channel._send_window:
            sent.append(PAYLOAD[:min(channel._send_window, 32000)])
            process.stdout.write(sent[-1])
        process.exit(0)
        await asyncio.wait([asyncio.ensure_future(process.wait_closed())], timeout=1)
        connection.abort()
        gone.append(True)
    sent, gone = [], []
    server = lab.scripted(process_factory=run)
    client = hawser.start("exec", server.alias, "x", stdout=subprocess.PIPE)
    wait_for(lambda: gone)
    assert client.process.stdout.read() == b"".join(sent) and client.wait().code == 0


def test_output_beyond_the_window_leaves_no_silent_gap(lab, hawser):
    """From 0.11 libssh drops such a packet, and carries on with the next that fits."""
    async def run(process):
        process.channel._send_window = 1 << 30
        for piece in pieces:
            process.stdout.write(piece)
        process.exit(0)
    pieces = 2 * [PAYLOAD[at:at + 32000] for at in range(0, len(PAYLOAD), 32000)] + [b"end"]
    server = lab.scripted(process_factory=run)
    client = hawser.start("exec", server.alias, "x", stdout=subprocess.PIPE)
    wait_for(lambda: server.logins)
    time.sleep(0.5)  # a slow reader
    out, sent = client.process.stdout.read(), b"".join(pieces)
    if client.wait().code:
        assert "beyond the window" in client.err and sent.startswith(out)
    else:
        assert len(out) == len(sent) and out == sent


def test_an_open_that_is_given_up_is_closed_once_it_is_answered(lab):
    """Freeing a channel whose open is pending would leak the server's end."""
    answers, closed = [], []

    class Slow(Script):
        def connection_requested(self, *where):
            async def later():
                answers.append(self.server.loop.create_future())
                await answers[-1]
                return await self.connection.forward_connection("127.0.0.1", service.port)
            return later()
    service = lab.serve(lambda sock: closed.append(sock.recv(1)))
    server = lab.scripted(Slow)
    tunnel = Tunnel(lab, server.alias, "--wait", 1, *rule_for("L", service))
    with connect(tunnel.port()):
        wait_for(lambda: answers)
    server.loop.call_soon_threadsafe(answers[0].set_result, None)
    wait_for(lambda: closed and not server.connections[0]._channels)


def test_any_free_remote_port_is_reported_truly_on_a_busy_connection(lab, sshd):
    """libssh can take another packet for the reply that holds the port."""
    service, source = lab.serve(echo), lab.serve(flood)
    tunnel = Tunnel(lab, sshd.alias, "--connections", 1, *rule_for("L", source))
    lab.tool("socat").start("-u", f"TCP:127.0.0.1:{tunnel.port()}", "OPEN:/dev/null")
    wait_for(lambda: source.connections)
    for number in range(2, 12):
        tunnel.tell(" ".join(rule_for("R", service)))
        with connect(tunnel.wait_state("up", number)["port"]) as sock:
            assert echoes(sock)


@pytest.mark.pool
def test_a_later_session_does_not_inherit_a_forwarded_agent(lab, hawser, sshd):
    """sshd gives the agent to every later session of the connection."""
    lab.env["SSH_AUTH_SOCK"] = str(lab.agent(lab.key))
    assert "test" in hawser("exec", "-o", "ForwardAgent=yes", sshd.alias, "ssh-add -l", code=0).out
    assert hawser("exec", sshd.alias, "echo $SSH_AUTH_SOCK", code=0).out == "\n"
