"""Rules and flows, while the connection stays up."""
import contextlib
import hashlib
import resource
import signal
import socket
import stat
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import wait_for
from harness.tunnels import (PAYLOAD, Tunnel, connect, echo, echoes, flood, read_all, read_exactly,
                             refuses, rule_for, serves_echo, socks_reply, socks_request)

KINDS = ["L", "R", "D", "RD"]


def has_ipv6():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


def test_a_large_reply_follows_the_clients_half_close(lab, server):
    def reply(sock):
        sock.sendall(hashlib.sha256(read_all(sock)).digest() + PAYLOAD)
    service = lab.serve(reply)
    tunnel = Tunnel(lab, server.alias, *sum((rule_for(kind, service) for kind in KINDS), []))
    request = PAYLOAD[:3_000_001]
    for number in range(1, 5):
        with tunnel.open(service, number) as sock:
            sock.sendall(request)
            sock.shutdown(socket.SHUT_WR)
            assert read_all(sock) == hashlib.sha256(request).digest() + PAYLOAD
    for number in range(1, 5):
        wait_for(lambda: tunnel.status(number)["flows"] == 0)
    tunnel.stop()
    for number, kind in enumerate(KINDS, 1):
        rule = tunnel.rule(number)
        sizes = [len(request), len(PAYLOAD) + 32][::-1 if "R" in kind else 1]
        assert [rule["bytes_out"], rule["bytes_in"]] == sizes
        assert (rule["state"], rule["error"], rule["flows_total"], rule["flows_failed"]) == (
            "closed", None, 1, 0)


@pytest.mark.parametrize("kind", ["L", "R"])
def test_an_upload_follows_the_targets_half_close(lab, sshd, kind):
    received = []

    def listen_only(sock):
        sock.sendall(b"go on")
        sock.shutdown(socket.SHUT_WR)
        received.append(read_all(sock))
    service = lab.serve(listen_only)
    with Tunnel(lab, sshd.alias, *rule_for(kind, service)).open(service) as sock:
        assert read_all(sock) == b"go on"
        sock.sendall(PAYLOAD)
    assert wait_for(lambda: received) == [PAYLOAD]


@pytest.mark.parametrize("kind", ["L", "R"])
def test_many_flows_need_no_session_and_leave_nothing_open(lab, kind):
    service = lab.serve(echo)
    tunnel = Tunnel(lab, lab.openssh("MaxSessions 0").alias, "--connections", 1,
                    *rule_for(kind, service))
    descriptors, port = tunnel.descriptors(), tunnel.port()

    def exchange(index):
        with connect(port) as sock:
            return echoes(sock, PAYLOAD[index:index + 1 + 300 * index])
    with ThreadPoolExecutor(50) as threads:
        assert all(threads.map(exchange, range(300)))
    wait_for(lambda: tunnel.descriptors() <= descriptors)
    assert tunnel.status()["flows_total"] == 300


@pytest.mark.parametrize("limit", [1, 3])
def test_connections_grow_under_load_up_to_the_limit(lab, sshd, limit):
    service = lab.serve(echo)
    tunnel = Tunnel(lab, sshd.alias, "--connections", limit, *rule_for("L", service))
    port = tunnel.port()
    assert serves_echo(port) and sshd.logins == 1
    with contextlib.ExitStack() as stack:
        socks = [stack.enter_context(connect(port)) for _ in range(400)]
        assert all(map(echoes, socks))
        wait_for(lambda: sshd.logins >= limit)
    assert sshd.logins == limit


@pytest.mark.slow
def test_extra_connections_close_when_idle(lab, sshd):
    service = lab.serve(echo)
    tunnel = Tunnel(lab, sshd.alias, "--connections", 2, *rule_for("L", service))
    port = tunnel.port()
    with contextlib.ExitStack() as stack:
        assert all(echoes(stack.enter_context(connect(port))) for _ in range(200))
    assert sshd.logins == 2
    wait_for(lambda: sshd.log.count("Closing connection") == 1)
    assert serves_echo(port) and sshd.logins == 2 and len(tunnel.program.json("rule")) == 1


def test_listeners_are_on_loopback_unless_told(lab, sshd):
    service = lab.serve(echo)
    target = f"127.0.0.1:{service.port}"
    tunnel = Tunnel(lab, sshd.alias, "-L", f"0:{target}", "-L", f"127.0.0.2:0:{target}")
    assert serves_echo(tunnel.port(1)) and refuses(tunnel.port(1), "127.0.0.3")
    assert serves_echo(tunnel.port(2), "127.0.0.2") and refuses(tunnel.port(2), "127.0.0.3")


