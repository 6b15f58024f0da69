"""Tunnels through outages."""
import contextlib
import re
import resource
import signal
import socket

import pytest

from harness import wait_for
from harness.network import reserve_port
from harness.tunnels import (PAYLOAD, Tunnel, connect, echo, echoes, flood, read_all, read_exactly,
                             rule_for, serves_echo, socks_reply, socks_request)


def test_rules_keep_their_ports_and_new_flows_wait_for_a_restart(lab, server):
    service = lab.serve(echo)
    tunnel = Tunnel(lab, server.alias, *sum((rule_for(kind, service) for kind in "LDR"), []))
    ports = [tunnel.port(number) for number in (1, 2, 3)]
    server.stop()
    lab.own(reserve_port(port=ports[2]))  # or another test might be given it meanwhile
    for number in 1, 2, 3:
        assert server.alias in tunnel.wait_state("down", number)["error"]["message"]
    with connect(ports[0]) as plain, connect(ports[1]) as proxied:
        plain.sendall(b"early")
        proxied.sendall(socks_request(service.port))
        wait_for(lambda: tunnel.rule()["error"]["code"] == "connect")
        server.start()
        assert read_exactly(plain, 5) == b"early" and socks_reply(proxied) == 0
    assert [tunnel.wait_state("up", number)["port"] for number in (1, 2, 3)] == ports
    assert serves_echo(ports[2])


@pytest.mark.parametrize("reset", [False, True])
def test_cut_flows_are_reset_and_not_replayed(lab, sshd, reset):
    endings = []

    def target(sock):
        try:
            endings.append(echo(sock))
        except ConnectionResetError:
            endings.append("reset")
    relay, source, near = lab.relay(sshd), lab.serve(flood), lab.serve(target)
    tunnel = Tunnel(lab, relay.alias, *rule_for("L", source), *rule_for("R", near))
    with tunnel.open(source) as download, tunnel.open(near, 2) as remote:
        assert read_exactly(download, 1000) == PAYLOAD[:1000] and echoes(remote)
        relay.cut(reset)
        with pytest.raises(ConnectionResetError):
            read_all(download)
        assert wait_for(lambda: endings) == ["reset"]
    assert [error["code"] for error in tunnel.flow_errors(2)] == ["connection_lost"] * 2
    wait_for(lambda: sshd.logins == 2)
    tunnel.wait_state("up")
    assert (source.connections, near.connections) == (1, 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_the_end_of_the_tunnel_is_not_the_end_of_the_data(lab, sshd, number):
    service = lab.serve(echo)
    tunnel = Tunnel(lab, sshd.alias, *rule_for("L", service))
    with tunnel.open(service) as sock:
        assert echoes(sock)
        tunnel.program.signal(number)
        with pytest.raises(ConnectionResetError):
            sock.recv(1)
    assert tunnel.program.wait().code == (-number if number == signal.SIGKILL else 0)


def test_a_remote_port_that_the_old_session_holds_is_retried(lab, sshd):
    relay, service, port = lab.relay(sshd), lab.serve(echo), lab.free_port()
    tunnel = Tunnel(lab, relay.alias, "-o", "ServerAliveInterval=1", "-o", "ServerAliveCountMax=1",
                    "-R", f"{port}:localhost:{service.port}", *rule_for("L", service),
                    *rule_for("R", service))
    local_port, chosen_port = tunnel.port(2), tunnel.port(3)
    relay.stall(new_too=False)
    with connect(local_port) as caught:  # its open goes into the silent connection
        assert echoes(caught)
    wait_for(lambda: (tunnel.rule()["error"] or {}).get("code") == "bind")
    assert tunnel.status()["state"] == "down"
    assert tunnel.wait_state("up", 2)["port"] == local_port
    assert tunnel.wait_state("up", 3)["port"] != chosen_port and serves_echo(tunnel.port(3))
    relay.resume()
    assert tunnel.wait_state("up")["port"] == port and serves_echo(port)


def test_flows_wait_for_a_bounded_time(lab, sshd):
    service = lab.serve(echo)
    tunnel = Tunnel(lab, sshd.alias, "--hold", 0.2, *rule_for("L", service), "-D", 0)
    sshd.stop()
    tunnel.wait_state("down")
    with connect(tunnel.port(1)) as plain, connect(tunnel.port(2)) as proxied:
        proxied.sendall(socks_request(service.port))
        assert socks_reply(proxied) != 0
        with pytest.raises(ConnectionResetError):
            plain.recv(1)
    assert [error["code"] for error in tunnel.flow_errors(2)] == ["timeout"] * 2


def test_redials_back_off(lab, sshd):
    tunnel = Tunnel(lab, sshd.alias, "-v", "-D", 0)
    sshd.stop()
    tunnel.program.expect(r"(?s)(redialling in \d+ ms.*){4}", "err")
    pauses = [int(ms) for ms in re.findall(r"redialling in (\d+) ms", tunnel.program.err)]
    assert pauses[0] <= 250 and pauses[1] <= 500 and 900 <= pauses[3] <= 2000


def test_waiting_flows_leave_descriptors_for_the_redial(lab, sshd):
    service = lab.serve(echo)
    tunnel = Tunnel(lab, sshd.alias, *rule_for("L", service),
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80)))
    sshd.stop()
    port = tunnel.wait_state("down")["port"]
    socks = [connect(port) for _ in range(100)]
    tunnel.program.expect("short of descriptors", "err")
    sshd.start()
    for sock in socks:
        with sock:
            assert echoes(sock)


