"""Reaching a server: addresses, ProxyCommand, jump hosts, algorithms and deadlines."""
import fcntl
import re
import signal
import socket
import sys
import time

import pytest

from harness import is_running, wait_for
from harness.logins import failure
from harness.network import reserve_port
from harness.scripted import Script

PIPE = """
import os, socket, sys, threading
sock = socket.create_connection((sys.argv[1], int(sys.argv[2])))
def down():
    while data := sock.recv(65536):
        os.write(1, data)
    os._exit(0)
threading.Thread(target=down, daemon=True).start()
while data := os.read(0, 65536):
    os.write(2, b"chatter " * int(sys.argv[3]))
    sock.sendall(data)
"""


def proxy_command(lab, chatter=0):
    (lab.work / "pipe.py").write_text(PIPE)
    return f"{sys.executable} -IS {lab.work}/pipe.py %h %p {chatter}"


def to_port(port):
    return "-p", port, "127.0.0.1"


def test_ipv6(lab, hawser):
    sshd = lab.openssh(address="::1")
    result = hawser("exec", "-i", lab.key, "-p", sshd.port, f"{sshd.user}@::1",
                    "echo $SSH_CONNECTION", code=0)
    assert result.out.startswith("::1 ")


@pytest.fixture
def names(lab):
    """A hosts file for the clients."""
    (lab.work / "hosts").touch()
    lab.env["LD_PRELOAD"] += " libnss_wrapper.so"
    lab.env.update(NSS_WRAPPER_HOSTS=str(lab.work / "hosts"), NSS_WRAPPER_DISABLE_DEEPBIND="1")
    return lab.work / "hosts"


@pytest.mark.no_pool
def test_every_address_is_tried_and_a_silent_one_is_overtaken(lab, hawser, sshd, names):
    names.write_text("".join(f"{address} many.test\n"
                             for address in ("127.0.0.2", "::1", "127.0.0.3", "127.0.0.1")))
    silent = lab.own(reserve_port("127.0.0.3", sshd.port))
    silent.listen(0)
    lab.own(socket.create_connection(silent.getsockname()))  # its queue is now full
    lab.known_hosts.write_text(f"[many.test]:{sshd.port} {sshd.host_keys[0]}\n")
    result = hawser("exec", "-v", lab.alias(sshd, HostName="many.test"), "true", code=0)
    assert "127.0.0.3" in result.err


def test_a_name_without_an_address(hawser):
    error = failure(hawser, "-o", "AddressFamily=inet", "::1")
    assert (error["code"], error["hop"]) == ("resolve", "::1")


def test_bind_address_and_interface(hawser, sshd):
    for option, source in ("BindAddress=127.0.0.9", "127.0.0.9"), ("BindInterface=lo", "127.0.0.1"):
        result = hawser("exec", "-o", option, sshd.alias, "echo $SSH_CLIENT", code=0)
        assert result.out.split()[0] == source
    assert "nosuch0" in failure(hawser, "-o", "BindInterface=nosuch0", sshd.alias)["message"]


def test_connection_attempts(lab, hawser, sshd):
    sshd.stop()
    assert "refused" in failure(hawser, sshd.alias)["message"]
    client = hawser.start("exec", "-v", "-o", "ConnectionAttempts=30", sshd.alias, "true")
    client.expect("(?s)connecting to.*connecting to", "err")
    sshd.start()
    assert client.wait().code == 0


def test_a_silent_server_times_out_or_is_interrupted(lab, hawser):
    server = lab.serve(lambda sock: sock.makefile("rb").read())
    error = failure(hawser, "-o", "ConnectTimeout=1", *to_port(server.port))
    assert error["code"] == "timeout" and "banner" in error["message"]
    client = hawser.start("exec", *to_port(server.port), "true")
    wait_for(lambda: server.connections == 2)
    client.signal(signal.SIGINT)
    assert client.wait(10).code in (130, -signal.SIGINT)


def test_another_protocol_is_quoted_and_not_redialled(lab, hawser):
    server = lab.serve(lambda sock: (sock.recv(99), sock.sendall(b"HTTP/1.1 400 \x1b[31m\r\n\r\n")))
    error = failure(hawser, *to_port(server.port))
    assert error["code"] == "connect" and "HTTP/1.1 400 \\x1b" in error["message"]
    assert server.connections == 1


