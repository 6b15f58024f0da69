"""A running `hawser tunnel`, and clients and services to put on either side of it."""
import random
import socket
import struct
import subprocess
from pathlib import Path

from .common import SLOWDOWN, TIMEOUT_S, wait_for

PAYLOAD = random.Random(27).randbytes(5_000_000)


def echo(sock):
    while data := sock.recv(1 << 18):
        sock.sendall(data)


def flood(sock):
    while True:
        sock.sendall(PAYLOAD)


def read_all(sock):
    return b"".join(iter(lambda: sock.recv(1 << 18), b""))


def read_exactly(sock, size):
    data = bytearray()
    while len(data) < size:
        piece = sock.recv(min(size - len(data), 1 << 18))
        assert piece, f"it ended after {len(data)} of {size} bytes"
        data += piece
    return bytes(data)


def connect(port, address="127.0.0.1"):
    return socket.create_connection((address, port), TIMEOUT_S * SLOWDOWN)


def echoes(sock, text=b"ping"):
    sock.sendall(text)
    return read_exactly(sock, len(text)) == text


def serves_echo(port, address="127.0.0.1"):
    with connect(port, address) as sock:
        return echoes(sock)


def refuses(port, address="127.0.0.1"):
    try:
        connect(port, address).close()
    except ConnectionError as error:
        return isinstance(error, ConnectionRefusedError)
    return False


def socks_request(port, host="localhost"):
    return b"\5\1\0\5\1\0\3" + bytes([len(host)]) + host.encode() + struct.pack(">H", port)


def socks_reply(sock):
    """The reply's code, where 0 is success."""
    reply = read_exactly(sock, 12)
    assert reply[:3] == b"\5\0\5"
    return reply[3]


def rule_for(kind, service):
    """Arguments for a rule on any free port. The kind "RD" is SOCKS on the server."""
    return {"L": ["-L", f"0:127.0.0.1:{service.port}"], "R": ["-R", f"0:localhost:{service.port}"],
            "D": ["-D", "0"], "RD": ["-R", "0"]}[kind]


class Tunnel:
    """Returns once it is ready. Rules are numbered from 1, in the order given."""

    def __init__(self, lab, alias, *arguments, **popen):
        self.program = lab.program("hawser").start(
            "tunnel", "--json", "--control", *arguments, alias, stdin=subprocess.PIPE, **popen)
        self.program.expect('"type": "ready"')

    def tell(self, line):
        self.program.process.stdin.write(f"{line}\n".encode())
        self.program.process.stdin.flush()

    def rule(self, number=1, kind="rule"):
        """What it last reported."""
        return ([{}] + [each for each in self.program.json(kind) if each["id"] == number])[-1]

    def port(self, number=1):
        return self.rule(number)["port"]

    def wait_state(self, state, number=1):
        return wait_for(lambda: (rule := self.rule(number)).get("state") == state and rule,
                        f"rule {number} to be {state}: {self.program}")

    def status(self, number=1):
        def answers():
            return [each for each in self.program.json("status") if each["id"] == number]
        seen = len(answers())
        self.tell("status")
        return wait_for(lambda: answers()[seen:], "a status")[0]

    def flow_errors(self, count=1):
        wait_for(lambda: len(self.program.json("flow_error")) >= count, "a flow to fail")
        return [each["error"] for each in self.program.json("flow_error")]

    def open(self, service, number=1):
        """A socket that has been joined to `service`, by SOCKS if the rule wants that."""
        rule = self.rule(number)
        sock = connect(rule["port"])
        if rule["target"] is None:
            sock.sendall(socks_request(service.port))
            assert socks_reply(sock) == 0
        return sock

    def descriptors(self):
        return len(list(Path(f"/proc/{self.program.pid}/fd").iterdir()))

    def stop(self):
        self.program.process.terminate()
        result = self.program.wait()
        assert result.code == 0, result
        return result