@pytest.mark.parametrize("during_an_open", [False, True])
def test_a_rejected_login_is_not_retried(lab, sshd, during_an_open):
    relay = lab.relay(sshd)
    tunnel = Tunnel(lab, relay.alias, *rule_for("L", lab.serve(echo)))
    sshd.account.authorized_keys.write_text("")
    relay.stall(new_too=False)
    with connect(tunnel.port()) if during_an_open else contextlib.nullcontext():
        wait_for(lambda: tunnel.status()["flows"] == during_an_open)
        relay.cut()
        result = tunnel.program.wait()
    assert (result.code, result.json()[-1]["error"]["code"]) == (1, "auth")
    assert tunnel.rule()["state"] == "closed" and relay.connections == 2


def test_a_changed_host_key_is_not_retried(lab, sshd):
    relay = lab.relay(sshd)
    tunnel = Tunnel(lab, relay.alias, "-D", 0)
    impostor = lab.openssh()
    relay.target = impostor.address, impostor.port
    relay.cut()
    result = tunnel.program.wait()
    assert (result.code, result.json()[-1]["error"]["code"]) == (1, "host_key_changed")
    assert (impostor.logins, relay.connections) == (0, 2)


def test_the_first_login_is_not_retried(lab, sshd, hawser):
    sshd.stop()
    assert sshd.alias in hawser("tunnel", "-D", 0, sshd.alias, code=1).err
    with contextlib.closing(socket.create_server(("127.0.0.1", 0))) as mute:
        result = hawser("tunnel", "--json", "--wait", 0.2, "-p", mute.getsockname()[1], "-D", 0,
                        sshd.alias, code=1)
    assert result.json()[-1]["error"]["code"] == "timeout"


def test_no_redial(lab, sshd):
    tunnel = Tunnel(lab, sshd.alias, "--no-redial", "-D", 0)
    sshd.drop_connections()
    result = tunnel.program.wait()
    assert (result.code, result.json()[-1]["error"]["code"]) == (1, "connection_lost")


def test_it_heals_behind_a_jump_host(lab, sshd):
    gate, service = lab.openssh(), lab.serve(echo)
    tunnel = Tunnel(lab, lab.alias(sshd, ProxyJump=gate.alias), *rule_for("L", service))
    gate.stop()
    tunnel.wait_state("down")
    gate.start()
    assert serves_echo(tunnel.port())