@pytest.mark.parametrize("arguments", [["-D", "*:4096"], ["-D", ":4096"], ["-g", "-D", "4096"]])
def test_listening_on_every_address(lab, arguments):
    """In an empty network of its own, while a login that never ends keeps it there."""
    isolated = lab.tool("unshare", "-rn")
    if isolated("true").code:
        pytest.skip("no network namespaces")
    program = isolated.start("hawser", "tunnel", "-o", "ProxyCommand=sleep 60", *arguments, "h")
    table = Path(f"/proc/{program.pid}/net/tcp")
    wait_for(lambda: " 00000000:1000 00000000:0000 0A " in table.read_text())


@pytest.mark.skipif(not has_ipv6(), reason="no IPv6 loopback")
def test_ipv6(lab, sshd):
    service = lab.serve(echo, "::1")
    tunnel = Tunnel(lab, sshd.alias, "-L", f"0:[::1]:{service.port}",
                    "-R", f"[::1]:0:localhost:{service.port}")
    assert serves_echo(tunnel.port(1), "::1") and serves_echo(tunnel.port(1))
    assert serves_echo(tunnel.port(2), "::1")


def test_unix_sockets(lab, sshd, hawser):
    service, inner, outer = lab.serve(echo), lab.work / "inner", lab.work / "outer"
    tunnel = Tunnel(lab, sshd.alias, "-L", f"{inner}:127.0.0.1:{service.port}",
                    "-L", f"./outer:{inner}", "-L", f"0:{outer}", "-R", f"0:{outer}")
    assert serves_echo(tunnel.port(3)) and serves_echo(tunnel.port(4))
    assert stat.S_IMODE(outer.stat().st_mode) == 0o600
    tunnel.stop()
    assert not inner.exists() and not outer.exists()

    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(inner))
    assert "StreamLocalBindUnlink" in hawser("tunnel", "-D", inner, sshd.alias, code=1).err
    Tunnel(lab, sshd.alias, "-o", "StreamLocalBindUnlink=yes", "-D", inner).stop()
    inner.write_text("precious")
    hawser("tunnel", "-o", "StreamLocalBindUnlink=yes", "-D", inner, sshd.alias, code=1)
    assert inner.read_text() == "precious"


def test_rules_from_the_config(lab, sshd):
    service, port = lab.serve(echo), lab.free_port()
    alias = lab.alias(sshd, LocalForward=f"{port} localhost:{service.port}",
                      DynamicForward=lab.free_port(), RemoteForward=f"0 127.0.0.1:{service.port}")
    tunnel = Tunnel(lab, alias, "-L", f"{port}:localhost:{service.port}")
    assert [rule["kind"] for rule in map(tunnel.rule, (1, 2, 3))] == ["local", "dynamic", "remote"]
    for number in 1, 2, 3:
        with tunnel.open(service, number) as sock:
            assert echoes(sock)
    assert not Tunnel(lab, alias, "-o", "ClearAllForwardings=yes", "-D", 0).rule(2)


def test_a_rule_that_cannot_bind_at_the_start_is_an_error(lab, hawser):
    taken, sshd = lab.serve(echo).port, lab.openssh("AddressFamily inet")
    result = hawser("tunnel", "-D", 0, "-L", f"{taken}:localhost:1", sshd.alias, code=1)
    assert f"cannot listen on localhost:{taken}" in result.err and sshd.logins == 0
    result = hawser("tunnel", "--json", "-R", f"{taken}:localhost:1", sshd.alias, code=1)
    assert result.json()[-1]["error"]["code"] == "bind" and not result.json("ready")


def test_a_refused_target_fails_that_flow_alone(lab, sshd):
    service, closed = lab.serve(echo), lab.free_port()
    tunnel = Tunnel(lab, sshd.alias, "-D", 0, "-L", f"0:127.0.0.1:{closed}",
                    "-R", f"0:127.0.0.1:{closed}")
    with tunnel.open(service) as bystander:
        with connect(tunnel.port(1)) as sock:
            sock.sendall(socks_request(closed))
            assert socks_reply(sock) == 5 and read_all(sock) == b""
        with pytest.raises(ConnectionResetError), connect(tunnel.port(2)) as sock:
            sock.recv(1)
        with connect(tunnel.port(3)) as sock:
            assert read_all(sock) == b""
        errors = tunnel.flow_errors(3)
        assert [error["code"] for error in errors] == ["refused", "refused", "connect"]
        assert all(str(closed) in error["message"] for error in errors)
        assert echoes(bystander)
    assert (tunnel.status(2)["state"], tunnel.status(2)["flows_failed"]) == ("up", 1)