@pytest.mark.no_pool
def test_an_answer_that_comes_just_after_a_look_is_quoted_too(lab):
    server = lab.serve(lambda sock: (sock.recv(99), time.sleep(0.05), sock.sendall(b"220 FTP\r\n")))
    slowed = lab.hampered("hawser", "recvfrom", "delay_exit=150ms")
    assert "220 FTP" in failure(slowed, *to_port(server.port))["message"]
    assert server.connections == 1


def test_lines_before_the_banner_and_split_bytes(lab, hawser, sshd):
    relay = lab.relay(sshd)

    def rewrite(direction, offset, data):
        data = b"Welcome\r\n" * 100 + data if direction == "down" and not offset else data
        return [data[at:at + 7] for at in range(0, len(data), 7)]
    relay.rewrite = rewrite
    hawser("exec", relay.alias, "true", code=0)


def test_a_drop_before_the_banner_is_redialled(lab, hawser, sshd):
    relay = lab.relay(sshd)
    relay.refusing = True
    client = hawser.start("exec", relay.alias, "true")
    wait_for(lambda: relay.connections >= 2)
    relay.refusing = False
    assert client.wait().code == 0


def test_a_burst_gets_past_max_startups(lab, hawser):
    sshd = lab.openssh("MaxStartups 3:100:3")
    hosts = [lab.alias(sshd, RekeyLimit=f"{number}G") for number in range(1, 21)]
    hawser("exec", "-H", ",".join(hosts), "true", code=0)
    assert sshd.logins == 20


def test_one_address_behind_two_jump_hosts_is_two_machines(lab, hawser):
    hosts = []
    for name in "east", "west":
        machine = lab.openssh(f"ForceCommand echo {name}")
        gate = lab.scripted(gateway_to(machine))
        with lab.known_hosts.open("a") as file:
            print("inner.test", machine.host_keys[0], file=file)
        hosts.append(lab.alias(machine, HostName="inner.test", Port=22, ProxyJump=gate.alias))
    results = hawser("exec", "--json", "-H", ",".join(hosts), "x", code=0).json("result")
    assert {it["host"]: it["stdout"] for it in results} == dict(zip(hosts, ["east\n", "west\n"]))


def gateway_to(machine):
    """On one loopback, only a scripted server can give one address two meanings."""
    class Gateway(Script):
        def connection_requested(self, *where):
            return self.connection.forward_connection(machine.address, machine.port)
    return Gateway


def test_twenty_targets_share_one_login_to_their_jump_host(lab, hawser, sshd):
    gate = lab.openssh()
    hosts = [lab.alias(sshd, ProxyJump=gate.alias, RekeyLimit=f"{n}G") for n in range(1, 21)]
    hawser("exec", "-H", ",".join(hosts), "true", code=0)
    assert (gate.logins, sshd.logins) == (1, 20)


def test_an_error_names_the_hop(lab, hawser, sshd):
    gate = lab.openssh(trusted=False)
    error = failure(hawser, "-J", gate.alias, sshd.alias)
    assert (error["code"], error["hop"]) == ("host_key_unknown", gate.alias)


def test_a_proxy_command_may_write_without_end(lab, hawser, sshd):
    host = lab.alias(sshd, ProxyCommand=proxy_command(lab, chatter=2000))
    result = hawser("exec", "--no-pool", host, "wc -c", input=bytes(4_000_000), code=0)
    assert result.out == "4000000\n"
    wait_for(lambda: not lab.processes())


def test_a_failed_proxy_command_is_quoted(lab, hawser, sshd):
    host = lab.alias(sshd, ProxyCommand="sh -c 'echo run >>runs; echo token expired >&2'")
    error = failure(hawser, host)
    assert error["code"] == "connect" and "(token expired)" in error["message"]
    assert (lab.work / "runs").read_text() == "run\n" and not sshd.logins


