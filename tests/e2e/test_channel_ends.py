"""Channels that end early or late. None may lose bytes, repeat them or claim a false success."""
import socket
import time

import asyncssh
import pytest

from harness.scripted import Script
from harness.tunnels import PAYLOAD, Tunnel, connect, read_all, rule_for

pytestmark = pytest.mark.no_pool


def hasty(lab, finish):
    """A server that confirms a forward, greets and calls finish(channel), all in one segment."""
    class Greeter(asyncssh.SSHTCPSession):
        def connection_made(self, channel):
            self.channel = channel

        def session_started(self):
            self.channel.write(b"hello")
            finish(self.channel)

    class Hasty(Script):
        def connection_requested(self, *where):
            sock = self.connection.get_extra_info("socket")
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
            return Greeter()
    return lab.scripted(Hasty)


def test_a_forward_that_closes_along_with_its_confirmation_was_not_refused(lab):
    server = hasty(lab, lambda channel: channel.close())
    with connect(Tunnel(lab, server.alias, "-L", "0:localhost:13").port()) as sock:
        assert read_all(sock) == b"hello"


def test_a_forward_that_has_received_bytes_is_not_opened_again(lab, hawser_ssh):
    def hang_up(channel):
        channel.get_connection()._send_disconnect(asyncssh.DISC_BY_APPLICATION, "bye", "")
    server = hasty(lab, hang_up)
    assert hawser_ssh("-W", "localhost:13", server.alias, code=255).out == "hello"
    assert server.logins == 1


def test_a_session_that_ends_before_its_start_leaves_no_mark_on_the_retry(lab, hawser_ssh):
    class Session(asyncssh.SSHServerSession):
        def connection_made(self, channel):
            self.channel = channel
            sessions.append(self)
            if len(sessions) == 1:
                channel._process_pty_req_request = self.give_up

        def give_up(self, packet):
            self.channel.write(b"stale")
            self.channel.write_eof()
            server.loop.call_later(0.2, self.channel.close)

        def exec_requested(self, command):
            return True

        def session_started(self):
            self.channel.write(b"fresh")
            self.channel.exit(0)

    class Fickle(Script):
        def session_requested(self):
            return Session()
    sessions = []
    server = lab.scripted(Fickle)
    assert hawser_ssh("-tt", server.alias, "x", code=0).out == "fresh"


def sink(sock):
    sock.shutdown(socket.SHUT_WR)
    read_all(sock)


def losing_the_tail(lab, sshd):
    """A relay that is cut once its client has had time to hand the kernel all of PAYLOAD."""
    relay = lab.relay(sshd)
    relay.after(len(PAYLOAD) - 20000, "up", lambda: (time.sleep(0.3), relay.cut()))
    return relay


def test_a_flow_is_not_complete_until_the_server_has_had_its_input(lab, sshd):
    address = f"127.0.0.1:{lab.serve(sink).port}"
    out = lab.program("tunnel_api")(losing_the_tail(lab, sshd).alias, "flow", address, code=0).out
    assert "done connection_lost" in out
    assert "done ok" in lab.program("tunnel_api")(sshd.alias, "flow", address, code=0).out


def test_a_tunnel_reports_an_upload_whose_tail_was_lost(lab, sshd):
    tunnel = Tunnel(lab, losing_the_tail(lab, sshd).alias, *rule_for("L", lab.serve(sink)))
    with connect(tunnel.port()) as sock:
        sock.sendall(PAYLOAD)
        sock.shutdown(socket.SHUT_WR)
        assert tunnel.flow_errors()[0]["code"] == "connection_lost"


def test_a_command_that_is_never_answered_does_not_keep_its_slot(lab, hawser):
    class Session(asyncssh.SSHServerSession):
        def connection_made(self, channel):
            self.channel = channel
            if server.logins == 1:
                channel._process_exec_request = lambda packet: None

        def exec_requested(self, command):
            return True

        def session_started(self):
            self.channel.exit(0)

    class Mute(Script):
        def session_requested(self):
            return Session()
    server = lab.scripted(Mute)
    run = hawser("exec", "--json", "--max-sessions", 1, "--timeout", 1, "--wait", 15,
                 "--batch", "-", server.alias, input="first\nsecond\n")
    assert [result["outcome"] for result in run.json("result")] == ["timed_out", "exited"]