@pytest.mark.parametrize("kind", ["D", "RD"])
def test_socks_keeps_bytes_that_come_with_the_greeting(lab, sshd, kind):
    service = lab.serve(echo)
    with connect(Tunnel(lab, sshd.alias, *rule_for(kind, service)).port()) as sock:
        sock.sendall(socks_request(service.port) + PAYLOAD[:50_000])
        sock.shutdown(socket.SHUT_WR)
        assert socks_reply(sock) == 0 and read_all(sock) == PAYLOAD[:50_000]


def test_socks_names_go_to_the_server_as_they_are(lab):
    service = lab.serve(echo)
    sshd = lab.openssh(f"PermitOpen localhost:{service.port}")
    with connect(Tunnel(lab, sshd.alias, "-D", 0).port()) as sock:
        sock.sendall(socks_request(80, "only-there.invalid"))
        assert socks_reply(sock) != 0
    wait_for(lambda: "only-there.invalid" in sshd.log)


def test_permit_remote_open(lab, sshd):
    allowed, other = lab.serve(echo), lab.serve(echo)
    tunnel = Tunnel(lab, sshd.alias, "-o", f"PermitRemoteOpen=db:* *:{allowed.port}", "-R", 0)
    with tunnel.open(allowed) as sock:
        assert echoes(sock)
    with connect(tunnel.port()) as sock:
        sock.sendall(socks_request(other.port))
        assert socks_reply(sock) == 2 and other.connections == 0


def test_a_slow_socks_greeting_is_cut_off_unless_the_guard_is_off(lab, sshd):
    service = lab.serve(echo)
    unguarded = Tunnel(lab, sshd.alias, "--guard", "socks-rate=0", "-D", 0)
    guarded = Tunnel(lab, sshd.alias, "-D", 0)
    with (connect(unguarded.port()) as spared, guarded.open(service) as idle,
          connect(guarded.port()) as silent, connect(guarded.port()) as slow):
        slow.sendall(b"\5")
        for sock in silent, slow:
            with pytest.raises(ConnectionResetError):
                sock.recv(1)
        assert all("--guard socks-rate" in error["message"] for error in guarded.flow_errors(2))
        spared.sendall(socks_request(service.port))
        assert socks_reply(spared) == 0 and echoes(idle)


def test_rules_come_and_go_while_it_runs(lab, sshd):
    service = lab.serve(echo)
    tunnel = Tunnel(lab, sshd.alias)
    for number, kind in enumerate("LR", 1):
        tunnel.tell(" ".join(rule_for(kind, service)) + "\r")
        port = tunnel.wait_state("up", number)["port"]
        with connect(port) as sock:
            assert echoes(sock)
            tunnel.tell(f"remove {number}")
            assert tunnel.wait_state("closed", number)["error"] is None
            wait_for(lambda: refuses(port))
            assert echoes(sock)
    tunnel.tell(f"-D {service.port}\nremove 1\n-L nonsense\nhello")
    assert tunnel.wait_state("closed", 3)["error"]["code"] == "bind"
    wait_for(lambda: len(tunnel.program.json("error")) == 3)
    tunnel.stop()


def test_a_removed_port_can_be_used_again_at_once(lab, sshd):
    first, second = lab.serve(echo), lab.serve(echo)
    tunnel = Tunnel(lab, sshd.alias, *rule_for("L", first), *rule_for("R", first))
    for old, kind in enumerate("LR", 1):
        tunnel.tell(f"remove {old}\n-{kind} {tunnel.port(old)}:localhost:{second.port}")
        assert serves_echo(tunnel.wait_state("up", old + 2)["port"])
    assert (first.connections, second.connections) == (0, 2)


def test_running_out_of_descriptors_only_delays_flows(lab):
    sshd, service = lab.openssh(), lab.serve(echo)
    tunnel = Tunnel(lab, sshd.alias, *rule_for("L", service))
    resource.prlimit(tunnel.program.pid, resource.RLIMIT_NOFILE, (64, 64))
    socks = [connect(tunnel.port()) for _ in range(100)]
    tunnel.program.expect("short of descriptors", "err")
    for sock in socks:
        with sock:
            assert echoes(sock)
    assert tunnel.status()["flows_failed"] == 0