def test_a_stuck_proxy_command_is_ended(lab, hawser, sshd):
    host = lab.alias(sshd, ProxyCommand="sh -c 'echo $$ >pid; exec sleep 600'", ConnectTimeout=1)
    assert failure(hawser, host)["code"] == "timeout"
    wait_for(lambda: not is_running(int((lab.work / "pid").read_text())))


def test_ctrl_c_spares_the_proxy_command_until_the_work_is_stopped(lab, hawser):
    host = lab.alias(lab.openssh(unprivileged=True), ProxyCommand=proxy_command(lab))
    terminal = hawser.pty("exec", host, "echo pid $$; exec sleep 600")
    pid = int(terminal.expect(r"pid (\d+)\r")[1])
    terminal.send("\x03")
    assert terminal.wait().code in (130, -signal.SIGINT)
    assert not is_running(pid)


@pytest.mark.parametrize("option, chosen", [
    ("Ciphers=aes256-ctr,aes128-ctr", "cipher: aes256-ctr"),
    ("Ciphers=^aes192-ctr", "cipher: aes192-ctr"),
    ("Ciphers=-*gcm*,chacha*", "cipher: aes128-ctr"),
    ("KexAlgorithms=ecdh-sha2-nistp384", "algorithm: ecdh-sha2-nistp384"),
    ("KexAlgorithms=-curve*,mlkem*,sntrup*", "algorithm: ecdh-sha2-nistp256"),
    ("Compression=yes", "compression: zlib@openssh.com"),
])
def test_algorithm_lists(lab, hawser, option, chosen):
    sshd = lab.openssh("LogLevel DEBUG1")
    assert hawser("exec", "-o", option, sshd.alias, "echo hi", code=0).out == "hi\n"
    assert chosen in sshd.log


def test_aes_gcm_is_preferred_where_the_processor_has_it(hawser, sshd):
    with open("/proc/cpuinfo") as file:
        fast = re.search(r"\baes\b", file.read())
    said = hawser("exec", "-v", sshd.alias, "true", code=0).err
    assert ("aes128-gcm" if fast else "chacha20") in said


@pytest.mark.parametrize("keyword, weak", [
    ("Ciphers", "aes128-cbc"), ("KexAlgorithms", "diffie-hellman-group14-sha1"),
    ("HostKeyAlgorithms", "ssh-rsa")])
def test_a_weak_algorithm_must_be_asked_for(lab, hawser, keyword, weak):
    sshd = lab.openssh(f"{keyword} {weak}", host_key_kinds=["rsa"] if "rsa" in weak else ["ecdsa"])
    error = failure(hawser, sshd.alias)
    assert error["code"] == "unsupported"
    assert weak in error["message"] and f"-o {keyword}=+" in error["message"]
    hawser("exec", "-o", f"{keyword}=+{weak}", sshd.alias, "true", code=0)


@pytest.mark.no_pool
def test_no_common_algorithm_is_named_although_the_server_is_ahead_of_us(lab, server):
    """Each poll is held up, so that the banner and the offer come in one read."""
    slowed = lab.hampered("hawser", "/^p?poll$", "delay_enter=100ms")
    error = failure(slowed, "-o", "Ciphers=aes192-cbc", server.alias)
    assert error["code"] == "unsupported" and "-o Ciphers=+" in error["message"], error


def test_pubkey_accepted_algorithms(hawser, sshd):
    error = failure(hawser, "-o", "PubkeyAcceptedAlgorithms=-ssh-ed25519", sshd.alias)
    assert "ruled out by PubkeyAcceptedAlgorithms" in error["message"]
    assert "publickey" not in sshd.log


def test_rekey_limit(lab, hawser):
    sshd = lab.openssh("LogLevel DEBUG1")
    hawser("exec", "-o", "RekeyLimit=1M", sshd.alias, "wc -c", input=bytes(8 << 20), code=0)
    assert sshd.log.count("SSH2_MSG_KEXINIT received") >= 4


@pytest.mark.pool
def test_a_proxy_command_that_outlives_its_caller_keeps_none_of_its_files(lab, hawser, sshd):
    host = lab.alias(sshd, ProxyCommand=proxy_command(lab))
    for _ in range(2):
        with open(lab.work / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            hawser("exec", host, "true", pass_fds=[lock.fileno()], code=0)
    assert sshd.logins == 1