def test_a_paused_reader_holds_back_only_its_own_source(lab, sshd):
    copies, stalled = 20, threading.Event()

    def source(sock):
        sock.settimeout(0.3)
        for _ in range(copies):
            left = memoryview(PAYLOAD)
            while left:
                try:
                    left = left[sock.send(left):]
                except TimeoutError:
                    stalled.set()
    services = lab.serve(source), lab.serve(flood), lab.serve(echo)
    tunnel = Tunnel(lab, sshd.alias, "--connections", 1, "-D", 0)
    paused, download, typing = map(tunnel.open, services)
    with paused, download, typing:
        wait_for(stalled.is_set, "the source to be held back")
        for _ in range(10):
            assert read_exactly(download, len(PAYLOAD)) == PAYLOAD and echoes(typing)
        for _ in range(copies):
            assert read_exactly(paused, len(PAYLOAD)) == PAYLOAD
        assert paused.recv(1) == b""


@pytest.mark.slow
@pytest.mark.pool
def test_a_reader_pauses_for_30_s_beside_a_download_and_a_terminal(lab, sshd, hawser):
    """The pool puts all three on one connection."""
    copies, sent = 20, []

    def source(sock):
        for copy in range(copies):
            sock.sendall(PAYLOAD)
            sent.append(copy)
    terminal = hawser.pty("shell", sshd.alias, "echo ready; cat")
    terminal.expect("ready")
    paused, download = (
        hawser.start("tunnel", "--connections", 1, "-W", f"localhost:{lab.serve(handler).port}",
                     sshd.alias, stdout=subprocess.PIPE).process.stdout
        for handler in (source, flood))
    taken, began = [], time.monotonic()
    while time.monotonic() < began + 30:
        assert download.read(len(PAYLOAD)) == PAYLOAD
        terminal.send(f"line {len(taken)}\r")
        terminal.expect(f"(?s)(line {len(taken)}\r.*){{2}}")
        taken.append(len(sent))
    assert taken[len(taken) // 2] == taken[-1] < copies and sshd.logins == 1
    assert paused.read() == PAYLOAD * copies


def test_text_reports(lab, sshd, hawser):
    service = lab.serve(echo)
    program = hawser.start("tunnel", "-N", "--status", 0.05, *rule_for("L", service), sshd.alias)
    port = program.expect(rf"localhost:(\d+) -> 127.0.0.1:\d+ via {sshd.alias} is up", "err")[1]
    with connect(int(port)) as sock:
        assert echoes(sock)
        program.expect("1: .* is up; flows: 1 open, 1 in all, 0 failed; 4 B out, 4 B in")
        sshd.drop_connections()
        program.expect(f"is down: {sshd.alias}: ", "err")
    program.signal(signal.SIGINT)
    assert program.wait().code == 0 and "1 in all, 1 failed" in program.err


def test_one_stream_on_standard_input_and_output(lab, sshd, hawser):
    address = f"localhost:{lab.serve(echo).port}"
    assert hawser("tunnel", "-W", address, sshd.alias, input=PAYLOAD, code=0).stdout == PAYLOAD
    refused = hawser("tunnel", "-W", f"localhost:{lab.free_port()}", sshd.alias, code=1)
    assert "would not connect" in refused.err
    lab.tool("ssh")("-F", lab.config, "-o", f"UserKnownHostsFile={lab.known_hosts}",
                    "-o", f"ProxyCommand=hawser tunnel -W %h:%p {sshd.alias}",
                    sshd.alias, "exit 7", code=7)


def test_one_stream_passes_on_the_targets_half_close(lab, sshd, hawser):
    received = []

    def listen_only(sock):
        sock.sendall(b"go on")
        sock.shutdown(socket.SHUT_WR)
        received.append(read_all(sock))
    program = hawser.start("tunnel", "-W", f"localhost:{lab.serve(listen_only).port}", sshd.alias,
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert program.process.stdout.read() == b"go on"
    with program.process.stdin as pipe:
        pipe.write(PAYLOAD)
    assert program.wait().code == 0 and wait_for(lambda: received) == [PAYLOAD]


def test_one_stream_ends_quietly_when_its_reader_does(lab, sshd):
    line = f"hawser tunnel -W localhost:{lab.serve(flood).port} {sshd.alias} | head -c 10"
    result = lab.tool("bash")("-o", "pipefail", "-c", line, code=141)
    assert (result.stdout, result.err) == (PAYLOAD[:10], "")


@pytest.mark.parametrize("arguments, message", [
    (["-L", "8080:db", "h"], "bad rule -L '8080:db'"),
    (["-R", "/a:/b", "h"], "Unix socket"),
    (["h", "-D", "1080"], "options come before"),
    (["-D", "1080"], "name the host"),
    (["h"], "nothing to forward"),
    (["-W", "db", "h"], "bad address 'db'"),
    (["-W", "db:1", "-D", "1", "h"], "cannot go with"),
])
def test_usage_errors(hawser, arguments, message):
    assert message in hawser("tunnel", *arguments, code=2).err
